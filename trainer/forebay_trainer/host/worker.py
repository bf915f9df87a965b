"""The process of a batch: `python -m forebay_trainer.host.worker LIMITS COUNT < tasks > answers`.

It confines itself before it imports anything else. Its answer is JSON, never a pickle, so that the
host runs nothing that comes from it.
"""

import json
import os
import pickle
import signal
import sys
from functools import partial
from pathlib import Path
from typing import Any

from forebay_trainer.host import sandbox

_PR_SET_PDEATHSIG = 1


def main() -> None:
    limits = json.loads(sys.argv[1])
    answer = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # whatever a library prints goes to the log
    os.nice(5)  # readings come first
    if sys.platform == "linux":
        sandbox.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    results: list[Any]
    try:
        if limits:
            code, secrets = (list(map(Path, limits[name])) for name in ("code", "secrets"))
            sandbox.confine(code, Path.cwd(), secrets)
        from forebay_trainer.cohort import together

        work, tasks = pickle.load(sys.stdin.buffer)
        results = together([partial(work, task) for task in tasks])
    except Exception as error:
        results = [error] * int(sys.argv[2])
    from forebay_trainer.host.task import ANSWERS, Failure, describe

    told = [Failure(failure=describe(r)) if isinstance(r, Exception) else r for r in results]
    with answer:
        answer.write(ANSWERS.dump_json(told))


if __name__ == "__main__":
    main()
