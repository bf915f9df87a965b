"""A tidy record as CSV."""

from typing import IO

import numpy as np
import pandas as pd
import polars as pl


def write_record(record: pd.DataFrame, file: IO[bytes]) -> None:
    index = pd.DatetimeIndex(record.index)
    local = index.tz_localize(None).to_numpy("datetime64[us]")
    times = pl.Series("time", local).dt.to_string("%Y-%m-%dT%H:%M:%S%.f")
    if index.tz:
        east = (local - index.tz_convert(None).to_numpy()) // np.timedelta64(1, "m")
        texts = {
            int(
                minutes
            ): f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}"
            for minutes in pd.unique(east)
        }
        times += pl.Series(east).replace_strict(texts)
    values = [pl.Series(name, record[name].to_numpy(), nan_to_null=True) for name in record.columns]
    pl.DataFrame([times, *values]).write_csv(file)
