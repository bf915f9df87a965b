"""Files to read and to write."""

from pathlib import Path
from typing import Any

import click

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

station_settings = click.argument("settings_file", metavar="STATION.toml", type=FILE)


class Output(click.Path):
    """A file to write, checked before the work that makes it."""

    def __init__(self) -> None:
        super().__init__(dir_okay=False, writable=True, path_type=Path)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        path = Path(str(super().convert(value, param, ctx)))
        if not path.parent.is_dir():
            self.fail(f"there is no folder {path.parent}", param, ctx)
        return path


def keep_inputs(out: Path | None, *inputs: Path) -> None:
    if out and out.exists() and any(out.samefile(path) for path in inputs):
        raise click.UsageError(f"{out} is one of the inputs, and would be overwritten")


def _web_page(ctx: click.Context, option: click.Parameter, path: Path | None) -> Path | None:
    if path and path.suffix.lower() not in (".html", ".htm"):
        raise click.BadParameter("the report is a web page, so its name must end in .html")
    return path


report_option = click.option(
    "--report",
    metavar="FILE.html",
    type=Output(),
    callback=_web_page,
    help="Also write a page with plots, which opens offline.",
)
