"""The training host. The network thread only queues; one thread of its own does the rest."""

import signal
import sqlite3
import threading
import time
from collections import deque
from contextlib import ExitStack
from importlib.util import find_spec
from typing import Self

import structlog

from forebay_device.core.clock import Clock, SystemClock
from forebay_device.core.errors import ForebayError
from forebay_device.core.guard import guarded
from forebay_device.core.lock import in_use, sole_use
from forebay_device.core.supervision import log_to_stderr, notify
from forebay_device.core.workers import Worker
from forebay_device.messages.kinds import KINDS, TRANSFERS, decode
from forebay_device.messages.reading import Reading
from forebay_device.messages.status import Status
from forebay_device.messages.topics import every_station, split_topic
from forebay_device.messages.transfer import Corrections, History, Journal, Piece
from forebay_device.messages.update import UpdateLog
from forebay_device.mqtt.link import Incoming, Link
from forebay_device.releases.keys import SigningKey
from forebay_device.releases.sending import claimed
from forebay_trainer.host import runners, sandbox
from forebay_trainer.host.archive import ISSUED_KINDS, Archive
from forebay_trainer.host.bundles import BundleStore
from forebay_trainer.host.dispatch import Dispatcher
from forebay_trainer.host.fetching import Fetcher
from forebay_trainer.host.fleet import Fleet
from forebay_trainer.host.jobs import JobStore, StoredJob
from forebay_trainer.host.releasing import Releaser
from forebay_trainer.host.scheduling import Scheduler
from forebay_trainer.host.settings import HostSettings
from forebay_trainer.host.task import describe
from forebay_trainer.host.tracking import JobTracker

# In this order, so that a station's retained status comes before all else.
_KINDS = (
    *("status", "release", "update", "corrections", "reading", "history", "journal", "model"),
    *("forecast", "alarm", "plan", "weather/#"),
)
_FETCHED_AGAIN = ("reading", "history", "journal", "model", "forecast", "alarm")
_DECODED = KINDS | TRANSFERS
MOST_WAITING_BYTES = 64 << 20  # past this, messages are dropped, and fetched again later
_BATCH = 5_000
_BATCH_EVERY_S, _LOOK_EVERY_S = 0.05, 0.25
_SETTLE_S = 1.0  # for retained messages to come, after a connection

log = structlog.get_logger()


class Host:
    """Use it in a `with`. The clock dates jobs and paces requests; the network keeps real time."""

    def __init__(
        self,
        settings: HostSettings,
        clock: Clock | None = None,
        work: runners.Work = runners.retrain,
    ) -> None:
        self.archived = self.malformed = 0
        self._inbox: deque[Incoming | None] = deque()  # None marks a new connection
        self._bytes_in = self._bytes_out = 0
        self._settled_at, self._looked_at = float("inf"), 0.0
        self._worker = Worker("host", self._round, _BATCH_EVERY_S)
        if settings.cluster and not find_spec("distributed"):
            raise ForebayError("[cluster] needs the 'cluster' extra: pip install '.[cluster]'")
        folder, key = settings.host.state_dir, SigningKey.read(settings.host.key_file)
        self.public_key, self._now = key.public, (clock or SystemClock()).now
        # No session is kept at the broker: what is missed is fetched from the stations.
        self.link = link = Link(settings.mqtt, on_connect=lambda: self._inbox.append(None))
        with ExitStack() as stack:
            if in_use(folder):
                raise ForebayError(f"a Forebay host or station is already running on {folder}")
            stack.enter_context(sole_use(folder))
            self._archive = archive = Archive(folder)
            stack.callback(archive.close)
            stack.callback((store := JobStore(folder)).close)
            stack.callback(link.stop)
            self._jobs = jobs = JobTracker(store, link, self._now)
            self.fleet, bundles = Fleet(archive), BundleStore(folder)
            self._fetcher = Fetcher(self.fleet, archive, bundles, link)
            self._scheduler = Scheduler(settings, jobs, archive)
            self._dispatcher = Dispatcher(settings, jobs, self._fetcher, bundles, key.public, work)
            self._releaser = Releaser(key, jobs, self.fleet, bundles, link)
            stack.callback(self._dispatcher.close)
            self._parts = stack.pop_all()
        for kind in _KINDS:
            link.subscribe(every_station(kind), self._came)

    def __enter__(self) -> Self:
        self._worker.start()
        self.link.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._worker.stop()
        guarded(self._store, False)
        self._parts.close()

    def jobs(self, station: str | None = None, most: int = 100) -> list[StoredJob]:
        """The newest jobs, oldest first."""
        return self._jobs.store.newest(most, station)

    def _came(self, message: Incoming) -> None:
        # Twice the room for what cannot be asked for again.
        room = MOST_WAITING_BYTES * (1 if message.topic.endswith(_FETCHED_AGAIN) else 2)
        if self._bytes_in - self._bytes_out < room:
            self._bytes_in += _weight(message)
            self._inbox.append(message)

    def _round(self) -> None:
        if look := time.monotonic() - self._looked_at >= _LOOK_EVERY_S:
            self._looked_at = time.monotonic()
        if self._store(look) and look:
            if self.link.connected and time.monotonic() > self._settled_at:
                self._jobs.follow_operators()
                for job in self._jobs.store.open_jobs():
                    guarded(self._advance, job)
                guarded(self._dispatcher.start)
            notify("WATCHDOG=1")
        if len(self._inbox) > _BATCH:
            self._worker.wake()

    def _store(self, look: bool) -> bool:
        """One batch of messages, all or none."""
        try:
            taken = sum(self._take() for _ in range(min(len(self._inbox), _BATCH)))
            if look:
                self._fetcher.look()
            self._archive.commit()
        except sqlite3.Error as error:
            log.error("cannot write to the archive", why=str(error))
            self._archive.abandon()
            self.fleet.after_rollback()
            self._worker.pause(5)
            self.link.reconnect()  # so that the retained messages come again
            return False
        self.archived += taken
        return True

    def _advance(self, job: StoredJob) -> None:
        if job.state in ("queued", "training"):
            self._dispatcher.advance(job, self.fleet.station(job.station))
        elif job.state in ("approved", "released"):
            self._releaser.advance(job)
        notify("WATCHDOG=1")

    def _take(self) -> int:
        """One message. Returns how many readings it held."""
        if (incoming := self._inbox.popleft()) is None:
            self._settled_at = time.monotonic() + _SETTLE_S
            self._jobs.connected()
            for station in self.fleet.stations.values():
                station.offer, station.patience, station.journal_due_at = None, 0, 0
            return 0
        self._bytes_out += _weight(incoming)
        try:
            return self._handle(incoming)
        except sqlite3.Error:
            raise
        except Exception as error:
            self.malformed += 1
            if self.malformed.bit_count() == 1:  # ever more seldom
                log.warning("ignored a message", topic=incoming.topic[:120], why=describe(error))
            return 0

    def _handle(self, incoming: Incoming) -> int:
        id, kind = split_topic(incoming.topic)
        station, kind = self.fleet.station(id), kind.partition("/")[0]
        if station.has_twin and kind in _FETCHED_AGAIN:
            return 0  # from whichever of the two keeps the id
        if kind == "release":
            station.offer = claimed(incoming.payload)
        elif kind in ISSUED_KINDS:
            self._fetcher.issued_came(station, kind, incoming.payload, self._now())
        elif incoming.payload:
            match decode(incoming.topic, incoming.payload, _DECODED)[2]:
                case Reading() as reading:
                    self._archive.add(reading)
                    return 1
                case History() as history:
                    self._fetcher.history_came(station, history)
                    self._scheduler.consider(station)
                    return len(history.readings)
                case Status() as status:
                    self._jobs.heard_of(id)
                    if self.fleet.heard(station, status, incoming.retained):
                        self._scheduler.consider(station)
                case Corrections() as corrections:
                    self._archive.correct(corrections)
                case Journal() as journal:
                    self._fetcher.journal_came(station, journal)
                case UpdateLog() as update:
                    self._releaser.heard(update)
                case Piece() as piece:
                    self._fetcher.piece_came(station, piece)
        elif kind == "status":
            self.fleet.retire(id)
            self._jobs.retire(id)
        return 0


def _weight(message: Incoming) -> int:
    return len(message.payload) + 256


def run(settings: HostSettings) -> None:
    """Until SIGTERM or Ctrl-C."""
    log_to_stderr()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Host(settings) as host:
        log.info("started", key=host.public_key, state_dir=str(settings.host.state_dir))
        if not (settings.host.sandbox and sandbox.version()):
            log.warning("jobs have no sandbox, so a bundle that a station sends will not be run")
        notify("READY=1")
        try:
            threading.Event().wait()
        except KeyboardInterrupt:
            notify("STOPPING=1")
    log.info("stopped")
