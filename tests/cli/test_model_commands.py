"""`train`, `hindcast` and `forecast` as a user runs them, and the same through the Python API."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import forebay
from forebay.cli import main
from tests.support.trained import HORIZON, SPLIT

QUANTILES = ["q05", "q25", "q50", "q75", "q95"]


@pytest.fixture
def files(tmp_path, monkeypatch, sluice_record, sluice_bundle):
    monkeypatch.chdir(tmp_path)
    sluice_record[: SPLIT + 50].to_csv("record.csv")
    sluice_bundle.save("model.forebay")
    return tmp_path


def run(line, code=0):
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def test_a_record_without_a_zone_gives_results_without_one(files, sluice_record):
    sluice_record[:700].tz_localize(None).to_csv("local.csv")
    sluice_record[:600].tz_localize(None).to_csv("early.csv")
    said = run("train early.csv --horizon 2 --model linear --out local.forebay").stdout
    assert "of the weights are int8" in said
    run("hindcast local.forebay local.csv --from 2024-01-28 --out out.csv")
    lines = (files / "out.csv").read_text().splitlines()
    assert lines[0] == "issue_time,lead,valid_time,q05,q25,q50,q75,q95"
    assert lines[2].startswith("2024-01-28T00:00:00,2,2024-01-28T02:00:00,")
    message = json.loads(run("forecast local.forebay local.csv").stdout)
    assert message["points"][-1]["time"] == "2024-01-30T05:00:00" == lines[-1].split(",")[2]
    last = [float(cell) for cell in lines[-1].split(",")[3:]]
    assert [message["points"][-1][name] for name in QUANTILES] == pytest.approx(last, abs=1.1e-4)


def test_the_command_and_the_api_give_the_same_hindcast(files):
    said = run("hindcast model.forebay record.csv --out out.csv").stdout
    assert all(word in said for word in ("MAE", "RMSE", "kill", "90%"))
    rows = forebay.hindcast("model.forebay", forebay.read_record("record.csv"))
    assert len(rows) == 50 * HORIZON and not rows.in_training.any()
    np.testing.assert_allclose(pd.read_csv("out.csv")[QUANTILES], rows[QUANTILES], atol=1e-9)


def test_the_training_period_is_never_passed_off_as_a_test(files, sluice_record):
    start = sluice_record.index[SPLIT - 101].isoformat()
    result = run(f"hindcast model.forebay record.csv --from {start}")
    assert "100 of the 151 issue times lie in the training period" in result.stderr


def test_plans_are_compared_side_by_side(files, sluice_record):
    times = sluice_record.index[SPLIT + 50 :][:HORIZON]
    plans = {name: pd.DataFrame({"gate": gate}, times) for name, gate in [("shut", 0), ("open", 1)]}
    for name, plan in plans.items():
        plan.to_csv(f"{name}.csv", encoding="utf-8-sig", lineterminator="\r\n")
    line = "forecast model.forebay record.csv --plan shut.csv --plan open.csv"
    message = json.loads(run(line).stdout)
    assert [message["plan"]["name"], message["alternatives"][0]["plan"]["name"]] == list(plans)
    assert run(f"{line} --table").stdout.splitlines()[-HORIZON - 1].split()[2:] == list(plans)
    rows = forebay.forecast("model.forebay", sluice_record[: SPLIT + 50], plans)
    opened = [point["q50"] for point in message["alternatives"][0]["points"]]
    assert rows.query("plan == 'open'").q50.tolist() == pytest.approx(opened, abs=1.1e-4)


def test_the_option_that_a_plans_error_advises_works_on_the_plan(files, sluice_record):
    times = sluice_record.index[SPLIT + 50 :][:HORIZON]
    pd.DataFrame({"gate": ["ask Jo", *[0.5] * (HORIZON - 1)]}, times).to_csv("plan.csv")
    line = "forecast model.forebay record.csv --plan plan.csv"
    assert "--skip-bad-rows" in run(line, code=1).stderr
    result = CliRunner().invoke(main, [*line.split(), "--missing", "ask Jo"])
    assert f"left out of the plan, the first at {times[0]}" in result.stderr
    assert (
        json.loads(result.stdout)["plan"]
        == json.loads(run(f"{line} --skip-bad-rows").stdout)["plan"]
    )


def test_rows_after_the_last_reading_are_the_plan(sluice_bundle, sluice_record):
    record = sluice_record[: SPLIT + HORIZON].copy()
    record.loc[record.index[SPLIT:], ["level", "inflow"]] = np.nan
    rows = forebay.forecast(sluice_bundle, record)
    assert rows.time.tolist() == record.index[SPLIT:].tolist() and set(rows.plan) == {"record"}


@pytest.mark.parametrize(
    "line, message",
    [
        ("forecast model.forebay record.csv --plan old.csv", "plan refused: old: it expired"),
        ("forecast model.forebay record.csv --plan blank.csv", "blank: it holds no values"),
        ("forecast record.csv record.csv", "record.csv: not a bundle"),
        ("forecast model.forebay level.csv", "needs the channels rain, inflow, gate, outflow"),
        ("forecast model.forebay daily.csv", "its step is 1h, not 1d"),
        ("forecast model.forebay local.csv", "give it with --timezone"),
        ("hindcast model.forebay record.csv --from 2031-01-01", "nothing to hindcast"),
        ("hindcast model.forebay record.csv --from 01/02/2024", "is not a time"),
        ("hindcast model.forebay record.csv --out record.csv", "would be overwritten"),
        ("train record.csv --horizon 0 --out x", "horizon"),
        ("train record.csv --horizon 1 --out nowhere/x", "there is no folder nowhere"),
    ],
)
def test_bad_input_gets_a_message_that_names_the_cause(files, sluice_record, line, message):
    sluice_record[["gate"]][:5].to_csv("old.csv")
    (sluice_record[["gate"]][-5:] * np.nan).to_csv("blank.csv")
    sluice_record[["level"]][:50].to_csv("level.csv")
    sluice_record[::24].to_csv("daily.csv")
    sluice_record[:50].tz_localize(None).to_csv("local.csv")
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert result.exit_code and message in result.stderr
