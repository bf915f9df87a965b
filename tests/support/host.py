"""A real training host, and stand-ins for the training that its workers do."""

import os
import signal
import time
from pathlib import Path

from forebay_trainer.host.daemon import Host
from forebay_trainer.host.settings import HostSettings
from forebay_trainer.host.task import Comparison, Outcome, Score
from tests.support.mosquitto import wait_for
from tests.support.updates import bundle


def outcome(wins, why):
    score = Score(mae_m=0.01, pinball_m=0.01, high_water_mae_m=0.01)
    facts = {"forecasts": 1, "new": score, "current": score, "persistence_mae_m": 0.02}
    return Outcome(Comparison(wins=wins, why=why, **facts), bundle(0.01), b"<p>a report")


def wins(task):
    return outcome(True, f"{len(task.grid)} steps, against {len(task.current)} bytes")


def loses(task):
    return outcome(False, "no better")


def dies_for_s1(task):
    if task.station == "s1":
        os.kill(os.getpid(), signal.SIGKILL)
    return wins(task)


def hangs_once(task):
    """The first worker leaves its process id in the file that `device` names."""
    if not (note := Path(task.settings["device"])).exists():
        note.with_suffix(".draft").write_text(str(os.getpid()))
        note.with_suffix(".draft").rename(note)
        time.sleep(600)
    return outcome(True, f"worker {os.getpid()}")


def host_for(site, work=wins, host=(), **tables):
    machine = {"state_dir": site.folder / "host", "key_file": site.key_file, **dict(host)}
    settings = HostSettings.model_validate({"host": machine, "mqtt": {"url": site.url}, **tables})
    return Host(settings, site.clock, work)


def job_in(host, state, number=None, seconds=120):
    def found():
        return [job for job in host.jobs() if job.state == state and number in (None, job.id)]

    try:
        return wait_for(found, seconds)[-1]
    except AssertionError:
        raise AssertionError(f"no job is {state}: {host.jobs()}") from None
