"""What the level will do under each of several plans. Nothing here has state, or changes any."""

from dataclasses import dataclass, replace

import numpy as np

from forebay_device.core.arrays import Floats
from forebay_device.forecast.calibration import Calibrator
from forebay_device.forecast.interim import Interim, closed_early, one_step_back, one_step_on
from forebay_device.forecast.model import Model, Prediction
from forebay_device.series.channels import LEVEL
from forebay_device.series.quantiles import LEVELS, MEDIAN, mixture
from forebay_device.series.weather import Ahead
from forebay_device.series.windows import Windows

_ROWS_AT_ONCE = 256  # members multiply the rows, and a station has little memory


def predict(model: Model, windows: Windows, weather: Ahead) -> Prediction:
    """Uncalibrated, with the weather filling what the plans leave out, and its members mixed."""
    plans = np.where(np.isnan(windows.plan[:, None]), weather.values, windows.plan[:, None])
    if weather.members.max() == 1:
        return model.predict(replace(windows, plan=plans[:, 0]))
    quantiles = np.empty((len(windows), model.manifest.horizon, len(LEVELS)))
    prediction = Prediction(quantiles, np.empty(len(windows)), np.empty(len(windows), bool))
    for count in np.unique(weather.members).tolist():
        issues = np.flatnonzero(weather.members == count)
        for part in np.array_split(issues, -(-len(issues) * count // _ROWS_AT_ONCE)):
            members = plans[part, :count].reshape(-1, *plans.shape[2:])
            each = model.predict(replace(windows.take(part.repeat(count)), plan=members))
            found = each.quantiles.reshape(len(part), count, *quantiles.shape[1:])
            quantiles[part] = mixture(found) if count > 1 else found[:, 0]
            prediction.level[part] = each.level[::count]
            prediction.set_aside[part] = each.set_aside[::count]
    return prediction


@dataclass(frozen=True)
class Evaluator:
    """One issue time, frozen: its window, weather and calibration. Any thread may use it."""

    model: Model
    issued: int  # the time that leads are counted from
    window: Windows  # of one issue time; its `plan` is the plan in force
    weather: Floats  # (member, known-ahead channel, lead)
    calibrator: Calibrator
    falls_back: bool = False  # persistence stands in, so no plan has any effect
    remaining: float | None = None  # of the open step, if the window closes it early

    @property
    def plan(self) -> Floats:
        """(known-ahead channel, lead): the plan in force, NaN where it says nothing."""
        return np.asarray(self.window.plan[0])

    def evaluate(self, plans: Floats) -> Floats:
        """(plan, lead, quantile) as published, for plans (plan, known-ahead channel, lead)."""
        weather = self.weather
        if self.remaining is not None:
            plans, weather = one_step_on(plans), one_step_on(weather)
        windows = replace(self.window.take(np.zeros(len(plans), np.int64)), plan=plans)
        prediction = predict(self.model, windows, Ahead.repeated(weather, len(plans)))
        quantiles = self.as_published(windows, prediction)
        if self.remaining is None:
            return quantiles
        return one_step_back(quantiles, prediction.level[0], self.remaining)

    def as_published(self, windows: Windows, prediction: Prediction) -> Floats:
        if self.falls_back:
            stand_in = persisted(self.model, windows, prediction)
            return self.calibrator.widen_after_surprise(stand_in, self.calibrator.surprise_m)
        return self.calibrator.apply(prediction.quantiles, prediction.level)

    def from_interim(self, interim: Interim) -> "Evaluator":
        """The same leads, forecast from what has been read since the step closed."""
        window, level, calibrator = self.window, interim.values[LEVEL], self.calibrator.copy()
        remaining = float(np.clip(1 - (interim.time - self.issued) / window.step, 0, 1))
        # With no plan, so that plans set side by side all start from the same level.
        expected = predict(self.model, window.without_plan(), Ahead.repeated(self.weather, 1))
        first, start = expected.quantiles[0, 0], expected.level[0]
        if not np.isnan(first).any():
            level += 0 if self.falls_back else remaining * (first[MEDIAN] - start)
            if calibrator.note_miss(abs(miss_m := level - first[MEDIAN]), first[-1] - first[0]):
                calibrator.expect_more(miss_m)
        window = closed_early(window, interim, level)
        return replace(self, window=window, calibrator=calibrator, remaining=remaining)


def persisted(model: Model, windows: Windows, prediction: Prediction) -> Floats:
    """Persistence in the place of a prediction, wherever that has a forecast."""
    baseline = model.baseline(windows.without_newest_level(prediction.set_aside))
    return np.where(np.isnan(prediction.quantiles), np.nan, baseline)
