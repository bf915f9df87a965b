"""`forebay inspect` and `forebay compare`."""

from pathlib import Path

import click

from forebay.commands.records import Record, record_options, say


def _writable(ctx: click.Context, option: click.Parameter, path: Path | None) -> Path | None:
    """Checked now, so that no work is lost later."""
    if path and not path.parent.is_dir():
        raise click.BadParameter(f"there is no folder {path.parent}")
    if path and path.suffix.lower() not in (".html", ".htm"):
        raise click.BadParameter("the report is a web page, so its name must end in .html")
    return path


report_option = click.option(
    "--report",
    metavar="FILE.html",
    type=click.Path(dir_okay=False, path_type=Path),
    callback=_writable,
    help="Also write a page with plots, which opens offline.",
)


@click.command()
@report_option
@click.option(
    "--window",
    type=click.IntRange(16, 16_384),
    default=512,
    show_default=True,
    help="How many of the newest steps to decompose.",
)
@record_options
def inspect(record: Record, report: Path | None, window: int) -> None:
    """Describe a record: coverage, gaps, outliers, trend, memory and components."""
    from forebay_trainer.diagnostics.inspection import Inspection
    from forebay_trainer.diagnostics.sections import as_text

    found = Inspection(record.read(), record.step, window)
    click.echo(as_text(found))
    if report:
        from forebay_trainer.report.pages import write_inspection

        write_inspection(report, found, record.name)
    say(f"\nWrote {report}" if report else "\nFor plots, add --report FILE.html")


COMMANDS = [inspect]
