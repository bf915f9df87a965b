"""Campbell Scientific TOA5: a line about the logger, then names, units and kinds of processing."""

import re
from dataclasses import replace

from forebay_trainer.records.formats.delimited import head_lines, read_body
from forebay_trainer.records.formats.layout import find_layout
from forebay_trainer.records.table import Source, Table

START = re.compile(r'\A"?TOA5"?[,;\t]')

_OVER_RANGE = ("7999", "6999")  # a two-byte value's limits, written when a reading has no value


def read(text: str, source: Source) -> list[Table]:
    # The line about the logger is not a row of group names, and the fourth holds no units.
    about, *head = head_lines(text)
    layout = find_layout(["", *head[:2], "", *head[3:]], source, (",", ";", "\t"))
    if layout is None:
        raise source.error("has no readings under its TOA5 header")
    table = read_body(text, layout, source)
    return [replace(table, remarks=(about,), missing=_OVER_RANGE)]
