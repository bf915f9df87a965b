"""Charts of a model's forecasts."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from forebay_device.arrays import Floats, Ints
from forebay_device.forecast.quantiles import MEDIAN
from forebay_trainer.judging.events import reach
from forebay_trainer.judging.trial import Trial
from forebay_trainer.judging.verdict import Judgement
from forebay_trainer.report.drawing import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    OTHERS,
    band,
    clock,
    legend,
    line,
    panels,
    time_axis,
)
from forebay_trainer.wording import moment, span

_MOST_DOTS = 6_000


def _times(trial: Trial, start: int, stop: int) -> Ints:
    """Of the steps from `start` to `stop` after the first issue."""
    return trial.grid.start + (trial.first + np.arange(start, stop)) * trial.grid.step


def _fan(axes: Axes, trial: Trial, times: Ints, quantiles: Floats, width: float) -> None:
    band(axes, times, quantiles[:, 0], quantiles[:, 4], trial.zone, alpha=0.18, label="90% band")
    band(axes, times, quantiles[:, 1], quantiles[:, 3], trial.zone, alpha=0.3, label="50% band")
    line(axes, times, quantiles[:, MEDIAN], trial.zone, color=BLUE, lw=width, label="Forecast")


def hydrograph(judged: Judgement) -> Figure:
    trial, lead = judged.trial, judged.trial.horizon
    checked = int(np.flatnonzero(~np.isnan(trial.level))[-1]) + 1 - lead
    stop = min(len(trial), checked) if checked > 1 else len(trial)
    views, close = {"The whole test": (0, stop)}, max(12 * lead, 120)
    if stop > 2 * close:
        moves = np.nancumsum(np.abs(trial.observed(lead) - trial.persistence)[:stop])
        busiest = int((moves[close:] - moves[:-close]).argmax())
        views["Its liveliest stretch"] = (busiest, busiest + close)
    figure, axes = panels(len(views), 1, 0.4 + 2.6 * len(views))
    for panel, (title, (start, stop)) in zip(axes, views.items(), strict=True):
        times, width = (
            _times(trial, start + lead, stop + lead),
            0.7 if stop - start > 1_000 else 1.2,
        )
        _fan(panel, trial, times, trial.quantiles[start:stop, lead - 1], width)
        observed = trial.observed(lead)[start:stop]
        line(panel, times, observed, trial.zone, color=INK, lw=width, label="Observed")
        panel.set(title=title, ylabel="Level (m)")
        time_axis(panel)
    legend(figure, axes[0])
    return figure


def _lead_axis(axes: Axes, trial: Trial) -> Floats:
    """Labels the axis, and gives each lead's place on it."""
    step, units = trial.grid.step, {"days": 86_400, "hours": 3_600, "minutes": 60, "seconds": 1}
    name = next(
        name for name, size in units.items() if trial.horizon * step >= 3 * size or size <= step
    )
    axes.set(xlabel=f"Lead ({name})", xlim=(0, (trial.horizon + 0.5) * step / units[name]))
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, steps=[1, 2, 3, 6, 10]))
    return np.arange(1, trial.horizon + 1) * step / units[name]


def by_lead(judged: Judgement) -> Figure:
    figure, (errors, cover) = panels(1, 2, 3)
    leads, scores = _lead_axis(errors, judged.trial), judged.by_lead
    marker = "o" if len(leads) <= 30 else None
    for name, label, colour, dashes in (
        ("persistence_mae", "Persistence's MAE", GREY, "--"),
        ("rmse", "RMSE", ORANGE, "-"),
        ("mae", "MAE", BLUE, "-"),
    ):
        values = [getattr(own, name) for own in scores]
        errors.plot(leads, values, dashes, color=colour, marker=marker, ms=3, label=label)
    errors.set(title="Error", ylabel="m", ylim=(0, None))
    errors.legend()
    _lead_axis(cover, judged.trial)
    for name, aim, colour in (("cover90", 0.9, BLUE), ("cover50", 0.5, ORANGE)):
        cover.axhline(aim, color=GREY, ls="--", lw=0.8)
        values = [getattr(own, name) for own in scores]
        cover.plot(leads, values, color=colour, marker=marker, ms=3, label=f"{aim:.0%} band")
    cover.set(title="Levels inside the band", ylim=(0, 1.02))
    cover.yaxis.set_major_formatter(PercentFormatter(1))
    cover.legend(loc="lower right")
    return figure


def models_by_lead(judgements: Sequence[Judgement]) -> Figure:
    figure, (errors, skills) = panels(1, 2, 3.6)
    for number, judged in enumerate(judgements):
        name = judged.trial.manifest.model
        colour = GREY if name == "persistence" else OTHERS[number % len(OTHERS)]
        dashes = "--" if name == "persistence" else ":" if number >= len(OTHERS) else "-"
        marker = "o" if judged.trial.horizon <= 12 else None
        for axes, score in ((errors, "mae"), (skills, "skill")):
            values, leads = (
                [getattr(own, score) for own in judged.by_lead],
                _lead_axis(axes, judged.trial),
            )
            axes.plot(leads, values, dashes, color=colour, marker=marker, ms=3, label=name)
    errors.set(title="MAE", ylabel="m", ylim=(0, None))
    skills.set(title="Skill over persistence")
    skills.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    legend(figure, errors, 5)
    return figure


def _dots(axes: Axes, across: Floats, up: Floats) -> None:
    """An even sample of the points, and all the most extreme ones."""
    known = np.flatnonzero(~np.isnan(across + up))
    if len(known) > _MOST_DOTS:
        ends = [known[np.argsort(values[known])] for values in (across, up, up - across)]
        even = np.random.default_rng(0).choice(known, _MOST_DOTS, replace=False)
        known = np.unique(np.concatenate([even, *(np.r_[end[:100], end[-100:]] for end in ends)]))
    alpha = 0.25 if len(known) > 500 else 0.6
    axes.scatter(across[known], up[known], s=7, color=BLUE, alpha=alpha, lw=0, rasterized=True)


def observed_against_forecast(judged: Judgement) -> Figure:
    trial, lead = judged.trial, judged.trial.horizon
    figure, axes = panels(1, 2, 4)
    origins = {"level": np.zeros(len(trial)), "change": trial.persistence}
    for panel, (name, origin) in zip(axes, origins.items(), strict=True):
        _dots(panel, trial.observed(lead) - origin, trial.median(lead) - origin)
        ends = [*panel.get_xlim(), *panel.get_ylim()]
        limits = (min(ends), max(ends))
        panel.plot(limits, limits, color=GREY, lw=0.8)
        panel.set(
            xlim=limits, ylim=limits, xlabel=f"Observed {name} (m)", ylabel=f"Forecast {name} (m)"
        )
    axes[0].set_title("Level")
    axes[1].set_title(f"Change over {span(lead * trial.grid.step)}")
    return figure


def residuals(judged: Judgement) -> Figure:
    trial, lead = judged.trial, judged.trial.horizon
    error = trial.median(lead) - trial.observed(lead)
    figure, (in_time, by_level, spread) = panels(1, 3, 2.8, sharey=True, width_ratios=[3, 2, 1.2])
    line(in_time, _times(trial, lead, len(trial) + lead), error, trial.zone, color=BLUE, lw=0.7)
    in_time.set(title="In time", ylabel="Forecast minus observed (m)")
    time_axis(in_time, 6)
    _dots(by_level, trial.median(lead), error)
    by_level.set(title="By forecast level", xlabel="m")
    counts, edges = np.histogram(error[~np.isnan(error)], 61)
    spread.stairs(counts, edges, orientation="horizontal", fill=True, color=BLUE, alpha=0.7)
    spread.set(title="Distribution", xlabel="Forecasts", xscale="log", xlim=(0.7, None))
    spread.xaxis.set_major_formatter("{x:,.0f}")
    spread.minorticks_off()
    for axes in (in_time, by_level, spread):
        axes.axhline(0, color=INK, lw=0.6)
    return figure


def events(judged: Judgement) -> Figure:
    trial, horizon, count = judged.trial, judged.trial.horizon, len(judged.events)
    figure, axes = panels(-(-count // 2), 2, 0.4 + 2.7 * -(-count // 2))
    for panel, event in zip(axes, judged.events, strict=False):
        start = max(0, event.peak - reach(horizon))
        stop = min(len(trial.level), event.peak + reach(horizon) * 3 // 4)
        every = max(1, horizon // 4)
        for issue in range(
            start + (event.issue - start) % every, min(stop - horizon, len(trial)), every
        ):
            path = np.append(trial.persistence[issue], trial.quantiles[issue, :, MEDIAN])
            times = clock(_times(trial, issue, issue + horizon + 1), trial.zone)
            label = "Other forecasts" if issue == event.issue else None
            panel.plot(times, path, color=ORANGE, lw=0.6, alpha=0.6, label=label)
        origin = np.full((1, 5), trial.persistence[event.issue])
        fan = np.concatenate([origin, trial.quantiles[event.issue]])
        _fan(panel, trial, _times(trial, event.issue, event.issue + horizon + 1), fan, 1.8)
        line(
            panel,
            _times(trial, start, stop),
            trial.level[start:stop],
            trial.zone,
            color=INK,
            label="Observed",
        )
        issued, peak = (_times(trial, at, at + 1) for at in (event.issue, event.peak))
        panel.plot(clock(issued, trial.zone), origin[0, :1], "o", color=BLUE, ms=5, label="Issued")
        when = moment(peak[0], trial.zone, trial.grid.step)
        panel.set(title=f"{event.level:.2f} m on {when}", ylabel="Level (m)")
        time_axis(panel, 6)
    for panel in axes[count:]:
        panel.set_visible(False)
    legend(figure, axes[0])
    return figure


def attention(weights: Mapping[str, Sequence[float]], step: int) -> Figure:
    figure, (axes,) = panels(1, 1, 2.8)
    for number, (name, row) in enumerate(weights.items()):
        colour = OTHERS[number % len(OTHERS)]
        axes.plot(np.arange(1 - len(row), 1), row, "o-", ms=3, color=colour, label=name)
    axes.set(
        xlabel=f"Steps of {span(step)} before the issue time", ylabel="Mean weight", ylim=(0, None)
    )
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    legend(figure, axes)
    return figure
