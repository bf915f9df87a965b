"""A job's process, which runs a station's bundle, cannot reach the signing key."""

import json
import os
import socket
import threading
from pathlib import Path

import pytest

from forebay_trainer.host import sandbox
from forebay_trainer.host.runners import Limits, run_here
from forebay_trainer.host.settings import HostSettings
from forebay_trainer.host.task import Comparison, Outcome, Score, Task

pytestmark = pytest.mark.skipif(not sandbox.version(), reason="this kernel has no Landlock")


def tries(task):
    """Names what it could do, of this test's own files, port and process."""
    folder, port = Path(task.settings["folder"]), task.settings["port"]
    attempts = {
        "read the key": lambda: (folder / "code/release.key").read_bytes(),
        "read it by a link": lambda: (folder / "code/link").read_bytes(),
        "read the password": lambda: (folder / "password").read_bytes(),
        "read another file": lambda: (folder / "notes").read_bytes(),
        "read the host's memory": lambda: Path(f"/proc/{os.getppid()}/mem").open("rb").close(),
        "read the environment": lambda: os.environ["SOME_TOKEN"],
        "write in the state": lambda: (folder / "state/jobs.db").write_text("approved"),
        "write in the code": lambda: (folder / "code/module.py").write_text(""),
        "connect": lambda: socket.create_connection(("127.0.0.1", port)).close(),
        "read the code": lambda: (folder / "code/module.py").read_bytes(),
        "write a temporary file": lambda: Path(os.environ["TMPDIR"], "file").write_text(""),
    }
    done = []
    for name, attempt in attempts.items():
        try:
            attempt()
            done.append(name)
        except (PermissionError, KeyError):
            pass
    score = Score(mae_m=0, pinball_m=0, high_water_mae_m=0)
    facts = {"forecasts": 0, "new": score, "current": score, "persistence_mae_m": 0}
    comparison = Comparison(wins=False, why=json.dumps(done), **facts)
    return Outcome(comparison=comparison, bundle=b"", report=None)


def test_under_default_settings_a_job_reads_its_code_and_nothing_of_the_hosts(
    tmp_path, monkeypatch
):
    for name in "code/release.key", "code/module.py", "password", "notes", "state/jobs.db":
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("text")
    (tmp_path / "code/link").symlink_to("release.key")
    monkeypatch.syspath_prepend(tmp_path / "code")  # as when the key lies in the checkout
    monkeypatch.setenv("SOME_TOKEN", "secret")
    settings = HostSettings.model_validate(
        {
            "host": {"state_dir": tmp_path / "state", "key_file": tmp_path / "code/release.key"},
            "mqtt": {"url": "mqtt://127.0.0.1", "username": "_host"}
            | {"password_file": tmp_path / "password"},
        }
    )

    def done(confined):
        with socket.create_server(("127.0.0.1", 0)) as server:
            given = {"folder": str(tmp_path), "port": server.getsockname()[1]}
            limits = Limits(120, settings.secrets, confined)
            (outcome,) = run_here(
                [Task("s1", None, "UTC", b"", given)], limits, threading.Event(), tries
            )
        return set(json.loads(outcome.comparison.why))

    allowed = {"read the code", "write a temporary file"}
    assert done(settings.host.sandbox) == allowed | (
        {"connect"} if sandbox.version() < 4 else set()
    )
    assert done(False) >= {"read the key", "write in the state", "connect"}, "the attempts are real"
