"""Makes sites' examples on the machine's other cores, so that training need not wait for them."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial

import numpy as np

from forebay_device.core.arrays import Ints
from forebay_device.core.errors import ForebayError
from forebay_trainer.pretraining.examples import Examples
from forebay_trainer.threads import one_blas_thread

Source = Callable[[np.random.Generator, Ints], Examples]
Order = Callable[[Sequence[int], Ints], Future[Examples]]  # from a seed and the leads

WORKERS = min(max((os.cpu_count() or 1) - 1, 1), 15)

_sources: list[Source] = []  # in a worker


@contextmanager
def in_workers(sources: Sequence[Source]) -> Iterator[list[Order]]:
    """For each source, a way to order a site. A fleet's records are sent to each worker once."""
    # Not forked: a copy of a process that has used CUDA or threads is not safe to run.
    workers = ProcessPoolExecutor(WORKERS, multiprocessing.get_context("spawn"), _begin, (sources,))

    def order(source: int, seed: Sequence[int], leads: Ints) -> Future[Examples]:
        return workers.submit(_make, source, seed, leads)

    try:
        yield [partial(order, number) for number in range(len(sources))]
    except BrokenExecutor:
        raise ForebayError(
            "a process that simulates sites has died, perhaps for lack of memory. Give the same "
            "command again to resume"
        ) from None
    finally:
        workers.shutdown(cancel_futures=True)


def _begin(sources: Sequence[Source]) -> None:
    _sources.extend(sources)
    one_blas_thread()  # for as long as the worker lives
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the run, which ends its workers
    threading.Thread(target=_end_with_the_run, daemon=True).start()


def _end_with_the_run() -> None:
    """Even if that is killed."""
    if run := multiprocessing.parent_process():
        run.join()
        os._exit(1)


def _make(source: int, seed: Sequence[int], leads: Ints) -> Examples:
    return _sources[source](np.random.default_rng(seed), leads)
