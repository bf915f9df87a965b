"""Linear quantile regression."""

from torch import nn

from forebay_device.forecast.inputs.table import TableInputs
from forebay_trainer.training.data import Fitted, Trained, TrainingData
from forebay_trainer.training.fit import Schedule, fit, forecasts


def fit_model(data: TrainingData) -> Trained:
    inputs = TableInputs(move=0.05)
    train, validation = data.examples(inputs, data.train), data.examples(inputs, data.validation)
    network = nn.Sequential(nn.Linear(63, data.horizon * 5), nn.Unflatten(1, (data.horizon, 5)))
    fit([network], train, validation, Schedule(10, 128, 0.01, patience=3), data, "linear")
    return [Fitted("linear", inputs, [network], validation, forecasts([network], validation))], []
