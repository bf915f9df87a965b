import os
import subprocess
import sys

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import forebay
from forebay.demo.sluice import simulate
from forebay_device.features.pretrained import PretrainedInputs
from forebay_device.pretrained import base_bundle


@pytest.mark.skipif(sys.platform != "linux", reason="it reads GNU OpenMP's own report")
def test_training_threads_sleep_while_they_wait():
    environment = {name: value for name, value in os.environ.items() if "OMP_" not in name}
    result = subprocess.run(
        [sys.executable, "-c", "import forebay_trainer.models.fit"],
        env=environment | {"OMP_DISPLAY_ENV": "VERBOSE"},
        capture_output=True,
        text=True,
    )
    assert "GOMP_SPINCOUNT = '0'" in result.stderr


def test_a_hindcast_keeps_numpy_to_one_thread_and_then_gives_the_rest_back(monkeypatch):
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    during, build = set(), PretrainedInputs.build
    monkeypatch.setattr(PretrainedInputs, "build", lambda *a: during.update(threads()) or build(*a))
    record = simulate(60, seed=0)
    with threadpool_limits(2, "blas"):
        before = threads()
        forebay.hindcast(base_bundle(3600, 4), record, record.index[50])
        assert during == {1} and threads() == before
