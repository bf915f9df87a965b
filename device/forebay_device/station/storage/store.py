"""The database as the daemon uses it: from any thread, and with no disk fault ever raised."""

import shutil
import sqlite3
import threading
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

import structlog
from pydantic import BaseModel, ValidationError

from forebay_device.messages.status import Storage
from forebay_device.station.storage.database import FILE_NAME, Database, is_corruption
from forebay_device.station.storage.entry import Entry, Origin, Timed
from forebay_device.station.storage.salvage import salvage, set_aside

# Readings that the disk will not take wait in memory. Past this many, the oldest are lost.
MAX_WAITING = 20_000
LOW_DISK_BYTES = 50 * 2**20
_FAULTS = (sqlite3.Error, OSError, UnicodeError)

T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)
log = structlog.get_logger()


class Store:
    def __init__(self, folder: Path) -> None:
        self.path = folder / FILE_NAME
        self.fault: str | None = None  # why the last write failed
        self.rebuilt: str | None = None  # what became of a corrupt database
        self.rewinds = 0  # rises when readings that were sent may be in the outbox again
        self.lock = threading.RLock()
        self.waiting: deque[Entry] = deque(maxlen=MAX_WAITING)
        self._state: dict[str, bytes] = {}
        self._acknowledged: set[int] = set()
        self._database: Database | None = None
        self._writable = False
        self._outside_writes: int | None = None
        self._last_seq = 0
        self.read(Database.last_seq, 0)

    def close(self) -> None:
        with self.lock:
            self.commit()
            self._close()

    def read(self, query: Callable[[Database], T], otherwise: T) -> T:
        with self.lock:
            try:
                return self._run(query, writing=False)
            except _FAULTS:
                return otherwise

    def write(self, change: Callable[[Database], T]) -> T | None:
        """Runs `change` in a transaction, after all that waits. None if the disk failed."""

        def whole(database: Database) -> tuple[T, int]:
            database.acknowledge(self._acknowledged)
            with database.transaction():
                database.append(list(self.waiting))
                database.put(self._state)
                return change(database), database.last_seq()

        with self.lock:
            try:
                result, self._last_seq = self._run(whole, writing=True)
            except _FAULTS as error:
                if self.fault is None:
                    log.error("cannot write to the database", path=str(self.path), why=str(error))
                self.fault = str(error)
                return None
            if self.fault:
                log.info("the database takes writes again", waited=len(self.waiting))
            self.fault = None
            self.waiting.clear()
            self._state.clear()
            self._acknowledged.clear()
            return result

    def commit(self) -> None:
        with self.lock:
            if self.waiting or self._state or self._acknowledged:
                self.write(lambda _: None)

    def add(self, entries: Sequence[Entry]) -> None:
        """Like `put`, this reaches the disk with the next `commit`."""
        with self.lock:
            self.waiting.extend(entries)

    def put(self, key: str, value: bytes) -> None:
        with self.lock:
            self._state[key] = value

    def acknowledge(self, seqs: Iterable[int]) -> None:
        with self.lock, suppress(*_FAULTS):
            self._acknowledged.update(seqs)
            if self._acknowledged and not self.fault:
                self._run(lambda database: database.acknowledge(self._acknowledged), writing=True)
                self._acknowledged.clear()

    def get(self, key: str) -> bytes | None:
        with self.lock:
            if key in self._state:
                return self._state[key]
            value = self.read(lambda database: database.get(key), None)
            return value if isinstance(value, bytes) else None

    def recall(self, key: str, kind: type[M]) -> M | None:
        """State that was stored as JSON. None if there is none, or it is damaged."""
        try:
            return kind.model_validate_json(self.get(key) or b"")
        except ValidationError:
            return None

    def rows(self, query: Callable[[Database], list[T]]) -> list[T]:
        return self.read(query, list[T]())

    def between(self, first: int, last: int, limit: int) -> list[Entry]:
        return self.rows(lambda database: database.between(first, last, limit))

    def unsent(self, after: int, limit: int) -> list[Entry]:
        with self.lock:
            while entries := self.rows(partial(Database.unsent, after=after, limit=limit)):
                # Acknowledgements that the disk could not take still count.
                if unsent := [entry for entry in entries if entry.seq not in self._acknowledged]:
                    return unsent
                after = entries[-1].seq
            return []

    def backlog(self) -> int:
        with self.lock:
            stored = self.read(Database.backlog, 0) - len(self._acknowledged)
            return max(stored, 0) + len(self.waiting)

    def span(self, after: float, until: float) -> list[Timed]:
        with self.lock:
            rows = self.rows(lambda database: database.span(after, until))
            timed = (entry for entry in self.waiting if entry.origin is not Origin.WRONG_CLOCK)
            return rows + [(e.time, e.channels) for e in timed if after < e.time <= until]

    def changed_outside(self) -> bool:
        """Whether another process, such as `forebay import`, has written since the last call."""
        before, self._outside_writes = (
            self._outside_writes,
            self.read(Database.outside_writes, None),
        )
        return None not in (before, self._outside_writes) and before != self._outside_writes

    def health(self) -> Storage:
        free = size = 0
        with suppress(OSError):
            free, size = shutil.disk_usage(self.path.parent).free, self.path.stat().st_size
        first = self.read(Database.first_seq, None)
        return Storage(
            state="failing" if self.fault else "low" if free < LOW_DISK_BYTES else "ok",
            free_bytes=free,
            database_bytes=size,
            first_seq=first,
            last_seq=first and self.read(Database.last_seq, None),
        )

    def _run(self, work: Callable[[Database], T], writing: bool) -> T:
        try:
            return work(self._open(writing))
        except _FAULTS as error:
            if not is_corruption(error):
                raise
            self._rebuild(error)
        return work(self._open(writing))

    def _open(self, writing: bool) -> Database:
        if self._database is None or (writing and not self._writable):
            self._close()
            try:
                self._database, self._writable = Database(self.path), True
            except sqlite3.OperationalError:
                if writing:
                    raise
                # On a full or read-only disk SQLite cannot make its side files, but can still read.
                self._database = Database(self.path, "immutable=1")
        return self._database

    def _close(self) -> None:
        if self._database:
            self._database.close()
        self._database, self._writable, self._outside_writes = None, False, None

    def _rebuild(self, error: Exception) -> None:
        self._close()
        aside = set_aside(self.path)
        fresh = self._open(writing=True)
        copied = salvage(aside, fresh)
        if self._last_seq:  # known exactly, so the numbers need not leap
            fresh.put({"seq_floor": self._last_seq})
        self.rewinds += 1
        self.rebuilt = f"a corrupt database was set aside as {aside.name}; {copied} readings saved"
        log.error("set aside a corrupt database", to=str(aside), saved=copied, why=str(error))
