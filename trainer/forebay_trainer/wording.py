"""Numbers, times and tables as people read them."""

import math
from datetime import UTC, datetime, timedelta, tzinfo

Rows = list[list[str]]  # the first holds the headings

YEAR = 365.25 * 86_400
_UNDEFINED = "-"


def number(value: float, decimals: int) -> str:
    return _UNDEFINED if math.isnan(value) else f"{value:z,.{decimals}f}"


def metres(value: float, like: float | None = None) -> str:
    """To a millimetre, or a tenth of one if the value, or the one it stands beside, is small."""
    return number(value, 4 if abs(value if like is None else like) < 0.1 else 3)


def percent(share: float, decimals: int = 0) -> str:
    return _UNDEFINED if math.isnan(share) else f"{100 * share:z.{decimals}f}%"


def span(seconds: float, step: int = 86_400) -> str:
    """Such as "90 min", "36 h" or "5.5 days". In a list of shorter steps, one day is "24 h"."""
    if seconds >= 2 * YEAR:
        return f"{seconds / YEAR:.1f} years"
    if seconds >= 3 * 86_400 or (seconds % 86_400 == 0 < seconds and step >= 86_400):
        return f"{round(seconds / 86_400, 1):,g} day{'' if seconds == 86_400 else 's'}"
    if seconds >= 7_200 or seconds == 3_600:
        return f"{round(seconds / 3_600, 2 if seconds % 900 == 0 else 1):g} h"
    return f"{seconds / 60:.3g} min" if seconds >= 60 else f"{seconds:g} s"


def moment(seconds: float, zone: tzinfo | None, step: int) -> str:
    """A grid's time on the record's own clock, as exactly as its step needs."""
    time = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=float(seconds))
    shown = 10 if step >= 86_400 else 16 if step >= 60 else 19
    return time.astimezone(zone or UTC).isoformat(" ")[:shown]


def sides(rows: Rows) -> list[str]:
    """For each column, "number" if it is set to the right, or else "words"."""
    numeric = [
        all(cell[:1] in "0123456789+-" for cell in cells) for cells in zip(*rows[1:], strict=True)
    ]
    return ["number" if is_number and at else "words" for at, is_number in enumerate(numeric)]


def aligned(rows: Rows) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    pads = [str.rjust if side == "number" else str.ljust for side in sides(rows)]
    lines = (zip(pads, row, widths, strict=True) for row in rows)
    return "\n".join(
        "".join(f"  {pad(cell, n)}" for pad, cell, n in line).rstrip() for line in lines
    )
