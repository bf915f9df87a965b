"""Small models fitted to the window itself, whose forecasts the base model weighs.

They are how a network that has never seen a site learns its tides, its routines and its response.
Each takes arrays with the newest cell first, and gives changes of level (issue, lead) beside
features that tell how well it fitted.
"""

from functools import lru_cache

import numpy as np

from forebay_device.core.arrays import Floats, Ints, Singles, sliding
from forebay_device.features.pretrained.signals import WINDOW

_FITTED = 384  # cells
_REACH = 48  # leads; a regression's forecast is held from there on
_ORDER = 26  # enough for the two tides of a day at hourly steps
_HELD_BACK = 2 * (1 + np.arange(_ORDER) / 4)  # the older a lag, the more
_FADING = (0.997 ** np.arange(_FITTED)).astype(np.float32)
_ANALOGUES, _NEAREST = 8, 4
_MATCHED_LAGS = (1, 2, 4, 7, 12)
# Of equals, the latest is taken; but the last few cells are no analogues.
_STALENESS = 0.05 + np.arange(WINDOW - _MATCHED_LAGS[-1], dtype=np.float32) / 2000
_STALENESS[:_NEAREST] = np.inf
# M2, S2, N2, K1, O1, then the overtides M4, MS4 and M6, and a third of a day.
_PERIODS_H = np.array([12.4206, 12, 12.6583, 23.9345, 25.8193, 6.2103, 6.1033, 4.1402, 8])
_EXPECTED_SIZES = np.array([1, 0.3, 0.2, 0.5, 0.3, 0.15, 0.1, 0.1, 0.1])
_LUNAR_DAY_S, _LATELY = 89_428, 56
TARGET_SPANS = (1, 6)


def _weights(seen: Floats, needed: int) -> Singles:
    """For each cell that has so many steps before it, the newest counting most."""
    cells = int(min(max(seen.max() - needed, 1), _FITTED))
    return np.asarray(_FADING[:cells] * (np.arange(cells) < seen[:, None] - needed))


def _ridge(gram: Singles, penalty: Floats, moments: Singles) -> Singles:
    damped = gram.astype(float, order="C")
    damped.reshape(len(gram), -1)[:, :: gram.shape[1] + 1] += penalty
    return np.linalg.solve(damped, moments.astype(float)).astype(np.float32)


def autoregression(moves: Singles, seen: Floats, leads: Ints) -> tuple[Singles, Singles]:
    """Also gives the moves' autocorrelations, the first weights, and the share left unexplained."""
    weights = _weights(seen, 2)
    lagged = sliding(moves, weights.shape[1])[:, : _ORDER + 1] * weights[:, None]
    gram = lagged @ lagged.transpose(0, 2, 1)
    power = gram[:, :1, 0] + 1e-6
    penalty = power * (0.002 + _HELD_BACK / np.maximum(seen[:, None], 1) ** 1.1)
    fitted = _ridge(gram[:, 1:, 1:], penalty, gram[:, 1:, :1])
    fitted, reach = fitted[..., 0], min(int(leads[-1]), _REACH)
    path = np.concatenate([np.zeros((len(moves), reach), np.float32), moves[:, :_ORDER]], axis=1)
    for at in range(reach - 1, -1, -1):
        np.vecdot(path[:, at + 1 : at + 1 + _ORDER], fitted, out=path[:, at])
    correlations = gram[:, 0, 1:] / power
    left = 1 - np.vecdot(fitted, correlations)[:, None]
    told = [2 * correlations, 2 * fitted[:, :4], np.log(np.maximum(left, 1e-3)) / 2]
    return path[:, reach - 1 :: -1].cumsum(1)[:, np.minimum(leads, reach) - 1], np.concatenate(
        told, axis=1
    )


def regression(
    moves: Singles, totals: Singles, seen: Floats, leads: Ints
) -> tuple[Singles, Singles, Singles]:
    """A ridge regression of the coming moves on four terms of each signal in `totals`.

    `totals` is (issue, signal, cell), the level first. Also gives, for each signal, its terms'
    correlations and weights; and the share of the coming moves that they explain together.
    """
    weights = _weights(seen, 1)
    count, signals, cells = *totals.shape[:2], weights.shape[1]
    reach, terms = min(int(leads[-1]), _REACH), 4 * signals
    coming = np.concatenate([np.zeros((count, reach), np.float32), moves[:, :cells]], axis=1)
    following = sliding(coming, cells)[:, reach - 1 :: -1]  # by lead
    # The terms, and after them the targets, so that one product gives all that is needed.
    both = np.empty((count, terms + len(TARGET_SPANS), cells), np.float32)
    rows = both[:, :terms]
    for term, (newer, older) in enumerate([(0, 1), (1, 3), (3, 10)]):
        ends = totals[..., newer : newer + cells], totals[..., older : older + cells]
        np.subtract(*ends, out=rows[:, term::4])
    mean = totals[..., :cells] @ weights[..., None] / (weights.sum(1)[:, None, None] + 1e-6)
    np.subtract(totals[..., :cells], mean, out=rows[:, 3::4])
    for row, span in enumerate(TARGET_SPANS, terms):
        following[:, :span].sum(1, out=both[:, row])
    now = rows[..., :1].copy()
    both *= weights[:, None]

    products = both @ both.transpose(0, 2, 1)
    norms = np.sqrt(products.diagonal(0, 1, 2))
    # A term far beyond all that came before is not trusted.
    sizes = norms[:, :terms, None] + (0.1 * np.abs(now) + 1e-6)
    shared = products[:, :terms, terms:] / sizes / (norms[:, None, terms:] + 1e-6)
    scaled = products[:, :terms, :terms] / sizes / sizes.transpose(0, 2, 1)
    penalty = 0.01 + 8 / np.maximum(seen, 1)[:, None]
    solved = _ridge(scaled, penalty, np.concatenate([now / sizes, shared], axis=2))
    # A regression's forecast is a weighted sum of what followed each earlier cell.
    likeness = ((solved[..., :1] / sizes).transpose(0, 2, 1) @ rows) * weights[:, None]
    path = np.vecdot(following, likeness).cumsum(1)[:, np.minimum(leads, reach) - 1]
    told = np.concatenate([shared, solved[..., 2:]], axis=2).reshape(count, signals, -1)
    return path, 3 * told, 2 * (shared * solved[..., 1:]).sum(1)


def analogues(
    level: Singles, tailwater: Singles | None, seen: Floats, leads: Ints
) -> tuple[Singles, Singles, Singles]:
    """What followed the moments most like now: as changes, as levels, and how much they differ."""
    cells = len(_STALENESS)
    unlike = 0.25 * np.abs(level[:, :cells])
    matched = [(level, back) for back in _MATCHED_LAGS]
    for series, back in matched if tailwater is None else [*matched, (tailwater, 2)]:
        change = series[:, :cells] - series[:, back : cells + back]
        change -= change[:, :1].copy()
        unlike += np.abs(change, out=change) / np.float32(back**0.7)
    if tailwater is not None:
        unlike += 0.25 * np.abs(tailwater[:, :cells] - tailwater[:, :1])
    unlike += _STALENESS
    if seen.min() - 1 < cells:
        unlike += 1e4 * (np.arange(cells) > seen[:, None] - 2)
    best = np.argpartition(unlike, _ANALOGUES, axis=1)[:, : _ANALOGUES + 1]
    issues = np.arange(len(level))[:, None]
    distance, best = unlike[issues, best], best[:, :-1]
    # The weights fall to nothing at the first one left out, so that a near tie changes little.
    weights = (distance[:, -1:] - distance[:, :-1] + 1e-6) / distance[:, :-1]
    weights = (weights / weights.sum(1, keepdims=True))[:, None]
    # Where a lead would pass the present, the stretch since the analogue is repeated.
    went = level[issues[..., None], best[..., None] - 1 - (leads - 1) % best[..., None]]
    changes = went - level[issues, best][..., None]
    mean = weights @ changes
    spread = (weights @ np.abs(changes - mean))[:, 0, [0, 3, 11, 23]] / np.sqrt([1, 4, 12, 24])
    told = np.log(
        np.concatenate([spread, distance[:, :-1].min(1, keepdims=True).clip(max=50)], axis=1) + 0.05
    )
    return mean[:, 0], (weights @ went)[:, 0], told / 2


def harmonics(moves: Singles, seen: Floats, step: int, leads: Ints) -> tuple[Singles, Singles]:
    """The tide's main constituents carried on, and the share of the moves that they leave."""
    shared = (moves @ _tidal_moves(step)[0]).astype(float)
    inverses = np.array([_tidal_inverse(step, int(cells)) for cells in seen.tolist()])
    fitted = (inverses @ shared[..., None])[..., 0]
    left = 1 - np.vecdot(fitted, shared) / (np.vecdot(moves, moves) + 1e-6)
    change = fitted @ _waves_ahead(step, int(leads[-1]))[:, leads - 1]
    return change.astype(np.float32), np.log(left.clip(1e-3))[:, None].astype(np.float32) / 2


@lru_cache(maxsize=16)
def _waves_ahead(step: int, reach: int) -> Floats:
    """(wave, lead): each one's change from now."""
    waves = _waves(step, np.arange(reach + 1))
    return np.asarray((waves[1:] - waves[0]).T)


def _waves(step: int, steps: Ints) -> Floats:
    angles = 2 * np.pi * steps[:, None] * step / 3600 / _PERIODS_H
    return np.concatenate(
        [np.cos(angles) * _EXPECTED_SIZES, np.sin(angles) * _EXPECTED_SIZES], axis=1
    )


@lru_cache(maxsize=16)
def _tidal_moves(step: int) -> tuple[Singles, Floats]:
    """(cell, wave), in both precisions."""
    moves = -np.diff(_waves(step, -np.arange(WINDOW + 1)), axis=0)
    return moves.astype(np.float32), moves


@lru_cache(maxsize=64)
def _tidal_inverse(step: int, cells: int) -> Floats:
    """Of the waves' damped Gram matrix, over a history of this length."""
    moves = _tidal_moves(step)[1]
    damping = (0.15 * np.square(moves[:, 0]).mean() + 1e-9) * np.eye(moves.shape[1])
    seen = moves[: max(cells, 1)]
    return np.linalg.inv(seen.T @ seen + damping)


def routine(
    moves: Singles, seen: Floats, period: int, kept: float, leads: Ints
) -> tuple[Singles, Singles]:
    """The usual moves at each point of a cycle, and how alike its last turns were.

    Each turn counts `kept` times as much as the next. The drift over a whole turn is left out.
    """
    count, turns = len(moves), min(WINDOW // max(period, 1), 12)
    if period < 2 or not turns:
        return np.zeros((count, len(leads)), np.float32), np.zeros((count, 3), np.float32)
    cycles = moves[:, : turns * period].reshape(count, turns, period)
    cycles = cycles - cycles.sum(2, keepdims=True) / period
    # Shrinking a flood's turn keeps it from passing for the routine.
    sizes = np.sqrt(np.vecdot(cycles, cycles)) + 1e-3
    whole = np.arange(1, turns + 1) * period <= seen[:, None] + 1
    weights = whole * kept ** np.arange(turns) / np.maximum(sizes, sizes[:, :1])
    weights = (weights / (weights.sum(1, keepdims=True) + 1e-12)).astype(np.float32)
    usual = (weights[:, None] @ cycles)[:, 0]
    alike = np.vecdot(cycles[:, 1:], cycles[:, :-1]) / sizes[:, 1:] / sizes[:, :-1] * whole[:, 1:]
    repeats = whole.sum(1)
    told = [alike[:, :1].sum(1), alike.sum(1) / np.maximum(repeats - 1, 1), np.log1p(repeats) / 4]
    return usual[:, ::-1].cumsum(1)[:, (leads - 1) % period], 2 * np.array(told, np.float32).T


def last_tides(level: Singles, seen: Floats, step: int, leads: Ints) -> list[Singles]:
    """The last two lunar days over again: as levels, and as changes."""
    day = _LUNAR_DAY_S / step
    if not 6 <= day <= WINDOW / 2:
        return [np.zeros((len(level), len(leads)), np.float32)] * 2
    back = day * np.array([[1], [2]]) - np.append(0, leads % day)
    cell, part = back.astype(int), (back % 1).astype(np.float32)
    then = level[:, cell] * (1 - part) + level[:, np.minimum(cell + 1, WINDOW)] * part
    earlier = 0.35 * (seen[:, None] >= 2 * day)
    blend = ((1 - earlier) * then[:, 0] + earlier * then[:, 1]) * (seen[:, None] >= day)
    return [blend[:, 1:], blend[:, 1:] - blend[:, :1]]


def at_tailwater(level: Singles, tailwater: Singles, coming: Singles, seen: Floats) -> Singles:
    """Where the level lately stood when the tailwater was as it is `coming` to be."""
    lately = tailwater[:, None, :_LATELY]
    width = 0.1 * np.ptp(lately, axis=2, keepdims=True) + 1e-3
    recency = _FADING[:_LATELY] ** 12 * (np.arange(_LATELY) <= seen[:, None])
    nearness = recency[:, None] / np.square(1 + np.square((coming[..., None] - lately) / width))
    return np.asarray(np.vecdot(nearness, level[:, None, :_LATELY]) / (nearness.sum(2) + 1e-30))
