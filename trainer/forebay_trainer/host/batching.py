"""Which stations' jobs share a process, and what becomes of them if it fails."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from forebay_device.core.errors import ForebayError
from forebay_trainer.host.task import Answer, Failure, Task, describe

# A batch's examples are all in memory at once, at up to 15 kB a step. Training samples the rest.
_MOST_STEPS, _MOST_SAMPLED = 240_000, 60_000

Run = Callable[[Sequence[Task]], list[Answer]]


def answers(tasks: Mapping[int, Task], run: Run) -> Iterator[tuple[int, Answer]]:
    """By job, as each batch ends. If a batch's process fails, each of its jobs is run alone."""
    waiting = list(_batches(tasks))
    while waiting:
        batch = waiting.pop(0)
        try:
            yield from zip(batch, run([tasks[job] for job in batch]), strict=True)
        except ForebayError as error:
            if len(batch) > 1:
                waiting += [[job] for job in batch]
            else:
                yield batch[0], Failure(failure=describe(error))


def _batches(tasks: Mapping[int, Task]) -> Iterator[list[int]]:
    """A bundle that nobody has vouched for could take its process over, so it shares with none."""
    batch: list[int] = []
    steps = 0
    for job, task in tasks.items():
        if task.current_is_foreign:
            yield [job]
            continue
        own = min(len(task.grid), _MOST_SAMPLED)
        if steps + own > _MOST_STEPS:
            yield batch
            batch, steps = [], 0
        batch.append(job)
        steps += own
    if batch:
        yield batch
