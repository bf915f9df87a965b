"""Files or a DataFrame in, one tidy record out."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from forebay_device.errors import ForebayError
from forebay_trainer.records.options import Note, ReadOptions, silent


def read_record(
    paths: str | Path | Sequence[str | Path],
    options: ReadOptions | None = None,
    note: Note = silent,
) -> pd.DataFrame:
    paths = [paths] if isinstance(paths, str | Path) else paths
    return tidy(pd.concat([pd.read_csv(path) for path in paths]), options)


def tidy(frame: pd.DataFrame, options: ReadOptions | None = None) -> pd.DataFrame:
    frame = frame.set_index("time") if "time" in frame else frame
    frame = frame.set_axis(pd.to_datetime(frame.index, format="ISO8601").rename("time"))
    if "level" not in frame and (options or ReadOptions()).needs_level:
        raise ForebayError("the record has no level column")
    frame = frame[sorted(frame.columns, key=lambda name: name != "level")]
    return frame[~frame.index.duplicated()].sort_index().astype(float)
