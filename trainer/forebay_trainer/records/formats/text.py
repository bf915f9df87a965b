"""Text in any encoding, as UTF-8."""

import codecs

import numpy as np

from forebay_trainer.records.cells.words import familiar
from forebay_trainer.records.table import Source

# UTF-8, then Windows' code pages: Western, Chinese, Cyrillic, Japanese, Korean and Taiwanese.
_ENCODINGS = ("utf-8", "cp1252", "gb18030", "cp1251", "cp932", "cp949", "cp950")


def as_utf8(data: bytes, source: Source) -> bytes:
    """In UTF-8 with no byte-order mark, and every line ending in a line feed."""
    encoding = source.options.encoding or _encoding(data[:16_000], source)
    if encoding != "utf-8" or not data.isascii():
        try:
            data = data.decode(encoding, "replace").removeprefix("\ufeff").encode()
        except (LookupError, UnicodeError):
            raise source.error(f"{encoding!r} is not a text encoding: try gbk or cp1252") from None
    start = data[:4_000]
    if sum(byte < ord("\t") for byte in start) > len(start) / 100:
        raise source.error("is neither text nor a workbook. If it is compressed, unpack it")
    if encoding != "utf-8" and not source.options.encoding:
        source.note(f"read as {encoding} text (--encoding names another)")
    if b"\r" in data and not _only_windows_ends(data):
        return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data


def _only_windows_ends(data: bytes) -> bool:
    """Whether a line feed follows every carriage return, so that they can stay."""
    codes = np.frombuffer(data, np.uint8)
    pieces = (codes[start : start + 2**18 + 1] for start in range(0, len(codes), 2**18))
    lone = any(((piece[:-1] == ord("\r")) & (piece[1:] != ord("\n"))).any() for piece in pieces)
    return not lone and not data.endswith(b"\r")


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
