import csv
import io
import json
import tomllib
from datetime import datetime
from pathlib import Path
from xml.etree import ElementTree

import jinja2
import pytest
from click.testing import CliRunner
from jsonschema import Draft202012Validator
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from forebay.cli import main
from forebay_control.feeds.forecasts import as_csv, as_pi_xml
from forebay_control.feeds.home_assistant import discovery
from forebay_control.feeds.metrics import Metrics
from forebay_device.messages.kinds import KINDS
from forebay_trainer.records import ReadOptions, read_record
from tests.support import fleet
from tests.support.fleet import HOUR, NOW


def test_the_schemas_accept_what_stations_send_and_refuse_what_they_do_not(desk, tmp_path):
    assert CliRunner().invoke(main, ["schemas", str(tmp_path)]).exit_code == 0
    schemas = {kind: json.loads((tmp_path / f"{kind}.schema.json").read_text()) for kind in KINDS}
    for schema in schemas.values():
        Draft202012Validator.check_schema(schema)
    desk.hear(*fleet.station("a", state="expected", in_h=3))
    for kind in ("reading", "forecast", "alarm", "status"):
        sent = getattr(desk.board.station("a"), kind).model_dump(mode="json")
        validator = Draft202012Validator(schemas[kind])
        validator.validate(sent)
        assert not validator.is_valid(sent | {"station": None})


def test_the_csv_has_every_current_forecast_and_no_expired_one(desk):
    desk.hear(*fleet.every_state())
    rows = list(csv.DictReader(io.StringIO(as_csv(desk.board.stations(), NOW).decode())))
    assert not {"expired", "stale", "offline"} & {row["station"] for row in rows}
    last = [row for row in rows if row["station"] == "soon"][-1]
    assert (last["lead"], float(last["q50"])) == ("12", 3.53)
    assert datetime.fromisoformat(last["valid_time"]).timestamp() == NOW + 12 * HOUR


def test_pi_xml_reads_back_as_the_same_forecast(desk, tmp_path):
    desk.hear(*fleet.station("a", rise=0.1, name="<b>A & \x00B</b>"))
    degraded = fleet.GOOD | {"state": "degraded"}
    desk.hear(("b", "forecast", fleet.forecast("b", quality=degraded)))
    root = ElementTree.fromstring(as_pi_xml(desk.board.stations(), NOW))
    assert root.find(".//{*}stationName").text == "<b>A &  B</b>"
    assert [s.find("{*}event").get("flag") for s in root.findall("{*}series")] == list("0000033333")

    for series in root.findall("{*}series"):
        if [series.findtext(f".//{{*}}{t}") for t in ("locationId", "qualifierId")] != ["a", "q95"]:
            root.remove(series)
    ElementTree.ElementTree(root).write(tmp_path / "a.xml", xml_declaration=True)
    record = read_record(tmp_path / "a.xml", ReadOptions())
    points = desk.board.station("a").forecast.points
    assert list(record["level"].items()) == [(point.time, point.q95) for point in points]


def test_metrics_leave_out_what_is_not_known_now(desk):
    desk.hear(*fleet.every_state(), ("a", "reading", b"?"))
    families = text_string_to_metric_families(generate_latest(Metrics(desk.board)).decode())
    found = {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}
    assert found["forebay_level_meters", "soon"] == 2.45
    assert found["forebay_time_to_threshold_seconds", "soon"] == 4 * HOUR
    assert found["forebay_station_condition", "stale", "stale"] == 1
    assert found["forebay_level_age_seconds", "stale"] == 7 * HOUR
    assert ("forebay_level_meters", "stale") not in found
    assert found["forebay_malformed_messages_total",] == found["forebay_broker_connected",] == 1


def render(template, message, now):
    """With the two functions of Home Assistant's that the templates use."""

    def as_timestamp(time, default=None):
        return datetime.fromisoformat(time).timestamp() if time else default

    functions = {"now": lambda: fleet.iso(now), "as_timestamp": as_timestamp}
    return jinja2.Template(template).render(value_json=message, **functions)


def test_home_assistant_shows_nothing_that_has_expired(desk):
    odd = 'High "}} {{ 7 * 7 }}'
    messages = {kind: m for _, kind, m in fleet.station("a.1", level=2.4, rise=0.1)}
    messages["alarm"] = fleet.alarm("a.1", fleet.threshold("expected", in_h=4, name=odd))
    desk.hear(*(("a.1", kind, message) for kind, message in messages.items()))
    entities = discovery(desk.board.station("a.1"))
    assert not any(set(topic) & set('. "{+#') for topic in entities)

    def states(now):
        return [
            render(e["value_template"], messages[e["state_topic"].rpartition("/")[2]], now)
            for e in entities.values()
        ]

    assert states(NOW) == ["2.4", "2.0", "0.3", "3.6", "2.5", "expected"]
    assert states(NOW + 3 * HOUR) == ["None"] * 5 + ["unknown"]
    for entity in entities.values():
        assert 2 * HOUR <= entity["expire_after"] < 3 * HOUR
        template = entity["availability"][0]["value_template"]
        assert render(template, messages["status"], NOW) == "online"
        assert render(template, messages["status"], NOW + 3 * HOUR) == "offline"
        assert render(template, {"online": False, "expires": None}, NOW) == "offline"


@pytest.mark.parametrize("kind", ["reading", "forecast", "alarm", "status"])
def test_telegraf_is_told_only_of_fields_that_the_messages_have(desk, kind):
    config = tomllib.loads((Path(__file__).parents[2] / "deploy/telegraf.conf").read_text())
    inputs = config["inputs"]["mqtt_consumer"]
    [table] = [each for each in inputs if each["topics"] == [f"forebay/v1/+/{kind}"]]
    desk.hear(*fleet.station("a"))
    message = getattr(desk.board.station("a"), kind).model_dump()
    part = message[table["json_query"]][0] if "json_query" in table else message
    named = [*table.get("tag_keys", []), *table.get("json_string_fields", [])]
    named += filter(None, [table.get("json_time_key")])
    assert {name.partition("_")[0] for name in named} <= part.keys()
