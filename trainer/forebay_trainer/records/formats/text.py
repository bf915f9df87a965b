"""Bytes to text."""

import codecs

from forebay_trainer.records.cells.words import familiar
from forebay_trainer.records.table import Source

# UTF-8, then Windows' code pages: Western, Chinese, Cyrillic, Japanese, Korean and Taiwanese.
_ENCODINGS = ("utf-8", "cp1252", "gb18030", "cp1251", "cp932", "cp949", "cp950")


def decode(data: bytes, source: Source) -> str:
    """The text, with every line ending in a bare line feed."""
    encoding = source.options.encoding or _encoding(data[:16_000], source)
    try:
        text = data.decode(encoding, "replace").removeprefix("\ufeff")
    except (LookupError, UnicodeError):
        raise source.error(f"{encoding!r} is not a text encoding: try gbk or cp1252") from None
    if "\0" in text[:1_000]:
        raise source.error("is neither text nor a workbook. If it is compressed, unpack it")
    if encoding != "utf-8" and not source.options.encoding:
        source.note(f"read as {encoding} text (--encoding names another)")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _encoding(start: bytes, source: Source) -> str:
    """The encoding in which the headings are words that the reader knows.

    A table of numbers has too little text for a general detector, and the GBK for "water level"
    is even valid UTF-8.
    """
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if start.isascii() or start.startswith(codecs.BOM_UTF8):
        return "utf-8"
    options = source.options
    expected = [options.level or "", *options.where.values(), *options.columns.values()]
    lines = [line for line in start.splitlines()[:-1] or [start] if not line.isascii()]
    beyond_ascii = b"\n".join(lines[:60])

    def fit(encoding: str) -> tuple[int, bool]:
        text = beyond_ascii.decode(encoding, "replace")
        return familiar(text, expected), "\ufffd" not in text

    return max(_ENCODINGS, key=fit)
