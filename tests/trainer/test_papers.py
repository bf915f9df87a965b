"""The papers' models, from a simulated reservoir's record to a bundle's forecasts."""

import subprocess
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch
from pydantic import ValidationError

from benchmarks.papers import WholeRecord
from forebay_device.bundle.archive import unpack
from forebay_device.bundle.manifest import Member
from forebay_device.core.errors import ForebayError
from forebay_device.forecast.forecaster import Forecaster
from forebay_device.forecast.model import Model
from forebay_trainer.dataset.data import TrainingData
from forebay_trainer.dataset.settings import TrainSettings
from forebay_trainer.evaluation.hindcast import hindcast
from forebay_trainer.evaluation.scores import overall
from forebay_trainer.models import (
    FIRST_PAPER_MODELS,
    SECOND_PAPER_MODELS,
    model_for,
    validation_share,
)
from forebay_trainer.models.gru_tcn_transformer import GruTcnTransformer
from forebay_trainer.models.networks.convolution import CausalConvolution
from forebay_trainer.records import grid_record
from forebay_trainer.training.pipeline import train

MODELS = FIRST_PAPER_MODELS + SECOND_PAPER_MODELS
SEEN = 900


def reservoir(steps=1_100):
    """A high lake, filled by rain and drawn down each day."""
    random, hours = np.random.default_rng(0), np.arange(steps)
    rain = random.exponential(4, (2, steps)) * (random.random((2, steps)) < 0.1)
    inflow = 40 + np.convolve(rain.sum(0), 3 * 0.8 ** np.arange(20))[:steps]
    outflow = inflow.mean() + 30 * np.sin(2 * np.pi * hours / 24)
    level = 2_600 + np.cumsum(inflow - outflow) / 1_000 + random.normal(0, 0.002, steps)
    columns = {"level": level, "inflow": inflow, "outflow": outflow, "rain": rain[0]}
    index = pd.date_range("2024-01-01", periods=steps, freq="1h", name="time")
    frame = pd.DataFrame(columns | {"rain_2": rain[1], "battery": random.random(steps)}, index)
    frame.iloc[300:320] = np.nan
    return frame


RECORD = reservoir()


def tiny(model, **given):
    """One mode and the residue, so two networks for the first paper's models."""
    small = {"horizon": 3, "lookback": 4, "epochs": 8, "window": 32, "trials": 4, "modes": 1}
    return TrainSettings.of(model=model, **small | given)


@cache
def bundle_of(model, format="onnx"):
    return unpack(train(RECORD[:SEEN], tiny(model, format=format)).pack())


def fitted(settings):
    data = TrainingData(grid_record(RECORD[:SEEN]), settings, False, validation_share(settings))
    torch.manual_seed(settings.seed)
    (member,), choices = model_for(settings)(data)
    return member, choices, data


# Between them, these hold every kind of layer that the nine are made of.
TFLITE = [
    (model, "tflite") for model in ("gru-tcn-transformer", "svm", "bilstm", "cnn-attention-lstm")
]


@pytest.mark.parametrize(("model", "format"), [(model, "onnx") for model in MODELS] + TFLITE)
def test_a_model_beats_persistence_from_only_the_past(model, format):
    if format == "tflite":
        pytest.importorskip("litert_torch", reason="needs the tflite-export extra")
    bundle = bundle_of(model, format)
    manifest, result = bundle.manifest, hindcast(bundle, RECORD)
    assert overall(result).skill > 0.3
    assert (np.diff(result.quantiles) >= 0).all()
    assert all(name.endswith(format) for name in bundle.files)
    assert manifest.export_checks[0].int8_share >= 0.9
    assert manifest.members[0].settings["lookback"] == 4
    assert TrainSettings(**manifest.settings) == tiny(model, format=format)
    drivers = ("inflow", "outflow", "rain", "rain_2") if model in SECOND_PAPER_MODELS else ()
    assert manifest.channel_names == ("level", *drivers)
    assert bool(manifest.attention) == ("transformer" in model or "attention" in model)
    for weights in manifest.attention.values():
        assert len(weights) == 4
        assert sum(weights) == pytest.approx(1, abs=1e-3)

    # A station that has never seen the future sends what the hindcast gave.
    Model(bundle).self_test()
    sent = Forecaster(Model(bundle)).forecast(grid_record(RECORD[: SEEN + 21]), "test")
    expected = result.quantiles[20, :, 2]
    assert [point.q50 for point in sent.points] == pytest.approx(expected, abs=2e-4)


def test_a_tflite_bundle_runs_without_onnxruntime_or_torch(tmp_path):
    pytest.importorskip("litert_torch", reason="needs the tflite-export extra")
    bundle_of("bilstm", "tflite").save(tmp_path / "model.forebay")
    script = """
import sys
sys.modules.update(onnxruntime=None, torch=None)
from forebay_device.bundle.archive import read_bundle
from forebay_device.forecast.model import Model
Model(read_bundle(sys.argv[1])).self_test()
"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "model.forebay"], check=True)


@pytest.mark.parametrize("model", ["gru", "lstm"])
def test_a_failed_sensor_gives_a_wider_band_and_never_an_error(model):
    broken = RECORD.copy()
    broken.loc[broken.index[SEEN + 50 :], "inflow"] = np.nan
    broken.loc[broken.index[SEEN + 101 : SEEN + 104], "level"] = np.nan
    width = np.ptp(hindcast(bundle_of(model), broken).quantiles[:, 0], axis=-1)
    assert np.isfinite(width).all()
    assert width[103] > 1.3 * width[100]


@pytest.mark.parametrize("model", ["gru", "lstm"])
def test_a_level_older_than_the_lookback_still_gives_inputs(model):
    member, _, data = fitted(tiny(model, horizon=40, epochs=1))
    windows = data.windows(data.validation[:1], member.inputs.window)
    windows = replace(windows, values=windows.values.copy())
    windows.values[..., -40:] = np.nan
    given = member.inputs.build(windows)
    assert all(np.isfinite(array).all() for array in (given.offset, *given.arrays))


def test_entropy_sends_rough_components_to_a_gru():
    _, choices, _ = fitted(tiny("gru-tcn-transformer", epochs=1, window=128, modes=3))
    sides = [(float(choice.split()[2][:-2]), choice.split()[-1]) for choice in choices]
    assert {network for _, network in sides} == {"gru", "tcn-transformer"}
    assert all((entropy > 1) == (network == "gru") for entropy, network in sides)


@pytest.mark.parametrize("model", ["svm", "cnn-lstm"])
def test_the_same_seed_gives_the_same_model(model):
    first, again, other = (fitted(tiny(model, epochs=1, seed=s))[0].held_out for s in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize(
    ("model", "held_out"), [("gru", 0.09), ("bilstm", 0.1), ("cnn-attention-lstm", 0.1)]
)
def test_the_paper_preset_forecasts_min_max_scaled_levels_and_survives_int8(model, held_out):
    settings = tiny(model, preset="paper", epochs=3)
    member, _, data = fitted(settings)
    assert len(data.validation) / len(data.cells) == pytest.approx(held_out, abs=0.002)
    scaled = data.examples(member.inputs, data.train[:600]).given.arrays[0]
    assert scaled.min() >= 0
    assert 0.7 < scaled.max() <= 1 + 1e-6
    assert np.ptp(np.diff(member.held_out), axis=0).max() < 1e-4  # a band of fixed width
    assert np.abs(member.held_out - 2_600).max() < 2
    (check,) = train(RECORD[:SEEN], settings).manifest.export_checks
    assert check.int8_mae_m == pytest.approx(check.float_mae_m, rel=1e-4)


def test_the_paper_preset_has_the_published_sizes_and_schedules():
    model = GruTcnTransformer.asked(TrainSettings(horizon=1, preset="paper"))
    rough, smooth = model.for_component(1.01), model.for_component(1.0)
    assert (rough.units, rough.dropout, rough.lookback, rough.batch) == (200, 0.05, 5, 50)
    schedule = rough.schedule(1_660)
    rates = [schedule.rate * schedule.decay(epoch / schedule.epochs) for epoch in (249, 250)]
    assert (schedule.epochs, *rates) == pytest.approx((500, 0.005, 0.001))
    assert (smooth.channels, smooth.kernel, smooth.embedding) == ((32, 64, 128), 6, 32)
    assert (smooth.heads, smooth.feed_forward, smooth.layers) == (4, 64, 3)
    assert (smooth.layer_dropout, smooth.rate, smooth.epochs) == (0.03, 0.001, 300)


@pytest.mark.parametrize(
    ("model", "given", "cause"),
    [
        ("gru", {"options": {"unit": 8}}, "no setting 'unit'; it has .*units"),
        ("gru", {"options": {"units": 0}}, "units"),
        ("gru", {"lookback": 40}, "lookback must be less than window"),
        ("transformer", {"options": {"heads": 5}}, "multiple of heads"),
        ("lstm", {"options": {"most_windows": 0}}, "most_windows"),
        ("linear", {"options": {"units": 8}}, "for the papers' models"),
    ],
)
def test_bad_settings_are_refused_by_name(model, given, cause):
    with pytest.raises(ForebayError, match=cause):
        fitted(tiny(model, **given))


def test_a_short_record_is_refused_with_a_way_on():
    with pytest.raises(ForebayError, match=r"too short .* linear"):
        train(RECORD[:40], tiny("lstm"))


@pytest.mark.parametrize(("kernel", "dilation"), [(3, 1), (3, 2), (6, 4)])
def test_the_causal_convolution_matches_torchs(kernel, dilation):
    layer, steps = CausalConvolution(2, 4, kernel, dilation, steps=7), torch.randn(3, 7, 2)
    taps = layer.mix.weight.unflatten(1, (-1, 2)).transpose(1, 2)
    weights = torch.cat([torch.ones(4, 2, kernel - taps.shape[2]), taps], 2)
    padded = torch.nn.functional.pad(steps.transpose(1, 2), ((kernel - 1) * dilation, 0))
    expected = torch.conv1d(padded, weights, layer.mix.bias, dilation=dilation).transpose(1, 2)
    torch.testing.assert_close(layer(steps), expected)


def test_whole_record_components_know_the_future_and_can_never_become_a_bundle():
    inputs, grid = bundle_of("gru").manifest.members[0].inputs, grid_record(RECORD)
    windows = TrainingData(grid, tiny("gru")).windows(np.array([500]), inputs.window)
    whole, cut = (WholeRecord.of(inputs, known) for known in (grid, grid.cut(0, 501)))
    assert not np.allclose(whole.features(windows), cut.features(windows), atol=1e-3)
    with pytest.raises(ValidationError, match="whole-record"):
        Member(name="gru", weight=1, inputs=whole, files=("gru-0.onnx",))
