"""File formats. Each is one module that recognises its files and turns them into tables."""

from pathlib import Path

from forebay_trainer.records.formats import delimited, fews, rdb, tidy, toa5, workbook, zrxp
from forebay_trainer.records.formats.text import as_utf8
from forebay_trainer.records.table import Source, Table

MAX_FILE_BYTES = 1_000_000_000

# Tried in this order on the start of a text file. What none of them claims is a plain table.
TEXT_FORMATS = {
    tidy.START: tidy.read,
    fews.START: fews.read,
    toa5.START: toa5.read,
    zrxp.START: zrxp.read,
    rdb.START: rdb.read,
}


def read_tables(path: Path, source: Source) -> list[Table]:
    too_large = source.error(f"is over the limit of {MAX_FILE_BYTES / 1e9:g} GB for one file")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise too_large
    with path.open("rb") as file:
        data = file.read(MAX_FILE_BYTES + 1)  # a pipe has no size
    if len(data) > MAX_FILE_BYTES:
        raise too_large
    if data.startswith(workbook.STARTS):
        return workbook.read(data, source)
    data = as_utf8(data, source)
    start = data[:100_000].decode(errors="replace")
    if not start.strip():
        raise source.error("is empty")
    read = next((read for mark, read in TEXT_FORMATS.items() if mark.search(start)), delimited.read)
    return read(data, source)
