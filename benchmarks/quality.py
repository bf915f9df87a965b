"""What the quality checks flag on real gauges, and on faults put into them."""

import argparse
from pathlib import Path

import numpy as np

from forebay_device.series.checks import SENTINELS, check, usable
from forebay_trainer.diagnostics.coverage import flagged
from forebay_trainer.records import read_record
from forebay_trainer.wording import aligned

TRAINING_SHARE = 0.8  # the rest is for scoring, and no rule may be chosen by it
APART = 50  # readings between two injected faults


def refused(level):
    """The rows that end with the flag "fail"."""
    flags = flagged("level", level)
    return np.union1d(flags.impossible, flags.spikes)


def share(hits, rows):
    return f"{np.isin(rows, hits).sum()}/{len(rows)}" if len(rows) else "-"


def floods(level, count=10, reach=12):
    """For each of the highest peaks that stand on a rise of several readings: its rising limb."""
    padded = np.pad(level, reach, mode="edge")
    windows = np.lib.stride_tricks.sliding_window_view(padded, 2 * reach + 1)
    base = windows[:, :reach].min(axis=1)
    broad = (windows > (base + (level - base) / 3)[:, None]).sum(axis=1) >= 3
    peaks = np.flatnonzero((windows.argmax(axis=1) == reach) & broad)
    highest = peaks[np.argsort(-level[peaks])[:count]]
    return np.unique((highest[:, None] + np.arange(-reach, 2)).clip(0, len(level) - 1))


def real(record):
    level = record.level.to_numpy()
    flags, failed = flagged("level", level), refused(level)
    kept = np.setdiff1d(np.arange(len(level)), failed)
    gates = record.filter(regex="^gate").diff().abs().sum(axis=1).to_numpy()
    counts = map(len, (level, flags.impossible, flags.spikes, flags.steps, flags.flat))
    passed = (
        share(kept, floods(level)),
        share(flags.steps, floods(level)),
        share(kept, np.flatnonzero(gates > 0.3)),
    )
    return [*(f"{count:,}" for count in counts), *passed]


def injected(level):
    random = np.random.default_rng(0)
    rows = np.sort(random.choice(np.arange(APART, len(level) - 2, APART), 50, replace=False))
    signs, found = random.choice([-1, 1], len(rows)), []
    for size in (0.5, 2, 10):
        spiked = level.copy()
        spiked[rows] += signs * size
        found.append(share(refused(spiked), rows))
    marked = level.copy()
    marked[rows] = random.choice(SENTINELS, len(rows))
    found.append(share(np.flatnonzero(~usable(check("level", marked))), rows))
    steps = np.zeros(len(level))
    steps[rows] = 0.5 * (-1) ** np.arange(len(rows))
    return [*found, share(np.setdiff1d(rows, refused(level + steps.cumsum())), rows)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gauges", type=Path, required=True, help="a folder of tidy records")
    parser.add_argument("--quick", action="store_true", help="two gauges only")
    options = parser.parse_args()
    found = [["Gauge", "Readings", "Impossible", "Spikes", "Jumps that lasted", "Flat"]]
    found[0] += ["Flood readings kept", "Suspect", "Gate moves kept"]
    made = [["Gauge", "0.5 m spikes caught", "2 m", "10 m", "Sentinels", "0.5 m steps kept"]]
    for path in sorted(options.gauges.glob("*.csv"))[: 2 if options.quick else None]:
        record = read_record(path)
        record = record[: int(TRAINING_SHARE * len(record))].dropna(subset="level")
        found.append([path.stem, *real(record)])
        made.append([path.stem, *injected(record.level.to_numpy())])
    print(f"As recorded:\n{aligned(found)}\n\nWith simulated faults:\n{aligned(made)}")


if __name__ == "__main__":
    main()
