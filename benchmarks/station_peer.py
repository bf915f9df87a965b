"""Chronos-2 on one core, forecasting the same channels as a station: its step time and memory.

    python -m benchmarks.station_peer TIDY.csv HORIZON

It needs `chronos-forecasting`, and downloads amazon/chronos-2 (about 480 MB).
"""

import os
import statistics
import sys
import time

os.environ["HF_HUB_DISABLE_TELEMETRY"] = os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import pandas as pd
import psutil
import torch
from chronos import Chronos2Pipeline

CONTEXT = 256


def main():
    torch.set_num_threads(1)
    record = pd.read_csv(sys.argv[1], index_col="time").astype("float32")
    model, times = Chronos2Pipeline.from_pretrained("amazon/chronos-2"), []
    for end in range(len(record) - 12, len(record)):
        window = {
            name: column.to_numpy()[end - CONTEXT : end].copy() for name, column in record.items()
        }
        inputs = {"target": window.pop("level"), "past_covariates": window}
        began = time.perf_counter()
        model.predict_quantiles([inputs], int(sys.argv[2]), [0.05, 0.25, 0.5, 0.75, 0.95])
        times.append(time.perf_counter() - began)
    print(f"Chronos-2, {record.shape[1]} channels, a {CONTEXT}-step context")
    print(f"step, median  {statistics.median(times[1:]) * 1e3:.0f} ms")
    print(f"memory        {psutil.Process().memory_info().rss / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
