"""NeuralHydrology's LSTM, trained for one gauge by that library, as a peer in `accuracy`.

The network and its training are those of the library's single-basin tutorial. That simulates flow
from weather, so the inputs and targets here are a forecaster's: it reads every channel, their
changes and the calendar, and gives the level's change at each lead.
"""

import logging
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from neuralhydrology.evaluation import get_tester
from neuralhydrology.training.train import start_training
from neuralhydrology.utils.config import Config

from forebay_device.core.durations import YEAR_S
from forebay_device.series.quantiles import LEVELS

TUTORIAL = {
    "model": "cudalstm",
    "head": "regression",
    "output_activation": "linear",
    "hidden_size": 20,
    "initial_forget_bias": 3,
    "output_dropout": 0.4,
    "optimizer": "Adam",
    "loss": "MSE",
    "learning_rate": {0: 1e-2, 30: 5e-3, 40: 1e-3},
    "batch_size": 256,
    "epochs": 50,
    "clip_gradient_norm": 1,
    "seq_length": 365,
    "predict_last_n": 1,
}
MOST_UPDATES = 40  # in an epoch; the tutorial's basin has 13
VALIDATION_SHARE, VALIDATE_EVERY = 0.15, 5
GAUGE = "gauge"


def table(record, horizon, known_ahead):
    """Inputs, with gaps filled from the past only, and targets.

    The library's periods are whole days, so each step is given a day of its own.
    """
    held, leads = record.ffill(), range(1, horizon + 1)
    inputs = [held, held.diff().add_suffix("_change")]
    inputs += [(held[n].shift(-k) - held[n]).rename(f"{n}_{k}") for n in known_ahead for k in leads]
    seconds = record.index.as_unit("s").asi8
    for name, period in {"day": 86_400, "week": 7 * 86_400, "year": YEAR_S}.items():
        if period >= 2 * (seconds[1] - seconds[0]):
            angle = pd.Series(2 * np.pi * (seconds % period) / period, record.index)
            inputs += [np.sin(angle).rename(f"{name}_sin"), np.cos(angle).rename(f"{name}_cos")]
    targets = pd.DataFrame({f"lead_{k}": record.level.shift(-k) - held.level for k in leads})
    days = pd.date_range("1900-01-01", periods=len(record), freq="D", name="date", unit="ns")
    return pd.concat(inputs, axis=1).set_axis(days), targets.set_axis(days)


def forecasts(record, split, horizon, known_ahead, origins, **settings):
    """(origin, lead, quantile). The epoch, and the band, come from the errors on validation."""
    inputs, targets = table(record, horizon, known_ahead)
    inputs, days = inputs.loc[:, inputs[:split].std() > 0], inputs.index
    held_out = round(split * (1 - VALIDATION_SHARE))
    periods = {
        "train": (0, held_out - horizon - 1),
        "validation": (held_out, split - horizon - 1),
        "test": (split, len(record) - 1),
    }
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "time_series").mkdir()
        inputs.join(targets).to_xarray().to_netcdf(folder / "time_series" / f"{GAUGE}.nc")
        (basins := folder / "basins.txt").write_text(GAUGE)
        own = {
            "experiment_name": GAUGE,
            "run_dir": folder,
            "data_dir": folder,
            "dataset": "generic",
            "dynamic_inputs": [*inputs],
            "target_variables": [*targets],
            "device": "cpu",
            "num_workers": 0,
            "seed": 0,
            "verbose": 0,
            "log_tensorboard": False,
            "max_updates_per_epoch": MOST_UPDATES,
            "validate_n_random_basins": 1,
        }
        for name, ends in periods.items():
            first, last = days[list(ends)].strftime("%d/%m/%Y")
            own |= {f"{name}_start_date": first, f"{name}_end_date": last}
            own[f"{name}_basin_file"] = basins
        config = Config(TUTORIAL | own | settings)
        logging.disable(logging.INFO)
        start_training(config)

        def changes(period, epoch):
            tester = get_tester(config, config.run_dir, period, init_model=True)
            found = tester.evaluate(epoch, save_results=False)[GAUGE]["1D"]["xr"].isel(time_step=-1)
            return pd.DataFrame({name: found[f"{name}_sim"].to_series() for name in targets})

        epochs = range(config.epochs, 0, -VALIDATE_EVERY)
        errors = {epoch: (targets - changes("validation", epoch)) for epoch in epochs}
        best = min(errors, key=lambda epoch: np.nanmean(errors[epoch].abs()))
        medians = changes("test", best).loc[days[origins]].to_numpy()
    band = np.nanquantile(errors[best], LEVELS, axis=0).T
    start = record.level.ffill().to_numpy()[origins]
    assert np.isfinite(medians).all()
    return (start[:, None] + medians)[..., None] + band - band[:, 2:3]
