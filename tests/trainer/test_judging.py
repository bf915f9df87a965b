"""Scores, peaks, the verdict and the report, on simulated forecasts whose faults are known."""

import re
from dataclasses import replace
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from scipy import signal, stats

from forebay_device.bundle.manifest import Channel, Manifest
from forebay_device.series.grid import Grid
from forebay_device.series.quantiles import LEVELS
from forebay_trainer.evaluation import scores
from forebay_trainer.evaluation.events import largest_events
from forebay_trainer.evaluation.hindcast import Hindcast
from forebay_trainer.evaluation.placing import Placed
from forebay_trainer.evaluation.tables import ranking_table, summary
from forebay_trainer.evaluation.verdict import Judgement, Result
from forebay_trainer.report.pages import write_report
from forebay_trainer.wording import lead_time
from tests.support.pages import Page

HOUR, START, FIRST = 3_600, 1_700_000_400 // 3_600 * 3_600, 100


def river(count=2_000):
    kicks = np.random.default_rng(0).normal(0, 0.02, count)
    return 5 + signal.lfilter([1], [1, -1.7, 0.72], kicks)


def run_of(
    level, horizon=6, error=0.01, width=1.0, late=0, bias=0.0, name="linear", zone=None, **facts
):
    """Forecasts of the true level with this much noise, and bands this many times too wide."""
    cells = np.arange(FIRST, len(level))[:, None] + np.arange(1, horizon + 1) - late
    median = np.nan_to_num(level, nan=5)[cells.clip(0, len(level) - 1)] + bias
    median += np.random.default_rng(1).normal(0, error, cells.shape)
    quantiles = median[..., None] + width * error * stats.norm.ppf(LEVELS)
    known = {"trained_from": START, "trained_until": START + (FIRST - 1) * HOUR} | facts
    manifest = Manifest(model=name, step=HOUR, horizon=horizon, channels=(Channel(name="level"),))
    manifest = manifest.model_copy(update=known)
    grid = Grid(START, HOUR, ("level",), level[None], np.zeros(len(level), bool))
    return Hindcast(manifest, Placed(grid, zone), FIRST, True, quantiles)


def doubts(run):
    judged = Judgement(run)
    return judged.result, [c.question for c in judged.checks if c.result is judged.result]


def test_every_score_is_its_definition_worked_row_by_row():
    level = river(400)
    level[[150, 151, 300]] = np.nan
    run = run_of(level, error=0.05, bias=0.01)
    run.quantiles[20] = np.nan
    rows = [
        (level[cell + lead], level[: cell + 1][~np.isnan(level[: cell + 1])][-1], *quantiles)
        for cell, forecast in enumerate(run.quantiles, FIRST)
        for lead, quantiles in enumerate(forecast, 1)
        if cell + lead < len(level) and not np.isnan(level[cell + lead] + quantiles[0])
    ]
    for between in (scores.ANY_LEVEL, (5.1, np.inf)):
        seen, last, *q = np.array([row for row in rows if row[0] >= between[0]]).T
        error, miss = q[2] - seen, seen[:, None] - np.array(q).T
        expected = {
            "count": len(seen),
            "mae": abs(error).mean(),
            "rmse": np.sqrt((error**2).mean()),
            "bias": error.mean(),
            "mape": abs(error / seen).mean(),
            "r2": 1 - (error**2).sum() / ((seen - seen.mean()) ** 2).sum(),
            "r2_absolute": 1 - abs(error).sum() / abs(seen - seen.mean()).sum(),
            "persistence_mae": abs(last - seen).mean(),
            "pinball": np.maximum(LEVELS * miss, (LEVELS - 1) * miss).mean(),
            "cover50": ((q[1] <= seen) & (seen <= q[3])).mean(),
            "cover90": ((q[0] <= seen) & (seen <= q[4])).mean(),
        }
        found = scores.overall(run, between)
        assert {name: getattr(found, name) for name in expected} == pytest.approx(expected)
    assert sum(own.count for own in scores.by_lead_and_level(run)[0]) == len(rows)


def test_mape_is_withheld_where_the_level_crosses_its_datum():
    assert np.isnan(scores.overall(run_of(river() - 5)).mape)


def test_a_late_low_forecast_shows_in_the_peak_errors_and_a_spike_is_no_peak():
    hours = np.arange(600)
    level = 1 + 2 * np.exp(-(((hours - 300) / 6) ** 2)) + np.exp(-(((hours - 450) / 6) ** 2))
    run = run_of(level.round(3), horizon=12, error=0, late=2, bias=-0.25)
    run.grid.level[520], run.grid.jumps[520] = 9, True
    found = [(e.peak + FIRST, e.level, e.height_error, e.timing_error) for e in largest_events(run)]
    assert found == [(300, 3, -0.25, 2), (450, 2, -0.25, 2)]


def test_a_tides_peak_is_timed_against_its_own_crest_and_not_the_next():
    hours = np.arange(600)
    run = run_of(np.sin(hours * np.pi / 6) + hours / 5_000, horizon=24, error=0, late=1)
    assert {event.timing_error for event in largest_events(run)} == {1}


def test_a_good_model_is_fit_to_deploy():
    assert Judgement(run_of(river())).result is Result.PASS


@pytest.mark.parametrize(
    ("faults", "result", "question"),
    [
        ({"error": 0.5}, Result.FAIL, "Does it beat persistence?"),
        ({"width": 0.4}, Result.FAIL, "Are its bands honest?"),
        ({"width": 3}, Result.CAUTION, "Are its bands honest?"),
        ({"error": 0.06}, Result.CAUTION, "Is it at least as good at every lead?"),
        (
            {"trained_until": START + 2_000 * HOUR},
            Result.UNKNOWN,
            "Was it tested on data that it had not seen?",
        ),
        ({"known_ahead": ("gate",)}, Result.CAUTION, "Was it tested without knowing the future?"),
        (
            {"channels": (Channel(name="level", lowest=4, highest=12),)},
            Result.CAUTION,
            "Did the test include a flood?",
        ),
    ],
)
def test_each_fault_is_named_and_decides_the_verdict(faults, result, question):
    found, questions = doubts(run_of(river(), **faults))
    assert found is result
    assert question in questions
    for check in Judgement(run_of(river(), **faults)).checks:
        assert check.finding.startswith("Yes: " if check.result is Result.PASS else "No")


def test_a_model_that_fails_only_in_floods_is_not_fit():
    run = run_of(river())
    for lead in range(1, 7):
        run.quantiles[run.observed(lead) > np.quantile(run.grid.level, 0.93), lead - 1] -= 0.5
    assert doubts(run) == (Result.FAIL, ["Does it hold up at high water?"])


def test_a_wide_band_around_a_flat_forecast_has_not_foreseen_a_peak():
    run = run_of(river())
    run.quantiles[:] = run.persistence[:, None, None] + 5 * stats.norm.ppf(LEVELS)
    judged = Judgement(run)
    (check,) = [check for check in judged.checks if "peaks" in check.question]
    assert all(event.in_band for event in judged.events) and check.result is Result.CAUTION
    assert check.finding.startswith("No: 3 h beforehand, it forecast a peak for 0 of the 4")


def test_perfect_and_simulated_rain_are_each_a_caution():
    run = run_of(river(), known_ahead=("rain",))
    assert "perfect rain" in summary(Judgement(run))
    assert doubts(replace(run, simulated=("rain",)))[1] == ["Was the rain forecast real?"]
    assert Judgement(replace(run, weather=("rain",))).result is Result.PASS


def test_every_lead_has_a_label_of_its_own():
    labels = [lead_time(steps, 900) for steps in range(1, 500)]
    assert len(set(labels)) == len(labels)
    assert [labels[at] for at in (0, 24, 95, 300)] == [
        "15 min",
        "6 h 15 min",
        "24 h",
        "3 days 3 h 15 min",
    ]


def test_a_report_names_the_bundle_written_and_uses_the_sites_unit(tmp_path):
    run = replace(run_of(river(600)), stands_in=True)
    written = run.manifest.model_copy(update={"trained_until": START + 599 * HOUR})
    judged = Judgement(run, unit="ft")
    write_report(tmp_path / "report.html", [judged], "weir.csv", written)
    text = Page(tmp_path / "report.html").text
    model, copy = text.partition(" The model ")[2].split("The copy that was tested")
    assert written.identity() in model and "to 2023-12-09 21:00" in model and "12-09" not in copy
    assert f"{judged.overall.mae / 0.3048:.4f} ft" in text and "Level (ft)" in text
    assert not re.search(r"\d m\b|\(m\)|metres", text + summary(judged))


def test_the_training_period_is_left_out_of_the_scores():
    run = run_of(river(), trained_until=START + 900 * HOUR)
    run.quantiles[: 900 - FIRST] += 5
    judged = Judgement(run)
    assert (len(judged.run), judged.result) == (1_100, Result.PASS)


def test_a_short_test_proves_nothing():
    assert doubts(run_of(river(180)))[0] is Result.UNKNOWN


def test_the_skill_interval_holds_the_skill_and_narrows_with_more_data():
    short, long = (run_of(river(count), error=0.1) for count in (600, 20_000))
    low, high = scores.skill_interval(long)
    assert low < scores.overall(long).skill < high
    assert high - low < np.ptp(scores.skill_interval(short)) / 3


def test_the_report_opens_with_its_verdict_and_needs_nothing_else(tmp_path):
    run = run_of(river(), attention={"net": (0.2, 0.8)}, zone=ZoneInfo("Asia/Tokyo"))
    judged = Judgement(run)
    write_report(tmp_path / "report.html", [judged], "<script>weir.csv")
    page = Page(tmp_path / "report.html")
    assert page.text.startswith("Fit to deploy")
    assert (page.tags["svg"], page.tags["script"], page.links) == (2 * 6, 0, [])
    for fact in ("<script>weir.csv", f"{judged.overall.mae:.4f}", "from 2023-11-19 11:00"):
        assert fact in page.text


def test_a_comparison_ranks_by_error_and_reports_on_the_best(tmp_path):
    errors = {"gru": 0.03, "lstm": 0.01, "svm": 0.9}
    judgements = [Judgement(run_of(river(), error=e, name=name)) for name, e in errors.items()]
    assert [row[0] for row in ranking_table(judgements)[1:]] == ["lstm", "gru", "svm"]
    write_report(tmp_path / "report.html", judgements, "weir.csv")
    assert "lstm: Fit to deploy" in Page(tmp_path / "report.html").text


def test_the_report_of_a_long_record_stays_small_and_keeps_its_peak(tmp_path):
    level = river(200_000)
    level[77_777:77_779] = 50
    write_report(tmp_path / "report.html", [Judgement(run_of(level))], "weir.csv")
    assert (tmp_path / "report.html").stat().st_size < 1_000_000
    assert "50.00 m on" in Page(tmp_path / "report.html").text


@pytest.mark.parametrize(
    "level",
    [river(101), river(103), river(110), np.full(300, 2.0), np.r_[river(100), np.full(50, np.nan)]],
    ids=["nothing to check", "under a horizon", "a few", "still", "missing"],
)
def test_a_hindcast_with_little_to_score_is_never_passed(tmp_path, level):
    judged = Judgement(run_of(level))
    write_report(tmp_path / "report.html", [judged], "weir.csv")
    assert judged.result in (Result.UNKNOWN, Result.FAIL)
    assert " nan" not in summary(judged) + Page(tmp_path / "report.html").text
