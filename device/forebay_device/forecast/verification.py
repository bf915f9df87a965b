"""Each forecast is checked against the level that followed, to keep bands honest and know skill.

Steps are taken in runs, a hindcast's many or a station's one, so that only what truly depends on
the step before is done in a loop.
"""

import io
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache

import numpy as np

from forebay_device.bundle.calibration import Calibration
from forebay_device.core.arrays import Bools, Floats
from forebay_device.forecast.calibration import Calibrator
from forebay_device.forecast.track_record import TrackRecord, outcomes
from forebay_device.messages.forecast import Skill
from forebay_device.series.quantiles import NARROWEST_M

# Persistence also takes over after this many surprises in a row, each far worse than its own.
_SURPRISES_TO_FALL_BACK = 3
# What is kept of a forecast at each lead, less the level that it started from: the five
# uncalibrated quantiles, then the published q05, q50 and q95.
_RAW, _LOW, _MEDIAN, _HIGH, _KEPT = slice(0, 5), 5, 6, 7, 8


@dataclass(frozen=True)
class Calibrated:
    """A run of steps, each as it stood when its forecast was made."""

    quantiles: Floats  # (step, lead, quantile), as published
    surprise_m: Floats
    fallback: Bools  # persistence should stand in for the model


class Verifier:
    """All that a forecaster remembers from one step to the next."""

    def __init__(self, calibration: Calibration, step: int) -> None:
        self.calibrator, self._step = Calibrator(calibration), step
        horizon = self.calibrator.factors.shape[1]
        self.time: int | None = None  # the newest cell observed
        self._leads = np.arange(horizon)
        # Rings, in which a time has the slot of its count of steps. By valid time, then lead: the
        # forecasts not yet verified.
        self._pending = np.full((horizon, horizon, _KEPT), np.nan, np.float32)
        # By issue time: the level and wideness, and whether it was sent or only replayed.
        self._starts, self._was_sent = np.full((horizon, 2), np.nan), np.zeros(horizon, bool)
        memory = max(100, 8 * horizon)
        self._all, self._sent = TrackRecord(memory), TrackRecord(memory)
        self._worse, self._surprises = False, 0

    def advance(
        self,
        time: int,
        seen: Floats,
        quantiles: Floats,
        levels: Floats,
        sent: bool = False,
        in_doubt: bool = False,
    ) -> Calibrated:
        """At each cell from `time` on: verifies what fell due, then calibrates the new forecast.

        `seen` is each cell's level, NaN if it is missing, and `levels` are those that the
        forecasts start from. The newest cell may be given again, to replace its forecast. A level
        `in_doubt` verifies nothing, and a forecast from it is never verified.
        """
        calibrator, leads, count = self.calibrator, self._leads, len(seen)
        horizon, first, again = len(leads), time // self._step, time == self.time
        due = np.full((count + horizon, horizon, _KEPT), np.nan, np.float32)  # by cell from `time`
        slots = (first + leads) % horizon
        if again or time - self._step == self.time:
            due[again : again + horizon] = self._pending[(slots + again) % horizon]
        issued = np.column_stack([levels, calibrator.wideness(quantiles)])
        starts = np.concatenate([self._starts[slots], issued])
        was_sent = np.concatenate([self._was_sent[slots], np.full(count, sent)])
        cells = np.arange(count)[:, None]
        falls_due, came_from = cells + 1 + leads, cells + horizon - 1 - leads

        unless_doubted = np.nan if in_doubt else 0
        seen, relative = seen + unless_doubted, levels[:, None, None] + unless_doubted
        due[falls_due, leads, _RAW] = quantiles - relative
        moves = seen[:, None] - starts[came_from, 0]
        factors = calibrator.learn(due[:count, :, _RAW].astype(float), starts[came_from, 1], moves)
        stretched = calibrator.stretch(quantiles, levels, factors)
        due[falls_due, leads, _LOW:] = stretched[..., ::2] - relative  # a surprise moves no median
        surprise_m, in_a_row = self._surprise(due[:count, 0].astype(float), moves[:, 0], again)
        published = calibrator.widen_after_surprise(stretched, surprise_m)
        due[falls_due, leads, _LOW:] = published[..., ::2] - relative
        worse = self._score(due[:count].astype(float), moves, was_sent[came_from])

        self.time = time + (count - 1) * self._step
        kept = count + (leads - first - count) % horizon
        self._pending, self._starts, self._was_sent = due[kept], starts[kept], was_sent[kept]
        return Calibrated(published, surprise_m, worse | in_a_row)

    def _surprise(self, first_leads: Floats, moves: Floats, again: bool) -> tuple[Floats, Bools]:
        """At each step: how far the bands are opened, and whether surprises keep coming."""
        errors, bands = (
            np.abs(moves - first_leads[:, _MEDIAN]),
            np.ptp(first_leads[:, _RAW], axis=1),
        )
        calibrator, opened, in_a_row = self.calibrator, list[float](), list[bool]()
        for error, band, move in np.column_stack([errors, bands, np.abs(moves)]).tolist():
            if opened or not again:
                calibrator.let_surprise_fade()
            if error >= 0:  # it is NaN where nothing could be verified
                outdone = calibrator.note_miss(error, band) and error > 2 * move
                self._surprises = self._surprises + 1 if outdone else 0
            opened.append(calibrator.surprise_m)
            in_a_row.append(self._surprises >= _SURPRISES_TO_FALL_BACK)
        return np.array(opened), np.array(in_a_row)

    def _score(self, due: Floats, moves: Floats, was_sent: Bools) -> Bools:
        """At each step, whether the model has been doing worse than persistence."""
        errors, sizes = np.abs(moves - due[..., _MEDIAN]), np.abs(moves)
        inside = (due[..., _LOW] - NARROWEST_M <= moves) & (moves <= due[..., _HIGH] + NARROWEST_M)
        verified, worse = ~np.isnan(errors), []
        for outcome in outcomes(errors, sizes, inside, verified):
            self._all.add(*outcome)
            self._worse = self._all.is_worse(self._worse)
            worse.append(self._worse)
        for outcome in (
            outcomes(errors, sizes, inside, verified & was_sent) if was_sent.any() else ()
        ):
            self._sent.add(*outcome)
        return np.array(worse)

    def skill(self) -> Skill | None:
        """Of the forecasts that were sent."""
        return self._sent.skill()

    def replayed_skill(self) -> Skill | None:
        """Only until a forecast that was sent has been verified."""
        return None if self._sent.steps else self._all.skill()

    def dump(self, owner: str) -> bytes:
        calibrator = self.calibrator
        counts = [self.time or 0, self._all.steps, self._worse, self._surprises]
        parts = (
            *(owner, [*counts, calibrator.surprise_m], calibrator.factors),
            *(self._pending, self._starts, self._all.means),
            *(self._was_sent, self._sent.steps, self._sent.means),
        )
        return b"".join(_header(a.dtype.str, a.shape) + a.tobytes() for a in map(np.asarray, parts))

    def restore(self, state: bytes, owners: Collection[str]) -> None:
        """Takes up a dumped state. One that is damaged, or another model's, is left alone."""
        buffer, memory = io.BytesIO(state), self._all.memory
        try:
            name, counts, factors, pending, starts, means = (np.load(buffer) for _ in range(6))
            # Format version 1 ends here. It did not tell sent forecasts from replayed ones.
            of_sent = [np.load(buffer) for _ in range(3 if buffer.tell() < len(state) else 0)]
        except (ValueError, EOFError):
            return
        if str(name) not in owners:
            return
        time, steps, worse, self._surprises = map(int, counts[:4])
        self.time, self._worse = time or None, bool(worse)
        self.calibrator.factors, self.calibrator.surprise_m = factors, float(counts[4])
        self._pending, self._starts = pending, starts
        self._all = TrackRecord(memory, steps, *means.tolist())
        if of_sent:
            self._was_sent, steps_sent, means_sent = of_sent
            self._sent = TrackRecord(memory, int(steps_sent), *means_sent.tolist())


@cache
def _header(kind: str, shape: tuple[int, ...]) -> bytes:
    """What `np.save` would put before an array, and spend nearly all of its time on."""
    fields = {"descr": kind, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(buffer := io.BytesIO(), fields)
    return buffer.getvalue()
