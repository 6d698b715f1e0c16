"""Runs the kernels on a GPU's current stream."""

from collections.abc import Sequence

import torch
from torch import Tensor

from . import library
from .library import Plan, Problem

TENSORS = "cuda"
ALIGNMENT = 16


def is_plain(tensor: Tensor) -> bool:
    return True


def holds_nz(matrices: Tensor) -> bool:
    return False


def create_plan(problem: Problem, device: torch.device, nearest: bool) -> Plan | str:
    with torch.cuda.device(device):
        return library.create_plan(problem, torch.cuda.current_device(), nearest)


def launch(plan: Plan, operands: Sequence[Tensor], outputs: Sequence[Tensor]) -> None:
    device = outputs[0].device
    with torch.cuda.device(device):
        # Once this is freed, torch gives its memory only to later work on the same stream.
        workspace = torch.empty(plan.workspace_bytes, dtype=torch.uint8, device=device)
        addresses = [each.data_ptr() for each in operands]
        stream = torch.cuda.current_stream().cuda_stream
        library.launch(plan, addresses, workspace.data_ptr(), stream)
