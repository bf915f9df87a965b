import numpy as np
import pandas as pd
import pytest

import forebay
from forebay_device.core.errors import ForebayError
from forebay_trainer.dataset.data import TrainingData
from forebay_trainer.dataset.settings import TrainSettings
from forebay_trainer.export import checked, onnx
from forebay_trainer.models.ensemble.recipes import QUICK
from forebay_trainer.models.ensemble.regression import regress
from forebay_trainer.models.ensemble.selection import Selection, greedy
from forebay_trainer.records import grid_record


def hourly(**columns):
    length = len(columns["level"])
    return pd.DataFrame(columns, pd.date_range("2024-01-01", periods=length, freq="h", name="time"))


def quick_data(record, **settings):
    return TrainingData(grid_record(record), TrainSettings(horizon=4, effort="quick", **settings))


def test_the_regression_finds_known_weights_despite_outliers_and_gaps():
    rng = np.random.default_rng(0)
    features, weights = rng.normal(size=(3_000, 4)), rng.normal(size=(4, 3))
    target = features @ weights + rng.normal(0, 0.01, (3_000, 3))
    target[::100] += 50
    target[rng.random(target.shape) < 0.05] = np.nan
    np.testing.assert_allclose(regress(features, target), weights, atol=0.02)


def test_selection_pairs_members_whose_errors_cancel_and_leaves_out_a_bad_one():
    tried = np.array([0.1, -0.1, 5.0])[:, None, None, None] * np.ones((3, 10, 2, 5))
    assert sorted(greedy(tried, np.zeros((10, 2)), 4)) == [0, 0, 1, 1]


def test_no_training_target_lies_in_the_validation_part(sluice_record):
    data = quick_data(sluice_record)
    assert data.train.max() + data.horizon < data.split <= data.validation.min()


def test_the_same_seed_gives_the_same_bundle_and_another_seed_another(sluice_record):
    first, again, other = (
        forebay.train(sluice_record[:500], 2, model="linear", seed=seed, epochs=3).pack()
        for seed in (1, 1, 2)
    )
    assert first == again != other


def test_a_tide_on_a_high_lake_keeps_its_millimetres_in_int8():
    hours, rng = np.arange(2_500), np.random.default_rng(0)
    table = np.sin(hours * 2 * np.pi / 12.42) + 0.4 * np.sin(hours * 2 * np.pi / 23.93)
    record = hourly(level=2_600 + table + rng.normal(0, 0.001, 2_500), tide=table)
    record.iloc[rng.choice(2_000, 20), 0] = np.nan
    bundle = forebay.train(record[:2_000], 6, known_ahead="tide", effort="quick")
    assert forebay.score(bundle, record).loc["all", "mae"] < 0.003

    # No sensor measures a tide table: a plan that reaches back gives its past too.
    bundle.manifest.check_fit(3600, {"level": "m"})
    tabled = forebay.forecast(bundle, record[["level"]][:2_010], record[["tide"]][1_200:2_100])
    measured = forebay.forecast(bundle, record[:2_010], record[["tide"]][2_010:2_100])
    assert set(tabled.quality) == {"good"}
    np.testing.assert_allclose(tabled.q50, measured.q50, atol=1.1e-4)


def test_a_flood_far_above_all_that_training_saw_is_not_clipped():
    from forebay.demo.sluice import simulate

    record = simulate(4_300, seed=5, storms={4_200: 220})
    bundle = forebay.train(record[:4_000], 3, effort="quick")
    rows = forebay.hindcast(bundle, record).query("lead == 3").dropna()
    seen, peak = record.level[:4_000].max(), rows.observed.max()
    assert peak > seen + 0.3
    assert rows.q50.max() > seen + 0.7 * (peak - seen)
    flood = rows.assign(naive=rows.observed.shift(3)).query("observed > @seen")
    assert (flood.q50 - flood.observed).abs().mean() < (flood.naive - flood.observed).abs().mean()


@pytest.mark.parametrize(
    "steps, settings, message",
    [
        (5, {}, "too short"),
        (50, {"model": "linear"}, "too short for this model"),
        (500, {"model": "arima"}, "no model 'arima'"),
        (500, {"known_ahead": "tide"}, "no column 'tide'"),
        (500, {"known_ahead": "level"}, "cannot be known ahead"),
        (500, {"lookbak": 3}, "lookbak: unknown setting"),
        (500, {"device": "cuda:99"}, "no CUDA device"),
    ],
)
def test_what_cannot_be_trained_is_refused_with_the_cause(sluice_record, steps, settings, message):
    with pytest.raises(ForebayError, match=message):
        forebay.train(sluice_record[:steps], 2, **settings)


def test_a_level_that_never_moves_gives_persistence():
    assert (
        forebay.train(hourly(level=np.ones(600)), 2, effort="quick").manifest.model == "persistence"
    )


@pytest.mark.parametrize(
    "name, value, message",
    [("_quantize", lambda graph: None, "0% of its weights"), ("scales", None, "validation MAE")],
)
def test_an_export_that_fails_its_check_is_refused(
    sluice_record, monkeypatch, name, value, message
):
    fitted, _ = Selection(quick_data(sluice_record[:1_000], epochs=10), QUICK).fit()
    fine = onnx.scales
    monkeypatch.setattr(onnx, name, value or (lambda weights, axis: fine(weights, axis) * 200))
    with pytest.raises(ForebayError, match=f"failed its check: .*{message}"):
        checked.export_member(fitted, "onnx")
