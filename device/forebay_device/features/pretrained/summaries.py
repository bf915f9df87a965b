"""A window in a few hundred numbers: fine for the newest steps, and coarse for the old."""

from functools import lru_cache

import numpy as np

from forebay_device.core.arrays import Floats, Singles
from forebay_device.core.durations import YEAR_S
from forebay_device.features.pretrained.signals import WINDOW
from forebay_device.series.windows import Windows

_EDGES = np.array([0, 1, 2, 3, 4, 5, 6, 8, 12, 16, 24, 36, 64, 160])
_LEVEL_LAGS = np.array([2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 72, 96, 144, 192, 288, 384, 576, 767])
_SPANS = np.array([4, 12, 32, 96, 256, WINDOW])
_WITHIN = (np.arange(WINDOW)[:, None] < _SPANS).astype(np.float32)
_SPAN_STARTS = np.append(0, _SPANS[:-1])
_ROOT_SPANS, _ROOT_LAGS, _ROOT_WIDTHS = (
    np.sqrt(steps, dtype=np.float32) for steps in (_SPANS, _LEVEL_LAGS, np.diff(_EDGES))
)
_CELLS = np.arange(WINDOW, dtype=np.float32)
_PERIODS_S = np.array([86_400, 7 * 86_400, YEAR_S])
_GAP_SPANS = np.array([2, 6, 32])
_UNSEEN_MOVE_M = 0.005  # counted in every window, since a flat one is no sign that nothing can move


def _means(values: Singles, seen: Floats) -> Singles:
    """(..., span): over each span of newest cells. `values` is zero before the window's start."""
    cells = np.minimum(_SPANS, np.maximum(seen, 1).reshape(-1, *[1] * (values.ndim - 1)))
    sums = (values.reshape(-1, WINDOW) @ _WITHIN).reshape(*values.shape[:-1], len(_SPANS))
    return np.asarray(sums / cells.astype(np.float32))


def level_scale(moves: Singles, seen: Floats) -> tuple[Floats, Singles]:
    """A step's move in metres, between the window's usual and its present one; and features."""
    unrest = _means(np.abs(moves), seen).astype(float)
    usual = unrest[:, -1:] + _UNSEEN_MOVE_M / (seen[:, None] + 1)
    scale = np.sqrt(usual * (unrest[:, 1:4].sum(1, keepdims=True) / 3 + 0.15 * usual))
    told = [np.log(unrest / scale + 0.05), np.log(scale / 0.02) / 2]
    return scale, np.concatenate(told, axis=1, dtype=np.float32)


def level_summary(level: Singles, moves: Singles, seen: Floats) -> Singles:
    """`level` is taken from the newest, and both it and `moves` are in units of the scale."""
    within = seen[:, None].astype(np.float32) >= _CELLS
    highest = np.maximum.accumulate(np.maximum.reduceat(level, _SPAN_STARTS, axis=1), axis=1)
    lowest = np.minimum.accumulate(np.minimum.reduceat(level, _SPAN_STARTS, axis=1), axis=1)
    sizes, past = np.abs(moves[:, :96]), level[:, :WINDOW] * within
    moving = sizes > 1e-3
    mean, above = _means(np.array([past, past > 1e-3]).swapaxes(0, 1), seen + 1).swapaxes(0, 1)
    ways = _means(np.array([moves > 1e-3, moves < -1e-3], np.float32).swapaxes(0, 1), seen)
    shape = [
        moves[:, :32],
        level[:, _LEVEL_LAGS] / _ROOT_LAGS,
        mean / _ROOT_SPANS,
        2 * highest / _ROOT_SPANS,
        2 * lowest / _ROOT_SPANS,
        np.where(moving, sizes, 30).min(1, keepdims=True),  # the gauge's resolution
        moves.max(1, keepdims=True) / 4,
        moves.min(1, keepdims=True) / 4,
    ]
    shares = np.concatenate([above[:, 2:], ways[:, 0, 1::2], ways[:, 1, 1::2]], axis=1)
    still = np.log1p(np.where(moving.any(1), moving.argmax(1), np.minimum(seen, 96)))[:, None]
    told = [np.arcsinh(np.concatenate(shape, axis=1)), 3 * shares - 1, still / 2]
    return np.concatenate(told, axis=1, dtype=np.float32)


def signal_summary(
    values: Singles, totals: Singles, ages: Floats, seen: Floats, scale: Floats
) -> Singles:
    """(issue, signal, feature). The changes of `totals` are what moves the level."""
    unrest = _means(np.abs(totals[..., :-1] - totals[..., 1:]), seen)
    top, bottom = values.max(-1, keepdims=True), values.min(-1, keepdims=True)
    size = np.maximum(top, -bottom) + 1e-9
    move, edges = unrest[..., -1:] + 1e-4 * size, totals.take(_EDGES, axis=-1)
    changes = (edges[..., :-1] - edges[..., 1:]) / move / _ROOT_WIDTHS
    now = values[..., :1]
    parts = [
        np.arcsinh(changes),
        np.arcsinh(totals[..., :1] - totals[..., [2, 12]])
        / 2,  # in its own units, and against the level's
        np.arcsinh((totals[..., :1] - totals[..., [2, 8]]) / scale[..., None] / 3) / 3,
        np.log(unrest[..., :4] / move + 0.1) / 2,
        np.arcsinh(now / move / 4) / 2,
        2 * now / size,
        2 * (now - bottom) / (top - bottom + 1e-9) - 1,
        np.arcsinh((now - values[..., :96].sum(-1, keepdims=True) / 96) / move / 3),
        np.log(move / size) / 3 + 1,
        top > bottom,
        np.log1p(np.minimum(ages, WINDOW))[..., None] / 2,
        np.ones_like(now),
    ]
    return np.concatenate(parts, axis=-1, dtype=np.float32)


def circumstances(windows: Windows, seen: Floats) -> Singles:
    """The step, the length of the history, its gaps, and the time of day, week and year."""
    missing = np.isnan(windows.values[:, 0, :-33:-1])
    missing &= np.arange(missing.shape[1]) < seen[:, None]
    angles = 2 * np.pi * (windows.clock[:, None] % _PERIODS_S) / _PERIODS_S
    shown = 0.5 * (2 * windows.step <= _PERIODS_S)
    parts = [
        _of_step(windows.step).repeat(len(seen), axis=0),
        np.log((seen[:, None] + 1) / 200),
        np.exp(-seen[:, None] / 30),
        np.log1p(windows.age[:, :1]),
        windows.age[:, :1] > 0,
        missing.cumsum(1).take(_GAP_SPANS - 1, axis=1, mode="clip") * 2 / _GAP_SPANS,
        np.sin(angles) * shown,
        np.cos(angles) * shown,
    ]
    return np.concatenate(parts, axis=1, dtype=np.float32)


@lru_cache(maxsize=16)
def _of_step(seconds: int) -> Floats:
    """Its size, and how near it is to each of the usual ones."""
    step = np.log(max(seconds, 30) / 3600)
    return np.array([[step / 2, *np.exp(-((step - np.log([1 / 4, 1, 6, 24])) ** 2) * 2)]])
