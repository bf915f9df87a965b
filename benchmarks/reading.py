"""Times the record reader beside pandas.read_csv with date parsing, on simulated files."""

import argparse
import statistics
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from forebay_trainer.records import read_record


def simulated(rows):
    start = np.datetime64("2015-01-01", "us")
    level = 5 + np.cumsum(np.random.default_rng(0).normal(0, 0.001, rows))
    times = start + np.arange(rows) * np.timedelta64(1, "m")
    return pl.DataFrame({"time": times, "level": level.round(3)})


# For each: the header, how polars writes it, and what pandas must be told to read it.
STYLES = {
    "tidy": (["time", "level"], {"datetime_format": "%Y-%m-%dT%H:%M:%S"}, {}),
    "tidy, with offsets": (["time", "level"], {"datetime_format": "%Y-%m-%dT%H:%M:%S+08:00"}, {}),
    "day first, decimal commas": (
        ["Datum", "Wasserstand [m]"],
        {"datetime_format": "%d.%m.%Y %H:%M", "separator": ";", "decimal_comma": True},
        {"sep": ";", "decimal": ",", "dayfirst": True},
    ),
    "quoted, Windows line ends": (
        ["Date", "Stage (ft)"],
        {"datetime_format": "%Y-%m-%d %H:%M", "quote_style": "always", "line_terminator": "\r\n"},
        {},
    ),
}


def seconds(call, *args, **options):
    """The median of three runs."""
    return statistics.median(timeit.repeat(lambda: call(*args, **options), number=1, repeat=3))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a tenth of the rows")
    most = 500_000 if parser.parse_args().quick else 5_000_000
    cases = [("tidy", most // 1_000), ("tidy", most // 10), *((name, most) for name in STYLES)]
    print(f"{'file':28}{'rows':>10}{'read_record':>13}{'pandas':>9}{'ratio':>7}{'convert':>9}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "record.csv")
        for name, rows in cases:
            header, writing, reading = STYLES[name]
            frame = simulated(rows)
            frame.columns = header
            frame.write_csv(path, **writing)
            ours = seconds(read_record, path)
            peer = seconds(pd.read_csv, path, parse_dates=[header[0]], **reading)
            command = [sys.executable, "-m", "forebay", "convert", path]
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            whole = seconds(subprocess.run, command, check=True, **quiet)
            print(f"{name:28}{rows:10,}{ours:12.3f}s{peer:8.3f}s{ours / peer:7.2f}{whole:8.2f}s")


if __name__ == "__main__":
    main()
