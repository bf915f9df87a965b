"""Any set of channels, as the few signals that the base model knows."""

from dataclasses import dataclass

import numpy as np

from forebay_device.core.arrays import Bools, Floats, Singles, sliding
from forebay_device.series.channels import MEANINGS, kind
from forebay_device.series.windows import Windows, bridge

WINDOW = 768  # a month of hours, which parts the main tides, or two years of days
# "net" is inflow less outflow and pumping, and "head" is the level less the tailwater. The "others"
# are the two channels of no known meaning that best foretell the level.
SIGNALS = (
    "net",
    "inflow",
    "outflow",
    "rain",
    "tailwater",
    "head",
    "gate",
    "pump",
    "other",
    "second",
)
AMOUNTS = ("net", "rain")  # these move the level by their value, and the rest by their changes
_FEWEST_TABLED = 24  # steps of a table's past, to be worth cutting a longer window for
_RANKED_OVER, _RANKED_SPAN = 384, 3


@dataclass(frozen=True)
class Signals:
    """A batch of windows with the newest cell first. What a site lacks is left out."""

    moves: Singles  # (issue, cell) the level's change in each step, less what tables explain
    seen: Floats  # (issue,) steps since the window's first level
    names: tuple[str, ...]
    values: Singles  # (issue, signal, cell)
    ages: Floats  # (issue, signal) steps since the last value; infinite if there is none
    tabled: Floats  # (issue, lead) the change in level that tables foretell
    tabled_move: Floats  # (issue,) the usual size of the moves that they explained

    def get(self, name: str) -> Singles | None:
        return self.values[:, self.names.index(name)] if name in self.names else None


def gather(windows: Windows, known_ahead: tuple[str, ...]) -> Signals:
    """A window of fewer than `WINDOW` cells gives the same as one that starts with a gap."""
    cells, known = windows.values.shape[-1], ~np.isnan(windows.values[:, 0])
    seen = cells - 1.0 - known.argmax(1)
    kinds = [kind(name) for name in windows.channels]
    # Heights are taken from the newest level before float32 can lose their millimetres.
    filled = np.empty((len(windows), len(kinds), WINDOW + 1), np.float32)
    datum = windows.newest[:, [0 if name == "tailwater" else n for n, name in enumerate(kinds)]]
    datum[:, [name in MEANINGS and not MEANINGS[name].stage for name in kinds]] = 0
    np.subtract(windows.filled[..., ::-1], datum[..., None], out=filled[..., :cells])
    filled[..., cells:] = filled[..., cells - 1, None]
    filled[:, [name == "rain" for name in kinds], cells:] = 0
    ages = np.where(windows.age < cells, windows.age, np.inf)
    filled[np.isinf(ages)] = 0

    found: dict[str, tuple[Singles, Floats]] = {}
    for name in SIGNALS:
        rows = [row for row in range(1, len(kinds)) if kinds[row] == name and name in MEANINGS]
        if len(rows) == 1:
            found[name] = filled[:, rows[0]], ages[:, rows[0]]
        elif rows:
            total = filled[:, rows].sum(1)
            if name in ("rain", "tailwater"):
                total /= np.isfinite(ages[:, rows]).sum(1, keepdims=True).clip(1)
            found[name] = total, ages[:, rows].min(1)
    found |= _balances(found, filled[:, 0])
    moves = filled[:, 0, :-1] - filled[:, 0, 1:]
    if rows := [row for row, name in enumerate(kinds) if name not in MEANINGS]:
        found |= _most_telling(filled[:, rows], ages[:, rows], moves)

    explained, tabled, reach = _tables(windows, known_ahead, filled, moves, known)
    seen = np.minimum(seen, reach)
    values = np.empty((len(windows), len(found), WINDOW + 1), np.float32)
    signal_ages = np.empty(values.shape[:2])
    for index, (series, age) in enumerate(found.values()):
        values[:, index], signal_ages[:, index] = series, age
    values[np.isinf(signal_ages)] = 0
    tabled_move = np.abs(explained).sum(1) / seen.clip(1)
    return Signals(moves - explained, seen, tuple(found), values, signal_ages, tabled, tabled_move)


def _balances(
    found: dict[str, tuple[Singles, Floats]], level: Singles
) -> dict[str, tuple[Singles, Floats]]:
    balances = {}
    if "inflow" in found and (ways_out := [found[n] for n in ("outflow", "pump") if n in found]):
        age = np.maximum(found["inflow"][1], np.min([age for _, age in ways_out], axis=0))
        balances["net"] = found["inflow"][0] - sum(flow for flow, _ in ways_out), age
    if "tailwater" in found:
        balances["head"] = level - found["tailwater"][0], found["tailwater"][1]
    return balances


def _most_telling(
    values: Singles, ages: Floats, moves: Singles
) -> dict[str, tuple[Singles, Floats]]:
    """The channels whose last few steps correlate best with the level's next few."""
    if values.shape[1] == 1:
        return {"other": (values[:, 0], ages[:, 0])}
    span, over = _RANKED_SPAN, _RANKED_OVER
    before = values[..., span : over + span] - values[..., 2 * span : over + 2 * span]
    after = sliding(moves, over)[:, :span].sum(1)
    shared = np.vecdot(before, after[:, None]) ** 2
    telling = shared / (np.vecdot(before, before) + 1e-20) - np.isinf(ages)
    order, issues = np.argsort(-telling, axis=1, kind="stable").T, np.arange(len(values))
    ranked = zip(("other", "second"), order, strict=False)
    return {name: (values[issues, row], ages[issues, row]) for name, row in ranked}


def _tables(
    windows: Windows, known_ahead: tuple[str, ...], filled: Singles, moves: Singles, known: Bools
) -> tuple[Singles, Floats, Floats]:
    """The level's moves, past and to come, that follow those of a table such as the tide's.

    The level is regressed on each table's last three moves, which lets it be a little early or
    late. A table counts only where the plan gives it as far as the last lead. The window is
    cut to the steps that the tables reach back, which are given too.
    """
    count, horizon, cells = len(windows), windows.plan.shape[-1], known.shape[1]
    columns, whole = [], known.copy()
    for index, name in enumerate(known_ahead):
        is_table = kind(name) == "tailwater" or kind(name) not in MEANINGS
        if is_table and (given := ~np.isnan(windows.plan[:, index, -1:])).any():
            row = windows.channels.index(name)
            datum = windows.newest[:, 0 if kind(name) == "tailwater" else row, None]
            coming = bridge(windows.plan[:, index])[:, ::-1] - datum
            table = np.concatenate([coming, filled[:, row]], axis=1, dtype=np.float32)
            change = np.zeros((count, horizon + WINDOW + 2), np.float32)
            missing = np.isnan(windows.values[:, row])
            enough = (known & ~missing).sum(1) >= np.minimum(known.sum(1), _FEWEST_TABLED)
            current = given & (enough & ~missing[:, -1])[:, None]
            change[:, :-2] = np.where(current, table[:, :-1] - table[:, 1:], 0)
            whole &= ~(current & missing)
            columns += [change[:, back : back + horizon + WINDOW] for back in range(3)]
    if not columns:
        return np.zeros_like(moves), np.zeros((count, horizon)), np.full(count, np.inf)
    design, read = np.stack(columns, axis=1).astype(float), np.zeros((count, WINDOW))
    read[:, : cells - 1] = (whole[:, 1:] & whole[:, :-1])[:, ::-1]
    read[:, :-2] *= read[:, 2:]
    past = design[..., horizon:] * read[:, None]
    gram = past @ past.transpose(0, 2, 1)
    # The earlier moves are held back more, so that a short window gives a plain proportion.
    held = np.tile([0.02, 1, 1], len(columns) // 3) / (read.sum(1, keepdims=True) + 1) ** 1.2
    damping = (held * np.einsum("iss->is", gram) + 1e-12)[..., None] * np.eye(len(columns))
    weights = np.linalg.solve(gram + damping, past @ moves[..., None])
    fitted = (weights.transpose(0, 2, 1) @ design)[:, 0]
    unread = (fitted[:, horizon:] * (np.arange(WINDOW) < windows.age[:, :1])).sum(1, keepdims=True)
    # Across a gap in the level or a table, there is no telling what the tables explain.
    used = np.asarray(weights.any(1))
    explained = np.where(read > 0, fitted[:, horizon:], moves * used)
    reach = np.where(used[:, 0], WINDOW - read[:, ::-1].argmax(1), np.inf)
    tabled = unread + fitted[:, horizon - 1 :: -1].cumsum(1)
    return explained.astype(np.float32), tabled, reach
