"""Reruns both papers' experiments, one step ahead, on a gate's and a reservoir's real record."""

import json
import sys
import time
from dataclasses import replace
from functools import cached_property, partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import click
import numpy as np
import pandas as pd
import torch

from forebay_device.decomposition import RollingDecomposition
from forebay_device.features.components import ComponentInputs
from forebay_device.forecast.model import Model
from forebay_trainer.dataset.data import TrainingData
from forebay_trainer.dataset.running import forecasts
from forebay_trainer.dataset.settings import TrainSettings
from forebay_trainer.evaluation.hindcast import Hindcast
from forebay_trainer.evaluation.placing import Placed
from forebay_trainer.evaluation.scores import overall, water_marks
from forebay_trainer.models import (
    FIRST_PAPER_MODELS,
    SECOND_PAPER_MODELS,
    model_named,
    validation_share,
)
from forebay_trainer.records import grid_record, read_record
from forebay_trainer.training.pipeline import train


class WholeRecord(ComponentInputs):
    """Components cut from one decomposition of the whole record, so that each knows the future.

    No station could compute them, and a manifest refuses this kind of input.
    """

    kind: Literal["whole-record"] = "whole-record"
    start: int
    levels: tuple[float | None, ...]

    @classmethod
    def of(cls, inputs, grid):
        levels = [None if np.isnan(level) else level for level in grid.level]
        return cls(**inputs.model_dump(exclude={"kind"}), start=grid.start, levels=levels)

    def past_only(self):
        return ComponentInputs(**self.model_dump(exclude={"kind", "start", "levels"}))

    @cached_property
    def whole(self):
        """With room before the first level for its lookback."""
        settings = self.decomposition.model_copy(
            update={"window": len(self.levels) + self.lookback}
        )
        return RollingDecomposition(settings)(np.array(self.levels, float))

    def components(self, windows):
        for stop in (windows.clock - self.start) // windows.step + self.lookback + 1:
            yield replace(
                self.whole, values=self.whole.values[:, :stop], noise=self.whole.noise[:stop]
            )


class Experiment:
    """A record whose last part is the test."""

    def __init__(self, frame, test_share, effort):
        self.frame, self.grid, self.effort = frame, grid_record(frame), effort
        self.data = TrainingData(self.grid, TrainSettings(horizon=1), validation_share=test_share)
        self.cells = self.data.validation

    def settings(self, model, **given):
        return TrainSettings(horizon=1, model=model, effort=self.effort, **given)

    def seen(self, settings):
        """The paper preset keeps the paper's test part out by itself."""
        if settings.preset == "paper":
            return self.frame
        return self.frame[self.frame.index.as_unit("s").asi8 < self.grid.times[self.data.split]]

    def trial(self, quantiles):
        spread = np.full((self.cells[-1] + 1 - self.cells[0], 1, 5), np.nan)
        spread[self.cells - self.cells[0]] = quantiles
        manifest = Model.persistence(self.grid.step, 1).manifest
        return Hindcast(manifest, Placed(self.grid, None), self.cells[0], False, spread)

    def deployed(self, model, **given):
        """The int8 bundle's forecasts, from the station's code."""
        settings = self.settings(model, **given)
        loaded = Model(train(self.seen(settings), settings))
        data = TrainingData(
            self.grid.select(loaded.manifest.channel_names),
            settings,
            False,
            validation_share(settings),
        )
        return [self.trial(loaded.predict(data.windows(self.cells, loaded.window)).quantiles)]

    def leaky(self, model, **given):
        """Networks fitted on whole-record components: given those, then given only the past."""
        settings = self.settings(model, **given)
        recipe = model_named(model).__self__.asked(settings)
        torch.manual_seed(settings.seed)
        data = TrainingData(
            grid_record(self.seen(settings)), settings, False, validation_share(settings)
        )
        (member,), _ = recipe.fit(data, WholeRecord.of(recipe.inputs(1, settings.seed), self.grid))
        return [
            self.trial(forecasts(member.networks, self.data.examples(inputs, self.cells)))
            for inputs in (member.inputs, member.inputs.past_only())
        ]


def scored(trial):
    scores, (low, high) = overall(trial), water_marks(trial)
    return {
        "MAE m": scores.mae,
        "RMSE m": scores.rmse,
        "ratio": 1 - scores.skill,
        "R2": scores.r2,
        "R2 (abs.)": scores.r2_absolute,
        "MAPE %": 100 * scores.mape,
        "MAE high": overall(trial, (high, np.inf)).mae,
        "MAE low": overall(trial, (-np.inf, low)).mae,
    }


def first_paper(gauges, effort, models):
    """Each training: its model, the names of its trials, and how to make them from a seed."""
    frame = read_record(gauges / "miami_s26.csv")[["level"]].resample("1D").mean()
    experiment = Experiment(frame, 0.09, effort)
    for model in ("persistence", *(name for name in FIRST_PAPER_MODELS if name in models)):
        yield model, ["default"], partial(experiment.deployed, model)
        if model != "persistence":
            yield model, ["preset"], partial(experiment.deployed, model, preset="paper")
            ways = ["preset, whole record", "preset, whole record, run live"]
            yield model, ways, partial(experiment.leaky, model, preset="paper")


def second_paper(gauges, effort, models):
    experiment = Experiment(read_record(gauges / "three_gorges.csv"), 0.1, effort)
    ways = {"default": {}, "preset": {"preset": "paper"}}
    ways |= {f"lookback {hours} h": {"lookback": hours // 6} for hours in (24, 36, 48)}
    for model in ("persistence", *models):
        for way, given in list(ways.items())[: None if model in SECOND_PAPER_MODELS else 1]:
            yield model, [way], partial(experiment.deployed, model, **given)


PAPERS = {"first": first_paper, "second": second_paper}


def results(trainings, seeds, folder):
    """A row for each trial and seed. A training whose rows are in the folder is not run again."""
    for seed, (model, ways, run) in product(range(seeds), trainings):
        kept = folder / f"{model}, {ways[0]}, seed {seed}.json"
        if not kept.exists():
            began = time.process_time()
            rows = [scored(trial) for trial in run(seed=seed)]
            seconds = time.process_time() - began
            kept.write_text(json.dumps([row | {"s": seconds} for row in rows]))
            print(kept.stem, f"{seconds:.0f} s", file=sys.stderr, flush=True)
        for way, row in zip(ways, json.loads(kept.read_text()), strict=True):
            yield {"way": way, "model": model} | row


@click.command()
@click.option(
    "--gauges",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    required=True,
    help="A folder with miami_s26.csv and three_gorges.csv.",
)
@click.option("--paper", type=click.Choice(list(PAPERS)), help="Only this paper.")
@click.option("--model", "models", multiple=True, help="Only this model.")
@click.option("--seeds", default=3, show_default=True, help="How often each model is trained.")
@click.option(
    "--keep",
    type=click.Path(file_okay=False, path_type=Path),
    help="A folder for each training's scores, so that a stopped run goes on where it was.",
)
@click.option("--quick", is_flag=True, help="The two headline models, briefly trained, once.")
def main(gauges, paper, models, seeds, keep, quick):
    every = FIRST_PAPER_MODELS + SECOND_PAPER_MODELS
    models = models or ((every[0], every[-1]) if quick else every)
    effort = "quick" if quick else "default"
    with TemporaryDirectory() as scratch:
        for name in [paper] if paper else PAPERS:
            folder = Path(keep or scratch, effort, name)
            folder.mkdir(parents=True, exist_ok=True)
            rows = results(PAPERS[name](gauges, effort, models), 1 if quick else seeds, folder)
            trials = pd.DataFrame(rows).groupby(["way", "model"])
            table = trials.mean().join(trials.ratio.agg(["min", "max", "count"]))
            print(f"\nThe {name} paper: means over the seeds, and the ratio's range")
            print(table.round(4).to_string(), flush=True)


if __name__ == "__main__":
    main()
