"""The training loop: networks whose outputs are summed, fitted together, stopping early."""

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from forebay_device.core.arrays import Floats
from forebay_device.series.quantiles import LEVELS
from forebay_trainer.dataset.data import Examples, TrainingData
from forebay_trainer.dataset.running import EVALUATION_BATCH

_WARM_UP = 0.05
_QUANTILE_WEIGHTS = (1, 1, 3, 1, 1)


def pinball(output: Tensor, target: Tensor) -> Tensor:
    """The loss of each (issue, lead), averaged over the quantiles."""
    miss = target[..., None] - output
    levels = miss.new_tensor(LEVELS)
    return (levels * miss + torch.relu(-miss)).mean(-1)


def mean_pinball(output: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    return (pinball(output, target) * weight).mean()


class PinballSlopes:
    """The gradient of the pinball loss of (..., quantile, lead), which costs less than the loss.

    The median counts most: it is the forecast.
    """

    def __init__(self, device: torch.device) -> None:
        both = torch.tensor(np.array([LEVELS, _QUANTILE_WEIGHTS]), dtype=torch.float32)
        self._levels, self._emphasis = both.to(device)[..., None]

    @torch.no_grad()
    def __call__(self, quantiles: Tensor, target: Tensor, weight: Tensor) -> Tensor:
        above = (quantiles - target[..., None, :]).gt_(0)
        return above.sub_(self._levels).mul_(self._emphasis).mul_(weight[..., None, :])


def rising_and_falling(step: int, steps: int) -> float:
    """The share of the learning rate to use at this step."""
    return min((step + 1) / steps / _WARM_UP, (1 - step / steps) / (1 - _WARM_UP), 1)


def usual_size(errors: Floats) -> Floats:
    """(lead,): the mean size of those errors (issue, lead) that are known."""
    known = ~np.isnan(errors)
    return np.asarray(np.abs(np.nan_to_num(errors)).sum(0) / known.sum(0).clip(1) + 1e-3)


@dataclass(frozen=True)
class Schedule:
    """How long and how fast networks are trained, and by which loss."""

    epochs: int
    batch: int
    rate: float | Sequence[float]  # one for all networks, or one for each
    patience: int | None = None  # epochs without a better validation loss; None never stops early
    decay: Callable[[float], float] = lambda done: (1 + math.cos(math.pi * done)) / 2
    weight_decay: float = 0.0
    loss: Callable[[Tensor, Tensor, Tensor], Tensor] = mean_pinball
    settable: bool = True  # the settings' `epochs`, if given, replaces this one


@dataclass(frozen=True)
class Tensors:
    """Examples on the training device, where they stay."""

    arrays: list[Tensor]
    target: Tensor  # in the networks' own scale; 0 where missing
    weight: Tensor  # makes the loss one in metres; 0 where missing

    @classmethod
    def of(cls, examples: Examples, device: torch.device) -> "Tensors":
        given = examples.given
        target = (examples.truth - given.offset[:, None]) / given.scale[:, None]
        weight = ~np.isnan(target) * given.scale[:, None] / given.scale.mean()
        *arrays, target_on, weight_on = (
            torch.as_tensor(array, dtype=torch.float32).to(device)
            for array in (*given.arrays, np.nan_to_num(target), weight)
        )
        return cls(arrays, target_on, weight_on)

    def loss(self, networks: Sequence[nn.Module], rows: Tensor, schedule: Schedule) -> Tensor:
        outputs = [net(array[rows]) for net, array in zip(networks, self.arrays, strict=True)]
        return schedule.loss(torch.stack(outputs).sum(0), self.target[rows], self.weight[rows])


def fit(
    networks: Sequence[nn.Module],
    train: Examples,
    validation: Examples,
    schedule: Schedule,
    data: TrainingData,
    task: str,
) -> int:
    """Leaves the networks on the CPU, at their best epoch if stopping early. Returns that epoch."""
    together = nn.ModuleList(networks).to(data.device)
    learn, check = Tensors.of(train, data.device), Tensors.of(validation, data.device)
    rates = np.broadcast_to(schedule.rate, len(networks)).tolist()
    groups = [{"params": n.parameters(), "lr": r} for n, r in zip(networks, rates, strict=True)]
    optimizer = torch.optim.AdamW(groups, weight_decay=schedule.weight_decay, fused=True)
    epochs = (schedule.settable and data.settings.epochs) or schedule.epochs
    steps = epochs * math.ceil(len(train) / schedule.batch)
    decay = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: schedule.decay(step / steps))

    best, best_epoch, best_state = math.inf, epochs, None
    with data.bar(task, steps) as bar:
        for epoch in range(1, epochs + 1):
            together.train()
            for rows in torch.randperm(len(train), device=data.device).split(schedule.batch):
                optimizer.zero_grad()
                torch.autograd.backward(learn.loss(networks, rows, schedule))
                optimizer.step()
                decay.step()
                bar.update()
            together.eval()
            if schedule.patience is None:
                continue
            with torch.no_grad():
                parts = torch.arange(len(validation), device=data.device).split(EVALUATION_BATCH)
                loss = float(
                    sum(check.loss(networks, rows, schedule) * len(rows) for rows in parts)
                )
            bar.set_postfix(validation=f"{loss / len(validation):.4f}")
            if loss < best:
                best, best_epoch, best_state = loss, epoch, copy.deepcopy(together.state_dict())
            elif epoch - best_epoch >= schedule.patience:
                break
    if best_state:
        together.load_state_dict(best_state)
    together.cpu()
    return best_epoch
