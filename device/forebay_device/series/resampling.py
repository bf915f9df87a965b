"""Values that a plan or a weather run gives at its own times, as values at a model's steps."""

import numpy as np

from forebay_device.core.arrays import Floats, Ints
from forebay_device.series.channels import meaning


def to_steps(channel: str, times: Floats, values: Floats, edges: Ints, since: float) -> Floats:
    """One value for each step between `edges`; NaN where `values` say nothing of it.

    A control's setting holds until the next. A rain total is spread evenly over the time since the
    one before, or for the first since `since`. Anything else goes in straight lines.
    """
    if meaning(channel).summed:
        bounds = np.concatenate([[min(since, times[0] - 1)], times])
        so_far = np.zeros((2, len(bounds)))  # the rain, and the time that it is known for
        so_far[:, 1:] = np.where(np.isnan(values), 0, [values, bounds[1:] - bounds[:-1]]).cumsum(1)
        amounts, covered = np.diff([np.interp(edges, bounds, total) for total in so_far])
        return np.where(covered > 0, np.maximum(amounts, 0), np.nan)
    if meaning(channel).lowers_level:
        passed = np.searchsorted(times, edges[1:], side="right")
        return np.where(passed > 0, values[passed - 1], np.nan)
    return np.asarray(np.interp(edges[1:], times, values, left=np.nan, right=np.nan))
