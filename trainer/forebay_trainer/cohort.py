"""Several trainings in one process, whose networks learn in one batched computation.

Each training is ordinary code, run in a greenlet. When it has networks to fit, it hands them in as
lessons and waits. Once all are waiting, the lessons that are alike are learnt together. Only one
training runs at a time, so nothing needs a lock and a run can be repeated exactly.
"""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from typing import Self, TypeVar

from greenlet import getcurrent, greenlet

Result = TypeVar("Result")


class Lesson(ABC):
    """Networks to be fitted in place, with their examples."""

    failure: Exception | None = None

    @property
    @abstractmethod
    def kind(self) -> Hashable:
        """Lessons of one class and kind can be learnt together."""

    @property
    @abstractmethod
    def load(self) -> float:
        """The share of one computation that it takes up."""

    @classmethod
    @abstractmethod
    def learn_together(cls, lessons: Sequence[Self]) -> None:
        """If it raises, their networks are as they were."""


class _Training(greenlet):
    """One of a cohort."""


def learn(lessons: Sequence[Lesson]) -> None:
    """Returns when they have been learnt, beside those of the cohort if there is one."""
    training = getcurrent()
    if isinstance(training, _Training) and training.parent:
        training.parent.switch(lessons)
    else:
        _learn_all(lessons)
    for lesson in lessons:
        if lesson.failure:
            raise lesson.failure


def together(trainings: Sequence[Callable[[], Result]]) -> list[Result | Exception]:
    """What each gives, or raises. One's failure is only its own."""
    results: dict[int, Result | Exception] = {}

    def run(number: int) -> Sequence[Lesson]:
        try:
            results[number] = trainings[number]()
        except Exception as error:
            results[number] = error
        return []

    cohort = [_Training(partial(run, number)) for number in range(len(trainings))]
    while cohort := [training for training in cohort if not training.dead]:
        _learn_all([lesson for training in cohort for lesson in training.switch()])
    return [results[number] for number in range(len(trainings))]


def _learn_all(lessons: Sequence[Lesson]) -> None:
    for batch in _batches(lessons):
        _try(batch)


def _try(batch: Sequence[Lesson]) -> None:
    try:
        type(batch[0]).learn_together(batch)
        return
    except Exception as error:  # such as a GPU's memory running out
        if len(batch) == 1:
            batch[0].failure = error
            return
    # Outside the handler, whose traceback would hold on to that memory.
    _try(batch[: len(batch) // 2])
    _try(batch[len(batch) // 2 :])


def _batches(lessons: Sequence[Lesson]) -> Iterator[list[Lesson]]:
    alike = defaultdict(list)
    for lesson in lessons:
        alike[type(lesson), lesson.kind].append(lesson)
    for first, *others in alike.values():
        batch = [first]
        for lesson in others:
            if sum(each.load for each in batch) + lesson.load > 1:
                yield batch
                batch = []
            batch.append(lesson)
        yield batch
