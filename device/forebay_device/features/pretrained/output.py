"""From the base network's outputs to quantiles at any lead.

The network gives weights at a few leads, which are interpolated. Only arithmetic is used, so that
the same code serves NumPy arrays on a station and PyTorch tensors in training.
"""

from functools import lru_cache
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from forebay_device.core.arrays import Floats, Ints, Singles
from forebay_device.series.quantiles import LEVELS, MEDIAN

NEAR = 24  # leads that have outputs of their own
KNOTS = np.array([*range(1, NEAR + 1), 30, 38, 48, 72, 120, 200, 320, 500])
TRUST_KNOTS = np.array([1, 2, 4, 8, 14, 24, 48, 120, 500])
OUTLOOKS, RESPONSES = 18, 20
_OF_GATES = 8  # the last responses


class Outputs(NamedTuple):
    """The parts of the network's output, or their widths."""

    quantiles: Any  # (quantile, knot), over the root of the lead
    trust: Any  # (outlook, trust knot)
    strength: Any  # (response); this and the next are never negative
    by_lead: Any  # (trust knot) a factor on the effect of the controls


WIDTHS = Outputs(len(LEVELS) * len(KNOTS), OUTLOOKS * len(TRUST_KNOTS), RESPONSES, len(TRUST_KNOTS))


def interpolation(leads: Ints) -> tuple[Singles, Singles]:
    """(knot, lead) for the quantiles, and for the other weights."""

    def weights(knots: Ints) -> Floats:
        return np.stack(
            [np.interp(np.log(leads), np.log(knots), one) for one in np.eye(len(knots))]
        )

    return (weights(KNOTS) * np.sqrt(leads)).astype(np.float32), weights(TRUST_KNOTS).astype(
        np.float32
    )


@lru_cache(maxsize=4)
def every_lead(horizon: int) -> tuple[Singles, Singles]:
    return interpolation(np.arange(1, horizon + 1))


def combine(
    output: Any, outlooks: Any, responses: Any, fine: Any, coarse: Any, floor: Any = None
) -> Any:
    """(issue, quantile, lead), in units of the window's scale, and not yet sorted.

    `outlooks` and `responses` are (issue, which, lead); the latter is None if nothing is planned.
    The network never reads a control's planned values, no response falls when one rises, and no
    factor on a response is negative. So more discharge never raises a quantile. All five move
    alike, or calibration, which stretches their distances from the median, could undo that.
    Gates take the median no lower than `floor`.
    """
    parts = Outputs(*(output[:, start:end] for start, end in pairwise([0, *accumulate(WIDTHS)])))
    trust = parts.trust.reshape(-1, OUTLOOKS, len(TRUST_KNOTS)) @ coarse
    quantiles = parts.quantiles.reshape(-1, len(LEVELS), len(KNOTS)) @ fine
    quantiles = quantiles + (trust * outlooks).sum(1)[:, None]
    if responses is None:
        return quantiles
    drops = parts.strength[..., None] * responses * (parts.by_lead @ coarse)[:, None]
    drop = drops[:, -_OF_GATES:].sum(1)
    if floor is not None:
        drop = drop.clip(max=(quantiles[:, MEDIAN] - floor).clip(min=0))
    return quantiles - (drop + drops[:, :-_OF_GATES].sum(1))[:, None]
