"""Fine-tunes the base model to one record, gently enough that it keeps what it knows of floods."""

from collections.abc import Hashable, Sequence
from typing import Self

import numpy as np
import torch
from torch import nn

from forebay_device.core.arrays import Bools
from forebay_device.features.pretrained import PretrainedInput, PretrainedInputs
from forebay_device.features.pretrained.output import combine, every_lead
from forebay_device.series.windows import Windows
from forebay_trainer.dataset.data import Examples, Fitted, TrainingData
from forebay_trainer.dataset.devices import product_type
from forebay_trainer.dataset.running import forecasts
from forebay_trainer.models.base import base_network
from forebay_trainer.models.ensemble.faults import with_faults
from forebay_trainer.models.fit import PinballSlopes, rising_and_falling, usual_size
from forebay_trainer.models.lessons import Draws, Lesson, Noise, learn, resident, worthwhile_threads
from forebay_trainer.models.networks.adapters import (
    SideBySide,
    averaged,
    side_by_side,
    with_adapters,
)
from forebay_trainer.models.networks.pretrained import BaseNetwork

_MOST_EXAMPLES = 24_000
_MOST_VALUES = 60_000_000  # examples times their width, so that memory stays bounded
_BATCH = 256
_FAULTY_SHARE = 0.1
_RATE, _EPOCHS, _MOST_STEPS, _RANK = 8e-4, 6, 300, 8
_DROPOUT = 0.2  # of the inputs
_MOST_ON_A_CPU, _MOST_ON_A_GPU = 8, 256  # copies in one computation


def tuned(data: TrainingData, folds: int) -> Fitted:
    """One copy is tuned for each fold, without that fold's block, and the copies are averaged.

    Copies that start from one model stay close enough to average (Wortsman et al., 2022), and
    between them they have seen the whole record.
    """
    inputs = PretrainedInputs(known_ahead=data.settings.known_ahead)
    cells = data.sample(data.cells, min(_MOST_EXAMPLES, _MOST_VALUES // (800 + 35 * data.horizon)))
    rng = np.random.default_rng(data.settings.seed)
    examples = data.examples(inputs, cells, lambda w: _as_in_service(w, data, rng))
    shipped, blocks = base_network(data.settings), data.folds(folds)
    lessons = [TuningLesson(shipped, examples, fold.is_apart(cells), data) for fold in blocks]
    learn(lessons)
    copies = [lesson.network for lesson in lessons]
    judged = [data.examples(inputs, fold.judged) for fold in blocks]
    held_out, *earlier = (forecasts([c], block) for c, block in zip(copies, judged, strict=True))
    return Fitted("tuned-base", inputs, [averaged(copies)], judged[0], held_out, earlier)


class TuningLesson(Lesson):
    """A copy of the base model, and the examples that are marked for its use."""

    def __init__(
        self, start: BaseNetwork, examples: Examples, use: Bools, data: TrainingData
    ) -> None:
        steps = (data.settings.epochs or _EPOCHS) * use.sum() // _BATCH
        super().__init__(data, "tuning the base model", steps, _MOST_STEPS)
        assert isinstance(examples.given, PretrainedInput)
        self.network, self.given, self.use = with_adapters(start, _RANK), examples.given, use
        scale = self.given.scale[:, None]
        target = (examples.truth - self.given.offset[:, None]) / scale
        # Between a loss in metres, which a few floods would rule, and a scaled one.
        weight = ~np.isnan(target) * (scale / scale.mean()) ** 0.75 / np.sqrt(usual_size(target))
        self.aims = np.stack([np.nan_to_num(target), weight], axis=1, dtype=np.float32)

    @property
    def kind(self) -> Hashable:
        data = self.data
        shape = data.horizon, self.given.responses is None
        return data.device, data.settings.base, self.steps, shape

    @property
    def load(self) -> float:
        return 1 / (_MOST_ON_A_CPU if self.data.device.type == "cpu" else _MOST_ON_A_GPU)

    @classmethod
    def learn_together(cls, lessons: Sequence[Self]) -> None:
        for layer in descend(lessons).modules():
            if isinstance(layer, SideBySide):
                layer.put_back()


def descend(lessons: Sequence[TuningLesson]) -> nn.Module:
    """Their copies as one network, tuned. No step waits for the device, or sends it data."""
    first, device = lessons[0], lessons[0].data.device
    torch.manual_seed(first.seed)
    product, slopes = product_type(device), PinballSlopes(device)
    rows = resident([each.given.arrays[0][each.use] for each in lessons], device, product)
    aims = resident([each.aims[each.use] for each in lessons], device)
    outlooks = resident([each.given.outlooks[each.use] for each in lessons], device)
    planned = [r[each.use] for each in lessons if (r := each.given.responses) is not None]
    paths = outlooks, resident(planned, device) if planned else None
    leads = [resident([weights], device) for weights in every_lead(first.data.horizon)]
    draws = Draws([each.use.sum() for each in lessons], [1] * len(lessons), device)
    chances = torch.rand(4 * len(lessons) * _BATCH * rows.shape[1], device=device)
    kept = Noise((chances > _DROPOUT).to(product))

    network = side_by_side([each.network for each in lessons], product).to(device)
    free = list(network.parameters())
    optimizer = torch.optim.Adam(free, betas=(0.9, 0.98), fused=not rows.is_meta)
    with worthwhile_threads(), first.data.bar(first.task, first.steps) as bar:
        for step in range(first.steps):
            optimizer.param_groups[0]["lr"] = _RATE * rising_and_falling(step, first.steps)
            batch = draws.rows(_BATCH)
            given, drawn = rows.index_select(0, batch), aims.index_select(0, batch)
            own = (path if path is None else path.index_select(0, batch) for path in paths)
            quantiles = combine(network(given.mul_(kept.like(given))), *own, *leads)
            optimizer.zero_grad()
            torch.autograd.backward(quantiles, slopes(quantiles, *drawn.unbind(1)))
            _clip_each([values.grad for values in free if values.grad is not None])
            optimizer.step()
            bar.update()
    return network


def _clip_each(gradients: Sequence[torch.Tensor]) -> None:
    """Holds the length of each copy's whole gradient to 1."""
    whole = torch.cat([gradient.flatten(1) for gradient in gradients], dim=1)
    share = 1 / (torch.linalg.vector_norm(whole, dim=1) + 1e-6).clamp(min=1)
    for gradient in gradients:
        gradient.mul_(share.view(-1, *[1] * (gradient.ndim - 1)))


def _as_in_service(windows: Windows, data: TrainingData, rng: np.random.Generator) -> Windows:
    """Some with faults, and some with no plan or no weather, so that it stays good without them."""
    faulty = with_faults(windows, data, rng)
    chosen = rng.random(len(windows)) < _FAULTY_SHARE
    faulty.values[~chosen], faulty.plan[~chosen] = windows.values[~chosen], windows.plan[~chosen]
    no_plan, no_weather = rng.random((2, len(windows), 1)) < [[[0.5]], [[0.2]]]
    faulty.plan[np.where(data.controls, no_plan, no_weather)] = np.nan
    return faulty
