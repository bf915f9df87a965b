"""Low-rank additions to a network's frozen matrices (LoRA: Hu et al., 2021).

They are few weights to fit to a short record. They also survive the export, where small changes to
the matrices themselves would be rounded back to the int8 values that they started from.
"""

import copy
from collections.abc import Sequence
from typing import TypeVar, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

Network = TypeVar("Network", bound=nn.Module)

_LEARNT = ("down", "up", "bias")


class Adapted(nn.Module):
    """A linear layer whose matrix stays as it is, with a correction that starts at zero."""

    def __init__(self, layer: nn.Linear, rank: int) -> None:
        super().__init__()
        self.weight, self.bias = layer.weight.requires_grad_(False), layer.bias
        self.down = nn.Parameter(torch.randn(rank, layer.in_features) / layer.in_features**0.5)
        self.up = nn.Parameter(torch.zeros(layer.out_features, rank))

    def forward(self, given: Tensor) -> Tensor:
        correction = functional.linear(functional.linear(given, self.down), self.up)
        return functional.linear(given, self.weight, self.bias) + correction


def with_adapters(network: Network, rank: int) -> Network:
    """A copy that gives the same outputs, and in which only the adapters and biases can learn."""
    network = copy.deepcopy(network)
    for name, layer in list(network.named_modules()):
        if isinstance(layer, nn.Linear):
            network.set_submodule(name, Adapted(layer, rank))
    return network


@torch.no_grad()
def averaged(copies: Sequence[Network]) -> Network:
    """One network whose correction of each layer is the mean of theirs."""
    mean = copy.deepcopy(copies[0])
    for layer, *same in zip(*(network.modules() for network in (mean, *copies)), strict=True):
        if isinstance(layer, Adapted):
            own = [other for other in same if isinstance(other, Adapted)]
            layer.down = nn.Parameter(torch.cat([other.down for other in own]))
            layer.up = nn.Parameter(torch.cat([other.up for other in own], dim=1) / len(own))
            layer.bias = nn.Parameter(torch.stack([other.bias for other in own]).mean(0))
    return mean


class SideBySide(nn.Module):
    """Adapted copies of one layer. The rows that it is given are each copy's in turn."""

    weight: Tensor

    def __init__(self, copies: Sequence[Adapted], product: torch.dtype) -> None:
        """The matrix that they share is kept in the type that products are made in."""
        super().__init__()
        self._copies = tuple(copies)
        self.register_buffer("weight", copies[0].weight.to(product))
        self.down, self.up, self.bias = (
            nn.Parameter(torch.stack([getattr(each, name) for each in copies])) for name in _LEARNT
        )

    def forward(self, given: Tensor) -> Tensor:
        given = given.to(self.weight.dtype)
        down, up, bias = (values.to(given.dtype) for values in (self.down, self.up, self.bias))
        narrow = given.unflatten(0, (len(down), -1)) @ down.mT
        correction = torch.baddbmm(bias[:, None], narrow, up.mT).flatten(0, 1)
        return torch.addmm(correction, given, self.weight.T)

    @torch.no_grad()
    def put_back(self) -> None:
        """Gives each copy what it has learnt here."""
        for name in _LEARNT:
            for each, values in zip(self._copies, getattr(self, name).cpu(), strict=True):
                getattr(each, name).copy_(values)


def side_by_side(copies: Sequence[Network], product: torch.dtype) -> Network:
    """One network that trains them all."""
    network = copy.deepcopy(copies[0])
    for name, layer in list(network.named_modules()):
        if isinstance(layer, Adapted):
            own = [cast(Adapted, each.get_submodule(name)) for each in copies]
            network.set_submodule(name, SideBySide(own, product))
    return network
