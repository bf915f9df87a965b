"""Times train, hindcast and forecast, as commands and through the API, on simulated records.

Training may use every core; the commands that forecast are held to one.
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


def case(folder, rows, horizon, channels):
    record = simulate(rows + HINDCAST_ROWS, seed=11)
    record.index = pd.date_range(record.index[0], periods=len(record), freq="15min", name="time")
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


if __name__ == "__main__":
    main()
