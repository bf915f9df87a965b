"""What all the charts share: their look, their time axis, and staying small."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import tzinfo
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from numpy.typing import NDArray

from forebay_device.core.arrays import Floats, Ints

INK, BLUE, GREY, ORANGE, RED = "#1b2430", "#1769aa", "#7b8794", "#c96a00", "#b3261e"
OTHERS = [BLUE, ORANGE, "#2e7d32", "#8e44ad", RED, "#00838f", "#6d4c41", "#c2185b", "#9e9d24"]
WIDTH, _PHONE_WIDTH, _TALLEST_PANEL = 9.6, 4.0, 2.7  # inches
_COLUMNS = 700  # a line keeps the lowest and highest value in each of this many

_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "text.parse_math": False,  # a channel's name may hold dollar signs
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.titlelocation": "left",
    "axes.titleweight": "bold",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e6e9ed",
    "legend.frameon": False,
    "lines.linewidth": 1.2,
}


@contextmanager
def style() -> Iterator[None]:
    """Whatever the user's own matplotlib settings are."""
    with mpl.rc_context(), warnings.catch_warnings():
        # The browser draws the text, in its own fonts. Matplotlib's are only for measuring it.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        mpl.rcdefaults()
        mpl.rcParams.update(_STYLE)
        yield


def panels(rows: int, columns: int, height: float, **shared: Any) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(WIDTH, height))
    return figure, list(figure.subplots(rows, columns, squeeze=False, **shared).flat)


def as_svgs(figure: Figure, label: str) -> Markup:
    """A chart twice, for the page to choose from: as it is, and laid out for a phone."""
    wide = _as_svg(figure, label, "wide")
    _narrow(figure)
    return wide + _as_svg(figure, label, "narrow")


def _narrow(figure: Figure) -> None:
    """Puts the panels one under another, so that nothing has to be cut off or made tiny."""
    every = [axes for axes in figure.axes if axes.get_visible()]
    rows, columns, _, _ = every[0].get_subplotspec().get_geometry()  # type: ignore[union-attr]
    height = figure.get_figheight()
    if columns > 1:
        height = len(every) * min(height / rows, _TALLEST_PANEL)
        grid = figure.add_gridspec(len(every), 1)
        for row, axes in enumerate(every):
            axes.set_subplotspec(grid[row])
            axes.tick_params(labelleft=True, labelbottom=True)
        for axes in set(figure.axes) - set(every):
            axes.remove()
    for axes in every:
        if isinstance(axes.xaxis.get_major_locator(), AutoDateLocator):
            time_axis(axes, 7)
    for old in figure.legends[:1]:
        labels = [text.get_text() for text in old.get_texts()]
        across = 3 if max(map(len, labels)) < 16 else 2
        handles = [handle for handle in old.legend_handles if handle]
        old.remove()
        figure.legend(handles, labels, loc="outside upper right", ncols=across)
        height += 0.2 * (len(labels) // across)
    figure.set_size_inches(_PHONE_WIDTH, height)


def _as_svg(figure: Figure, label: str, size: str) -> Markup:
    """For use inside a page, which gives it its size and its font."""
    text = io.StringIO()
    ConstrainedLayoutEngine().execute(figure)  # left to `savefig`, it would draw the chart twice
    # Each has ids of its own, since what a hidden picture defines does not clip.
    with mpl.rc_context({"svg.hashsalt": size}):
        figure.savefig(text, format="svg", dpi=150)
    box, body = re.split(r'viewBox="(.*?)".*?</metadata>', text.getvalue(), flags=re.DOTALL)[1:]
    body = re.sub(r"font-family: [^;\"]*;? ?| id=\"\w+_\d+\"|<style.*?</style>", "", body)
    body = re.sub(r' d="[^"]*"', lambda path: re.sub(r"(\.\d)\d+|\n", r"\1", path[0]), body)
    opening = Markup('<svg class="{}" role="img" aria-label="{}" viewBox="{}">')
    opening = opening.format(size, label, box)
    return opening + Markup(re.sub(r">\s+<", "><", body))


def clock(seconds: Floats | Ints, zone: tzinfo | None) -> NDArray[np.datetime64]:
    """Seconds since 1970 as the record's own clock shows them."""
    times = pd.DatetimeIndex(np.asarray(seconds, np.int64).astype("datetime64[s]"))
    return (
        times.tz_localize("UTC").tz_convert(zone).tz_localize(None) if zone else times
    ).to_numpy()


def time_axis(axes: Axes, most_ticks: int = 9) -> None:
    # Short of this many days it marks hours, and can spread them no further than 12 apart.
    fewest = min((most_ticks - 1) // 2, 3)
    locator = AutoDateLocator(minticks=fewest, maxticks=most_ticks)  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    axes.margins(x=0)


def _columns(count: int) -> Ints:
    return np.arange(0, count, -(-count // _COLUMNS))


def line(axes: Axes, times: Ints, values: Floats, zone: tzinfo | None, **look: Any) -> None:
    """A series that loses none of its peaks, however long it is."""
    if len(values) > 2 * _COLUMNS:
        starts = _columns(len(values))
        low, high = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
        falling = values[starts] > values[np.append(starts[1:], len(values)) - 1]
        values = np.where(falling, [high, low], [low, high]).T.ravel()
        times = np.stack(
            [times[starts], times[(starts + starts[1] // 2).clip(0, len(times) - 1)]]
        ).T.ravel()
    known = np.pad(~np.isnan(values), 1)
    alone = np.flatnonzero(known[1:-1] & ~known[:-2] & ~known[2:]).tolist()
    dots: dict[str, Any] = {"marker": ".", "markersize": 2, "markevery": alone} if alone else {}
    axes.plot(clock(times, zone), values, **dots, **look)


def band(
    axes: Axes, times: Ints, low: Floats, high: Floats, zone: tzinfo | None, **look: Any
) -> None:
    starts = _columns(len(times))
    edges = np.fmin.reduceat(low, starts), np.fmax.reduceat(high, starts)
    axes.fill_between(clock(times[starts], zone), *edges, color=BLUE, linewidth=0, **look)


def legend(figure: Figure, axes: Axes, columns: int = 6) -> None:
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper right", ncols=columns)
