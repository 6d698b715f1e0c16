"""Putting `linear` into a model."""

import torch
from torch import Tensor

from .operators import linear


class Linear(torch.nn.Linear):  # type: ignore[misc]
    """A torch.nn.Linear that calls `tilesweep_ops.linear`."""

    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


def swap_linears(model: torch.nn.Module) -> list[str]:
    """Make each plain torch.nn.Linear of a model call `linear`, and return their names.

    Only a layer's class changes, so its parameters, hooks and state_dict stay. Subclasses, layers
    whose `forward` was replaced, and weights of a subclass such as DTensor are left as they are.
    """
    swapped = {name: layer for name, layer in model.named_modules() if _is_plain(layer)}
    for layer in swapped.values():
        layer.__class__ = Linear
    return list(swapped)


def _is_plain(layer: torch.nn.Module) -> bool:
    return (
        type(layer) is torch.nn.Linear
        and "forward" not in vars(layer)
        and type(layer.weight) in (torch.nn.Parameter, Tensor)
    )
