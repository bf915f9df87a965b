"""Two things that the default model does without, tried inside each gauge's training part.

Each figure is an error with the addition, over that without it.
"""

import argparse
import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import torch

import forebay
from forebay_device.decomposition import DecompositionSettings
from forebay_device.features.components import ComponentInputs
from forebay_device.features.table import WINDOW, TableInputs
from forebay_trainer.dataset.data import TrainingData
from forebay_trainer.dataset.settings import TrainSettings
from forebay_trainer.metrics import mae, pinball
from forebay_trainer.models import FIRST_PAPER_MODELS, SECOND_PAPER_MODELS, model_named
from forebay_trainer.models.ensemble.describe import describe
from forebay_trainer.models.ensemble.recipes import DEFAULT, QUICK
from forebay_trainer.models.ensemble.selection import Selection, greedy
from forebay_trainer.records import grid_record

COMPONENTS = ComponentInputs(
    lookback=6,
    target="change",
    horizon=1,
    decomposition=DecompositionSettings(window=WINDOW, trials=32, modes=4),
)
BLEND_PLACES = 10


class WithComponents(TableInputs):
    """Also each SSA-CEEMDAN component's newest value and its last six moves."""

    def blocks(self, windows):
        blocks, scale = super().blocks(windows)
        values, moves = np.moveaxis(COMPONENTS.features(windows), -1, 0)
        added = np.dstack([values[..., -1:] / 3, moves]).reshape(len(windows), -1)
        blocks["motion"] = np.hstack([blocks["motion"], np.arcsinh(added / scale[:, None])])
        return blocks, scale


def ratios(added, plain, truth):
    return {score.__name__: score(added, truth) / score(plain, truth) for score in (mae, pinball)}


def components(data):
    """As inputs of the site's own ensemble, on the blocks that it chooses its members by."""
    recipe, found = QUICK if data.settings.effort == "quick" else DEFAULT, []
    for inputs in (WithComponents(**describe(data).model_dump()), describe(data)):
        torch.manual_seed(0)
        fitted, _ = Selection(data, recipe, inputs).fit()
        found.append(np.concatenate([fitted.held_out, *fitted.earlier]))
    truth = np.concatenate([data.truth(fold.judged) for fold in data.folds(recipe.folds)])
    return ratios(*found, truth)


def papers(data):
    """The papers' nine networks, blended in on each half of validation and scored on the other."""
    tried = []
    for name in ("auto", *FIRST_PAPER_MODELS, *SECOND_PAPER_MODELS):
        torch.manual_seed(0)
        tried.append(sum(m.weight * m.held_out for m in model_named(name)(data)[0]))
    tried, truth, blends, shares = np.stack(tried), data.truth(data.validation), [], []
    halves = np.array_split(np.arange(len(truth)), 2)
    for scored, chosen_on in (halves, halves[::-1]):
        picks = greedy(tried[:, chosen_on], truth[chosen_on], BLEND_PLACES)
        blends.append(tried[picks][:, scored].mean(0))
        shares.append(np.count_nonzero(picks) / BLEND_PLACES)
    return ratios(np.concatenate(blends), tried[0], truth) | {"their share": np.mean(shares)}


def main():
    studies = {"components": components, "papers": papers}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="GAUGE")
    parser.add_argument("--gauges", type=Path, required=True)
    parser.add_argument("--study", choices=studies, action="append")
    parser.add_argument("--quick", action="store_true")
    args = parser.parse_args()
    index = json.loads((args.gauges / "index.json").read_text())
    for study in args.study or studies:
        rows = {}
        for name in args.names or index:
            facts, effort = index[name], "quick" if args.quick else "default"
            record = forebay.read_record(args.gauges / f"{name}.csv")[: facts["split"]]
            settings = TrainSettings(
                horizon=facts["horizon"], known_ahead=facts["known_ahead"], effort=effort
            )
            rows[name] = studies[study](TrainingData(grid_record(record), settings))
            print(name, rows[name], file=sys.stderr, flush=True)
        table = pd.DataFrame.from_dict(rows, orient="index")
        table.loc["geometric mean"] = np.exp(np.log(table[["mae", "pinball"]]).mean())
        print(f"\n{study}\n{table.round(3).to_string(na_rep='')}", flush=True)


if __name__ == "__main__":
    main()
