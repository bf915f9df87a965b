"""Ensembles of small networks, all of whose members run as one batched product."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from forebay_device.core.arrays import Bools, Floats, Singles
from forebay_trainer.models.ensemble.variant import Variant

Thin = Callable[[Tensor], Tensor]

# A row starts with one flag for each of these, of which exactly one is set.
_UNPLANNED, _PLANNED, _INPUTS_MISSING = (slice(at, at + 1) for at in range(3))


def has_missing_inputs(rows: Singles) -> Bools:
    """(issue,): a sensor was silent, or the plan covered only a part of what it might."""
    return np.asarray(rows[:, _INPUTS_MISSING].any(1))


@dataclass(frozen=True)
class Layout:
    """The widths of a row's parts, in the order that `TableInputs.blocks` gives them."""

    mode: int
    motion: int  # what grows with the size of an event, through arcsinh
    setting: int
    place: int
    linear: int
    outlooks: int
    controls: int

    @property
    def seen(self) -> int:
        return self.motion + self.setting + self.place

    def split(self, rows: Tensor) -> list[Tensor]:
        """The mode, what the hidden layers read, the linear path's part, outlooks and controls."""
        widths = [self.mode, self.seen, self.linear, self.outlooks, self.controls]
        ends = np.cumsum(widths).tolist()
        return [rows[..., end - width : end] for width, end in zip(widths, ends, strict=True)]


class Layer(nn.Module):
    """One linear layer for each member, run as a single batched product."""

    def __init__(self, members: int, inputs: int, outputs: int, gain: float = 1.0) -> None:
        super().__init__()
        bound = gain / inputs**0.5
        self.weight = nn.Parameter(torch.empty(members, inputs, outputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.zeros(members, 1, outputs))

    def forward(self, given: Tensor) -> Tensor:
        weight, bias = self.weight.to(given.dtype), self.bias.to(given.dtype)
        if given.ndim == 2:
            return torch.matmul(given, weight) + bias
        return torch.baddbmm(bias, given, weight)


class Members(nn.Module):
    """Each member gives a median, four gaps between quantiles, and the strength of each control."""

    lead_scale: Tensor

    def __init__(
        self, count: int, widths: Sequence[int], lead_scale: Tensor, outlooks: int, responses: int
    ) -> None:
        """`widths` are of the inputs and each hidden layer. `lead_scale` may be each member's."""
        super().__init__()
        self.widths, self.horizon = tuple(widths[1:]), lead_scale.shape[-1]
        self.responses = responses
        self.hidden = nn.ModuleList(Layer(count, *pair) for pair in pairwise(widths))
        outputs = 5 * self.horizon + (self.horizon + responses if responses else 0)
        self.head = Layer(count, widths[-1], outputs, gain=0.1)
        self.trust = Layer(count, widths[-1], outlooks, gain=0.1) if outlooks else None
        self.register_buffer("lead_scale", lead_scale)

    def corrections(
        self, seen: Tensor, outlooks: Tensor, controls: Tensor, thin: Thin = lambda x: x
    ) -> tuple[Tensor, Tensor]:
        """The medians (member, issue, lead), and the gaps (member, issue, gap, lead).

        The inputs are (issue, feature), or a batch of its own for each member. The layers work in
        the type of `seen`, and `thin` is dropout.
        """
        seen = thin(seen)
        for depth, layer in enumerate(self.hidden):
            added = thin(functional.silu(layer(seen)))
            seen = seen + added if depth else added
        horizon, scale = self.horizon, self.lead_scale
        of_controls = [horizon, self.responses] if self.responses else []
        median, gaps, *response = (
            self.head(seen).float().split([horizon, 4 * horizon, *of_controls], -1)
        )
        median, gaps = median * scale, functional.softplus(gaps).unflatten(-1, (4, horizon))
        if self.trust:
            median = median + (self.trust(seen) * outlooks).unflatten(-1, (-1, horizon)).sum(-2)
        if response:
            # Nothing here has read a control's planned values, and no factor is negative.
            by_lead, strength = map(functional.softplus, (response[0], 2 * response[1] - 2))
            drawn = (strength[..., None] * controls.unflatten(-1, (-1, horizon))).sum(-2)
            median = median - drawn * by_lead * scale[..., -1:]
        return median, gaps * scale[..., None, :]


class Ensemble(Members):
    """One record's members. Some correct a regression's forecast, and the rest persistence's."""

    regression: Tensor
    on_regression: Tensor

    def __init__(
        self,
        layout: Layout,
        hidden: tuple[int, ...],
        regression: Floats,
        variants: Sequence[Variant],
        lead_scale: Floats,
        controlled: bool,
    ) -> None:
        """`regression` is (feature, lead)."""
        super().__init__(
            len(variants),
            (layout.seen, *hidden),
            torch.tensor(lead_scale, dtype=torch.float32),
            layout.outlooks * any(variant.outlooks for variant in variants),
            layout.controls // len(lead_scale) * controlled,
        )
        on_regression = [variant.on_regression for variant in variants]
        self.layout, self.regresses = layout, any(on_regression)
        for name, values in {
            "regression": _coarse_and_fine(regression),
            "on_regression": np.reshape(on_regression, (-1, 1, 1)),
        }.items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32))

    def members(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """As `corrections`, with the regression's forecast added."""
        _, seen, linear, outlooks, controls = self.layout.split(rows)
        (median, gaps), horizon = self.corrections(seen, outlooks, controls), self.horizon
        if self.regresses:
            both = torch.matmul(linear, self.regression)
            median = median + self.on_regression * (both[..., :horizon] + both[..., horizon:])
        return median, gaps

    def forward(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        median, gaps = self.members(rows)
        return median.mean(0), gaps.mean(0)


def quantiles(median: Tensor, gaps: Tensor) -> Tensor:
    """(..., quantile, lead), in order."""
    far_below, below, above, far_above = gaps.unbind(-2)
    low, high = median - below, median + above
    return torch.stack([low - 2 * far_below, low, median, high, high + 2 * far_above], -2)


class Switch(nn.Module):
    """One ensemble for each mode, so that coping with faults costs a sound day nothing."""

    def __init__(
        self, unplanned: Ensemble, faulty: Ensemble, planned: Ensemble | None = None
    ) -> None:
        super().__init__()
        self.unplanned, self.planned, self.faulty = unplanned, planned, faulty

    def forward(self, rows: Tensor) -> Tensor:
        mode = self.unplanned.layout.split(rows)[0][..., None]
        median, gaps = self.unplanned(rows)
        total = mode[:, _UNPLANNED] * quantiles(median, gaps)
        if self.planned:
            total = total + mode[:, _PLANNED] * quantiles(*self.planned(rows))
        median, own = self.faulty(rows)
        # Knowing less never narrows the band.
        total = total + mode[:, _INPUTS_MISSING] * quantiles(median, torch.maximum(own, 1.1 * gaps))
        return torch.transpose(total, 1, 2)


def _coarse_and_fine(weights: Floats) -> Floats:
    """Weights that int8 holds exactly, beside what they miss.

    A tide's regression weights nearly cancel each other, and need more than eight bits.
    """
    unit = np.maximum(np.abs(weights).max(0), 1e-12) / 127
    coarse = np.rint(weights / unit) * unit
    return np.concatenate([coarse, weights - coarse], axis=1)
