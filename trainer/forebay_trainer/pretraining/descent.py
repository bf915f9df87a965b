"""Gradient descent on the pools: Muon for the matrices, with a warm-up, a plateau and a decay."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from forebay_device.core.settings import Table
from forebay_device.features.pretrained.output import combine
from forebay_device.series.quantiles import LEVELS
from forebay_trainer.dataset.devices import product_type
from forebay_trainer.models.networks.pretrained import BaseNetwork
from forebay_trainer.pretraining.examples import PER_SITE, simulated
from forebay_trainer.pretraining.pool import Batch, Pool
from forebay_trainer.pretraining.simulating import Order, Source

# The median counts most: it is the forecast.
_QUANTILE_WEIGHTS = (0.6, 0.6, 3.0, 0.6, 0.6)
_SITES_KEPT, _FIRST_SITES = 2_400, 0.06  # in each pool, and the share of a run's made at the start
_WARM_UP, _DECAY = 0.02, 0.7  # shares of the run


class Recipe(Table):
    """All that decides the weights, beside the starting point and any records."""

    seed: int = 0
    steps: int = 8_000
    batch: int = 2_048
    rate: float = 3e-3
    reuse: float = 3.0  # how many times an example is drawn, on average
    decay: float = 0.1
    noise: float = 0.0  # added to the features, so that the network leans on no fine detail


def sources(records: Source | None = None) -> list[Source]:
    """Simulated sites stay in beside a fleet's records, or what a gate does would be forgotten."""
    free, controlled = (partial(simulated, controlled=planned) for planned in (False, True))
    return [records or free, records or free, free, free, controlled]


class Descent:
    """One run. Its state is the network's and the optimizers'; examples follow from the seed."""

    def __init__(
        self,
        network: BaseNetwork,
        recipe: Recipe,
        device: torch.device,
        orders: Sequence[Order],
    ) -> None:
        """`orders` give the sites of each of the `sources`."""
        self.network, self.recipe, self.done = network.to(device), recipe, 0
        self._device, self._halved = device, product_type(device) == torch.bfloat16
        self._sites = math.ceil(recipe.steps * recipe.batch / len(orders) / recipe.reuse / PER_SITE)
        kept = min(_SITES_KEPT, self._sites)
        self._pools = [Pool(o, (recipe.seed, n), kept, device) for n, o in enumerate(orders)]
        matrices = [
            p for name, p in network.named_parameters() if p.ndim == 2 and "head" not in name
        ]
        others = [p for p in network.parameters() if all(p is not matrix for matrix in matrices)]
        self.optimizers = [
            torch.optim.Muon(matrices, weight_decay=recipe.decay, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW(
                others, betas=(0.9, 0.98), weight_decay=0.01, fused=device.type != "meta"
            ),
        ]

    def step(self) -> Tensor:
        """Takes one, and gives its loss."""
        recipe, progress = self.recipe, self.done / self.recipe.steps
        rng = np.random.default_rng([recipe.seed, self.done])
        made = math.ceil(self._sites * min(_FIRST_SITES + 1.05 * progress, 1))
        for pool in self._pools:
            pool.advance(made)
        batches = [pool.draw(recipe.batch // len(self._pools), rng) for pool in self._pools]
        rows = torch.cat([batch.rows for batch in batches])
        if recipe.noise:
            rows = _blurred(rows, recipe.noise, rng)
        with torch.autocast(self._device.type, torch.bfloat16, enabled=self._halved):
            outputs = self.network(rows)
        parts = map(_loss, outputs.chunk(len(batches)), batches, self._pools)
        loss = torch.stack(list(parts)).mean()
        self.network.zero_grad()
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
        share = min((self.done + 1) / recipe.steps / _WARM_UP, 1, (1 - progress) / _DECAY)
        for optimizer in self.optimizers:
            optimizer.param_groups[0]["lr"] = recipe.rate * share
            optimizer.step()
        self.done += 1
        return loss.detach()


def _blurred(rows: Tensor, noise: float, rng: np.random.Generator) -> Tensor:
    """Each row by its own amount, of `noise` on average. What a site lacks stays zero."""
    uniform = rng.random(rows.shape, np.float32) - 0.5
    uniform *= 2 * noise * math.sqrt(12) * rng.random((len(rows), 1), np.float32)
    return torch.addcmul(rows, torch.from_numpy(uniform).to(rows.device), rows.sign())


def _loss(output: Tensor, batch: Batch, pool: Pool) -> Tensor:
    responses = batch.responses if batch.responses.shape[1] else None
    miss = batch.truth[:, None] - combine(output, batch.outlooks, responses, pool.fine, pool.coarse)
    levels, emphasis = (miss.new_tensor(v)[:, None] for v in (LEVELS, _QUANTILE_WEIGHTS))
    slopes = (levels - (miss.detach() < 0).float()) * emphasis * batch.weights[:, None]
    return torch.mean(slopes * miss)
