"""Sets the demo up, and turns its clock."""

import logging
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import structlog

from forebay.demo.broker import embedded_broker
from forebay.demo.narrator import Narrator
from forebay.demo.scenario import Scenario
from forebay.demo.site import commissioned
from forebay_device.mqtt.link import Link
from forebay_device.station.clock import ManualClock
from forebay_trainer.training.pipeline import train
from forebay_trainer.training.settings import TrainSettings
from forebay_trainer.wording import span

SECONDS_A_STEP = 1.0
LEAD = 6
FEWEST_FORECASTS = LEAD + 3  # so that even the shortest run sees some fall due

Say = Callable[[str], None]


def quick_model(scenario: Scenario, folder: Path, say: Say) -> Path:
    first, bundle = scenario.sites[0], folder / "model.forebay"
    say(scenario.about)
    say(f"Training a quick model on {span(len(first.past) * first.step)} of {first.name}...")
    settings = TrainSettings(horizon=scenario.horizon, effort="quick")
    train(first.past, settings, first.step, progress=True).save(bundle)
    return bundle


def play(scenario: Scenario, bundle: Path, until: float, say: Say) -> None:
    """Until `until` on the monotonic clock, the end of the record, or Ctrl-C."""
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.CRITICAL))
    first, folder = scenario.sites[0], bundle.parent
    clock = ManualClock(first.start)
    with ExitStack() as stack:
        broker = stack.enter_context(embedded_broker())
        link = Link(broker)
        narrator = Narrator(link, first.id, LEAD, first.step)
        stack.enter_context(link)
        models: list[tuple[Any, dict[str, Any]]] = [(s, {"bundle": bundle}) for s in scenario.sites]
        if scenario.newcomer:
            models.append((scenario.newcomer, {"horizon": scenario.horizon}))
        stations = [
            stack.enter_context(commissioned(site, folder, broker, clock, model))
            for site, model in models
        ]
        say(f"Each station reads Modbus over a serial line, and publishes to {broker.url}.")
        say(f"{span(first.step)} passes every second. Ctrl-C stops it.\n\n{first.name}")
        say(narrator.heading())
        stack.callback(lambda: say(f"\n{narrator.summary()}"))
        for _ in range(len(first.future)):
            next_step = time.monotonic() + SECONDS_A_STEP
            for station in stations:
                station.tick()
            while (left := next_step - time.monotonic()) > 0:
                time.sleep(min(left, 0.2))
                for line in narrator.lines():
                    say(line)
            if time.monotonic() >= until and narrator.shown >= FEWEST_FORECASTS:
                return
            clock.advance(first.step)
