"""One row of features for each issue time: what the default model and `linear` read."""

from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from forebay_device.core.arrays import Floats
from forebay_device.features.base import Inputs, NetworkInput
from forebay_device.features.outlooks import autoregression, repetition, reversion
from forebay_device.features.planned import control_features, guide_features
from forebay_device.features.signal import Signal
from forebay_device.series.channels import meaning
from forebay_device.series.windows import Windows

WINDOW = 256
SPANS = np.array([2, 4, 8, 16, 32, 64, 128, 255])
LAGS = np.array([2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 255])
_WITHIN = (np.arange(WINDOW)[:, None] < SPANS).astype(float)  # (cell, span)
_EXTREMES = np.array([4, 12, 24, 72, 255])
_SHORT = 6  # moves kept of each signal but the level
_BRIEF_GAP = 2  # steps for which a channel's last value can stand in for it
_FAR = 30.0  # the linear path takes no other signal further than this many usual sizes
_DAY_S, _YEAR_S = 86_400, 31_556_952


class TableInputs(Inputs):
    """The recipe of that row, with the scaling that was fitted to one record."""

    knows_gaps: ClassVar[bool] = True
    takes_plans: ClassVar[bool] = True

    kind: Literal["table"] = "table"
    lookback: int = Field(ge=1, lt=WINDOW)
    signals: tuple[Signal, ...]  # each channel in order, then the balances
    lag_moves: tuple[float, ...]  # the level's usual move over each of LAGS
    knots: tuple[float, ...]  # levels between which the pool may behave differently
    seasonal: bool
    neighbour: int | None = None  # the row of a water surface that the level may fall in with
    known_ahead: tuple[int, ...] = ()  # rows

    @property
    def window(self) -> int:
        return WINDOW

    def build(self, windows: Windows) -> NetworkInput:
        blocks, scale = self.blocks(windows)
        row = np.concatenate(list(blocks.values()), axis=1, dtype=np.float32)
        return NetworkInput([row], windows.newest[:, 0], scale)

    def blocks(self, windows: Windows) -> tuple[dict[str, Floats], Floats]:
        """The row's parts by name, and the size of move that each issue time is scaled by."""
        signals, level_move = self._signals(windows), self.signals[0].move
        level, horizon = signals[:, 0], windows.plan.shape[-1]
        moves = (level[:, :-1] - level[:, 1:]) / level_move
        # A new station's window starts with nothing, which must not pass for calm water.
        seen = (WINDOW - 1 - (~np.isnan(windows.values[:, 0])).argmax(1))[:, None]
        unrest = np.abs(moves) @ _WITHIN[:-1] / np.minimum(SPANS, seen).clip(1)
        # Halfway, on a log scale, between the river's usual move and its present one.
        local = np.sqrt((unrest[:, [1, 3, 5]].mean(1, keepdims=True) + 0.2) / 1.2)

        moves = moves[:, : self.lookback] / local
        trends, others, long_moves = self._trends(level) / local, *self._others(windows, signals)
        planned = [(row, self.signals[row]) for row in self.known_ahead]
        guides, guided = guide_features(planned, windows, signals[..., 0])
        controls, controlled = control_features(planned, windows, signals)
        height = (level[:, :1] - self.signals[0].centre) / self.signals[0].spread
        knots, calendar = np.array(self.knots), self._calendar(windows)
        bands = ((level[:, :1] - knots[:-1]) / np.diff(knots)).clip(0, 1) * 2 - 1
        linear = np.concatenate([others, long_moves, guides], axis=1).clip(-_FAR, _FAR)
        plan_given = np.concatenate([guided, controlled], axis=1)
        setting = [np.arcsinh(height), np.log(unrest + 0.1), np.log1p(windows.age), plan_given]
        outlooks = self._outlooks(signals, horizon) / (level_move * local[..., None])
        usual = np.interp(np.arange(1, horizon + 1), [1, *LAGS], [level_move, *self.lag_moves])
        leads = sorted({(horizon - 1) * third // 3 for third in range(4)})
        glimpses = (outlooks * level_move / usual)[..., leads].reshape(len(windows), -1)
        motion = [moves, trends, others, guides, glimpses]
        return {
            "mode": self._mode(windows, plan_given),
            "motion": np.arcsinh(np.concatenate(motion, axis=1)),
            "setting": np.concatenate([*setting, calendar], axis=1),
            "place": np.concatenate([bands, self._season(windows)], axis=1),
            "linear": np.concatenate(
                [moves, np.concatenate([linear, calendar, np.ones_like(local)], axis=1) / local],
                axis=1,
            ),
            "outlooks": outlooks.reshape(len(windows), -1),
            "controls": controls / local,
        }, level_move * local[:, 0]

    def _signals(self, windows: Windows) -> Floats:
        """(issue, signal, cell), the newest cell first. A silent channel sits at its centre."""
        count = len(windows.channels)
        signals = np.zeros((len(windows), len(self.signals), WINDOW))
        signals[:, :count] = windows.filled[..., ::-1]
        rows, silent = np.nonzero(windows.age >= WINDOW)
        signals[rows, silent] = np.array([signal.centre for signal in self.signals])[silent, None]
        for index, signal in enumerate(self.signals[count:], count):
            for row, weight in signal.terms.items():
                signals[:, index] += weight * signals[:, row]
        return signals

    def _outlooks(self, signals: Floats, horizon: int) -> Floats:
        """(issue, outlook, lead), in metres from the newest level."""
        level, rows = signals[:, 0], [0] if self.neighbour is None else [0, self.neighbour]
        both = autoregression(signals[:, rows].reshape(-1, WINDOW), horizon, self.signals[0].move)
        own, *other = both.reshape(len(level), len(rows), horizon).swapaxes(0, 1)
        parts = [own, repetition(level, horizon), reversion(level, horizon)]
        for change in other:
            parts += [change, change + signals[:, rows[1], :1] - level[:, :1]]
        return np.stack(parts, axis=1)

    def _trends(self, level: Floats) -> Floats:
        """The level against where it has been."""
        now, usual = level[:, :1], np.array(self.lag_moves)
        far = np.interp(_EXTREMES, LAGS, usual)
        parts = [
            (now - level[:, LAGS]) / usual,
            (now - level @ _WITHIN / SPANS) / np.interp(SPANS, LAGS, usual),
            (np.maximum.accumulate(level, axis=1)[:, _EXTREMES] - now) / far,
            (now - np.minimum.accumulate(level, axis=1)[:, _EXTREMES]) / far,
        ]
        return np.concatenate(parts, axis=1)

    def _others(self, windows: Windows, signals: Floats) -> tuple[Floats, Floats]:
        """Each other signal's value, newest moves and means; and the older moves of long ones."""
        parts, older = [signals[:, 0, :0]], [signals[:, 0, :0]]
        means = (signals.reshape(-1, WINDOW) @ _WITHIN).reshape(*signals.shape[:2], -1)[
            :, 1:
        ] / SPANS
        for index, signal in enumerate(self.signals[1:]):
            values = signals[:, index + 1, : max(self.lookback, _SHORT) + 1]
            parts.append((values[:, :1] - signal.centre) / signal.spread)
            if meaning(signal.name).summed:
                parts += [
                    values[:, 1 : _SHORT + 1] / signal.spread,
                    means[:, index] / signal.spread,
                ]
                continue
            moves = (values[:, :-1] - values[:, 1:]) / signal.move
            parts += [
                moves[:, :_SHORT],
                (values[:, :1] - means[:, index]) / signal.move / SPANS**0.3,
            ]
            if signal.long:
                older.append(moves[:, _SHORT:])
        return np.concatenate(parts, axis=1), np.concatenate(older, axis=1)

    def _calendar(self, windows: Windows) -> Floats:
        """The time of day and of the week, which power stations and operators follow."""
        periods = np.array([1, 1 / 2, 1 / 3, 7, 7 / 2, 7 / 3]) * _DAY_S
        # A cycle that the step cannot resolve, or the record be sure to hold, teaches nothing.
        shown = (periods >= 2 * windows.step) & (periods <= 4 * WINDOW * windows.step)
        return _cycles(windows, periods[shown])

    def _season(self, windows: Windows) -> Floats:
        return _cycles(windows, np.array([_YEAR_S, _YEAR_S / 2] if self.seasonal else []))

    def _mode(self, windows: Windows, plan_given: Floats) -> Floats:
        """One of three: all inputs and no plan; all inputs and a whole plan; something missing."""
        patchy = np.isnan(windows.values[:, 0, -self.lookback - 1 :]).mean(1) > 0.5
        whole = (windows.age[:, 0] == 0) & (windows.age.max(1) <= _BRIEF_GAP) & ~patchy
        unplanned = whole & (plan_given == 0).all(1)
        planned = whole & (plan_given == 1).all(1) & ~unplanned
        return np.stack([unplanned, planned, ~(unplanned | planned)], axis=1).astype(float)


def _cycles(windows: Windows, periods: Floats) -> Floats:
    angles = 2 * np.pi * (windows.clock[:, None] % periods) / periods
    return np.concatenate([np.sin(angles), np.cos(angles)], axis=1)
