"""Trains ensembles: every member of every one at once, each on batches of its own."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from forebay_device.core.arrays import Bools, Singles
from forebay_device.features.planned import settings_only
from forebay_trainer.dataset.data import Examples, TrainingData
from forebay_trainer.dataset.devices import product_type
from forebay_trainer.models.ensemble.network import Ensemble, Layout, quantiles
from forebay_trainer.models.ensemble.orthogonal import Orthogonal
from forebay_trainer.models.ensemble.regression import regress
from forebay_trainer.models.ensemble.stack import Stack
from forebay_trainer.models.ensemble.variant import Variant
from forebay_trainer.models.fit import PinballSlopes, rising_and_falling, usual_size
from forebay_trainer.models.lessons import Draws, Lesson, Noise, resident, worthwhile_threads
from forebay_trainer.threads import one_blas_thread

_BATCH = 128
_EPOCHS = 30
_RATE, _RESUMED_RATE = 5e-3, 1.5e-3
_DROPOUT = 0.1
_AMPLITUDE = 0.4  # each example is made larger or smaller by a factor of about e to this
_SETTING_NOISE = 0.2
# Members in one computation. A CPU is slower once they outgrow its cache.
_MOST_ON_A_CPU, _MOST_ON_A_GPU = 32, 1_024


@dataclass(frozen=True)
class Design:
    """What a record's ensembles share: a layout of features, a size, and the work allowed."""

    data: TrainingData
    layout: Layout
    hidden: tuple[int, ...]
    most_steps: int


class EnsembleLesson(Lesson):
    """One ensemble, and the examples that are marked for its use."""

    def __init__(
        self,
        design: Design,
        variants: Sequence[Variant],
        examples: Examples,
        use: Bools,
        task: str,
        start: Mapping[str, Singles] | None = None,
    ) -> None:
        """`start` holds the weights of an ensemble to go on from."""
        data, layout, given = design.data, design.layout, examples.given
        epochs = data.settings.epochs or _EPOCHS
        super().__init__(data, task, epochs * max(use.sum() // _BATCH, 5), design.most_steps)
        self.variants, self.rate = variants, _RESUMED_RATE if start else _RATE
        rows, scale = given.arrays[0], given.scale[use, None]
        _, self.seen, linear, self.outlooks, self.controls = (
            part.numpy()[use] for part in layout.split(torch.from_numpy(rows))
        )
        target = (examples.truth[use] - given.offset[use, None]) / scale
        # Fitted beside the planned settings and then used without them, the regression gives the
        # level if all stays as it is set. Their effect is left to the part that keeps its sign.
        controlled, features = bool(self.controls.any()), linear
        if controlled:
            features = np.hstack([linear, settings_only(self.controls, data.horizon)])
        with one_blas_thread():
            regression = regress(features, target)
            missed, regression = target - features @ regression, regression[: layout.linear]
            regressed = linear @ regression
        lead_scale = np.minimum(usual_size(target), usual_size(missed))
        self.ensemble = Ensemble(
            layout, design.hidden, regression, variants, lead_scale, controlled
        ).eval()
        if start:
            for name, values in self.ensemble.named_parameters():
                # An export stores equal arrays once, and only layers that stay zero are equal.
                values.data = torch.tensor(start[name]) if name in start else 0 * values.data
        # Halfway between a loss in metres, which a few floods would rule, and a scaled one.
        weight = ~np.isnan(target) * np.sqrt(scale / scale.mean() / lead_scale / lead_scale.mean())
        aims = np.nan_to_num(target), regressed, weight / data.horizon / _BATCH
        self.aims = np.stack(aims, axis=1, dtype=np.float32)

    @property
    def kind(self) -> Hashable:
        ensemble = self.ensemble
        shape = ensemble.horizon, ensemble.widths, bool(ensemble.responses), ensemble.trust is None
        return self.data.device, self.steps, self.rate, shape

    @property
    def load(self) -> float:
        most = _MOST_ON_A_CPU if self.data.device.type == "cpu" else _MOST_ON_A_GPU
        return len(self.variants) / most

    @classmethod
    def learn_together(cls, lessons: Sequence[Self]) -> None:
        descend(lessons).put_back()


def descend(lessons: Sequence[EnsembleLesson]) -> Stack:
    """Their ensembles as one, trained. No step waits for the device, or sends it data."""
    first, variants = lessons[0], [variant for lesson in lessons for variant in lesson.variants]
    torch.manual_seed(first.seed)
    stack = Stack([lesson.ensemble for lesson in lessons], first.data.device)
    examples, slopes = _Resident(lessons, stack), PinballSlopes(first.data.device)
    settings = [[v.decay, v.on_regression] for v in variants]
    decay, on_regression = stack.lead_scale.new_tensor(settings).T[..., None, None]
    free = stack.free(variants)
    # The optimizer has no fused form on PyTorch's meta device, which tests stand in for a GPU.
    optimizer = torch.optim.Adam(stack.parameters(), betas=(0.9, 0.97), fused=not decay.is_meta)
    muon = Orthogonal(stack.hidden_weights(), [n for n, v in enumerate(variants) if v.muon])
    with worthwhile_threads(), first.data.bar(first.task, first.steps) as bar:
        for step in range(first.steps):
            rate = first.rate * rising_and_falling(step, first.steps)
            optimizer.param_groups[0]["lr"] = rate
            size, given, (came, regressed, counts) = examples.draw()
            output = quantiles(*stack.corrections(*given, examples.thin))
            optimizer.zero_grad()
            left = size * (came - on_regression * regressed)
            torch.autograd.backward(output, slopes(output, left, counts))
            muon.step(step, rate)
            optimizer.step()
            with torch.no_grad():
                kept = 1 - rate * decay
                for values, share, decays in free:
                    values.mul_(share * kept if decays else share)
            bar.update()
    return stack


class _Resident:
    """The lessons' examples on the device, where they stay."""

    def __init__(self, lessons: Sequence[EnsembleLesson], stack: Stack) -> None:
        device, self._stack = lessons[0].data.device, stack
        lengths, members = zip(*((len(e.seen), len(e.variants)) for e in lessons), strict=True)
        self._draws, product = Draws(lengths, members, device), product_type(device)
        self._seen = torch.zeros((sum(lengths), stack.seen), dtype=product, device=device)
        for rows, columns, lesson in zip(
            self._seen.split(lengths), stack.columns, lessons, strict=True
        ):
            rows[:, columns] = resident([lesson.seen], device, product)
        self._outlooks = resident([e.outlooks for e in lessons], device)
        self._controls = resident([e.controls[:, : stack.controls] for e in lessons], device)
        self._aims = resident([e.aims for e in lessons], device)
        length = 2 * sum(members) * _BATCH * max(stack.seen, *stack.widths, 256)
        kept = (torch.rand(length, device=device) > _DROPOUT) / (1 - _DROPOUT)
        self._kept = Noise(kept.to(product))
        self._normal = Noise(torch.randn(length // 4, device=device))

    def draw(self) -> tuple[Tensor, tuple[Tensor, Tensor, Tensor], Sequence[Tensor]]:
        """Events a little larger or smaller and in another setting: by how much, those, and aims.

        A record holds few floods, and the next will not be the size of any of them.
        """
        rows, stack = self._draws.rows(_BATCH), self._stack
        seen, outlooks, controls, aims = (
            values.index_select(0, rows).unflatten(0, (-1, _BATCH))
            for values in (self._seen, self._outlooks, self._controls, self._aims)
        )
        motion, setting = seen[..., stack.motion], seen[..., stack.setting]
        log_size = _AMPLITUDE * self._normal.like(seen[..., :1])
        # Near enough to asinh(size * sinh(motion)), and far quicker.
        motion.addcmul_(log_size.to(seen.dtype), motion.clamp(-1, 1), value=0.9)
        setting.addcmul_(self._normal.like(setting), stack.has_setting, value=_SETTING_NOISE)
        size = torch.exp(log_size)
        return size, (seen, outlooks.mul_(size), controls.mul_(size)), aims.unbind(2)

    def thin(self, values: Tensor) -> Tensor:
        return values * self._kept.like(values)
