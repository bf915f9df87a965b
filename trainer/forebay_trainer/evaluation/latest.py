"""The forecast that a station would send at the end of a record."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from pydantic import ValidationError

from forebay_device.bundle.archive import Bundle
from forebay_device.core.errors import ForebayError, explain
from forebay_device.forecast.evaluation import Evaluator
from forebay_device.forecast.forecaster import Forecaster
from forebay_device.forecast.model import Model
from forebay_device.messages.base import utc
from forebay_device.messages.forecast import Forecast, Plan
from forebay_device.series.doubts import doubts_at_end
from forebay_device.series.weather import Runs
from forebay_trainer.dataset.weather import BUNDLES, shared_channels
from forebay_trainer.evaluation.placing import Placed, place
from forebay_trainer.threads import one_blas_thread


def forecast(
    bundle: Bundle,
    frame: pd.DataFrame,
    plans: Mapping[str, pd.DataFrame],
    station: str,
    weather: Runs | None = None,
) -> Forecast:
    return issue(bundle, frame, plans, station, weather)[0]


def issue(
    bundle: Bundle,
    frame: pd.DataFrame,
    plans: Mapping[str, pd.DataFrame],
    station: str,
    weather: Runs | None = None,
) -> tuple[Forecast, Evaluator]:
    """The message, and the means to try further plans from the same moment.

    The first of `plans` is assumed, and the others are set beside it.

    With none, rows of known-ahead values after the last observation are the plan. For a record
    without a zone, the message's times are the record's own, marked as UTC.
    """
    manifest = bundle.manifest
    placed = place(frame, manifest)
    grid = placed.grid
    observed = [row for row, name in enumerate(grid.channels) if name not in manifest.known_ahead]
    cells = np.flatnonzero(~np.isnan(grid.values[observed]).all(0))
    if not len(cells):
        raise ForebayError("the record has no usable reading to forecast from")
    stop = int(cells[-1]) + 1
    issued = shared_channels(weather, manifest.known_ahead, BUNDLES) if weather else ()
    if not plans:
        names = [name for name in manifest.known_ahead if name not in issued]
        later = grid.cut(stop, stop + manifest.horizon)
        table = pd.DataFrame(later.values.T, placed.times(later.times), list(grid.channels))
        if table[names].notna().any(axis=None):
            plans = {"record": table[names]}

    plan = _plan(plans, placed) if plans else None
    grid = grid.cut(0, stop)
    lapsed = [name for name in issued if weather and not weather.in_force(name, grid.end)]
    cautions = [f"no weather run is in force for {', '.join(lapsed)}"] if lapsed else []
    cautions += doubts_at_end(grid)
    forecaster = Forecaster(Model(bundle))
    with one_blas_thread():
        message = forecaster.forecast(grid, station, plan=plan, weather=weather, cautions=cautions)
    if message.refused_plans and not message.quality.fallback:
        raise ForebayError(f"plan refused: {'; '.join(message.refused_plans)}")
    assert forecaster.evaluator
    return message, forecaster.evaluator


def _plan(plans: Mapping[str, pd.DataFrame], placed: Placed) -> Plan:
    for name, frame in plans.items():
        if frame.isna().all(axis=None):
            raise ForebayError(f"plan refused: {name}: it holds no values")
    first, *others = (
        {
            "name": name,
            "points": [
                {"time": utc(placed.seconds(time)), "values": values}
                for time, row in zip(frame.index, frame.to_dict("records"), strict=True)
                if (values := {key: value for key, value in row.items() if not np.isnan(value)})
            ],
        }
        for name, frame in plans.items()
    )
    try:
        return Plan.model_validate({**first, "alternatives": others})
    except ValidationError as error:
        raise ForebayError(f"plan refused: {explain(error)}") from None
