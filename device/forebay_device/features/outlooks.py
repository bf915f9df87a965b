"""Simple forecasts made from the window alone, for a network to weigh at each lead.

They fit themselves to whatever the water is doing now, such as following the tide while a gate is
open, and so carry over to conditions that training saw little of. Each takes (issue, cell) with
the newest cell first, and gives (issue, lead) as a change from that cell.
"""

from functools import cache

import numpy as np

from forebay_device.core.arrays import Floats, Ints, sliding

_ORDER = 28  # enough for the two tides of a day at hourly steps
_FADING = 0.995**2  # of a squared error, in each step
_MATCHED = 25
_LONGEST_PERIOD = 104
_RUNAWAY = 1e100  # an unstable fit is stopped here, before it overflows


def autoregression(series: Floats, horizon: int, move: float) -> Floats:
    """Fitted to the window's own moves, the newest counting most. `move` is their usual size."""
    order = min(max(horizon + 4, 8), _ORDER)
    moves = series[:, :-1] - series[:, 1:]
    gram = _lagged_gram(moves, order + 1)
    diagonal = np.einsum("iss->is", gram)
    diagonal += 0.05 * diagonal.sum(1, keepdims=True) / order + move**2
    weights = np.linalg.solve(gram[:, 1:, 1:], gram[:, 1:, :1])[..., 0]
    path = np.concatenate([np.zeros((len(series), horizon)), moves[:, :order]], axis=1)
    for at in range(horizon - 1, -1, -1):
        move_then = np.vecdot(path[:, at + 1 : at + 1 + order], weights)
        np.minimum(np.maximum(move_then, -_RUNAWAY), _RUNAWAY, out=path[:, at])
    limit = np.ptp(series[:, :64], axis=1, keepdims=True)  # in case the fit is unstable
    return np.asarray(path[:, horizon - 1 :: -1].cumsum(1).clip(-limit, limit))


def _lagged_gram(moves: Floats, lags: int) -> Floats:
    """(issue, lag, lag): the fading sums of products of the moves at each two lags.

    Only the first row is summed. One step down a diagonal, a sum loses its newest product and
    gains an older one.
    """
    cells = moves.shape[1] - lags + 1
    fading, (carried, places) = _FADING ** np.arange(cells + 1), _diagonals(lags)
    shifted = sliding(np.concatenate([moves, np.zeros((len(moves), lags))], axis=1), lags)
    sums = np.empty((len(moves), lags, lags))  # by the lesser lag, and the difference
    sums[:, 0] = np.vecdot(sliding(moves, cells), (moves[:, :cells] * fading[:-1])[:, None])
    gained = shifted[:, cells : cells + lags - 1] * (fading[-1] * moves[:, cells:, None])
    np.subtract(gained, shifted[:, : lags - 1] * moves[:, : lags - 1, None], out=sums[:, 1:])
    return np.asarray((carried @ sums).reshape(len(moves), -1).take(places, axis=1))


@cache
def _diagonals(lags: int) -> tuple[Floats, Ints]:
    """What carries each change down its diagonal, and each sum's place in the Gram matrix."""
    lag, other = np.indices((lags, lags))
    carried = np.tril(_FADING ** (np.maximum(other - 1, 0) - lag))
    return carried, np.minimum(lag, other) * lags + np.abs(lag - other)


def repetition(series: Floats, horizon: int) -> Floats:
    """What followed the earlier stretches that look most like the newest."""
    shortest = min(max(horizon // 2, 2), _LONGEST_PERIOD // 4)
    periods = np.arange(shortest, min(2 * horizon + 8, _LONGEST_PERIOD))
    stretches = sliding(series[:, : periods[-1] + _MATCHED], _MATCHED)
    apart = stretches[:, periods] - stretches[:, :1]
    unlike = np.abs(np.diff(apart)).mean(-1) + 0.2 * np.abs(apart).mean(-1) + 1e-4
    weights = np.exp(-4 * unlike / unlike.min(1, keepdims=True))
    repeats = series[:, periods[:, None] - 1 - np.arange(horizon) % periods[:, None]]
    blend = (weights[:, None] @ repeats)[:, 0] / weights.sum(1, keepdims=True)
    return np.asarray(blend - series[:, :1])


def reversion(series: Floats, horizon: int) -> Floats:
    """Back to the recent mean."""
    away = series[:, : 2 * horizon].mean(1, keepdims=True) - series[:, :1]
    return np.repeat(away, horizon, axis=1)
