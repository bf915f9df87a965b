"""`forebay train`, `hindcast` and `forecast`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from forebay.commands.records import FILE, Record, record_options, report_option, say
from forebay_trainer.models import NAMES

if TYPE_CHECKING:
    from forebay_trainer.evaluation.hindcast import Hindcast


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


def _named_values(ctx: click.Context, param: click.Parameter, pairs: list[str]) -> dict[str, Any]:
    values = {}
    for name, equals, text in (pair.partition("=") for pair in pairs):
        if not equals:
            raise click.BadParameter(f"write {name!r} as NAME=VALUE")
        try:
            values[name] = json.loads(text)
        except ValueError:
            values[name] = text
    return values


_TRAINING = [
    click.option("--horizon", type=int, required=True, metavar="STEPS", help="How far ahead."),
    click.option(
        "--known-ahead",
        multiple=True,
        metavar="COLUMN",
        help="A channel whose future a plan can give: a gate, a pump, a tide table.",
    ),
    click.option(
        "--format", type=click.Choice(["onnx", "tflite"]), help="Of the networks. [default: onnx]"
    ),
    click.option(
        "--effort",
        type=click.Choice(["quick", "default", "thorough"]),
        help="Quick is for a first look. Thorough lets auto try the papers' networks too.",
    ),
    click.option(
        "--preset",
        type=click.Choice(["default", "paper"]),
        help="Paper: the published sizes, schedule, scaling, target and split.",
    ),
    click.option("--lookback", type=int, metavar="STEPS", help="Steps that a network reads."),
    click.option("--epochs", type=int, help="The most passes over the record."),
    click.option("--window", type=int, metavar="STEPS", help="Steps decomposed."),
    click.option("--trials", type=int, help="CEEMDAN's noise trials."),
    click.option("--modes", type=int, help="CEEMDAN's modes."),
    click.option("--ssa-window", type=int, help="SSA's embedding length. [default: 5]"),
    click.option(
        "--set",
        "options",
        multiple=True,
        metavar="NAME=VALUE",
        callback=_named_values,
        help="Any other setting of a paper's model, such as units=64 or channels=[32,64].",
    ),
    click.option("--seed", type=int, help="The same seed gives the same model on a CPU."),
    click.option("--device", metavar="NAME", help="cpu or cuda. [default: cuda if there is one]"),
]


def training_options(command: Any) -> Any:
    """Adds the options that `TrainSettings.of` takes."""
    for option in reversed(_TRAINING):
        command = option(command)
    return command


@click.command()
@click.option("--out", type=Output(), required=True, metavar="BUNDLE", help="The file to write.")
@click.option("--model", type=click.Choice(NAMES), default="auto", show_default=True)
@report_option
@training_options
@record_options
def train(record: Record, out: Path, report: Path | None, **options: Any) -> None:
    """Train a quantized model on a record, and write it as a bundle.

    For --report, a copy is also trained on the first 80% of the record and tested on the rest.
    """
    from forebay_trainer.training.settings import TrainSettings

    keep_inputs(out, *record.paths)
    settings, frame = TrainSettings.of(**options), record.read()

    from forebay_trainer.training import pipeline
    from forebay_trainer.training.summary import summary

    bundle = pipeline.train(frame, settings, record.step, progress=True)
    bundle.save(out)
    click.echo(summary(bundle.manifest))
    click.echo(f"Wrote {out} ({out.stat().st_size / 1024:.0f} KB).")
    if report:
        from forebay_trainer.evaluation.holdout import stand_in

        say("For the report, training a copy on the first 80% and testing it on the rest.")
        _judge(stand_in(frame, settings, record.step, progress=True), report, record)


def _judge(run: "Hindcast", report: Path | None, record: Record) -> None:
    from forebay_trainer.evaluation.tables import summary
    from forebay_trainer.evaluation.verdict import Judgement

    judged = Judgement(run)
    click.echo(summary(judged))
    if report:
        record.write_report(report, [judged])


@click.command()
@click.argument("bundle", type=FILE)
@click.option(
    "--from", "start", metavar="TIME", help="The first issue time. [default: when training ends]"
)
@click.option("--out", type=Output(), metavar="CSV", help="Write every forecast here.")
@click.option("--no-plan", is_flag=True, help="Hide the future of the known-ahead channels.")
@report_option
@record_options
def hindcast(
    bundle: Path,
    record: Record,
    start: str | None,
    out: Path | None,
    no_plan: bool,
    report: Path | None,
) -> None:
    """Forecast at every step of a record as the station would have, and score it."""
    from forebay_device.bundle.archive import read_bundle
    from forebay_trainer.evaluation import hindcast as evaluation
    from forebay_trainer.evaluation.output import write_csv

    keep_inputs(out, bundle, *record.paths)
    result = evaluation.hindcast(read_bundle(bundle), record.read(), start, not no_plan, True)
    if out:
        write_csv(result, out)
    if seen := int((~result.unseen).sum()):
        left_out = ", and the scores leave them out" if len(result.tested()) < len(result) else ""
        say(
            f"Warning: {seen} of the {len(result.unseen)} issue times lie in the training period. "
            f"They are no test{left_out}."
        )
    _judge(result, report, record)


@click.command()
@click.argument("bundle", type=FILE)
@click.option(
    "--plan",
    "plans",
    type=FILE,
    multiple=True,
    metavar="CSV",
    help="Future values of known-ahead channels. Give several to compare them.",
)
@click.option("--table", is_flag=True, help="Print a table, with the plans side by side.")
@record_options
def forecast(bundle: Path, record: Record, plans: tuple[Path, ...], table: bool) -> None:
    """Print the forecast message for the end of a record."""
    from forebay_device.bundle.archive import read_bundle
    from forebay_trainer.evaluation import latest
    from forebay_trainer.evaluation.output import as_json, as_table

    loaded, frame = read_bundle(bundle), record.read()
    distinct = len({path.stem for path in plans}) == len(plans)
    named = {path.stem if distinct else str(path)[-80:]: record.read_plan(path) for path in plans}
    message = latest.forecast(loaded, frame, named, bundle.stem)
    zone = getattr(frame.index, "tz", None)
    click.echo(as_table(message, zone) if table else as_json(message, zoned=zone is not None))


COMMANDS = [train, hindcast, forecast]
