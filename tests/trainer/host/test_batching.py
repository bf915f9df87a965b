"""Which jobs share a process."""

import os
from contextlib import ExitStack, closing

from forebay_device.core.errors import ForebayError
from forebay_device.station.daemon import Station
from forebay_device.station.storage.importing import import_record
from forebay_trainer.host.batching import answers
from forebay_trainer.host.jobs import JobStore
from forebay_trainer.host.task import Task
from tests.support.host import host_for, job_in, outcome
from tests.support.mosquitto import wait_for
from tests.support.station import write_history


def test_no_job_shares_with_a_foreign_bundle_too_many_steps_or_a_crash():
    steps = {"a": 9, "stolen": 9, "crashes": 9, **dict.fromkeys("bcde", 500_000)}
    tasks = {
        name: Task(name, range(count), "UTC", b"", {}, current_is_foreign=name == "stolen")
        for name, count in steps.items()
    }
    ran = []

    def run(batch):
        ran.append(names := [task.station for task in batch])
        if "crashes" in names:
            raise ForebayError("it died")
        return names

    found = dict(answers(tasks, run))
    assert ran[:3] == [["stolen"], ["a", "crashes", "b", "c", "d"], ["e"]]
    assert ran[3:] == [[name] for name in ran[1]]
    assert found.pop("crashes").failure == "it died" and all(a == b for a, b in found.items())


def names_its_process(task):
    if task.station == "s3":
        raise ForebayError("its record is of no use")
    return outcome(False, f"{task.station} in {os.getpid()}")


def test_jobs_that_wait_together_are_trained_together_and_each_gets_its_own_answer(site):
    history, names = write_history(site.folder / "h.csv", [2.0] * 120), ["s2", "s3", "s4", "s5"]
    with ExitStack() as stack:
        for name in names:
            settings = site.settings(station={"id": name, "state_dir": site.folder / name})
            import_record(settings, history, site.clock)
            stack.enter_context(Station(settings, site.clock)).tick()
        with host_for(site) as host:
            wait_for(lambda: host.archived >= 121 * len(names))
        with closing(JobStore(site.folder / "host")) as operator:
            for name in names:
                operator.add(name, "operator", "", 0)
        with host_for(site, names_its_process, {"stations_in_a_batch": 3}) as host:
            assert job_in(host, "failed", 2).detail == "its record is of no use"
            told = [job_in(host, "not_better", job).detail.split(" in ") for job in (1, 3, 4)]
    stations, processes = zip(*told, strict=True)
    assert stations == ("s2", "s4", "s5") and processes[0] == processes[1] != processes[2]
