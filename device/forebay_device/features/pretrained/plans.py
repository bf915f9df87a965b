"""What a plan tells the base model: rain and inflow to come, and the settings of the controls."""

import copy
from functools import lru_cache

import numpy as np

from forebay_device.core.arrays import Bools, Floats, Ints, Singles
from forebay_device.features.pretrained.output import NEAR, RESPONSES
from forebay_device.features.pretrained.signals import Signals
from forebay_device.series.channels import kind
from forebay_device.series.windows import Windows

CONTROLS = ("outflow", "pump", "gate")
# How much of a step's water still shows in the level one step later.
_MEMORIES = (0.3, 0.85, 1.0)
_FURTHEST = 12.0  # times the window's largest setting


class Planned:
    """A batch's plan by kind of channel, at every lead up to `reach`."""

    def __init__(self, windows: Windows, known_ahead: tuple[str, ...], reach: int) -> None:
        self._windows, self._known_ahead, self._reach = windows, known_ahead, reach
        self._plans = self._padded(windows.plan)

    def under(self, plans: Floats) -> "Planned":
        """Several plans for a batch of one window."""
        other = copy.copy(self)
        other._plans = self._padded(plans)
        return other

    def _rows(self, name: str) -> list[int]:
        return [row for row, channel in enumerate(self._known_ahead) if kind(channel) == name]

    def _padded(self, plans: Floats) -> Floats:
        padded = np.full((*plans.shape[:2], self._reach), np.nan)
        padded[..., : plans.shape[2]] = plans[..., : self._reach]
        return padded

    def _of(self, name: str) -> Floats:
        return self._plans.take(self._rows(name), axis=1)

    def given(self, name: str) -> Bools:
        """(issue, lead)"""
        return np.asarray(~np.isnan(self._of(name)).all(1))

    def rain(self) -> Floats:
        """(issue, lead): the mean of the gauges, and nothing where none is forecast."""
        plan = self._of("rain")
        given = ~np.isnan(plan)
        return np.asarray(np.where(given, plan, 0).sum(1) / np.maximum(given.sum(1), 1))

    def change(self, name: str) -> Floats:
        """(issue, lead): the sum of these channels less their sum now. Each value is held."""
        if np.isnan(self._of(name)).all():
            return np.zeros((len(self._plans), self._reach))
        rows = [self._windows.channels.index(self._known_ahead[row]) for row in self._rows(name)]
        now = np.broadcast_to(self._windows.newest[:, rows, None], (len(self._plans), len(rows), 1))
        values = np.concatenate([now, self._of(name)], axis=2)
        latest = np.maximum.accumulate(np.arange(self._reach + 1) * ~np.isnan(values), axis=2)
        # With no reading of a channel, there is no telling what a plan would change.
        return np.asarray(np.nansum(np.take_along_axis(values, latest, 2)[..., 1:] - now, axis=1))


def stored(flows: Floats, leads: Ints) -> Floats:
    """(..., memory, lead): how much of these flows, (..., step), is still there at each lead."""
    kernels = _kernels(flows.shape[-1], tuple(leads.tolist()))
    return np.asarray(
        (flows.reshape(-1, flows.shape[-1]).astype(np.float32) @ kernels).reshape(
            *flows.shape[:-1], -1, len(leads)
        )
    )


@lru_cache(maxsize=8)
def _kernels(steps: int, leads: tuple[int, ...]) -> Singles:
    since = np.array(leads) - 1 - np.arange(steps)[:, None]
    fading = [(since >= 0) * (memory ** since.clip(0)).round(6) for memory in _MEMORIES]
    # A flow may be read at the end of its step, when the level has not yet felt it.
    return np.concatenate([*fading, since > 0], axis=1, dtype=np.float32)


def control_responses(
    planned: Planned, signals: Signals, storage: Floats, head: Floats, leads: Ints
) -> tuple[Singles | None, Floats]:
    """(issue, response, lead), or None if no control is planned; and which controls are.

    `storage` is the level's fitted move for each m3/s, and `head` the share of the usual head that
    the tailwater will leave at each step. Neither is negative or depends on a control's plan.
    """
    given = np.array([planned.given(name).any(1) for name in CONTROLS], float).T
    if not given.any():
        return None, given
    shapes = [planned.change("outflow") * storage]
    for name in CONTROLS:
        logged = signals.get(name)
        past = np.zeros((len(given), 1), np.float32) if logged is None else logged
        largest = np.abs(past).max(1, keepdims=True)
        change = planned.change(name) / np.where(largest > 0, largest, 1)
        shapes.append(change.clip(-_FURTHEST, np.where(largest > 0, _FURTHEST, 2)))
    # A gate gives diminishing returns, and nothing against a higher tailwater.
    now = past[:, :1] / np.where(largest > 0, largest, 1)
    shapes.append((np.tanh(now + shapes[-1]) - np.tanh(now)) * head)
    responses = stored(np.stack(shapes, axis=1), leads).reshape(len(given), RESPONSES, -1)
    return responses.astype(np.float32), given


def coming_rain(planned: Planned, usual: Floats, leads: Ints) -> tuple[Floats, Floats]:
    """Outlooks (issue, 2, lead) for forecast rain, and its features. `usual` is the mean rain."""
    rain, given = planned.rain(), planned.given("rain")[:, :NEAR]
    relative = rain / (usual + 0.02)
    runoff = stored(relative, leads)[:, [1, 3]]
    near, totals = relative[:, :NEAR], relative[:, :NEAR].cumsum(1)[:, [2, 5, 11, 17, 23]]
    depth = np.log1p(rain[:, :NEAR].sum(1, keepdims=True))
    told = [
        np.arcsinh(near / 2) / 2,
        np.arcsinh(totals / 4) / 2,
        depth / 2,
        given[:, [0, 6, 12, 23]],
    ]
    return 5 * np.arcsinh(runoff / 50), np.concatenate(told, axis=1)
