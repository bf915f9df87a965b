"""What the lessons of the ensemble and of the base model share. See `cohort`."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from forebay_trainer import cohort
from forebay_trainer.dataset.data import TrainingData


class Lesson(cohort.Lesson):
    """So many steps of gradient descent on one record."""

    def __init__(self, data: TrainingData, task: str, steps: int, most_steps: int) -> None:
        self.data, self.task, self.seed = data, task, int(torch.randint(2**31, ()))
        # In quarter octaves, so that records of much the same length can learn together.
        octaves = round(4 * math.log2(most_steps / min(max(steps, 1), most_steps))) / 4
        self.steps = round(most_steps / 2**octaves)


def learn(lessons: Sequence[Lesson]) -> None:
    """A training's random numbers go on from where they were, whatever has run meanwhile."""
    with torch.random.fork_rng(devices=[]):
        cohort.learn(lessons)


@contextmanager
def worthwhile_threads() -> Iterator[None]:
    """A step is a hundred small operations, and one helper costs more to wake than it saves."""
    threads = torch.get_num_threads()
    torch.set_num_threads(threads if threads > 2 else 1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


class Draws:
    """Batches for several learners, each from its own stretch of examples that lie end to end."""

    def __init__(
        self, lengths: Sequence[int], learners: Sequence[int], device: torch.device
    ) -> None:
        stretches = np.repeat([np.cumsum(lengths) - lengths, lengths], learners, axis=1)
        self._starts, self._lengths = torch.as_tensor(stretches[..., None], device=device)

    def rows(self, batch: int) -> Tensor:
        """(learner times batch,)"""
        drawn = torch.randint(2**31, (len(self._starts), batch), device=self._starts.device)
        return torch.flatten(self._starts + drawn % self._lengths)


class Noise:
    """Slices of one long random run: drawing afresh would take a third of each step."""

    def __init__(self, run: Tensor) -> None:
        self._run = run

    def like(self, values: Tensor) -> Tensor:
        start = int(torch.randint(len(self._run) - values.numel(), ()))
        return self._run[start : start + values.numel()].view(values.shape)


def resident(
    arrays: Sequence[NDArray[Any]], device: torch.device, dtype: torch.dtype = torch.float32
) -> Tensor:
    """The arrays end to end on the device, row by row, with zeros after any that is narrower."""
    return joined([torch.from_numpy(array) for array in arrays], device, dtype)


@torch.no_grad()
def joined(parts: Sequence[Tensor], device: torch.device, dtype: torch.dtype) -> Tensor:
    """Along their first axis, with zeros after each on any other axis where it is short."""
    rest = map(max, zip(*(part.shape[1:] for part in parts), strict=True))
    whole = torch.zeros((sum(map(len, parts)), *rest), dtype=dtype, device=device)
    for part, place in zip(parts, places(whole, parts), strict=True):
        place.copy_(part)
    return whole


def places(whole: Tensor, parts: Sequence[Tensor]) -> list[Tensor]:
    """Where each part lies in what `joined` made of them."""
    stretches = zip(whole.split([len(part) for part in parts]), parts, strict=True)
    return [stretch[tuple(map(slice, part.shape))] for stretch, part in stretches]
