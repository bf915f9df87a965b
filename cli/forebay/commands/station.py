"""The commands that run on a station."""

import math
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
    from forebay_device.station.footprint import stay_small

    stay_small()
    from forebay_device.station import service
    from forebay_device.station.settings import load_settings

    service.run(load_settings(settings_file))


@click.command("import")
@station_settings
@click.argument("record", metavar="TIDY.csv", type=FILE)
def import_(settings_file: Path, record: Path) -> None:
    """Give a station its history, from a tidy record.

    The station may be running. Values that it already has are left alone.
    """
    from forebay_device.station.settings import load_settings
    from forebay_device.station.storage.importing import import_record

    settings = load_settings(settings_file)
    imported = import_record(settings, record)
    for note in imported.notes:
        say(f"Note: {note}")
    click.echo(f"Imported {imported.rows} readings into station {settings.station.id}.")


@click.command()
@station_settings
@click.option("--json", "as_json", is_flag=True, help="Print the stored messages as JSON.")
def status(settings_file: Path, as_json: bool) -> None:
    """Show a station's readings, forecast, alarms and health, on site."""
    from forebay_device.station.settings import load_settings
    from forebay_device.station.summary import describe, summarize

    settings, now = load_settings(settings_file), time.time()
    summary = summarize(settings, now)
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
