"""`forebay demo`."""

import math
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import click

from forebay.options.files import FILE
from forebay.options.output import say


@click.command()
@click.option(
    "--seconds",
    type=click.FloatRange(min=0),
    metavar="N",
    help="Stop after this long, once some forecasts have been shown. [default: at Ctrl-C]",
)
@click.option("--no-browser", is_flag=True, help="Do not open the control room's page.")
@click.option("--record", type=FILE, help="Play this record in place of the simulated sluices.")
def demo(seconds: float | None, no_browser: bool, record: Path | None) -> None:
    """Run the whole chain here, on an accelerated clock: sensor, station, broker, control room."""
    until = math.inf if seconds is None else time.monotonic() + seconds
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        say("Loading...")
        # On another core meanwhile, and only the first time: Numba keeps what it has compiled.
        compiling = subprocess.Popen(
            [sys.executable, "-m", "forebay_device.decomposition"], stderr=subprocess.DEVNULL
        )
        stack.callback(compiling.wait)
        stack.callback(compiling.terminate)
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="forebay-demo-")))

        from forebay.demo import scenario
        from forebay_trainer.records import read_record

        chosen = (
            scenario.replay(read_record(record, note=say), record)
            if record
            else scenario.simulated()
        )

        from forebay.demo import show

        bundle = show.quick_model(chosen, folder, click.echo)
        compiling.wait()
        show.play(chosen, bundle, until, not no_browser, click.echo)


COMMANDS = [demo]
