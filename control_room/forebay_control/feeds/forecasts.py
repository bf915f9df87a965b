"""Current forecasts as CSV and as Delft-FEWS PI XML. An expired forecast is in neither."""

import csv
import io
from collections.abc import Iterable, Iterator
from datetime import datetime
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from forebay_control.board.station import Station
from forebay_control.board.words import plain
from forebay_device.messages.forecast import Forecast

QUANTILES = ("q05", "q25", "q50", "q75", "q95")
_PI_NAMESPACE, _PI_VERSION = "http://www.wldelft.nl/fews/PI", "1.23"
_RELIABLE, _DOUBTFUL = "0", "3"  # Delft-FEWS's flags, which are not QARTOD's


def _current(stations: Iterable[Station], now: float) -> Iterator[tuple[Station, Forecast]]:
    for station in sorted(stations, key=lambda each: each.id):
        if (
            (forecast := station.forecast)
            and forecast.points
            and now < forecast.expires.timestamp()
        ):
            yield station, forecast


def as_csv(stations: Iterable[Station], now: float) -> bytes:
    """It holds no free text, so nothing in it can be a spreadsheet's formula."""
    writer = csv.writer(text := io.StringIO())
    writer.writerow(["station", "issue_time", "lead", "valid_time", *QUANTILES, "quality"])
    for station, forecast in _current(stations, now):
        issued, quality = _iso(forecast.issued), forecast.quality.state
        writer.writerows(
            [station.id, issued, p.lead, _iso(p.time), p.q05, p.q25, p.q50, p.q75, p.q95, quality]
            for p in forecast.points
        )
    return text.getvalue().encode()


def as_pi_xml(stations: Iterable[Station], now: float) -> bytes:
    """One series for each station and quantile, in UTC."""
    root = Element("TimeSeries", xmlns=_PI_NAMESPACE, version=_PI_VERSION)
    SubElement(root, "timeZone").text = "0.0"
    for station, forecast in _current(stations, now):
        flag = _RELIABLE if forecast.quality.state == "good" else _DOUBTFUL
        moments = [_moment(point.time) for point in forecast.points]
        for quantile in QUANTILES:
            series = SubElement(root, "series")
            series.append(_header(station, forecast, quantile))
            for moment, point in zip(moments, forecast.points, strict=True):
                SubElement(series, "event", moment, value=repr(getattr(point, quantile)), flag=flag)
    indent(root)
    return bytes(tostring(root, "UTF-8", xml_declaration=True))


def _header(station: Station, forecast: Forecast, quantile: str) -> Element:
    """The schema fixes the order."""
    parts: dict[str, str | dict[str, str]] = {
        "type": "instantaneous",
        "locationId": station.id,
        "parameterId": "H.forecast",
        "qualifierId": quantile,
        "timeStep": {"unit": "second", "multiplier": f"{station.step_s:.0f}"},
        "startDate": _moment(forecast.points[0].time),
        "endDate": _moment(forecast.points[-1].time),
        "forecastDate": _moment(forecast.issued),
        "missVal": "NaN",
        "stationName": plain((station.status and station.status.name) or station.id, 120),
        "units": "m",
    }
    header = Element("header")
    for tag, content in parts.items():
        if isinstance(content, str):
            SubElement(header, tag).text = content
        else:
            SubElement(header, tag, content)
    return header


def _iso(time: datetime) -> str:
    return time.isoformat().replace("+00:00", "Z")


def _moment(time: datetime) -> dict[str, str]:
    text = time.isoformat()
    return {"date": text[:10], "time": text[11:19]}
