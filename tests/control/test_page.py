"""The page in headless Chromium, against mosquitto."""

from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from forebay_control.web.server import Page, control_room
from forebay_device.mqtt.broker import Broker
from forebay_device.mqtt.link import Link
from tests.support import fleet
from tests.support.browser import DESKTOP, PHONE, chromium, chromium_path
from tests.support.fleet import HOUR, NOW
from tests.support.mosquitto import free_port, wait_for

pytestmark = pytest.mark.skipif(not chromium_path(), reason="chromium is not installed")
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def site(browser, broker, tmp_path):
    """Every test also shows that the page logs no error and asks no other server for anything."""
    address, where = Broker(url=broker.url), Page(port=free_port())
    with ExitStack() as server, Link(address) as sender, browser.new_context() as context:

        def serve():
            return server.enter_context(control_room(address, tmp_path, where, now=lambda: NOW))

        def send(messages):
            messages, before = list(messages), room.board.received.total()
            fleet.publish(sender, messages)
            wait_for(lambda: room.board.received.total() >= before + len(messages))

        room, page = serve(), context.new_page()
        fleet.publish(sender, [("normal", "status", fleet.status("normal"))])
        wait_for(room.board.stations)
        errors, asked = [], []
        page.set_default_timeout(60_000)
        page.set_viewport_size(DESKTOP)
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda line: "Failed to load" in line.text or errors.append(line.text))
        page.on("request", lambda request: asked.append(request.url))
        yield SimpleNamespace(
            page=page, url=room.url, send=send, sender=sender, serve=serve, stop=server.close
        )
        assert not errors
        assert all(url.startswith(room.url) for url in asked)


def test_the_overview_names_each_state_and_follows_the_broker(site):
    page = site.page
    site.send(fleet.every_state())
    page.goto(site.url)
    expect(page.locator("#rows .headline")).to_contain_text(["Flood now", "Flood?", "in 4 h"])
    states = ["good", "Offline", "good", "good", "Offline", "Stale", "Expired", "Degraded", "good"]
    expect(page.locator("#rows .condition")).to_contain_text(states)
    edges = page.locator(".is-stale, .is-expired, .is-degraded, .is-offline").evaluate_all(
        "rows => rows.map(row => getComputedStyle(row).borderLeftStyle)"
    )
    assert len(set(edges)) == 4

    site.send([("normal", "alarm", fleet.alarm("normal", fleet.threshold("expected", in_h=1)))])
    expect(page.locator("#rows .name").nth(2)).to_have_text("West Cut")
    site.sender.deliver("forebay/v1/normal/reading", b"{")
    expect(page.locator("footer")).to_contain_text("1 malformed")
    page.get_by_role("button", name="Offline").click()
    expect(page.locator("#rows .name")).to_have_text(["Old Lock", "Marsh Pump"])
    page.get_by_label("Find a station").fill("marsh")
    expect(page.locator("#rows .name")).to_have_text(["Marsh Pump"])


def test_it_says_when_it_has_lost_its_server_or_its_broker(site, broker):
    page, banner = site.page, site.page.get_by_role("alert")
    site.send(fleet.station("normal", hours=2))
    page.goto(site.url)
    expect(page.locator("#rows .condition")).to_contain_text("good")
    site.stop()
    expect(banner).to_contain_text("NOT LIVE. No connection to the control room's server")
    expect(page.locator("#rows .condition")).to_have_css("text-decoration-line", "line-through")
    site.serve()
    expect(banner).to_be_hidden()
    broker.stop()
    expect(banner).to_contain_text("NOT LIVE. No connection to the broker")
    expect(page.locator("#rows .headline")).to_have_text("Alarms unknown")


def test_a_stations_page_shows_it_all_on_its_own_clock_and_fits_a_phone(site):
    page = site.page
    plan = {"name": "open", "points": [{"time": fleet.iso(NOW + HOUR), "values": {"gate": 0.9}}]}
    parts = [{"name": name, "entropy": 1.25, "values": [0, 1, 0]} for name in ("imf1", "residue")]
    event = {"time": fleet.iso(NOW), "stage": "rolled_back", "version": 7, "detail": "it did worse"}
    about = {"station": "a", "time": fleet.iso(NOW)}
    site.send(
        [
            *fleet.station("a", NOW, 2.5, 0.1, state="expected", in_h=3, timezone="Asia/Kolkata"),
            ("a", "reading", fleet.reading("a", NOW - 1800, None, 99, flag=4)),
            ("a", "plan", plan),
            ("a", "components", about | {"step_s": HOUR, "components": parts}),
            ("a", "update", about | {"events": [event]}),
            ("bare", "forecast", fleet.bare_forecast("bare")),
            ("bare", "status", {"online": True}),
        ]
    )
    page.set_viewport_size(PHONE)
    page.goto(site.url)
    page.locator("a.row").first.click()
    for part, text in {
        "#level-chart": "Flood 2.80 m",
        "#earlier-chart": "Forecast 6 h before",
        "#components-chart": "residue, H 1.25",
        ".zone": "Asia/Kolkata, UTC+05:30",
        "#skill": "+40%",
        "#flags": "failed",
        "#updates": "rolled back 7: it did worse",
    }.items():
        expect(page.locator(part)).to_contain_text(text)
    lines = page.evaluate("document.getElementById('level-chart').data")
    lines = {line["name"]: line for line in lines}
    assert {"90% range", "rain", "gate", "Plan"} <= lines.keys()
    here = fleet.iso(NOW + 5.5 * HOUR)[:19].replace("T", " ")
    assert (lines["Observed"]["x"][-1], lines["Observed"]["y"][-1]) == (here, 2.5)
    assert (lines["Forecast"]["x"][0], lines["Forecast"]["y"][0]) == (here, 2.5)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    page.get_by_label("Lead").select_option("12")
    expect(page.locator("#earlier-chart")).to_contain_text("Forecast 12 h before")

    site.send([("a", "forecast", fleet.forecast("a", NOW - 3 * HOUR))])
    expect(page.locator("#assumed")).to_contain_text("has expired")
    expect(page.locator("#level-chart")).not_to_contain_text("90% range")
    page.goto(f"{site.url}#/bare")
    expect(page.locator("#level-chart")).to_contain_text("90% range")
    expect(page.get_by_role("alert")).to_be_hidden()


def test_text_from_a_station_stays_text(site):
    page, text = site.page, '<a href="/x"><b>%{y}</b></a><img src=/x>'
    odd = {text: 1.0, "constructor": 2.0, "__proto__": 3.0}
    site.send(
        [
            *fleet.station("a", hours=1, name=text, problems=[text], timezone=text),
            ("a", "reading", fleet.reading("a", seq=2, **odd)),
            ("a", "alarm", fleet.alarm("a", fleet.threshold("active", name=text, limit=2))),
        ]
    )
    page.goto(site.url)
    expect(page.locator("#rows .name").first).to_have_text(text)
    page.locator("a.row").first.click()
    for part in ("#level-chart", "#thresholds", "#sensors", "#events"):
        expect(page.locator(part)).to_contain_text(text)
    expect(page.locator("main img, main .row b, .chart a, td *")).to_have_count(0)
    expect(page.get_by_role("alert")).to_be_hidden()
