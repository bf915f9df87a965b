"""The last stage: sends the station's current state, and then its readings."""

import math
import threading
from collections.abc import Callable
from contextlib import suppress

from forebay_device.core.clock import Clock
from forebay_device.core.errors import ForebayError
from forebay_device.messages.alarm import Alarm
from forebay_device.messages.base import Message
from forebay_device.messages.forecast import Forecast, Point
from forebay_device.messages.status import Status
from forebay_device.messages.topics import topic
from forebay_device.mqtt.link import Incoming, Link
from forebay_device.series.quantiles import NAMES
from forebay_device.station.settings import Settings
from forebay_device.station.storage.journal import Noted
from forebay_device.station.storage.store import Store
from forebay_device.station.uplink import health
from forebay_device.station.uplink.clash import ClashWatch
from forebay_device.station.uplink.outbox import Outbox

CLASH = "another station is using this id, as a cloned card would: give one of them another"
_EACH_TIME = ("forecast", "alarm", "status")  # sent even when they have not changed

Judged = tuple[Alarm, bool]  # the state of every threshold, and whether any has changed


class Publisher:
    """Owns the link to the broker, and what is retained there. Any thread may call `retain`."""

    def __init__(
        self,
        settings: Settings,
        clock: Clock,
        store: Store,
        on_connect: Callable[[], None],
        on_disconnect: Callable[[], None],
    ) -> None:
        self.settings, self._clock, self._store = settings, clock, store
        self._id, self._watch = settings.station.id, ClashWatch(clock, store)
        self.link = Link(
            settings.mqtt,
            f"forebay-{self._id}",
            will=(topic(self._id, "status"), self.identity()),
            on_connect=on_connect,
            on_disconnect=on_disconnect,
        )
        self.outbox = Outbox(self._id, store, self.link)
        self.online = False
        self._retained: dict[str, bytes] = {}
        self._retaining = threading.Lock()
        self._gists: dict[str, object] = {}
        self._sent_at: dict[str, float] = {}
        self._look_for_twin()

    @property
    def clash(self) -> bool:
        return self._watch.clash or self.link.taken_over

    @property
    def problems(self) -> list[str]:
        link, refusal = self.link, self.outbox.refused
        found = [CLASH] if self.clash else []
        found += [] if link.connected else [f"no connection to the broker: {link.problem}"]
        found += [f"the broker refuses readings: {refusal}"] if refusal else []
        found += [f"the broker refuses to send {name}: {why}" for name, why in link.refused.items()]
        return found + [f"{name} is not sent: {why}" for name, why in link.too_large.items()]

    def identity(self) -> Status:
        return health.identity(self.settings, self._watch.instance)

    def go_online(self) -> None:
        """On each connection, after `publish`: the current state goes first, then the backlog."""
        with self._retaining:
            self.online = True
            # Status first, so that a subscriber knows whose alarm it reads.
            for kind in sorted(
                self._retained, key=lambda kind: (kind != "status", kind != "alarm")
            ):
                self.link.publish(topic(self._id, kind), self._retained[kind], retain=True)
        self.outbox.open()

    def go_offline(self) -> None:
        self.online = False
        self.outbox.shut()
        self._look_for_twin()

    def publish(
        self, forecast: Forecast | None, judged: Judged, status: Status, anyway: bool = False
    ) -> None:
        """A new forecast, and `alarm` and `status` if they have changed or a heartbeat is due.

        What the host must not miss is in the journal before it is sent.
        """
        alarm, changed = judged
        now, metered = alarm.time.timestamp(), self.settings.station.metered
        alarm = _not_clear(alarm) if self.clash else alarm
        going: dict[str, bytes] = {}
        if forecast:
            going["forecast"] = _bytes(_in_millimetres(forecast) if metered else forecast)
            self._store.note(Noted(now, "forecast", going["forecast"]))
            self._store.put("forecast", forecast.model_dump_json(exclude={"alternatives"}).encode())
        changed |= self._changed("clash", self.clash)  # as it has at the start
        if self._is_due("alarm", changed or anyway or bool(forecast)):
            going["alarm"] = _bytes(alarm)
            if changed:
                self._store.note(Noted(now, "alarm", going["alarm"]))
        news = self._changed("status", health.gist(status)) or anyway
        if self._is_due("status", news or bool(forecast and not metered)):
            # After the journal, so that the host learns of its newest entries.
            self._store.commit()
            journal = self._store.read(lambda database: database.journal.extent(), None)
            going["status"] = _bytes(status.model_copy(update={"journal": journal}))
            self._store.put("status", going["status"])
        self._store.commit()
        for kind, payload in going.items():
            self.retain(kind, payload)
        self.outbox.wake()

    def retain(self, kind: str, message: Message | bytes) -> None:
        """Sent unless it is what was last sent; and again at each connection."""
        payload = message if isinstance(message, bytes) else _bytes(message)
        with self._retaining:
            if self.online and (kind in _EACH_TIME or self._retained.get(kind) != payload):
                self.link.publish(topic(self._id, kind), payload, retain=True)
            self._retained[kind] = payload

    def say_goodbye(self, status: Status) -> None:
        last = status.model_copy(update={"online": False})
        self._store.put("status", _bytes(last))
        with suppress(ForebayError):
            self.link.deliver(topic(self._id, "status"), last, retain=True, seconds=2)

    def close(self) -> None:
        self.link.stop()
        self.outbox.close()

    def _is_due(self, kind: str, has_news: bool) -> bool:
        uptime = self._clock.uptime()
        beat = health.heartbeat(kind, self.settings) - self.settings.station.period / 2
        if due := has_news or uptime - self._sent_at.get(kind, -math.inf) >= beat:
            self._sent_at[kind] = uptime
        return due

    def _changed(self, kind: str, gist: object) -> bool:
        before, self._gists[kind] = self._gists.get(kind), gist
        return gist != before

    def _look_for_twin(self) -> None:
        """Only until the first message, so that a metered link does not carry each status twice."""

        def heard(message: Incoming) -> None:
            self.link.unsubscribe(message.topic)
            self._watch.hear(message)

        self.link.subscribe(topic(self._id, "status"), heard)


def _bytes(message: Message) -> bytes:
    return message.model_dump_json().encode()


def _in_millimetres(forecast: Forecast) -> Forecast:
    """A tenth of a millimetre is finer than any gauge, and not worth paying for."""

    def rounded(points: list[Point]) -> dict[str, list[Point]]:
        levels = ({name: round(getattr(point, name), 3) for name in NAMES} for point in points)
        return {"points": [p.model_copy(update=q) for p, q in zip(points, levels, strict=True)]}

    others = [other.model_copy(update=rounded(other.points)) for other in forecast.alternatives]
    return forecast.model_copy(update={**rounded(forecast.points), "alternatives": others})


def _not_clear(alarm: Alarm) -> Alarm:
    """A subscriber cannot tell which of two stations is at the site, so neither may say clear."""
    unknown = {"state": "unknown", "observed": "unknown", "forecast": "unknown", "held": CLASH}
    thresholds = [
        t.model_copy(update=unknown) if t.state == "clear" else t for t in alarm.thresholds
    ]
    return alarm.model_copy(update={"thresholds": thresholds})
