"""`compare`, and the reports of `train` and `hindcast`, on a simulated tide."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from forebay.cli import main
from tests.support.pages import Page

QUICK = ["--horizon", "3", "--effort", "quick"]


def forebay(*words):
    return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


@pytest.fixture
def tide(tmp_path):
    noise = np.random.default_rng(0).normal(0, 0.01, 1_000)
    level = 2 + 0.5 * np.sin(np.arange(1_000) * 2 * np.pi / 12.42) + noise
    times = pd.date_range("2024-01-01", periods=1_000, freq="h", name="time")
    pd.DataFrame({"level": level.round(3)}, times).to_csv(tmp_path / "tide.csv")
    return tmp_path / "tide.csv"


def test_compare_ranks_a_model_beside_persistence_on_the_last_fifth(tide, tmp_path):
    result = forebay("compare", tide, "--model", "linear", *QUICK, "--report", tmp_path / "r.html")
    assert "200 forecasts up to 3 h ahead, issued from 2024-02-03 08:00" in result.stdout
    linear, persistence = (line.split() for line in result.stdout.splitlines()[3:5])
    assert (linear[0], persistence[0], persistence[2]) == ("linear", "persistence", "0%")
    level = pd.read_csv(tide).level[800:]
    moves = pd.concat([level.diff(lead).abs() for lead in (1, 2, 3)])
    assert float(persistence[1]) == pytest.approx(moves.mean(), abs=1e-3)
    assert float(linear[1]) < 0.2 * moves.mean()
    assert "Ranking" in Page(tmp_path / "r.html").text


@pytest.mark.parametrize(("start", "side"), [("2023-01-01", "train"), ("2025-01-01", "test")])
def test_a_split_outside_the_record_is_refused(tide, start, side):
    result = forebay("compare", tide, *QUICK, "--from", start)
    assert (result.exit_code, f"to {side} on" in result.stderr) == (1, True)


def test_train_reports_on_unseen_data_and_hindcast_says_when_it_is_not(tide, tmp_path):
    bundle, report = tmp_path / "tide.forebay", tmp_path / "r.html"
    forebay("train", tide, "--model", "linear", *QUICK, "--out", bundle, "--report", report)
    assert "issued from 2024-02-03 08:00" in Page(report).text
    assert Page(report).text.startswith("Fit to deploy")
    result = forebay("hindcast", bundle, tide, "--from", "2024-01-20", "--report", report)
    assert Page(report).text.startswith("Not proven")
    assert "training period" in result.stdout


def test_a_report_never_takes_the_place_of_a_record(tide):
    before = tide.read_bytes()
    assert forebay("inspect", tide, "--report", tide).exit_code == 2
    assert tide.read_bytes() == before
