import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ.setdefault("OMP_NUM_THREADS", "1")  # the tests run in parallel

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60)
settings.load_profile("seeded")

pytest_plugins = ["tests.support.mosquitto", "tests.support.trained"]


@pytest.fixture(scope="session")
def shared():
    """The folder of real gauges, agency files and frames, which is not part of the project."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("../shared is absent: it holds other people's data, which is not distributed")
    return folder
