"""Times train, hindcast and forecast, as commands and through the API, on simulated records.

Training and the ten-year hindcast may use every core. The other commands are held to one.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import forebay
from forebay.demo.sluice import simulate

YEAR = 35_040  # rows of 15 minutes
# Name: rows, horizon, channels.
CASES = {
    "small: a month": (YEAR // 12, 24, 5),
    "usual: a year": (YEAR, 24, 5),
    "ten years": (10 * YEAR, 24, 5),
    "tenfold horizon": (YEAR, 240, 5),
    "tenfold channels": (YEAR, 24, 50),
}
HINDCAST_ROWS = 5_000


def command(*words, cores=None):
    """Seconds, and peak memory in MB."""
    began = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "forebay", *map(str, words)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        preexec_fn=cores and (lambda: os.sched_setaffinity(0, cores)),
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert os.waitstatus_to_exitcode(status) == (2 if "--hlep" in words else 0), words
    return time.perf_counter() - began, usage.ru_maxrss / 1024


def timed(function, *arguments):
    began = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - began


def quarter_hourly(rows):
    record = simulate(rows, seed=11)
    return record.set_axis(pd.date_range(record.index[0], periods=rows, freq="15min", name="time"))


def case(folder, rows, horizon, channels):
    record = quarter_hourly(rows + HINDCAST_ROWS)
    rng = np.random.default_rng(0)
    for gauge in range(channels - record.shape[1]):
        record[f"rain_{gauge + 2}"] = (record.rain * rng.gamma(2, 0.5, len(record))).round(1)
    early, whole, bundle = folder / "early.csv", folder / "whole.csv", folder / "model.forebay"
    record[:rows].to_csv(early)
    record.to_csv(whole)
    train_s, train_mb = command("train", early, "--horizon", horizon, "--out", bundle)
    hindcast_s, _ = command("hindcast", bundle, whole, "--out", folder / "out.csv", cores={0})
    return {
        "train s": train_s,
        "train MB": train_mb,
        "bundle KB": bundle.stat().st_size / 1024,
        "hindcast/s, command": HINDCAST_ROWS / hindcast_s,
        "hindcast/s, API": HINDCAST_ROWS / timed(forebay.hindcast, bundle, record),
        "forecast s, command": command("forecast", bundle, early, cores={0})[0],
        "forecast s, API": timed(forebay.forecast, bundle, record[:rows]),
    }


def long_hindcast(folder):
    """Ten years, after the one that was trained on."""
    record, paths = quarter_hourly(11 * YEAR), (folder / "model.forebay", folder / "whole.csv")
    record.to_csv(paths[1])
    forebay.train(record[:YEAR], 24).save(paths[0])
    for name, more in {"": (), " --out": ("--out", folder / "out.csv")}.items():
        seconds, megabytes = command("hindcast", *paths, *more)
        print(f"{10 * YEAR:,} rows, hindcast{name}: {seconds:.1f} s, {megabytes:.0f} MB")
    print(f"{10 * YEAR:,} rows, API: {timed(forebay.hindcast, paths[0], record):.1f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="the small record only")
    quick = parser.parse_args().quick
    for words in (["--help"], ["train", "--hlep"]):
        print(f"forebay {' '.join(words)}: {min(command(*words)[0] for _ in range(5)):.3f} s")
    with tempfile.TemporaryDirectory() as folder:
        names = list(CASES)[: 1 if quick else None]
        rows = {name: case(Path(folder), *CASES[name]) for name in names}
        print(pd.DataFrame.from_dict(rows, orient="index").round(2).to_string())
        if not quick:
            long_hindcast(Path(folder))


if __name__ == "__main__":
    main()
