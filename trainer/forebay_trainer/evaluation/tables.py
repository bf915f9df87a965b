"""Scores as tables of text, for the terminal and for the report."""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np
import pandas as pd

from forebay_trainer.evaluation.scores import Scores
from forebay_trainer.evaluation.verdict import Judgement, Result
from forebay_trainer.wording import Rows, aligned, metres, moment, number, percent, span

_MOST_LEADS = 24
_SCORES = ["MAE", "Persistence", "Skill", "RMSE", "Bias", "MAPE", "R²", "R² (abs)", "Pinball"]
_SCORES += ["50% band", "90% band"]
_BRIEF = ("MAE", "Persistence", "Skill", "RMSE", "R²", "Pinball", "50% band", "90% band")


def _cells(own: Scores, usual: float) -> list[str]:
    """With as many decimals as suit the `usual` error, so that a column's are alike."""
    lengths = (own.mae, own.persistence_mae, own.rmse, own.bias, own.pinball)
    mae, naive, rmse, bias, pinball = (metres(value, like=usual) for value in lengths)
    fits = (percent(own.mape, 2), number(own.r2, 4), number(own.r2_absolute, 4))
    bands = (percent(own.cover50), percent(own.cover90))
    return [mae, naive, percent(own.skill), rmse, bias, *fits, pinball, *bands]


def lead_table(judged: Judgement) -> Rows:
    horizon, step = judged.run.horizon, judged.run.grid.step
    every = -(-horizon // _MOST_LEADS)
    leads = sorted({1, *range(every, horizon, every), horizon})
    usual = judged.overall.mae
    rows = [[span(lead * step, step), *_cells(judged.by_lead[lead - 1], usual)] for lead in leads]
    return [["Lead", *_SCORES], *rows, ["All leads", *_cells(judged.overall, usual)]]


def water_table(judged: Judgement) -> Rows:
    parts = {
        f"High water, from {judged.high:.2f} m": judged.high_water,
        f"Low water, to {judged.low:.2f} m": judged.low_water,
        "All": judged.overall,
    }
    return [
        ["Level", *_SCORES],
        *([name, *_cells(own, judged.overall.mae)] for name, own in parts.items()),
    ]


def event_table(judged: Judgement) -> Rows:
    run, grid = judged.run, judged.run.grid
    rows = [["Peak", "Level", "Rise", "Height error", "Timing error", "In the 90% band"]]
    for event in judged.events:
        late = event.timing_error
        side = "late" if late and late > 0 else "early"
        timing = "on time" if not late else f"{span(abs(late) * grid.step)} {side}"
        rows.append(
            [
                moment(grid.start + (run.first + event.peak) * grid.step, run.zone, grid.step),
                *(f"{event.level:.2f}", f"{event.rise:.2f}", f"{event.height_error:+.3f}"),
                *("no peak forecast" if late is None else timing, "yes" if event.in_band else "no"),
            ]
        )
    return rows


def ranked(judgements: Sequence[Judgement]) -> list[Judgement]:
    return sorted(judgements, key=lambda judged: np.nan_to_num(judged.overall.mae, nan=np.inf))


def best(judgements: Sequence[Judgement]) -> Judgement:
    """Of the models, if there are any but the baseline."""
    return min(ranked(judgements), key=lambda judged: judged.run.manifest.model == "persistence")


def period(judged: Judgement) -> str:
    run, step = judged.run, judged.run.grid.step
    start = run.grid.start + run.first * step
    first, last = (moment(start + at * step, run.zone, step) for at in (0, len(run) - 1))
    return (
        f"{len(run):,} forecasts up to {span(run.horizon * step)} ahead, issued from {first} "
        f"to {last} ({run.zone or 'local time'})."
    )


def ranking_table(judgements: Sequence[Judgement]) -> Rows:
    rows = [["Model", *_SCORES, "High-water MAE", "Verdict"]]
    usual = best(judgements).overall.mae
    for judged in ranked(judgements):
        manifest = judged.run.manifest
        verdict = "The baseline" if manifest.model == "persistence" else judged.result.value
        rows.append(
            [
                manifest.model,
                *_cells(judged.overall, usual),
                metres(judged.high_water.mae, usual),
                verdict,
            ]
        )
    return without(rows, ["Persistence", "Bias", "50% band"])


def without(rows: Rows, headings: Sequence[str]) -> Rows:
    kept = [column for column, heading in enumerate(rows[0]) if heading not in headings]
    return [[row[column] for column in kept] for row in rows]


def brief(rows: Rows) -> str:
    """Narrow enough for a terminal."""
    return aligned(without(rows, [heading for heading in _SCORES if heading not in _BRIEF]))


def headline(judged: Judgement) -> str:
    """The verdict's main reason."""
    if judged.result in (Result.FAIL, Result.UNKNOWN):
        check = next(check for check in judged.checks if check.result is judged.result)
        return f"{check.question} {check.finding}"
    own = judged.overall
    cautions = " Read the cautions below." if judged.result is Result.CAUTION else ""
    return (
        f"Its mean error is {metres(own.mae)} m, {percent(own.skill)} less than that of repeating "
        f"the last level, and its 90% band held {percent(own.cover90)} of the levels.{cautions}"
    )


def verdict_text(judged: Judgement) -> str:
    doubts = [check for check in judged.checks if check.result is not Result.PASS]
    return "\n".join([f"{judged.result.value}.", *(f"- {c.question} {c.finding}" for c in doubts)])


def summary(judged: Judgement) -> str:
    """The errors by lead, and the verdict with its reasons."""
    table = brief([*lead_table(judged), *water_table(judged)[1:3]])
    return f"{period(judged)}\nErrors in metres:\n{table}\n\n{verdict_text(judged)}"


def comparison(judgements: Sequence[Judgement]) -> str:
    """The ranking, and the verdict on the best."""
    rows, judged = ranking_table(judgements), best(judgements)
    verdict = f"{judged.run.manifest.model}: {verdict_text(judged)}"
    return f"{period(judged)}\nErrors in metres, over all leads:\n{brief(rows)}\n\n{verdict}"


def frame(judged: Judgement) -> pd.DataFrame:
    """Every score as a number: a row for each lead, then for "all", "high" and "low" water."""
    rows: dict[int | str, Scores] = dict(enumerate(judged.by_lead, 1))
    rows |= {"all": judged.overall, "high": judged.high_water, "low": judged.low_water}
    values = [asdict(own) | {"skill": own.skill} for own in rows.values()]
    return pd.DataFrame(values, pd.Index(list(rows), name="lead"))
