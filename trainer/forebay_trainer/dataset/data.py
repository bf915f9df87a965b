"""A record as training sees it: issue times, split in time, and the station's inputs at them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Never, cast

import numpy as np
from pydantic import JsonValue
from torch import nn
from tqdm import tqdm

from forebay_device.bundle.archive import Bundle
from forebay_device.core.arrays import Bools, Floats, Ints
from forebay_device.features import AnyInputs
from forebay_device.features.base import Inputs, NetworkInput
from forebay_device.features.pretrained import PretrainedInput, PretrainedInputs
from forebay_device.series.channels import meaning
from forebay_device.series.grid import Grid
from forebay_device.series.weather import Runs
from forebay_device.series.windows import Windows, windows_at
from forebay_trainer.dataset.devices import training_device
from forebay_trainer.dataset.settings import TrainSettings
from forebay_trainer.dataset.truth import true_level
from forebay_trainer.dataset.weather import told_ahead
from forebay_trainer.threads import one_blas_thread

VALIDATION_SHARE = 0.15
_MOST_VALIDATION = 2_000
_BATCH = 256


@dataclass(frozen=True)
class Examples:
    """What the networks are given at some issue times, and the levels that followed."""

    given: NetworkInput
    truth: Floats  # (issue, lead) in metres; NaN where the level is missing

    def __len__(self) -> int:
        return len(self.truth)


@dataclass(frozen=True)
class Fitted:
    """One member of a model. Each network gives (issue, lead, quantile), and they are summed."""

    name: str
    inputs: AnyInputs
    networks: list[nn.Module]
    validation: Examples  # at `TrainingData.validation`
    held_out: Floats  # its forecasts of those, in metres, from networks not fitted to them
    earlier: list[Floats] = field(default_factory=list)  # the same for each further fold
    weight: float = 1.0
    files: dict[str, bytes] = field(default_factory=dict)  # in place of networks, if exported
    channels: tuple[str, ...] | None = None  # those that it reads, if not all
    settings: dict[str, JsonValue] = field(default_factory=dict)  # its own, for the record
    attention: dict[str, tuple[float, ...]] = field(default_factory=dict)  # as in the manifest


@dataclass(frozen=True)
class Fold:
    """A block of the record, kept out of training, to judge what was learnt from the rest."""

    judged: Ints  # a sample of its issue times
    first: int  # no issue time from this one
    last: int  # to this one may be trained on: its targets would overlap the block's

    def is_apart(self, cells: Ints) -> Bools:
        return (cells < self.first) | (cells > self.last)


# A model's members (none for persistence), and what it chose, in plain words.
Trained = tuple[list[Fitted], list[str]]


class TrainingData:
    """A gridded record, with its issue times split in time into training and validation."""

    def __init__(
        self,
        grid: Grid,
        settings: TrainSettings,
        progress: bool = False,
        validation_share: float = VALIDATION_SHARE,
        weather: Runs | None = None,
        present: Bundle | None = None,
        zoned: bool = True,
    ) -> None:
        """`weather` is an archive of forecasts, and `present` a model to go on from."""
        self.grid, self.settings, self.progress = grid, settings, progress
        self.weather, self.present, self.zoned = weather or Runs(), present, zoned
        self.horizon = settings.horizon
        self.device = training_device(settings.device)
        self.level = true_level(grid)
        # Which of the known-ahead channels the operators set.
        self.controls = np.array([meaning(n).lowers_level for n in settings.known_ahead], bool)

        known = ~np.isnan(self.level)
        so_far = np.cumsum(known)
        followed = so_far[(np.arange(len(grid)) + self.horizon).clip(max=len(grid) - 1)] > so_far
        # Every cell that has a level, and at least one more within the horizon.
        self.cells: Ints = np.flatnonzero(known & followed)
        self.hold_out(validation_share)

    def hold_out(self, share: float) -> None:
        """Makes this share of the issue times, the newest, the validation part."""
        count = len(self.cells) - round(len(self.cells) * share)
        self.split = int(self.cells[count]) if count < len(self.cells) else len(self.grid)
        # No training target lies in the validation part.
        self.train: Ints = self.cells[self.cells + self.horizon < self.split]
        self.validation: Ints = self.sample(self.cells[count:], _MOST_VALIDATION)

    def folds(self, count: int) -> list[Fold]:
        """The validation part, and then blocks of its length before it."""
        length = np.count_nonzero(self.cells >= self.split)
        stops = len(self.cells) - length * np.arange(count)
        blocks = [self.cells[stop - length : stop] for stop in stops]
        return [
            Fold(
                self.sample(block, _MOST_VALIDATION),
                block[0] - self.horizon,
                block[-1] + self.horizon,
            )
            for block in blocks
        ]

    def sample(self, cells: Ints, most: int) -> Ints:
        """At most so many, in order. At random, since a stride could lock on to the time of day."""
        if len(cells) <= most:
            return cells
        return np.sort(np.random.default_rng(self.settings.seed).choice(cells, most, replace=False))

    def truth(self, cells: Ints) -> Floats:
        level = np.append(self.level, np.full(self.horizon, np.nan))
        return np.asarray(level[cells[:, None] + np.arange(1, self.horizon + 1)])

    def windows(self, cells: Ints, length: int) -> Windows:
        """With the weather as it was forecast, and what the controls went on to do, as the plan."""
        planned = tuple(name for name in self.settings.known_ahead if name in self.grid.channels)
        plan = told_ahead(self.grid, cells, planned, self.horizon, self.weather, self.settings.seed)
        return windows_at(self.grid, cells, length, plan)

    def batches(self, cells: Ints, length: int, task: str) -> Iterator[Windows]:
        with self.bar(task, len(cells)) as bar:
            for start in range(0, len(cells), _BATCH):
                yield (windows := self.windows(cells[start : start + _BATCH], length))
                bar.update(len(windows))

    def examples(
        self, inputs: Inputs, cells: Ints, alter: Callable[[Windows], Windows] = lambda w: w
    ) -> Examples:
        with one_blas_thread():
            parts = [inputs.build(alter(w)) for w in self.batches(cells, inputs.window, "inputs")]
        if isinstance(inputs, PretrainedInputs):
            joined = PretrainedInput.joined(cast(list[PretrainedInput], parts))
            return Examples(joined, self.truth(cells))
        arrays = [np.concatenate(same) for same in zip(*(p.arrays for p in parts), strict=True)]
        offset = np.concatenate([part.offset for part in parts])
        scale = np.concatenate([part.scale for part in parts])
        return Examples(NetworkInput(arrays, offset, scale), self.truth(cells))

    def bar(self, task: str, total: int) -> "tqdm[Never]":
        """A progress bar on standard error, seen only by those who asked and only on a terminal."""
        hidden = None if self.progress else True
        return tqdm(desc=task, total=total, disable=hidden, leave=False, dynamic_ncols=True)
