"""The same jobs on a Dask cluster on loopback."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from distributed import LocalCluster, Security
from pydantic import ValidationError

from forebay_device.core.errors import ForebayError
from forebay_device.station.storage.importing import import_record
from forebay_trainer.host.runners import Limits, Stopped, run_on_cluster
from forebay_trainer.host.settings import Cluster
from forebay_trainer.host.task import Task
from tests.support.host import host_for, job_in, paused_job, pauses
from tests.support.mosquitto import wait_for
from tests.support.station import write_history


def local(**options):
    quiet = {"dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    return LocalCluster(host="127.0.0.1", threads_per_worker=1, **quiet, **options)


def certificates(folder, security):
    folder.mkdir()
    (folder / "cert").write_text(security.tls_client_cert)
    (folder / "key").write_text(security.tls_client_key)
    return {"ca_file": folder / "cert", "cert_file": folder / "cert", "key_file": folder / "key"}


def test_over_tls_a_job_outlives_the_gpu_worker_that_is_killed_in_it(site):
    site.tables = {"updates": {"train_after": 100}}
    import_record(site.settings(), write_history(site.folder / "h.csv", [2.0] * 120), site.clock)
    site.start()
    security = Security.temporary()
    with local(n_workers=2, resources={"GPU": 1}, security=security) as dask:
        cluster = {"address": dask.scheduler_address, **certificates(site.folder / "tls", security)}
        with host_for(site, pauses, cluster=cluster) as host:
            first = paused_job()
            (task,) = dask.scheduler.tasks.values()
            assert task.resource_restrictions == {"GPU": 1}
            first.parent().kill()
            (second := paused_job(other_than=first)).resume()
            site.runs(job_in(host, "installed").version)
    assert f"process {second.pid}" in (site.folder / "host/jobs/1/comparison.json").read_text()


@pytest.fixture
def dask():
    with local(n_workers=1, processes=False, protocol="tcp") as cluster:
        yield cluster


def run(dask, seconds, stop=None, work=pauses, **options):
    cluster = Cluster(address=dask.scheduler_address, **options)
    task = Task("s1", None, "UTC", b"", {})
    return run_on_cluster(cluster, [task], Limits(seconds), stop or threading.Event(), work)


def test_a_job_that_needs_a_gpu_does_not_run_without_one(dask, monkeypatch):
    monkeypatch.setattr("forebay_trainer.host.runners.NO_WORKER_S", 0.5)
    with pytest.raises(ForebayError, match="no worker with 1 GPU"):
        run(dask, 60, gpus=1)


def test_job_limit_ends_the_job_but_does_not_count_its_time_in_the_queue(dask):
    stop = threading.Event()
    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(run, dask, 600, stop)
        blocking = paused_job()
        second = pool.submit(run, dask, 0.3)
        wait_for(lambda: len(dask.scheduler.tasks) == 2)
        time.sleep(1)
        assert not second.done()
        stop.set()
        with pytest.raises(Stopped):
            first.result()
        with pytest.raises(ForebayError, match="job_limit"):
            second.result()
    assert not blocking.is_running()
    assert not [c for c in psutil.Process().children() if "host.worker" in " ".join(c.cmdline())]


@pytest.mark.parametrize(
    ("address", "why"),
    [
        ("tcp://dask.example.org:8786", "use tls://"),
        ("tls://dask.example.org:8786", "go together"),
        ("127.0.0.1:8786", "write the address"),
    ],
)
def test_a_cluster_off_loopback_needs_tls(address, why):
    with pytest.raises(ValidationError, match=why):
        Cluster(address=address)
