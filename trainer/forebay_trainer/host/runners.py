"""Where jobs run: in a confined process, on this machine or on a Dask worker's."""

import json
import os
import pickle
import secrets
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Protocol

from pydantic import ValidationError

from forebay_device.core.durations import format_duration
from forebay_device.core.errors import ForebayError
from forebay_trainer.host import sandbox
from forebay_trainer.host.settings import Cluster
from forebay_trainer.host.task import ANSWERS, Answer, Outcome, Task

MAX_ANSWER_BYTES = 96 << 20  # for each job
NO_WORKER_S = 1800.0  # how long a job waits on a cluster that has no worker fit to take it
_LOOK_EVERY_S = 0.2
# The only variables that a job inherits. Others may hold secrets.
_INHERITED = ("PATH", "LANG", "LC_", "TZ", "LD_", "PYTHON", "CUDA", "NVIDIA", "PYTORCH", "TORCH")
_INHERITED_TUNING = ("OMP_", "MKL_", "OPENBLAS_", "NUMBA_", "ORT_")
Work = Callable[[Task], Outcome]


class Stopped(Exception):
    """The host is stopping, and the job will run again."""


class Signal(Protocol):
    """A thread's event, or a cluster's."""

    def wait(self, timeout: float, /) -> bool: ...


@dataclass(frozen=True)
class Limits:
    """How long a job may run, and what it must not read."""

    seconds: float
    secrets: tuple[Path, ...] = ()
    sandbox: bool = True


def retrain(task: Task) -> Outcome:
    from forebay_trainer.host.retraining import run  # only a job's process imports torch

    return run(task)


def run_here(
    tasks: Sequence[Task], limits: Limits, stop: Signal, work: Work = retrain
) -> list[Answer]:
    """In one process, so that a crash costs the host nothing, and the GPU is free after it."""
    confined = limits.sandbox and sandbox.version() > 0
    if any(task.current_is_foreign for task in tasks) and not confined:
        raise ForebayError(
            "the station runs a bundle that this host did not make, and it is not run without the "
            "sandbox (Linux 5.13 or later, with Landlock). To vouch for it, copy your own file of "
            "it into trusted/ in the host's state_dir"
        )
    paths = {"code": _code(), "secrets": limits.secrets} if confined else None
    command = [sys.executable, "-P", "-m", f"{__package__}.worker"]
    command += [json.dumps(paths, default=str), str(len(tasks))]
    with (
        tempfile.TemporaryDirectory(prefix="forebay-job-", ignore_cleanup_errors=True) as scratch,
        tempfile.TemporaryFile() as given,
        tempfile.TemporaryFile() as answer,
    ):
        pickle.dump((work, tasks), given)
        given.seek(0)
        options: dict[str, Any] = {"stdin": given, "stdout": answer, "env": _environment(scratch)}
        # In a session of its own, so that a terminal's Ctrl-C goes to the host, which ends it.
        with subprocess.Popen(command, cwd=scratch, start_new_session=True, **options) as process:
            try:
                _wait(process, limits.seconds, stop)
            finally:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
        answer.seek(0)
        try:
            answers = ANSWERS.validate_json(answer.read(MAX_ANSWER_BYTES * len(tasks)))
        except ValidationError:
            answers = []
    if len(answers) != len(tasks):
        raise ForebayError(f"the training process died, with status {process.returncode}")
    return answers


def _wait(process: subprocess.Popen[bytes], seconds: float, stop: Signal) -> None:
    deadline = time.monotonic() + seconds
    while process.poll() is None:
        if stop.wait(_LOOK_EVERY_S):
            raise Stopped
        if time.monotonic() > deadline:
            raise ForebayError(f"it ran past its job_limit of {format_duration(seconds)}")


def _code() -> list[str]:
    """Where Python, its packages and native libraries lie. A checkout's packages may lie apart."""
    specs = map(find_spec, ("forebay_bridge", "forebay_device", "forebay_trainer"))
    packages = [path for spec in specs if spec for path in spec.submodule_search_locations or ()]
    libraries = os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)
    paths = [sys.prefix, sys.base_prefix, *packages, *sys.path, *libraries]
    return [str(Path(path).resolve()) for path in paths if path]


def _environment(scratch: str) -> dict[str, str]:
    prefixes = _INHERITED + _INHERITED_TUNING
    inherited = {name: value for name, value in os.environ.items() if name.startswith(prefixes)}
    own = dict.fromkeys(("HOME", "TMPDIR", "NUMBA_CACHE_DIR"), scratch)
    return inherited | own | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}


def run_on_cluster(
    cluster: Cluster,
    tasks: Sequence[Task],
    limits: Limits,
    stop: threading.Event,
    work: Work = retrain,
) -> list[Answer]:
    """The worker times the job, so queueing is not counted. If it dies, another takes over."""
    from distributed import Event

    with _client(cluster) as client:

        def able(gpus: int) -> bool:
            workers = client.scheduler_info(n_workers=-1)["workers"].values()
            return any(worker["resources"].get("GPU", 0) >= gpus for worker in workers)

        gpus = int(able(1)) if cluster.gpus is None else cluster.gpus
        name, resources = f"forebay-stop-{secrets.token_hex(8)}", {"GPU": gpus} if gpus else None
        future = client.submit(
            _on_worker, tasks, limits, name, work, resources=resources, pure=False
        )
        last_able = time.monotonic()
        while not future.done():
            if stop.wait(_LOOK_EVERY_S):
                Event(name, client).set()
                raise Stopped
            if able(gpus):
                last_able = time.monotonic()
            elif time.monotonic() - last_able > NO_WORKER_S:
                lacking = f"no worker with {gpus} GPU" if gpus else "no worker"
                raise ForebayError(
                    f"the cluster has had {lacking} for {format_duration(NO_WORKER_S)}"
                )
        answers: list[Answer] = future.result()
        return answers


def _on_worker(tasks: Sequence[Task], limits: Limits, stop_name: str, work: Work) -> list[Answer]:
    from distributed import Event, get_client, get_worker

    key = get_worker().security.get_tls_config_for_role("worker")["key"]
    own = [Path(key)] if key and "\n" not in key else []  # it may be the key itself, not a file
    limits = Limits(limits.seconds, (*limits.secrets, *own), limits.sandbox)
    return run_here(tasks, limits, Event(stop_name, get_client()), work)


def _client(cluster: Cluster) -> Any:
    from distributed import Client, Security

    security = None
    if cluster.tls:
        security = Security(
            require_encryption=True,
            tls_ca_file=str(cluster.ca_file),
            tls_client_cert=str(cluster.cert_file),
            tls_client_key=cluster.key_file and str(cluster.key_file),
        )
    try:
        return Client(cluster.address, security=security, set_as_default=False, timeout=15)
    except OSError as error:
        raise ForebayError(f"cannot reach the cluster at {cluster.address}: {error}") from None
