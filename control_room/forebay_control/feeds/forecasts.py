"""Current forecasts as CSV and as Delft-FEWS PI XML, and how far any feed may trust one."""

import csv
import io
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from forebay_control.board.condition import condition
from forebay_control.board.station import Station
from forebay_control.board.words import for_operators, plain
from forebay_device.messages.base import utc
from forebay_device.messages.forecast import Forecast

QUANTILES = ("q05", "q25", "q50", "q75", "q95")
_PI_NAMESPACE, _PI_VERSION = "http://www.wldelft.nl/fews/PI", "1.23"
_RELIABLE, _DOUBTFUL = "0", "3"  # Delft-FEWS's flags, which are not QARTOD's


@dataclass(frozen=True)
class Offer:
    """A station's forecast as other systems are given it."""

    station: Station
    forecast: Forecast | None  # None unless it is current, and has points
    good: bool
    why: str = ""  # there is none


def offer(station: Station, now: float, live: bool) -> Offer:
    """A forecast that was good when it was made is not, once its station cannot be believed."""
    forecast = station.forecast
    if station.clashes(now):
        return Offer(station, None, False, "two stations are using this id")
    if forecast is None:
        return Offer(station, None, False, "the station has sent none")
    if now >= forecast.expires.timestamp():
        return Offer(station, None, False, f"the last expired at {_iso(forecast.expires)}")
    if not forecast.points:
        why = "; ".join(forecast.quality.reasons[:3]) or "the station cannot make one"
        return Offer(station, None, False, plain(for_operators(why, station.zone), 250))
    heard = live and condition(station, now, live)[0] not in ("offline", "stale")
    good = heard and forecast.quality.state == "good" and not station.level_doubt
    return Offer(station, forecast, good)


def as_csv(offers: Iterable[Offer]) -> bytes:
    """It holds no free text, so nothing in it can be a spreadsheet's formula."""
    writer = csv.writer(text := io.StringIO())
    writer.writerow(["station", "issue_time", "lead", "valid_time", *QUANTILES, "quality"])
    for each in offers:
        if forecast := each.forecast:
            id, issued = each.station.id, _iso(forecast.issued)
            quality = "good" if each.good else "degraded"
            writer.writerows(
                [id, issued, p.lead, _iso(p.time), p.q05, p.q25, p.q50, p.q75, p.q95, quality]
                for p in forecast.points
            )
    return text.getvalue().encode()


def as_pi_xml(offers: Iterable[Offer], now: float) -> bytes:
    """One series for each station and quantile, in UTC. With no forecast, it has no events."""
    lines = [
        "<?xml version='1.0' encoding='UTF-8'?>",
        f'<TimeSeries xmlns="{_PI_NAMESPACE}" version="{_PI_VERSION}">',
        "  <timeZone>0.0</timeZone>",
    ]
    for each in offers:
        points = each.forecast.points if each.forecast else []
        flag = _RELIABLE if each.good else _DOUBTFUL
        # Events hold no free text, and are too many to be made as elements.
        events = [
            '    <event date="{date}" time="{time}"'.format(**_moment(p.time)) for p in points
        ]
        for quantile in QUANTILES:
            indent(header := _header(each, quantile, now), level=2)
            lines += ["  <series>", f"    {tostring(header, 'unicode')}"]
            lines += [
                f'{event} value="{getattr(point, quantile)!r}" flag="{flag}" />'
                for event, point in zip(events, points, strict=True)
            ]
            lines.append("  </series>")
    return "\n".join([*lines, "</TimeSeries>"]).encode(errors="xmlcharrefreplace")


def _header(offer: Offer, quantile: str, now: float) -> Element:
    """The schema fixes the order."""
    station, forecast = offer.station, offer.forecast
    times = [point.time for point in forecast.points] if forecast else [utc(now)]
    step = {"unit": "second", "multiplier": f"{station.step_s:.0f}"}
    parts: dict[str, str | dict[str, str] | None] = {
        "type": "instantaneous",
        "locationId": station.id,
        "parameterId": "H.forecast",
        "qualifierId": quantile,
        "timeStep": step if forecast else {"unit": "nonequidistant"},
        "startDate": _moment(times[0]),
        "endDate": _moment(times[-1]),
        "forecastDate": _moment(forecast.issued) if forecast else None,
        "missVal": "NaN",
        "stationName": plain((station.status and station.status.name) or station.id, 120),
        "units": "m",
        "fileDescription": None if forecast else f"No current forecast: {offer.why}",
    }
    header = Element("header")
    for tag, content in parts.items():
        if isinstance(content, str):
            SubElement(header, tag).text = content
        elif content:
            SubElement(header, tag, content)
    return header


def _iso(time: datetime) -> str:
    return time.isoformat().replace("+00:00", "Z")


def _moment(time: datetime) -> dict[str, str]:
    text = time.isoformat()
    return {"date": text[:10], "time": text[11:19]}
