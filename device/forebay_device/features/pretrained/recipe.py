"""Puts the summaries, the fits and the plan together as one row for each issue time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Literal

import numpy as np

from forebay_device.core.arrays import Floats, Ints, Singles
from forebay_device.features.base import Inputs, NetworkInput
from forebay_device.features.pretrained import fits, summaries
from forebay_device.features.pretrained.drivers import gate_floor, mass_balance, tailwater_ahead
from forebay_device.features.pretrained.output import NEAR, RESPONSES, combine, every_lead
from forebay_device.features.pretrained.plans import Planned, coming_rain, control_responses
from forebay_device.features.pretrained.signals import AMOUNTS, SIGNALS, WINDOW, Signals, gather
from forebay_device.series.channels import meaning
from forebay_device.series.windows import Windows

_DAY_S = 86_400
_SHOWN_LEADS = np.array([1, 2, 3, 4, 6, 8, 10, 12, 15, 18, 21, 24]) - 1
_LARGEST_OUTLOOK = 3.0  # times the window's range, in case a fit is unstable


@dataclass(frozen=True)
class PretrainedInput(NetworkInput):
    """The network's rows, with the outlooks and control responses that its outputs weigh."""

    outlooks: Singles  # (issue, outlook, lead)
    responses: Singles | None  # (issue, response, lead); None if no control is planned
    floor: Floats  # (issue,) the lowest that a gate can draw the level, as the outlooks are scaled

    @property
    def horizon(self) -> int:
        return int(self.outlooks.shape[-1])

    def levels(self, outputs: Sequence[Singles]) -> Floats:
        parts = self.outlooks, self.responses, *every_lead(self.horizon), self.floor[:, None]
        quantiles = combine(outputs[0], *parts)
        return super().levels([quantiles.transpose(0, 2, 1)])

    def take(self, rows: Ints) -> "PretrainedInput":
        responses = None if self.responses is None else self.responses[rows]
        parts = (
            self.offset[rows],
            self.scale[rows],
            self.outlooks[rows],
            responses,
            self.floor[rows],
        )
        return PretrainedInput([self.arrays[0][rows]], *parts)

    @classmethod
    def joined(cls, parts: Sequence["PretrainedInput"]) -> "PretrainedInput":
        """Batches, end to end."""
        responses = None
        if any(part.responses is not None for part in parts):
            none = (np.zeros((len(p.scale), RESPONSES, p.horizon), np.float32) for p in parts)
            pairs = zip(parts, none, strict=True)
            responses = np.concatenate(
                [z if p.responses is None else p.responses for p, z in pairs]
            )
        return cls(
            [np.concatenate([part.arrays[0] for part in parts])],
            np.concatenate([part.offset for part in parts]),
            np.concatenate([part.scale for part in parts]),
            np.concatenate([part.outlooks for part in parts]),
            responses,
            np.concatenate([part.floor for part in parts]),
        )


class PretrainedInputs(Inputs):
    """The recipe of the base model, and of any model that is fine-tuned from it."""

    knows_gaps: ClassVar[bool] = True
    takes_plans: ClassVar[bool] = True

    kind: Literal["pretrained"] = "pretrained"
    known_ahead: tuple[str, ...] = ()  # the channels of the plan's rows

    @property
    def window(self) -> int:
        return WINDOW

    def build(self, windows: Windows) -> PretrainedInput:
        horizon = windows.plan.shape[-1]
        leads = np.arange(1, max(horizon, NEAR) + 1)
        if self._only_settings_differ(windows):  # as when advice tries hundreds of plans
            first = np.zeros(len(windows), np.int64)
            one = self.at_leads(windows.take(first[:1]), leads, windows.plan)
            given = replace(replace(one, responses=None).take(first), responses=one.responses)
        else:
            given = self.at_leads(windows, leads)
        responses = None if given.responses is None else given.responses[..., :horizon]
        return replace(given, outlooks=given.outlooks[..., :horizon], responses=responses)

    def _only_settings_differ(self, windows: Windows) -> bool:
        if len(windows) < 2 or (windows.clock != windows.clock[0]).any():
            return False
        controls = np.array([meaning(name).lowers_level for name in self.known_ahead], bool)
        rest = windows.values, windows.plan[:, ~controls], np.isnan(windows.plan)
        return all(part[1:].tobytes() == part[:-1].tobytes() for part in rest)

    def at_leads(
        self, windows: Windows, leads: Ints, plans: Floats | None = None
    ) -> PretrainedInput:
        """For some leads only, in order, which begin with all the near ones.

        With `plans` for a single window, it gives the controls' responses under each.
        """
        signals = gather(windows, self.known_ahead)
        planned = Planned(windows, self.known_ahead, int(leads[-1]))
        seen, (scale, unrest) = signals.seen, summaries.level_scale(signals.moves, signals.seen)
        moves = np.asarray(signals.moves / scale.astype(np.float32), np.float32)
        totals = _totals(signals, moves)
        level = totals[:, 0]

        storage, balance, of_balance = mass_balance(signals, moves, planned, leads)
        tailwater, head, towards, of_tailwater = tailwater_ahead(
            signals, level, planned, scale, windows.step, leads
        )
        regressed, terms, explained = fits.regression(moves, totals, seen, leads)
        *alike, of_alike = fits.analogues(level, tailwater, seen, leads)
        tides = fits.last_tides(level, seen, windows.step, leads)
        short, long = _cycles(windows.step)
        own = [
            fits.autoregression(moves, seen, leads),
            fits.harmonics(moves, seen, windows.step, leads),
            fits.routine(moves, seen, short, 0.75, leads),
            fits.routine(moves, seen, long, 0.8, leads),
        ]
        limit = _LARGEST_OUTLOOK * np.ptp(level, axis=1)[:, None, None] + 10
        paths = [*(path for path, _ in own), regressed, *alike, *tides, *towards]
        fitted = np.array(paths).swapaxes(0, 1)
        rain = signals.get("rain")
        usual_rain = 0 * scale if rain is None else rain.sum(1, keepdims=True) / (seen[:, None] + 1)
        runoff, of_rain = coming_rain(planned, usual_rain, leads)
        tabled = (
            signals.tabled[:, None, leads.clip(max=signals.tabled.shape[1]) - 1] / scale[..., None]
        )
        parts = [tabled, fitted.clip(-limit, limit), balance, runoff]
        outlooks = np.concatenate(parts, axis=1, dtype=np.float32)
        settings = planned if plans is None else planned.under(plans)
        responses, controlled = control_responses(settings, signals, storage, head, leads)

        shown = outlooks[:, :-2, _SHOWN_LEADS] / np.sqrt(_SHOWN_LEADS + 1, dtype=np.float32)
        row = [
            unrest,
            summaries.level_summary(level, moves, seen),
            summaries.circumstances(windows, seen),
            _by_signal(signals, totals, terms, scale),
            np.arcsinh(shown).reshape(len(windows), -1),
            *(told for _, told in own),
            *(
                terms[:, 0],
                explained,
                of_alike,
                of_balance,
                of_tailwater,
                of_rain,
                controlled[: len(windows)],
            ),
            np.log1p(signals.tabled_move[:, None] / scale),
            np.log1p(usual_rain * 3600 / windows.step * 10),
        ]
        rows = np.concatenate(row, axis=1, dtype=np.float32).clip(-8, 8)
        return PretrainedInput(
            [rows],
            windows.newest[:, 0],
            scale[:, 0],
            outlooks,
            responses,
            gate_floor(signals) / scale[:, 0],
        )


def _cycles(step: int) -> tuple[int, int]:
    """In steps: a day and a week or, where a day is too few steps, a week and a year."""
    days = (1, 7) if 2 * step < _DAY_S else (7, 365)
    return round(days[0] * _DAY_S / step), round(days[1] * _DAY_S / step)


def _totals(signals: Signals, moves: Singles) -> Singles:
    """(issue, signal, cell): the level, then each signal, as series whose changes matter."""
    totals = np.empty((len(moves), 1 + len(signals.names), WINDOW + 1), np.float32)
    seen, values = signals.seen.astype(int), signals.values
    # What came before the level's first reading is not counted.
    whole, first = seen.min(), values[np.arange(len(seen)), :, seen, None]
    within = np.arange(whole, WINDOW + 1) < seen[:, None, None]
    totals[:, 1:, :whole] = values[..., :whole]
    totals[:, 1:, whole:] = np.where(within, values[..., whole:], first)
    summed = [0, *(row for row, name in enumerate(signals.names, 1) if name in AMOUNTS)]
    amounts = totals[:, summed, :-1]
    amounts[:, 1:, whole:] *= within[..., :-1]
    amounts[:, 0] = moves
    totals[:, summed, 0], totals[:, summed, 1:] = 0, -amounts.cumsum(2)
    return totals


def _by_signal(signals: Signals, totals: Singles, terms: Singles, scale: Floats) -> Singles:
    """Each signal's features in its own place, and zeros for those that the site lacks."""
    summary = summaries.signal_summary(
        signals.values, totals[:, 1:], signals.ages, signals.seen, scale
    )
    found = np.concatenate([summary, terms[:, 1:]], axis=2) * np.isfinite(signals.ages)[..., None]
    placed = np.zeros((len(found), len(SIGNALS), found.shape[2]), np.float32)
    placed[:, [SIGNALS.index(name) for name in signals.names]] = found
    return placed.reshape(len(found), -1)
