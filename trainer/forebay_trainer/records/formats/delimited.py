"""Tables in text, separated by commas, semicolons, tabs, bars or spaces."""

import csv
import io
import re
from dataclasses import replace

import numpy as np
import polars as pl

from forebay_device.arrays import Ints
from forebay_trainer.records.cells.dates import shape
from forebay_trainer.records.cells.numbers import sample
from forebay_trainer.records.formats.layout import (
    HEAD_LINES,
    SEPARATORS,
    Layout,
    find_layout,
    split,
)
from forebay_trainer.records.table import Source, Table, shown

_SURPLUS = "\0surplus"  # whatever a row holds beyond the header's columns
_MOST_FOOTER_LINES = 200
_NUMBER = r"^[-+]?[\d.,]+$"


def read(text: str, source: Source) -> list[Table]:
    head = head_lines(text)
    layout = find_layout(head, source, SEPARATORS)
    if layout is None and find_layout([_tabbed(line) for line in head], source, ("\t",)):
        text = _tabbed(text)
        head = head_lines(text)
        layout = find_layout(head, source, ("\t",))
    if layout is None:
        raise source.error(
            "has no readings: no table in it has a column of dates, such as 2024-01-31 12:00 or "
            f"31/01/2024, beside one of values. It starts {shown(text[:9_999].strip()[:60])}"
        )
    table = read_body(text, layout, source)
    return [replace(table, remarks=tuple(line for line in head[: layout.header] if line.strip()))]


def head_lines(text: str) -> list[str]:
    return text[:1_000_000].split("\n", HEAD_LINES)[:HEAD_LINES]


def _tabbed(text: str) -> str:
    """Columns aligned with spaces, as tabs. A date and its time of day stay together."""
    if re.search(r"(?im)^\W*(?:date|datum)\s+(?:time|zeit|uhrzeit)\s", text[:100_000]):
        text = re.sub(r"(?im)^(\W*(?:date|datum))\s+(time|zeit|uhrzeit)(?=\s)", r"\1_\2", text)
    text = re.sub(r"(?m)^[ #]+", "", text)
    return re.sub(r" +(?![ (\[]|\d\d?:\d\d)", "\t", text)


def read_body(text: str, layout: Layout, source: Source, lines_before: int = 0) -> Table:
    """The rows under a header, without blank lines, comments and a footer."""
    lines = pl.read_lines(text.encode()).to_series()[layout.first :]
    cells = _split_simply(lines, layout)
    at = np.arange(len(lines))
    if cells is None:
        cells, at = _split_quoted(lines, layout, source)
    numbers = at + layout.first + lines_before + 1

    needed = _needed(cells, layout)
    short = cells[needed[-1]].is_null().to_numpy()
    surplus = cells[_SURPLUS].str.strip_chars(f'{layout.separator} "').fill_null("") != ""
    cells = cells.drop(_SURPLUS).select(pl.all().replace("", None))
    misfit = short | surplus.to_numpy()
    for name in layout.names[len(needed) :]:
        # A number where few rows have anything has been pushed there by a stray separator.
        spill = cells[name].str.contains(_NUMBER).fill_null(False).to_numpy()
        misfit |= spill & (2 * spill.sum() < len(spill))

    time = cells[layout.names[layout.time]]
    undated = ~time.str.contains(r"^[A-Za-z ,]{0,20}\d").fill_null(False).to_numpy()
    kept = np.ones(len(cells), bool)
    odd = np.flatnonzero(misfit | undated)
    header = text[:1_000_000].split("\n", layout.first)[layout.header : layout.first]
    written = lines.gather(at[odd])
    filler = written.str.contains(r'^[\s,;|"\x00\x1a]*$|^\W?#(?:[^N]|$)|^```')
    kept[odd] = ~(filler | written.str.strip_prefix("\ufeff").is_in(header)).to_numpy()

    rows = np.flatnonzero(kept)
    footer = _footer(lines.gather(at[rows[-_MOST_FOOTER_LINES:]]).to_list(), layout)
    if footer:
        first = rows[-footer]
        source.note(
            f"left out the footer from line {numbers[first]}: {shown(lines[int(at[first])])}"
        )
        kept[first:] = False
    wrong = np.flatnonzero(misfit & kept)
    if len(wrong):
        count = len(split(lines[int(at[wrong[0]])], layout.separator))
        fault = f"the row has {count} fields where the header has {len(needed)}"
        source.reject(
            numbers[wrong], fault, "Which value is which cannot be told. Correct the file"
        )
    # Semicolons separate where the comma is the decimal mark.
    likely = {","} if layout.separator == ";" and _has_commas(lines) else set()
    return Table(cells, numbers, layout.units, likely_decimal=likely).keep(kept & ~misfit)


def _needed(cells: pl.DataFrame, layout: Layout) -> list[str]:
    """The columns that every row must have.

    The last may be left off if it is a trailing separator's, or if most rows leave it off.
    """
    names = list(layout.names)
    while len(names) > max(2, layout.time + 1):
        last = cells[names[-1]]
        rare = 2 * last.null_count() > len(last) and not last.str.contains(_NUMBER).any()
        if not (names[-1].startswith("Unnamed: ") or (rare and last.is_not_null().any())):
            break
        names.pop()
    return names


def _footer(last_lines: list[str], layout: Layout) -> int:
    """How many of the last lines are totals or remarks."""
    for count, line in enumerate(reversed(last_lines)):
        row = split(line, layout.separator)
        begun = layout.time < len(row) and row[layout.time][:1].isdigit() and len(row) > 1
        if begun or any(shape(cell) in ("stamp", "date") for cell in row[layout.time :][:1]):
            return count
        if re.match(r'"?\d+[-/.]\d', line):
            return count
    return 0


def _split_simply(lines: pl.Series, layout: Layout) -> pl.DataFrame | None:
    """The fast way, or None if a quoted cell holds a separator, a quote or a line break."""
    names = [*layout.names, _SURPLUS]
    fields = lines.str.splitn(layout.separator, len(names)).struct.rename_fields(names)
    cells = fields.struct.unnest().select(pl.all().str.strip_chars())
    if not lines.str.contains('"', literal=True).any():
        return cells
    quotes = pl.all().str.count_matches('"', literal=True)
    whole = pl.all().str.ends_with('"') & (quotes == 2)
    if cells.select(pl.any_horizontal(pl.all().str.starts_with('"') & ~whole).any()).item():
        return None
    return cells.select(pl.all().str.strip_chars('" '))


def _split_quoted(lines: pl.Series, layout: Layout, source: Source) -> tuple[pl.DataFrame, Ints]:
    stream = io.StringIO("\n".join(lines.to_list()))
    reader = csv.reader(stream, delimiter=layout.separator, skipinitialspace=True, strict=True)
    rows, starts = [], [0]
    try:
        for row in reader:
            rows.append("\x1f".join(row))
            starts.append(reader.line_num)
    except csv.Error:
        line = layout.first + starts[-1] + 1
        raise source.error("a quotation mark is out of place or never closed", line) from None
    names = [*layout.names, _SURPLUS]
    fields = pl.Series(rows, dtype=pl.String).str.splitn("\x1f", len(names))
    cells = fields.struct.rename_fields(names).struct.unnest()
    return cells.select(pl.all().str.strip_chars(" \t\xa0\x1f")), np.array(starts[:-1])


def _has_commas(lines: pl.Series) -> bool:
    return sample(lines).str.contains(r"\d,\d").any()
