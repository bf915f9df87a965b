"""Several ensembles as one, though their records have different channels.

Each part of a row is as wide as the widest. A member's weights and inputs there are zero. A zero
input gives its weight no gradient, so each member learns just what it would have alone.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from forebay_trainer.models.ensemble.network import Ensemble, Layer, Members
from forebay_trainer.models.ensemble.variant import Variant
from forebay_trainer.models.lessons import joined, places


class Stack(Members):
    """Copies of ensembles that have the same horizon and hidden layers, on a device."""

    def __init__(self, ensembles: Sequence[Ensemble], device: torch.device) -> None:
        first, layouts = ensembles[0], [ensemble.layout for ensemble in ensembles]
        widths = np.array([(each.motion, each.setting, each.place) for each in layouts])
        ends = widths.max(0).cumsum().tolist()
        starts, self.seen = [0, *ends[:-1]], ends[-1]
        self.motion, self.setting, self._place = map(slice, starts, ends)
        self._sizes = [len(ensemble.head.bias) for ensemble in ensembles]
        responses = max(ensemble.responses for ensemble in ensembles)
        outlooks = max(each.outlooks for each in layouts) if first.trust else 0
        scales = [
            e.lead_scale.expand(n, 1, -1) for e, n in zip(ensembles, self._sizes, strict=True)
        ]
        super().__init__(
            sum(self._sizes), (self.seen, *first.widths), torch.cat(scales), outlooks, responses
        )
        self.to(device)
        self.controls, self._ensembles = responses * self.horizon, tuple(ensembles)
        # Where each ensemble's own inputs lie.
        self.columns = [
            torch.cat([torch.arange(at, at + n) for at, n in zip(starts, own, strict=True)])
            for own in widths.tolist()
        ]
        settings = torch.from_numpy(widths[:, 1].repeat(self._sizes))[:, None, None]
        self.has_setting = (torch.arange(ends[1] - ends[0]) < settings).float().to(device)
        for whole, parts in self._matched():
            if whole is self._first_weights:
                parts = [self._spread(*pair) for pair in zip(parts, self.columns, strict=True)]
            whole.data = joined(parts, device, torch.float32)

    @torch.no_grad()
    def put_back(self) -> None:
        """Gives each ensemble its members' weights."""
        found = [(whole is self._first_weights, whole.cpu(), own) for whole, own in self._matched()]
        for is_first, whole, parts in found:
            for part, stretch, columns in zip(
                parts, whole.split(self._sizes), self.columns, strict=True
            ):
                part.copy_(places(stretch[:, columns] if is_first else stretch, [part])[0])

    def hidden_weights(self) -> list[tuple[Tensor, Tensor]]:
        """Each hidden layer's, with the longer side of each member's own matrix."""
        found: list[tuple[Tensor, Tensor]] = []
        for whole, parts in list(self._matched())[: 2 * len(self.hidden) : 2]:
            sides = np.repeat([max(part.shape[1:]) for part in parts], self._sizes)
            found.append((whole, whole.new_tensor(sides)))
        return found

    def free(self, variants: Sequence[Variant]) -> list[tuple[Tensor, Tensor, bool]]:
        """Parameters, 1 where a member's variant has them and else 0, and whether they decay."""
        has = [[v.placed, v.deep, v.outlooks] for v in variants]
        placed, deep, outlooks = self.lead_scale.new_tensor(has).T[..., None, None]
        reads = placed.new_ones(len(variants), self.seen, 1)
        reads[:, self._place] = placed
        free = [(self._first_weights, reads, True)]
        free += [(self.head.weight, torch.ones_like(deep), True)] if self.hidden else []
        for layer, share in [*((layer, deep) for layer in self.hidden[1:]), (self.trust, outlooks)]:
            if isinstance(layer, Layer):
                free += [(layer.weight, share, True), (layer.bias, share, False)]
        return free

    @property
    def _first_weights(self) -> Tensor:
        return next(self.parameters())

    def _matched(self) -> Iterator[tuple[nn.Parameter, Sequence[Tensor]]]:
        """Each parameter, with the ensembles' own."""
        own = zip(*(ensemble.parameters() for ensemble in self._ensembles), strict=True)
        return zip(self.parameters(), own, strict=True)

    @torch.no_grad()
    def _spread(self, weights: Tensor, columns: Tensor) -> Tensor:
        spread = weights.new_zeros(len(weights), self.seen, weights.shape[2])
        return spread.index_copy_(1, columns, weights)
