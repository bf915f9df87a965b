"""Runs a station in real time, as a service: scheduling, signals, logs and systemd's watchdog."""

import logging
import os
import signal
import socket
import sys
import threading
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import structlog
from apscheduler.executors.debug import DebugExecutor
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger

from forebay_device.station.daemon import Station
from forebay_device.station.settings import Settings

# Even with no sample due, a tick ages the alarms and feeds the watchdog.
_LONGEST_IDLE_S = 10.0
_JUMP_S = 0.5

log = structlog.get_logger()


def notify(state: str) -> None:
    """sd_notify(3). Outside systemd it does nothing."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        address = f"\0{address[1:]}" if address.startswith("@") else address
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.sendto(state.encode(), socket.MSG_DONTWAIT, address)


def log_to_stderr() -> None:
    """One logfmt line an event; the journal adds the time itself."""
    stamp = [] if "JOURNAL_STREAM" in os.environ else [structlog.processors.TimeStamper("iso")]
    order = ["timestamp", "level", "event"]
    structlog.configure(
        processors=[
            *stamp,
            structlog.processors.add_log_level,
            structlog.processors.format_exc_info,
            structlog.processors.LogfmtRenderer(key_order=order, drop_missing=True),
            lambda _, __, line: str(line),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(logging.INFO),
        logger_factory=lambda *_: _Stderr(),
    )


class _Stderr:
    """A log on a full disk must not stop the station."""

    def _write(self, line: str) -> None:
        with suppress(OSError):
            sys.stderr.write(f"{line}\n")

    info = warning = error = exception = _write


class _WhenDue(BaseTrigger):  # type: ignore[misc]
    def __init__(self, station: Station, longest_idle_s: float) -> None:
        self._station, self._idle_s = station, longest_idle_s

    def get_next_fire_time(self, previous: datetime | None, now: datetime) -> datetime:
        """Counted from now, so that ticks missed in a stall or a clock jump become one."""
        seconds = now.timestamp()
        wait = min(self._station.next_due(seconds) - seconds, self._idle_s)
        return now + timedelta(seconds=wait + 0.001)


def serve(station: Station, stop: threading.Event) -> None:
    """Ticks the station until `stop` is set."""

    def tick() -> None:
        try:
            station.tick()
        except Exception:
            log.exception("a tick failed")  # with no ping, systemd restarts a station that is stuck
        else:
            notify("WATCHDOG=1")

    watchdog_s = int(os.environ.get("WATCHDOG_USEC", 0)) / 1e6
    trigger = _WhenDue(station, min(_LONGEST_IDLE_S, watchdog_s / 4 or _LONGEST_IDLE_S))
    # This executor runs each job in the scheduler's own thread, so ticks never overlap.
    scheduler = BackgroundScheduler(timezone=UTC, executors={"default": DebugExecutor()})
    job = scheduler.add_job(
        tick, trigger, coalesce=True, misfire_grace_time=None, next_run_time=datetime.now(UTC)
    )
    clock = station.clock
    offset = clock.now() - clock.uptime()
    scheduler.start()
    notify("READY=1")
    try:
        while not stop.wait(1):
            before, offset = offset, clock.now() - clock.uptime()
            if abs(offset - before) > _JUMP_S:
                job.modify(next_run_time=datetime.now(UTC))
    finally:
        notify("STOPPING=1")
        scheduler.shutdown()


def run(settings: Settings) -> None:
    """Until SIGTERM or Ctrl-C."""
    log_to_stderr()
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        # A handler runs between any two of the main thread's steps, even inside `stop`'s own lock.
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    with Station(settings) as station:
        model = station.forecasting.model_id
        log.info("started", station=station.id, model=model.name, version=model.version)
        serve(station, stop)
    log.info("stopped")
