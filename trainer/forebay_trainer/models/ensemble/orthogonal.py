"""Muon (Jordan et al., 2024), for some members of an ensemble: momentum, made orthogonal.

It learns a weak pattern as fast as a strong one, so its members err differently from Adam's.
PyTorch's own takes one matrix at a time, and always in bfloat16, which many CPUs run slowly.
"""

import torch
from torch import Tensor

from forebay_trainer.dataset.devices import product_type

_MOMENTUM = 0.96
_EVERY = 3  # steps between moves, since orthogonalising costs more than a step
_SIZE = 0.3  # of a move, beside Adam's
_NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)


class Orthogonal:
    """The Muon optimizer, for the hidden layers of the chosen members."""

    def __init__(self, weights: list[tuple[Tensor, Tensor]], members: list[int]) -> None:
        """With each layer's weights comes the longer side of each member's matrix."""
        self._layers = []
        for weight, sides in weights if members else []:
            chosen = torch.tensor(members, device=weight.device)
            size = _SIZE * sides[chosen, None, None].sqrt()
            self._layers.append((weight, chosen, size, torch.zeros_like(weight[chosen])))

    @torch.no_grad()
    def step(self, step: int, rate: float) -> None:
        """Takes its members' gradients, leaving none for the other optimizer."""
        for weight, chosen, size, momentum in self._layers:
            assert weight.grad is not None
            gradient = weight.grad.index_select(0, chosen)
            weight.grad.index_fill_(0, chosen, 0)
            momentum.lerp_(gradient, 1 - _MOMENTUM)
            if step % _EVERY == 0:
                move = size * _orthogonal(gradient.lerp_(momentum, 0.9))
                weight.index_add_(0, chosen, move, alpha=-rate)


def _orthogonal(matrices: Tensor) -> Tensor:
    a, b, c = _NEWTON_SCHULZ
    x: Tensor = matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-12)
    x = x.to(product_type(x.device))
    for _ in range(5):
        gram = x.mT @ x
        x = torch.baddbmm(x, x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), beta=a)
    return x
