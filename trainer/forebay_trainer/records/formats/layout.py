"""Finds a table's header among the titles, remarks and unit rows around it."""

import csv
import re
from collections import Counter
from dataclasses import dataclass

from forebay_trainer.records.cells import words
from forebay_trainer.records.cells.dates import shape
from forebay_trainer.records.cells.units import is_unit
from forebay_trainer.records.table import Source

SEPARATORS = ("\t", ";", "|", ",")
HEAD_LINES = 1_200  # the header must be among these
MAX_COLUMNS = 1_000

Rows = list[list[str]]


@dataclass(frozen=True)
class Layout:
    separator: str
    header: int  # the index of its line, or of the first row's if there is none
    first: int  # the index of the first line after the header and its unit rows
    time: int  # the index of a column that holds a date or a time
    names: list[str]
    units: dict[str, str]


def head_lines(data: bytes) -> list[str]:
    lines = data[:1_000_000].split(b"\n", HEAD_LINES)[:HEAD_LINES]
    return [line.decode(errors="replace").removesuffix("\r") for line in lines]


def split(line: str, separator: str) -> list[str]:
    line = line[:100_000]
    return [
        cell.strip()
        for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    ]


def find_layout(lines: list[str], source: Source, separators: tuple[str, ...]) -> Layout | None:
    """The header with a word for time that has the most times under it, or else the first date."""
    tables = {
        separator: [split(line, separator) for line in lines]
        for separator in separators
        if any(separator in line for line in lines)
    }
    named = [words.plain(name) for name in source.options.time]
    for find in (_named_header, _unnamed_header):
        found = [(find(rows, named), separator) for separator, rows in tables.items()]
        if found:
            (count, header, time), separator = max(found, key=lambda pair: pair[0][0])
            if count:
                return _describe(tables[separator], separator, header, time, source)
    return None


def _cell(row: list[str], column: int) -> str:
    return row[column] if column < len(row) else ""


def _is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"[-+]?[\d.,]*\d(?:[eE][-+]?\d+)?", cell))


def _is_data(row: list[str]) -> bool:
    return any(_is_number(cell) or shape(cell) for cell in row)


def _is_time(cell: str) -> bool:
    return bool(shape(cell) or re.fullmatch(r"(?:1[89]|2[01])\d\d", cell))


def _named_header(rows: Rows, named: list[str]) -> tuple[int, int, int]:
    counts: Counter[tuple[int, int]] = Counter()
    header, columns = 0, list[int]()
    for index, row in enumerate(rows):
        dated = [column for column in columns if _is_time(_cell(row, column))]
        counts.update((header, column) for column in dated)
        if dated or sum(map(bool, row)) < 2 or (columns and row == rows[header]):
            continue
        if any(shape(cell) in ("stamp", "date") for cell in row):
            continue
        found = [
            column
            for column, cell in enumerate(row[:MAX_COLUMNS])
            if words.TIME.search(words.spaced(cell))
            or words.TIME_PARTS[0].fullmatch(words.spaced(cell))
            or words.plain(cell) in named
        ]
        # A remark such as "no data, clock reset" in the middle of a table starts no new one.
        under = sum(count for (at, _), count in counts.items() if at == header)
        units = columns and index == header + 1 and any(map(is_unit, row))
        if found and not units and not (under and _continues(rows, index, columns, header)):
            header, columns = index, found
    if not counts:
        return 0, 0, 0
    (header, column), count = max(counts.items(), key=lambda item: (item[1], item[0][0]))
    return count, header, column


def _continues(rows: Rows, index: int, columns: list[int], header: int) -> bool:
    """Whether the rows after a line are laid out like the rows before it."""
    before = next(row for row in rows[index - 1 : header : -1] if any(row))
    after = next((row for row in rows[index + 1 :] if _is_data(row)), before)
    alike = all(shape(_cell(before, at)) == shape(_cell(after, at)) for at in columns)
    return (
        alike and len(before) == len(after) and any(_is_time(_cell(before, at)) for at in columns)
    )


def _unnamed_header(rows: Rows, named: list[str]) -> tuple[int, int, int]:
    dated = [
        (index, column)
        for index, row in enumerate(rows)
        for column, cell in enumerate(row)
        if len(row) > 1 and shape(cell) in ("stamp", "date")
    ]
    if not dated:
        return 0, 0, 0
    column, count = Counter(column for _, column in dated).most_common(1)[0]
    # Dates in the remarks above a table differ from its own in form, and lie apart from them.
    *earlier, first = (index for index, at in dated if at == column)
    for index in reversed(earlier):
        between = sum(map(any, rows[index + 1 : first]))
        if between > 2 and shape(rows[index][column]) != shape(rows[first][column]):
            break
        first = index
    above = [index for index in range(first) if any(rows[index])][-2:]
    for index in reversed(above):
        row = rows[index]
        if sum(map(bool, row)) < 2 or _is_data(row) or row[0].endswith(":"):
            break
        if index == above[0] or not any(map(is_unit, row)):
            return count, index, column
    return count, first, column


def _describe(rows: Rows, separator: str, header: int, time: int, source: Source) -> Layout:
    row = rows[header]
    if len(row) > MAX_COLUMNS:
        raise source.error(f"has over the limit of {MAX_COLUMNS:,} columns")
    if shape(_cell(row, time)):
        width = min(MAX_COLUMNS, max(map(len, rows[header:])))
        names = [f"column {number + 1}" for number in range(width)]
        source.note("has no header: its columns are called 'column 1', 'column 2' and so on")
        return Layout(separator, header, header, time, names, {})

    names = [row[0].lstrip("# "), *row[1:], *[""] * (time + 1 - len(row))]
    above = rows[header - 1] if header and len(rows[header - 1]) >= len(row) - 1 else []
    repeated = {name for name, count in Counter(names).items() if name and count > 1}
    for column, name in enumerate(names):
        # In a header of two rows, the lower one may hold only a unit, or "Value" many times.
        if _cell(above, column) and (not name or name in repeated or is_unit(name)):
            names[column] = f"{above[column]} ({name})" if name else above[column]
    names = _distinct(names)

    first, units = header + 1, dict[str, str]()
    for index in range(header + 1, min(header + 5, len(rows))):
        if _is_data(rows[index]):
            break
        first = index + 1
        if sum(map(bool, rows[index][1:])) and not rows[index][0].startswith("# "):
            stated = zip(names, rows[index], strict=False)
            units = {name: unit for name, unit in stated if unit and unit != name} | units
    return Layout(separator, header, first, time, names, units)


def _distinct(names: list[str]) -> list[str]:
    distinct: dict[str, None] = {}
    for number, name in enumerate(names, 1):
        # Polars takes "*" and "^...$" for patterns that select columns.
        name = ("" if name == "*" else name.lstrip("^")) or f"Unnamed: {number}"
        while name in distinct:
            name = f"{name} (column {number})"
        distinct[name] = None
    return list(distinct)
