"""The examples in memory. New sites keep replacing the oldest, so that few are seen often."""

from concurrent.futures import Future
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from forebay_device.features.pretrained.output import KNOTS, NEAR, interpolation
from forebay_trainer.pretraining.examples import PER_SITE, Examples
from forebay_trainer.pretraining.simulating import WORKERS, Order

_AHEAD = 3 + WORKERS  # sites on order
_LARGEST_HALF = 6e4


class Batch(NamedTuple):
    """The examples of one training step."""

    rows: Tensor
    outlooks: Tensor
    responses: Tensor
    truth: Tensor
    weights: Tensor


class Pool:
    """Examples that share their leads. The same seed always gives the same sites."""

    def __init__(
        self, order: Order, seed: tuple[int, ...], sites: int, device: torch.device
    ) -> None:
        self._order, self._seed, self._sites, self._device = order, seed, sites, device
        # Each pool has its own far leads, between the knots, so that interpolating is learnt too.
        far = np.random.default_rng(seed).integers(KNOTS[NEAR - 1 : -1] + 1, KNOTS[NEAR:] + 1)
        self.leads = np.concatenate([KNOTS[:NEAR], far])
        self.fine, self.coarse = (torch.from_numpy(m).to(device) for m in interpolation(self.leads))
        self._arrays: list[Tensor] = []
        self._ordered: dict[int, Future[Examples]] = {}
        self._made = 0

    def advance(self, sites: int) -> None:
        """Brings it to where so many sites have been made. Those since replaced are skipped."""
        for site in range(max(self._made, sites - self._sites), sites):
            self._ordered = {
                coming: self._ordered.get(coming) or self._order([*self._seed, coming], self.leads)
                for coming in range(site, site + _AHEAD)
            }
            examples = self._ordered[site].result()
            if not self._arrays:
                shapes = [(self._sites * PER_SITE, *array.shape[1:]) for array in examples]
                self._arrays = [
                    torch.empty(s, dtype=torch.half, device=self._device) for s in shapes
                ]
            start, rows = site % self._sites * PER_SITE, np.arange(PER_SITE) % len(examples.rows)
            for kept, array in zip(self._arrays, examples, strict=True):
                new = array[rows].clip(-_LARGEST_HALF, _LARGEST_HALF)
                kept[start : start + PER_SITE] = torch.from_numpy(new)
        self._made = max(self._made, sites)

    def draw(self, count: int, rng: np.random.Generator) -> Batch:
        rows = rng.integers(min(self._made, self._sites) * PER_SITE, size=count)
        chosen = torch.from_numpy(rows).to(self._device)
        return Batch(*(array.index_select(0, chosen).float() for array in self._arrays))
