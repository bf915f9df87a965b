"""The commands that run on a station."""

import math
import os
import time
from datetime import datetime, tzinfo
from pathlib import Path

import click

from forebay.options.files import FILE, Output, keep_inputs, station_settings
from forebay.options.output import say


@click.command()
@station_settings
def run(settings_file: Path) -> None:
    """Run the station: read the sensors, forecast, and publish over MQTT."""
    from forebay_device.station.footprint import return_freed_memory

    return_freed_memory()
    # Read as NumPy loads. A station's matrices are small, and helpers would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from forebay_device.station import service
    from forebay_device.station.settings import load_settings

    service.run(load_settings(settings_file))


@click.command("import")
@station_settings
@click.argument("record", metavar="TIDY.csv", type=FILE, required=False)
@click.option("--replace", is_flag=True, help="Use the file where the station's values differ.")
@click.option("--undo", is_flag=True, help="Undo the last --replace.")
def import_(settings_file: Path, record: Path | None, replace: bool, undo: bool) -> None:
    """Give a station its history, from a tidy record.

    The station may be running. Values that it already has are left alone, unless --replace.
    """
    if (record is not None) == undo or (undo and replace):
        raise click.UsageError("Give either TIDY.csv or --undo.")
    from forebay_device.station.configuration.record import settings_in_force
    from forebay_device.station.storage.importing import import_record, undo_replacement

    settings = settings_in_force(settings_file)
    if record is None:
        click.echo(f"The values that {undo_replacement(settings)} replaced are in use again.")
        return
    imported = import_record(settings, record, replace=replace)
    for note in imported.notes:
        say(f"Note: {note}")
    click.echo(f"Imported {imported.rows} readings into station {settings.station.id}.")


@click.command()
@station_settings
@click.option("--json", "as_json", is_flag=True, help="Print the stored messages as JSON.")
def status(settings_file: Path, as_json: bool) -> None:
    """Show a station's readings, forecast, alarms and health, on site."""
    from forebay_device.station.configuration.record import InForce
    from forebay_device.station.settings import load_settings
    from forebay_device.station.summary import describe, summarize

    in_force, now = InForce.read(load_settings(settings_file)), time.time()
    summary, settings = summarize(in_force, now), in_force.settings
    click.echo(summary.model_dump_json(indent=2) if as_json else describe(summary, settings, now))


@click.command()
@station_settings
@click.option(
    "--from", "since", metavar="TIME", help="ISO 8601; the station's zone if it has none."
)
@click.option("--to", "until", metavar="TIME", help="The last time to include.")
@click.option(
    "--flags", is_flag=True, help="Every stored value, with its raw value, flag and reason."
)
@click.option("--out", type=Output(), default="-", help="Default: standard output.")
def export(
    settings_file: Path, since: str | None, until: str | None, flags: bool, out: Path
) -> None:
    """Write a station's readings as a tidy record. The station may be running."""
    from forebay_device.station.settings import load_settings
    from forebay_device.station.storage.exporting import export_flags, export_tidy, reading_only

    settings = load_settings(settings_file)
    keep_inputs(out, settings_file, *settings.station.state_dir.glob("*.db*"))
    first = _moment(since, settings.station.zone, "--from") if since else -math.inf
    last = _moment(until, settings.station.zone, "--to") if until else math.inf
    with reading_only(settings) as database, click.open_file(out, "w", "utf-8") as file:
        if flags:
            export_flags(database, file, first, last)
        else:
            export_tidy(database, file, settings.units, first, last)


def _moment(text: str, zone: tzinfo, option: str) -> float:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise click.BadParameter("write it like 2024-05-31T14:00", param_hint=option) from None
    return moment.replace(tzinfo=moment.tzinfo or zone).timestamp()


COMMANDS = [run, import_, status, export]
