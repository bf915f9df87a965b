"""CEEMDAN's speed and quality on one core, beside pyemd-rs and PyEMD (the `bench` extra)."""

import csv
import statistics
import time
from pathlib import Path

import click
import numpy as np
import pyemd_rs
from PyEMD import CEEMDAN

from forebay_device.decomposition import Ceemdan, DecompositionSettings, RollingDecomposition

WINDOW = 512


def contenders():
    """Each at its defaults (100 trials), held to one core; with the most windows to give it."""
    pyemd = CEEMDAN(parallel=False)
    pyemd.noise_seed(0)
    return {
        "forebay": (Ceemdan(WINDOW, trials=100, modes=7, seed=0), 20),
        "pyemd-rs": (lambda x: np.vstack(pyemd_rs.ceemdan(x, seed=0, parallel=False)), 20),
        "PyEMD": (pyemd, 2),
    }


def median_ms(decompose, windows):
    times = []
    for window in windows:
        start = time.process_time()
        decompose(window)
        times.append(1000 * (time.process_time() - start))
    return statistics.median(times)


def tone_errors(decompose):
    """RMSE of two tones on a trend: away from the ends, then over the newest three points."""
    steps = np.arange(WINDOW)
    tones = 0.5 * np.sin(2 * np.pi * steps / 12.42 + 1), np.sin(2 * np.pi * steps / 70 + 2)
    modes = decompose(sum(tones) + 0.004 * steps)
    choices = np.vstack([modes, modes[:-1] + modes[1:]])
    nearest = [min(choices - tone, key=lambda miss: (miss**2).sum()) for tone in tones]
    parts = slice(50, -50), slice(-3, None)
    return [np.sqrt(np.mean(miss[part] ** 2)) for part in parts for miss in nearest]


@click.command()
@click.option("--record", type=click.Path(exists=True, path_type=Path), help="A tidy record.")
@click.option("--quick", is_flag=True, help="Three windows, and no PyEMD.")
def main(record, quick):
    if record:
        with record.open() as file:
            levels = np.array([float(r["level"]) for r in csv.DictReader(file) if r["level"]])
    else:
        print("No --record: the levels are a simulated random walk.")
        levels = np.random.default_rng(0).standard_normal(20_000).cumsum()
    starts = np.linspace(0, len(levels) - WINDOW, 3 if quick else 20).astype(int)
    windows = [levels[start : start + WINDOW] for start in starts]

    print(f"{'':10}{'ms':>9}{'ratio':>8}   tone RMSE: fast, slow; at the newest end: fast, slow")
    ours = None
    for name, (decompose, most) in contenders().items():
        if quick and name == "PyEMD":
            continue
        errors = "".join(f"{error:9.3f}" for error in tone_errors(decompose))
        ms = median_ms(decompose, windows[:most])
        ours = ours or ms
        print(f"{name:10}{ms:9.2f}{ms / ours:8.0f}{errors}")

    print("\nSSA, CEEMDAN and entropies of one window\nwindow  trials       ms")
    for window, trials in (128, 16), (512, 100), (5120, 100):
        rolling = RollingDecomposition(DecompositionSettings(window=window, trials=trials))
        histories = [levels[: window + shift] for shift in range(9)]
        ms = median_ms(lambda history, rolling=rolling: rolling(history).entropies, histories)
        print(f"{window:6}{trials:8}{ms:9.2f}")


if __name__ == "__main__":
    main()
