"""What is worked out from a forecast on other threads, so that it delays no reading or alarm."""

import math
from collections.abc import Callable
from functools import partial

from forebay_device.core.workers import NewestJob
from forebay_device.messages.alarm import Alarm
from forebay_device.messages.base import Message
from forebay_device.station.forecasting import advising, components
from forebay_device.station.forecasting.runner import Issued
from forebay_device.station.settings import Settings

Job = Callable[[], Message | None]


class SideWork:
    """The decomposition and the gate advice. `publish` takes each result, and its kind."""

    def __init__(self, publish: Callable[[str, Message], None]) -> None:
        def run(kind: str, job: Job) -> None:
            if message := job():
                publish(kind, message)

        self._decomposer = NewestJob[Job]("components", partial(run, "components")).start()
        self._adviser = NewestJob[Job]("advice", partial(run, "advice")).start()
        self._decomposed: Issued | None = None
        self._advised_on: object = None

    def follow(self, settings: Settings, issued: Issued, alarm: Alarm) -> None:
        """Hands over whatever is new since the last call."""
        site, last = settings.station, self._decomposed
        steps = abs(issued.grid.end - last.grid.end) / site.step if last else math.inf
        if issued is not last and (not site.metered or steps >= components.NEWEST_VALUES):
            self._decomposed = issued
            self._decomposer.submit(partial(components.decompose, site.id, issued.grid))
        concerns = advising.concerns(alarm)
        grounds = concerns and (
            issued,
            [
                (each.name, each.state, each.state == "expected" and bool(each.held))
                for each in concerns
            ],
        )
        if settings.alarm and grounds != self._advised_on:
            self._advised_on = grounds
            now = alarm.time.timestamp()
            self._adviser.submit(partial(advising.advice_for, concerns, issued, settings, now))

    def close(self) -> None:
        self._decomposer.stop(1)
        self._adviser.stop(1)
