"""A model and its calibration, stepped through time. The station and the hindcast both run this."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from forebay_device.core.arrays import Floats
from forebay_device.forecast import plans, quality
from forebay_device.forecast.composing import assumed_weather, to_points
from forebay_device.forecast.evaluation import Evaluator, persisted, predict
from forebay_device.forecast.interim import Interim
from forebay_device.forecast.model import Model, Prediction
from forebay_device.forecast.replaying import STATION, WORKSTATION, Pace, predictions, weather_at
from forebay_device.forecast.verification import Calibrated, Verifier
from forebay_device.messages.base import utc
from forebay_device.messages.forecast import (
    Alternative,
    Forecast,
    ModelId,
    Plan,
)
from forebay_device.series.channels import LEVEL, meaning
from forebay_device.series.grid import Grid
from forebay_device.series.quantiles import DECIMALS
from forebay_device.series.weather import Ahead, Runs
from forebay_device.series.windows import Windows, windows_at

# How many missed steps are replayed to bring the calibration up to date. Decomposing is slow.
_CATCH_UP, _CATCH_UP_DECOMPOSING = 20_000, 128
_CATCH_UP_ON_A_STATION = 1_024
_UNFORESEEN_M = 0.1  # a surprise this large degrades an interim forecast


class Forecaster:
    """Issues a model's forecasts, and calibrates each by how the earlier ones turned out."""

    def __init__(self, model: Model, state: bytes | None = None) -> None:
        """`state` is an earlier `state()`. Another model's is ignored."""
        self.model, manifest = model, model.manifest
        self._manifest = manifest
        self._verifier = Verifier(manifest.starting_calibration, manifest.step)
        self._identity = manifest.identity()
        if state:
            self._verifier.restore(state, (self._identity, manifest.identity_in_version_1()))
        self._catch_up = _CATCH_UP_DECOMPOSING if model.decomposes else _CATCH_UP
        # How many cells a station should pass to `forecast`.
        self.history = model.window + min(self._catch_up, _CATCH_UP_ON_A_STATION)
        self.evaluator: Evaluator | None = None  # of the newest `forecast`, to try other plans on

    @property
    def time(self) -> int | None:
        """The newest cell that the calibration has seen."""
        return self._verifier.time

    def state(self) -> bytes:
        return self._verifier.dump(self._identity)

    def replay(
        self, grid: Grid, first: int, planned: bool = True, weather: Runs | None = None
    ) -> Iterator[Floats]:
        """Batches of (issue, lead, quantile), for every cell from `first` on.

        If `planned`, what the known-ahead channels went on to do stands in for the plan; but never
        for a channel that `weather` has.
        """
        grid, weather = grid.select(self._manifest.channel_names), weather or Runs()
        foreseen = self._manifest.known_ahead if planned else ()
        self._bring_up_to(grid, first, foreseen, weather)
        yield from self._replay(grid, range(first, len(grid)), foreseen, weather, WORKSTATION)

    def forecast(
        self,
        grid: Grid,
        station: str,
        version: int = 0,
        plan: Plan | None = None,
        weather: Runs | None = None,
        now: float | None = None,
        interim: Interim | None = None,
        cautions: Sequence[str] = (),
        level_in_doubt: bool = False,
    ) -> Forecast:
        """The message issued at the grid's last cell. Issuing it again does no harm.

        `now` is when it is made, if that is later. Each of `cautions` is a reason to degrade it.
        Nothing is learnt from a level in doubt: a frozen one would shrink the bands.
        """
        manifest, issued, weather = self._manifest, grid.end, weather or Runs()
        known = max(issued, now or issued)
        resolved = plans.resolve(plan, manifest, issued, grid)
        (assumed, *others), refused = resolved.assumed, resolved.refused
        runs = {
            name: run for name in manifest.known_ahead if (run := weather.in_force(name, known))
        }
        tables = {name: run.mean(name) for name, run in runs.items()} | resolved.points
        tables = {name: points for name, points in tables.items() if name in manifest.tables}
        grid = plans.with_tables(grid.select(manifest.channel_names), tables)
        # Verified as it is about to be used: errors with a plan say little of those without.
        # But nobody foresees rain as it fell, and bands calibrated on that would be too narrow.
        foreseen = [
            name for name in (assumed.channels if assumed else ()) if not meaning(name).summed
        ]
        self._bring_up_to(grid, len(grid) - 1, foreseen, weather)

        from_the_step = resolved.values[:1] if interim else resolved.values
        cells = np.full(len(from_the_step), len(grid) - 1)
        windows = windows_at(grid, cells, self.model.window, from_the_step)
        members = weather_at(weather, manifest, np.array([issued]), known - issued).values[0]
        prediction = predict(self.model, windows, Ahead.repeated(members, len(cells)))
        main = np.array([0])
        window = windows.take(main) if len(windows) > 1 else windows
        step = self._advance(issued, window, prediction.take(main), True, level_in_doubt)
        falls_back = bool(step.fallback[0])
        calibrator = self._verifier.calibrator.copy()
        evaluator = Evaluator(self.model, issued, window, members, calibrator, falls_back)
        if interim:
            evaluator = evaluator.from_interim(interim)
            quantiles = evaluator.evaluate(resolved.values)
            if evaluator.calibrator.surprise_m > _UNFORESEEN_M:
                cautions = [*cautions, "the level has moved far beyond what was forecast"]
        else:
            quantiles = evaluator.as_published(windows, prediction)
        self.evaluator = evaluator

        if falls_back:
            refused += [f"{a.name}: persistence takes no plan" for a in resolved.assumed if a]
            assumed, others, runs = None, [], {}
        set_aside = bool(prediction.set_aside[0]) and not interim
        used = window.without_newest_level() if set_aside else evaluator.window
        judged = quality.judge(used, manifest, assumed, set_aside, falls_back, cautions)
        level = interim.values[LEVEL] if interim else prediction.level[0]
        return Forecast(
            station=station,
            issued=utc(issued),
            made=utc(now) if now else None,
            expires=utc(issued + 2 * manifest.step),
            model=ModelId(name="persistence" if falls_back else manifest.model, version=version),
            quality=judged,
            level=None if judged.level_age_s is None else level,
            level_time=utc(interim.time) if interim else None,
            points=to_points(issued, manifest.step, quantiles[0]),
            plan=assumed,
            weather=assumed_weather(runs, manifest.known_ahead, window.plan[0], members),
            alternatives=[
                Alternative(plan=other, points=to_points(issued, manifest.step, quantiles[row]))
                for row, other in enumerate(others, 1)
                if other
            ],
            refused_plans=refused,
            skill=self._verifier.skill(),
            replayed_skill=self._verifier.replayed_skill(),
        )

    def _bring_up_to(self, grid: Grid, stop: int, foreseen: Collection[str], weather: Runs) -> None:
        """Replays the cells before `stop` that neither training nor this forecaster has seen."""
        seen = self._verifier.time
        if seen is None and self._manifest.trained_until is not None:
            seen = self._manifest.trained_until - grid.clock_shift
        first = 0 if seen is None else (seen - grid.start) // grid.step + 1
        missed = range(max(first, stop - self._catch_up, 0), stop)
        pace = STATION if len(missed) <= self.history else WORKSTATION  # a station passes no more
        for _ in self._replay(grid, missed, foreseen, weather, pace):
            pass

    def _replay(
        self, grid: Grid, cells: range, foreseen: Collection[str], weather: Runs, pace: Pace
    ) -> Iterator[Floats]:
        for time, windows, prediction in predictions(
            self.model, grid, cells, foreseen, weather, pace
        ):
            yield self._advance(time, windows, prediction).quantiles.round(DECIMALS)

    def _advance(
        self,
        time: int,
        windows: Windows,
        prediction: Prediction,
        sent: bool = False,
        in_doubt: bool = False,
    ) -> Calibrated:
        """Through consecutive cells: what is published, and where persistence stands in."""
        seen = np.where(prediction.set_aside, np.nan, windows.values[:, 0, -1])
        run = self._verifier.advance(
            time, seen, prediction.quantiles, prediction.level, sent, in_doubt
        )
        falls_back = run.fallback & bool(self._manifest.members)
        if len(rows := np.flatnonzero(falls_back)):
            stand_in = persisted(self.model, windows.take(rows), prediction.take(rows))
            calibrator = self._verifier.calibrator
            run.quantiles[rows] = calibrator.widen_after_surprise(stand_in, run.surprise_m[rows])
        return replace(run, fallback=falls_back)
