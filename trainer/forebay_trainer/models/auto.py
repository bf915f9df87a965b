"""The default: the base model, tuned and joined by the site's own ensemble as the record grows."""

from dataclasses import replace

import numpy as np

from forebay_device.core.arrays import Floats
from forebay_trainer.dataset.data import Fitted, Trained, TrainingData
from forebay_trainer.metrics import mae, pinball
from forebay_trainer.models import base, persistence, steps_to_improve_on_base
from forebay_trainer.models.blending import own_share
from forebay_trainer.models.ensemble.recipes import DEFAULT, QUICK
from forebay_trainer.models.ensemble.selection import Selection
from forebay_trainer.models.resuming import resume
from forebay_trainer.models.tuning import tuned

# A calm spell is no reason to give up a model that will know the next flood.
_CLEARLY_WORSE = 1.05  # than persistence


def fit_model(data: TrainingData) -> Trained:
    steps, needed = len(data.cells), steps_to_improve_on_base(data.horizon)
    if steps < needed:
        short = f"{steps} usable steps are too few to improve on it ({needed} are needed)"
        return base.fit_model(data)[0], [f"the base model as it is: {short}"]
    if np.nanmin(data.level) == np.nanmax(data.level):
        return [], ["persistence: the level never moves in this record"]
    members, choices = resume(data) or _afresh(data)

    truth, naive = data.truth(data.validation), persistence.held_out(data)
    ours = np.sum([member.weight * member.held_out for member in members], axis=0)
    if all(score(ours, truth) > _CLEARLY_WORSE * score(naive, truth) for score in (mae, pinball)):
        return [], ["persistence: no model beat it on validation"]
    if mae(ours, truth) > mae(naive, truth):
        choices.append("on validation its median did not beat persistence")
    return members, choices


def _afresh(data: TrainingData) -> Trained:
    quick = data.settings.effort == "quick"
    recipe = QUICK if quick else DEFAULT
    truth = np.concatenate([data.truth(fold.judged) for fold in data.folds(recipe.folds)])
    # Tuning is so gentle that it seldom does harm, and held-out blocks cannot tell when it does.
    general = base.untuned(data) if quick else tuned(data, recipe.folds)
    own, described = Selection(data, recipe).fit()
    share = own_share(_in_all_folds(own), _in_all_folds(general), truth, len(data.cells))

    members, choices = [], []
    for member, weight, name in (
        (own, share, "an ensemble trained on this record"),
        (general, 1 - share, "the base model" if quick else "the base model, tuned to this record"),
    ):
        error = mae(_in_all_folds(member), truth)
        choices.append(f"{weight:.0%} {name} (alone, its MAE on held-out blocks is {error:.4f} m)")
        settings = member.settings | {"chosen_on_steps": len(data.cells)}
        members += [replace(member, weight=weight, settings=settings)] if weight else []
    return members, choices + (described if share else [])


def _in_all_folds(member: Fitted) -> Floats:
    return np.concatenate([member.held_out, *member.earlier])
