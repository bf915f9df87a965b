"""Campbell Scientific TOA5: a line about the logger, then names, units and kinds of processing."""

import re
from dataclasses import replace

from forebay_trainer.records.formats.layout import find_layout, head_lines
from forebay_trainer.records.formats.rows import read_rows
from forebay_trainer.records.table import Source, Table

START = re.compile(r'\A"?TOA5"?[,;\t]')

_OVER_RANGE = ("7999", "6999")  # a two-byte value's limits, written when a reading has no value


def read(data: bytes, source: Source) -> list[Table]:
    # The line about the logger is not a row of group names, and the fourth holds no units.
    about, *head = head_lines(data)
    layout = find_layout(["", *head[:2], "", *head[3:]], source, (",", ";", "\t"))
    if layout is None:
        raise source.error("has no readings under its TOA5 header")
    table = read_rows(data, layout, source)
    return [replace(table, remarks=(about,), missing=_OVER_RANGE)]
