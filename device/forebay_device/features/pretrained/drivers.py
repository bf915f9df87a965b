"""Outlooks from the two drivers whose physics is known: the flows, and the tailwater."""

import numpy as np

from forebay_device.core.arrays import Floats, Ints, Singles
from forebay_device.features.pretrained import fits
from forebay_device.features.pretrained.plans import Planned, stored
from forebay_device.features.pretrained.signals import WINDOW, Signals

_RECENT = (0.99 ** np.arange(192)).astype(np.float32)


def mass_balance(
    signals: Signals, moves: Singles, planned: Planned, leads: Ints
) -> tuple[Floats, Floats, Floats]:
    """The level's fitted move for each m3/s, three outlooks, and their features."""
    count, cells = len(moves), len(_RECENT)
    inflow, outflow, net = (signals.get(name) for name in ("inflow", "outflow", "net"))
    nothing = np.zeros((count, cells + 1), np.float32)
    inflow, outflow = (nothing if flow is None else flow for flow in (inflow, outflow))
    net = inflow[:, : cells + 1] - outflow[:, : cells + 1] if net is None else net
    weights = _RECENT * (np.arange(cells) < signals.seen[:, None])
    weights /= weights.sum(1, keepdims=True) + 1e-9
    # Over two steps, so that it hardly matters when in its step a flow is read.
    flow = (net[:, :cells] + net[:, 1 : cells + 1]) / 2
    rise = (moves[:, :cells] + moves[:, 1 : cells + 1]) / 2
    mean_flow, mean_rise = (np.vecdot(series, weights)[:, None] for series in (flow, rise))
    flow, rise = flow - mean_flow, rise - mean_rise
    shared, of_flow, of_rise = (
        np.vecdot(a * weights, b)[:, None].astype(float)
        for a, b in ((flow, rise), (flow, flow), (rise, rise))
    )
    of_flow += 1e-6 * np.square(mean_flow) + 1e-12
    storage, fit = shared.clip(0) / of_flow, shared / np.sqrt(of_flow * of_rise + 1e-12)
    unmeasured = mean_rise - storage * mean_flow
    steady = (storage * net[:, :1] + unmeasured) * leads
    coming = storage[..., None] * stored(planned.change("inflow"), leads)[:, 1:3]
    flows = np.concatenate(
        [inflow[:, :1], outflow[:, :1], net[:, :4], np.abs(outflow).max(1)[:, None]], axis=1
    )
    told = [
        np.arcsinh(np.concatenate([storage * flows, unmeasured], axis=1)),
        2 * fit,
        np.log(1.001 - fit**2) / 2,
        planned.given("inflow")[:, [0, 11, 23]],
    ]
    outlooks = np.concatenate([steady[:, None], coming], axis=1)
    return storage, outlooks.clip(-100 * leads, 100 * leads), np.concatenate(told, axis=1)


def tailwater_ahead(
    signals: Signals, level: Singles, planned: Planned, scale: Floats, step: int, leads: Ints
) -> tuple[Singles | None, Floats, list[Floats], Floats]:
    """The tailwater if it is near the level, the head to come, three outlooks, and features."""
    count, steps = len(scale), np.arange(1, leads[-1] + 1)
    tailwater, heads = signals.get("tailwater"), signals.get("head")
    if tailwater is None or heads is None:
        return None, np.ones((count, 1)), [np.zeros((count, len(leads)))] * 3, np.zeros((count, 6))
    tailwater, heads = (
        np.asarray(part / scale.astype(np.float32), np.float32) for part in (tailwater, heads)
    )
    moves = (tailwater[:, :-1] - tailwater[:, 1:]) * (np.arange(WINDOW) < signals.seen[:, None])
    tide, unexplained = fits.harmonics(moves, signals.seen, step, steps)
    given = planned.given("tailwater")
    change = np.where(given, planned.change("tailwater") / scale, tide)
    greatest = heads.max(1, keepdims=True).clip(1e-3)
    # Below a dam, the tailwater is too far down for the level ever to join it.
    near = heads.min(1, keepdims=True) < 0.5 * greatest
    below = tailwater[:, :1] + change
    read = np.isfinite(signals.ages[:, signals.names.index("tailwater"), None])
    head = np.where(read, np.sqrt((-below / greatest).clip(0, 2)), 1)
    sizes = np.concatenate(
        [heads[:, :1], greatest, np.abs(moves[:, :48]).mean(1, keepdims=True)], axis=1
    )
    told = np.concatenate([np.arcsinh(sizes) / 2, unexplained, near, given[:, :1]], axis=1) * read
    coming = below[:, leads - 1].astype(np.float32)
    joined = fits.at_tailwater(level, tailwater, coming, signals.seen)
    towards = [part * near for part in (change[:, leads - 1], coming.clip(max=0), joined)]
    return tailwater * near, head, towards, told


def gate_floor(signals: Signals) -> Floats:
    """Metres from the newest level. A gate cannot draw the pool below its tailwater.

    The level's own low counts too, in case the two gauges have different zeros.
    """
    tailwater, heads = signals.get("tailwater"), signals.get("head")
    if tailwater is None or heads is None:
        return np.full(len(signals.seen), -np.inf)
    lowest = (tailwater[:, : len(_RECENT)] + heads[:, : len(_RECENT)].clip(max=0)).min(1)
    return np.where(np.isinf(signals.ages[:, signals.names.index("tailwater")]), -np.inf, lowest)
