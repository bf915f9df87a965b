"""The book as the running host keeps it: each change is dated, logged and published."""

from collections.abc import Callable
from typing import Any

import structlog

from forebay_device.messages.topics import topic
from forebay_device.messages.update import JobState, Training
from forebay_device.mqtt.link import Link
from forebay_trainer.host.jobs import Book, Entry

_PUBLISHED_JOBS = 10

log = structlog.get_logger()


class Ledger:
    def __init__(self, book: Book, link: Link, now: Callable[[], float]) -> None:
        self.book, self.now, self._link = book, now, link
        self._published: dict[str, list[Entry]] = {}

    def add(self, station: str, reason: str, detail: str) -> None:
        if job := self.book.add(station, reason, detail, self.now()):
            log.info("job", id=job.id, station=station, state=job.state, detail=detail)
            self.publish(station)

    def move(self, job: Entry, state: JobState, detail: str, **facts: Any) -> None:
        if self.book.move(job, state, detail, self.now(), **facts):
            if (state, detail) != (job.state, job.detail):
                log.info("job", id=job.id, station=job.station, state=state, detail=detail)
            self.publish(job.station)

    def publish_all(self, anew: bool) -> None:
        """After a new connection, or a change by an operator's command."""
        if anew:
            self._published = {}
        if self.book.changed_outside() or anew:
            for station in self.book.stations():
                self.publish(station)

    def publish(self, station: str) -> None:
        jobs = self.book.newest(_PUBLISHED_JOBS, station)
        if jobs != self._published.get(station):
            message = Training(station=station, jobs=list(jobs))
            if self._link.publish(topic(station, "training"), message, retain=True):
                self._published[station] = jobs
