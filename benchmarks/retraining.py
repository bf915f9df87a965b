"""A fleet's jobs as the host runs them, each alone and in batches: sandbox, test and report too.

Each simulated station has two years of hourly readings, and one of three sets of channels. Its
first job trains afresh against the base model, and its second goes on from that bundle.
"""

import argparse
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd

from forebay.demo.sluice import simulate
from forebay_device.pretrained import base_bundle
from forebay_trainer.host import batching
from forebay_trainer.host.runners import Limits, run_here
from forebay_trainer.host.task import Outcome, Task
from forebay_trainer.records import grid_record

CHANNELS = (["rain", "inflow", "gate", "outflow"], ["rain", "gate"], ["inflow"])
HORIZON, STEPS, FIRST_SHARE = 24, 2 * 8_760, 0.9


def timed(tasks, batch, processes):
    """The outcomes in order, and what they took."""
    run = partial(run_here, limits=Limits(86_400), stop=threading.Event())
    batches = [dict(enumerate(tasks[at : at + batch], at)) for at in range(0, len(tasks), batch)]
    began, used = time.perf_counter(), sum(os.times()[2:4])
    with ThreadPoolExecutor(processes) as pool:
        done = pool.map(lambda each: dict(batching.answers(each, run)), batches)
        outcomes = [answers[job] for answers in done for job in sorted(answers)]
    assert all(isinstance(outcome, Outcome) for outcome in outcomes), outcomes
    return outcomes, {
        "device": outcomes[0].comparison.device,
        "s in all": time.perf_counter() - began,
        "CPU s a station": (sum(os.times()[2:4]) - used) / len(tasks),
        "test MAE, m": np.mean([outcome.comparison.new.mae_m for outcome in outcomes]),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stations", type=int, default=8)
    parser.add_argument("--batch", type=int, action="append", help="[default: 1, and then 8]")
    parser.add_argument("--processes", type=int, default=1, help="as jobs_at_once")
    parser.add_argument("--device", help="[default: CUDA if there is one]")
    parser.add_argument("--quick", action="store_true", help="two stations, and short records")
    args, rows = parser.parse_args(), {}
    stations, steps = (2, 3_000) if args.quick else (args.stations, STEPS)
    records = [simulate(steps, seed=n)[["level", *CHANNELS[n % 3]]] for n in range(stations)]
    grids, settings = list(map(grid_record, records)), {"horizon": HORIZON, "device": args.device}
    for batch in args.batch or (1, 8):
        bundles = [base_bundle(grid.step, HORIZON, grid.channels).pack() for grid in grids]
        for job, stop in {"afresh": int(steps * FIRST_SHARE), "going on": steps}.items():
            tasks = [
                Task(f"s{n}", grid.cut(0, stop), "UTC", bundle, settings)
                for n, (grid, bundle) in enumerate(zip(grids, bundles, strict=True))
            ]
            outcomes, rows[job, f"batches of {batch}"] = timed(tasks, batch, args.processes)
            bundles = [outcome.bundle for outcome in outcomes]
    print(pd.DataFrame.from_dict(rows, orient="index").sort_index().round(4).to_string())


if __name__ == "__main__":
    main()
