"""Chooses the members on validation, then trains them again on the whole record."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import torch

from forebay_device.core.arrays import Bools, Floats, Ints, Singles
from forebay_device.core.errors import ForebayError
from forebay_device.features.table import TableInputs
from forebay_device.series.windows import Windows
from forebay_trainer.dataset.data import Examples, Fitted, Fold, TrainingData
from forebay_trainer.metrics import loss
from forebay_trainer.models.ensemble.describe import describe
from forebay_trainer.models.ensemble.faults import with_faults
from forebay_trainer.models.ensemble.learning import Design, EnsembleLesson
from forebay_trainer.models.ensemble.network import (
    Ensemble,
    Layout,
    Switch,
    has_missing_inputs,
    quantiles,
)
from forebay_trainer.models.ensemble.variant import Variant
from forebay_trainer.models.lessons import learn

_PARTS = ("unplanned", "planned", "faulty")  # the ensembles of a `Switch`
_MOST_FEATURES = 40_000_000  # examples times their width, so that memory stays bounded
_MOST_WEIGHTS = 980_000  # one byte each, so that with the base model a bundle stays under 3 MB
_FEWEST_WHOLE = 50
_WHEN = {"planned": "with a plan, ", "unplanned": "without a plan, "}

_Trial = tuple[Fold, EnsembleLesson]


@dataclass(frozen=True)
class Recipe:
    """The kinds of network that an ensemble may be made of, and the work allowed for it."""

    name: str
    variants: Sequence[Variant]
    hidden: tuple[int, ...]
    members: int  # the most in one ensemble
    most_steps: int
    folds: int
    fewest: int  # issue times that it needs, beyond four horizons
    most_examples: int = 60_000

    def needs(self, horizon: int) -> int:
        return self.fewest + 4 * horizon


class Selection:
    """Makes one ensemble for a record, by a recipe."""

    def __init__(
        self, data: TrainingData, recipe: Recipe, inputs: TableInputs | None = None
    ) -> None:
        """`inputs` are an earlier model's, if it is to be resumed."""
        if len(data.cells) < recipe.needs(data.horizon):
            raise ForebayError(
                f"the record is too short for this model: it has {len(data.cells)} usable steps, "
                f"and {recipe.needs(data.horizon)} are needed. `auto` and `base` take any length"
            )
        self.data, self.recipe, self.inputs = data, recipe, inputs or describe(data)
        blocks, _ = self.inputs.blocks(data.windows(data.cells[-1:], self.inputs.window))
        layout = Layout(**{name: block.shape[1] for name, block in blocks.items()})
        self.design = Design(data, layout, recipe.hidden, recipe.most_steps)
        width = sum(block.shape[1] for block in blocks.values()) + 5 * data.horizon
        self.cells = data.sample(data.cells, min(recipe.most_examples, _MOST_FEATURES // width))

    def fit(self) -> tuple[Fitted, list[str]]:
        """The ensembles as one member, and what was chosen in plain words."""
        data, planned = self.data, bool(self.inputs.known_ahead)
        size, faulty_size = self._sizes(planned)
        folds = {"planned": self.recipe.folds, "unplanned": 1}
        folds = folds if planned else {"unplanned": self.recipe.folds}
        examples = {part: self._examples(part, self.cells) for part in folds}
        trials = {part: self._trials(part, examples[part], folds[part]) for part in folds}
        learn([lesson for own in trials.values() for _, lesson in own])
        found = {part: self._choose(part, trials.pop(part), size) for part in folds}
        members, choices = {part: chosen for part, (chosen, _) in found.items()}, []
        for part, chosen in members.items():
            choices += _describe(chosen, _WHEN[part] if planned else "")
        _, (held_out, *earlier) = next(iter(found.values()))
        members["faulty"] = members["unplanned"][:faulty_size]
        switch = self._refit(members, examples)
        fitted = Fitted(
            self.recipe.name,
            self.inputs,
            [switch],
            data.examples(self.inputs, data.validation),
            held_out,
            earlier,
            settings={part: [asdict(v) for v in variants] for part, variants in members.items()},
        )
        return fitted, choices

    def resume(self, settings: Mapping[str, Any], weights: Mapping[str, Singles]) -> Switch:
        """Goes on from a member that `fit` made: its settings, and its file's weights by name."""
        members = {
            part: [Variant(**variant) for variant in settings[part]]
            for part in _PARTS
            if part in settings
        }
        return self._refit(members, {}, weights)

    def _examples(self, part: str, cells: Ints) -> Examples:
        """As this part of the model will meet them."""
        if part == "faulty":
            rng = np.random.default_rng(self.data.settings.seed)
            return self.data.examples(self.inputs, cells, lambda w: with_faults(w, self.data, rng))
        if part == "unplanned":
            return self.data.examples(self.inputs, cells, Windows.without_plan)
        return self.data.examples(self.inputs, cells)

    def _sizes(self, planned: bool) -> tuple[int, int]:
        """How many members each main ensemble may have, and how many the one for faults."""
        layout, horizon = self.design.layout, self.data.horizon
        widths = [layout.seen, *self.recipe.hidden, (5 + planned) * horizon + layout.outlooks]
        member = sum((a + 3) * b for a, b in pairwise(widths))
        room = (_MOST_WEIGHTS - (2 + planned) * 2 * layout.linear * horizon) // member
        faulty = 2 if room >= 8 and self.recipe.members > 2 else 1
        return int(np.clip((room - faulty) // (1 + planned), 1, self.recipe.members)), faulty

    def _whole(self, examples: Examples, among: Bools) -> Bools:
        """The examples with all their inputs, unless there are too few to learn from."""
        whole: Bools = among & ~has_missing_inputs(examples.given.arrays[0])
        return whole if whole.sum() >= max(_FEWEST_WHOLE, among.sum() / 4) else among

    def _refit(
        self,
        members: Mapping[str, list[Variant]],
        at_hand: dict[str, Examples],
        weights: Mapping[str, Singles] | None = None,
    ) -> Switch:
        """On the whole record. It uses up the examples that are at hand."""
        lessons = {}
        for part, chosen in members.items():
            examples = at_hand.pop(part, None) or self._examples(part, self.cells)
            every = np.ones(len(examples), bool)
            use = every if part == "faulty" else self._whole(examples, every)
            own = [(n, w) for n, w in (weights or {}).items() if n.startswith(part)]
            start = {name.removeprefix(f"{part}."): values for name, values in own}
            task = f"on the whole record, {part}"
            lessons[part] = EnsembleLesson(self.design, chosen, examples, use, task, start)
        learn(list(lessons.values()))
        return Switch(**{part: lesson.ensemble for part, lesson in lessons.items()})

    def _trials(self, part: str, examples: Examples, folds: int) -> list[_Trial]:
        """Every variant, to be trained without each fold's block."""
        trials, variants, design = [], self.recipe.variants, self.design
        if part == "unplanned" and self.inputs.known_ahead:
            # These only rank the variants. Nothing is calibrated on what they forecast.
            design = replace(design, most_steps=design.most_steps // 2)
        for number, fold in enumerate(self.data.folds(folds), 1):
            task = f"trying {len(variants)} variants, {part}, fold {number}"
            use = self._whole(examples, fold.is_apart(self.cells))
            trials.append((fold, EnsembleLesson(design, variants, examples, use, task)))
        return trials

    def _choose(
        self, part: str, trials: list[_Trial], size: int
    ) -> tuple[list[Variant], list[Floats]]:
        """The members, and what they forecast in each fold's block when not trained on it."""
        variants, tried, truths = self.recipe.variants, [], []
        for fold, lesson in trials:
            judged = self._examples(part, fold.judged)
            tried.append(_forecasts(lesson.ensemble, judged))
            truths.append(judged.truth)
        # Every third forecast says as much as all do, since neighbours share their errors.
        every = 3 if sum(map(len, truths)) > 1_500 else 1
        pooled = np.concatenate([one[:, ::every] for one in tried], axis=1)
        picks = greedy(pooled, np.concatenate([truth[::every] for truth in truths]), size)
        return [variants[pick] for pick in picks], [one[picks].mean(0) for one in tried]


def greedy(tried: Floats, truth: Floats, size: int) -> list[int]:
    """Fills each place with whichever variant most improves the average (Caruana et al., 2004)."""
    picks: list[int] = []
    total = np.zeros_like(tried[0])
    for count in range(1, size + 1):
        blends = ((total + one) / count for one in tried)
        picks.append(int(np.argmin([loss(blend, truth) for blend in blends])))
        total += tried[picks[-1]]
    return picks


@torch.no_grad()
def _forecasts(ensemble: Ensemble, examples: Examples) -> Floats:
    """(member, issue, lead, quantile) in metres."""
    given = examples.given
    table = torch.from_numpy(given.arrays[0])
    scaled = quantiles(*ensemble.members(table)).transpose(-1, -2).numpy()
    return np.asarray(given.offset[:, None, None] + given.scale[:, None, None] * scaled)


def _describe(chosen: list[Variant], when: str) -> list[str]:
    counts = Counter(chosen).most_common()
    return [f"{when}{count} of {len(chosen)} networks: {variant}" for variant, count in counts]
