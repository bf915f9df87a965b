"""Takes each job from request to comparison. One station's failure is only its own."""

import math
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from forebay_device.bundle.archive import unpack
from forebay_device.bundle.manifest import Verdict
from forebay_device.core.errors import ForebayError
from forebay_device.core.files import write_whole
from forebay_device.messages.status import Status
from forebay_device.messages.update import JobState
from forebay_trainer.host import batching, runners
from forebay_trainer.host.bundles import BundleStore
from forebay_trainer.host.fetching import Fetcher
from forebay_trainer.host.fleet import KnownStation
from forebay_trainer.host.jobs import BUNDLE, StoredJob
from forebay_trainer.host.preparing import prepare
from forebay_trainer.host.settings import HostSettings
from forebay_trainer.host.task import Answer, Comparison, Failure, Task, describe
from forebay_trainer.host.tracking import JobTracker

MOST_STARTS = 3  # a job that takes the host down with it is not tried for ever
_GATHER_S = 1800.0  # how long a job waits for the station's history


class _Gathering(NamedTuple):
    since: float
    until_seq: int
    until_entry: int


class _Ready(NamedTuple):
    """A job that has all that it needs."""

    job: StoredJob
    status: Status
    model: Path | None
    against: str | None  # that model's identity
    drifted: bool
    result: Future[tuple[Comparison, Verdict | None]]


class Dispatcher:
    """Starts each queued job once its data is here, and judges it when it ends."""

    def __init__(
        self,
        settings: HostSettings,
        jobs: JobTracker,
        fetcher: Fetcher,
        bundles: BundleStore,
        public_key: str,
        work: runners.Work,
    ) -> None:
        self._settings, self._jobs, self._fetcher = settings, jobs, fetcher
        self._bundles, self._key, self._stop = bundles, public_key, threading.Event()
        run = runners.run_here
        if settings.cluster:
            run = partial(runners.run_on_cluster, settings.cluster)
        limits = runners.Limits(settings.host.job_limit, settings.secrets, settings.host.sandbox)
        self._run = partial(run, limits=limits, stop=self._stop, work=work)
        self._pool = ThreadPoolExecutor(settings.host.jobs_at_once, "job")
        self._running: dict[int, Future[tuple[Comparison, Verdict | None]]] = {}
        self._gathering: dict[int, _Gathering] = {}
        self._ready: dict[int, _Ready] = {}
        self._busy: list[Future[None]] = []

    def close(self) -> None:
        self._stop.set()
        self._pool.shutdown()
        for number in list(self._running):
            self._finish(self._jobs.store.get(number))

    def advance(self, job: StoredJob, station: KnownStation) -> None:
        if job.state == "queued":
            self._gather(job, station)
        elif job.id not in self._running:
            state: JobState = "queued" if job.starts < MOST_STARTS else "failed"
            self._jobs.move(job, state, f"the host went down in it, at try {job.starts}")
        elif self._running[job.id].done():
            self._finish(job)

    def start(self) -> None:
        """After each round of `advance`: shares the jobs that are ready among the free places."""
        host, ready, self._ready = self._settings.host, list(self._ready.values()), {}
        self._busy = [place for place in self._busy if not place.done()]
        while ready and (free := host.jobs_at_once - len(self._busy)):
            size = min(math.ceil(len(ready) / free), host.stations_in_a_batch)
            batch, ready = ready[:size], ready[size:]
            for each in batch:
                facts = {"against": each.against, "starts": each.job.starts + 1}
                self._jobs.move(each.job, "training", "training, then comparing", **facts)
            self._busy.append(self._pool.submit(self._work, {each.job.id: each for each in batch}))
            for each in batch:
                self._running[each.job.id] = each.result
                del self._gathering[each.job.id]

    def _gather(self, job: StoredJob, station: KnownStation) -> None:
        if (status := station.status) is None:
            return
        begun = _Gathering(time.monotonic(), station.stored[1], station.journal[1])
        since, *until = self._gathering.setdefault(job.id, begun)
        late, update = time.monotonic() - since > _GATHER_S, station.update
        model = self._bundles.find(station.id, update.model)
        fault, station.model_fault = station.model_fault, None
        station.wants_model = bool(update.model and not model)
        if self._key not in update.keys:
            fault = f"the station does not trust this host's key, {self._key}"
        elif station.has_twin:
            fault = "two stations use this id"
        elif station.wants_model and late and not station.pieces:
            fault = "the station has not sent its current model, to compare with"
        if fault:
            station.wants_model = False
            self._jobs.move(job, "failed", fault)
            del self._gathering[job.id]
        elif not (station.wants_model or (self._fetcher.lacks(station, *until) and not late)):
            drifted = "drift" in (job.reason, update.wants and update.wants.reason)
            self._ready[job.id] = _Ready(job, status, model, update.model, drifted, Future())

    def _work(self, batch: dict[int, _Ready]) -> None:
        """Gives every job its result, whatever happens."""
        tasks = {}
        for number, each in batch.items():
            with _failing(each):
                tasks[number] = self._task(each)
        with _failing(*batch.values()):
            for number, answer in batching.answers(tasks, self._run):
                with _failing(each := batch[number]):
                    each.result.set_result(self._keep(each, tasks[number], answer))

    def _task(self, ready: _Ready) -> Task:
        host, station = self._settings.host, ready.job.station
        task = prepare(host.state_dir, ready.status, ready.model, self._settings.recipe(station))
        foreign = bool(ready.model) and not self._vouched_for(station, task.current)
        return replace(task, drifted=ready.drifted, report=host.reports, current_is_foreign=foreign)

    def _keep(
        self, ready: _Ready, task: Task, outcome: Answer
    ) -> tuple[Comparison, Verdict | None]:
        if isinstance(outcome, Failure):
            raise ForebayError(outcome.failure)
        manifest = unpack(outcome.bundle).manifest
        manifest.check_fit(task.grid.step, ready.status.units)
        folder = self._jobs.store.folder(ready.job.id)
        folder.mkdir(parents=True, exist_ok=True)
        write_whole(folder / BUNDLE, outcome.bundle)
        write_whole(
            folder / "comparison.json", outcome.comparison.model_dump_json(indent=2).encode()
        )
        if outcome.report:
            write_whole(folder / "report.html", outcome.report)
        return outcome.comparison, manifest.verdict

    def _vouched_for(self, station: str, content: bytes) -> bool:
        """Whether this host made the bundle, or an operator has put it in `trusted/`."""
        store = self._jobs.store
        own = [store.folder(job.id) / BUNDLE for job in store.newest(1_000, station) if job.version]
        return any(
            path.is_file() and path.stat().st_size == len(content) and path.read_bytes() == content
            for path in (*own, *store.state_dir.glob("trusted/*"))
        )

    def _finish(self, job: StoredJob) -> None:
        running = self._running.pop(job.id)
        if job.state != "training":
            return  # it was withdrawn meanwhile
        try:
            found, verdict = running.result()
        except runners.Stopped:
            self._jobs.move(job, "queued", "the host was stopped", starts=job.starts - 1)
        except Exception as error:
            self._jobs.move(job, "failed", describe(error))
        else:
            errors = {"mae_m": found.new.mae_m, "current_mae_m": found.current.mae_m}
            state, detail = self._judge(job, found, verdict)
            self._jobs.move(job, state, detail, **errors)

    def _judge(
        self, job: StoredJob, found: Comparison, verdict: Verdict | None
    ) -> tuple[JobState, str]:
        if not found.wins:
            return "not_better", found.why
        needs_approval = self._settings.recipe(job.station).approval
        if verdict and verdict.fit is False:
            # Where nobody watches for approvals, an open job would block all later ones.
            detail = f"better, but not fit to deploy: {' '.join(verdict.failed)} ({found.why})"
            return "awaiting_approval" if needs_approval else "not_better", detail
        return "awaiting_approval" if needs_approval else "approved", found.why


@contextmanager
def _failing(*jobs: _Ready) -> Iterator[None]:
    """An error becomes the result of each of these that has none yet."""
    try:
        yield
    except Exception as error:
        for each in jobs:
            if not each.result.done():
                each.result.set_exception(error)
