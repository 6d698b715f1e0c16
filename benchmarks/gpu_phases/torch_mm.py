"""Finding a Python that has torch, and asking it for torch.mm's times."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field

from gpu_phases import time_torch_mm
from tilesweep.backends.nvidia.cards.gpus import CUDA, Gpus
from tilesweep.core.paths import without_folders
from tilesweep.core.problem import PLAIN_LAYOUTS, Op, Problem
from tilesweep.core.status import L2Cache
from tilesweep.measure.cards.leases import try_lease

_LIMIT_S = 90


@dataclass(frozen=True)
class TorchTimes:
    note: str
    """Which torch it was, or why times are missing."""
    times_us: dict[Problem, float] = field(default_factory=dict)


def time_torch(problems: Sequence[Problem], card_set: Gpus) -> TorchTimes:
    """Time the problems that torch.mm has, on the first free card. Trouble only makes a note."""
    if not (plain := list(filter(_is_plain, problems))):
        return TorchTimes("torch.mm has none of these problems.")
    if not (python := _python_with_torch()):
        return TorchTimes("No torch was found, in this Python or the python3 on $PATH.")
    card = next(card for card in card_set.cards if card.id in card_set.free)
    if not (lease := try_lease(card.lock)):
        return TorchTimes("torch.mm was not timed, since another sweep has the card.")
    listed = [vars(each.kind) | asdict(each.shape) for each in plain]
    request = json.dumps({"cold": card_set.l2_cache is L2Cache.COLD, "problems": listed})
    try:
        with lease:
            done = subprocess.run(
                [python, time_torch_mm.__file__, request],
                env=os.environ | {CUDA.variable: str(card.logical_id)},
                capture_output=True,
                text=True,
                errors="replace",
                timeout=_LIMIT_S,
            )
    except subprocess.TimeoutExpired:
        return TorchTimes(f"torch.mm was not timed: torch gave no answer in {_LIMIT_S} s.")
    if done.returncode:
        said = done.stderr.strip().splitlines() or [f"exit status {done.returncode}"]
        return TorchTimes(f"torch.mm was not timed: {without_folders(said[-1])}")
    answer = json.loads(done.stdout.splitlines()[-1])
    times_us = dict(zip(plain, answer["times_us"], strict=True))
    return TorchTimes(f"torch.mm is that of torch {answer['version']}.", times_us)


def _is_plain(problem: Problem) -> bool:
    kind = problem.kind
    return (
        kind.op is Op.GEMM and kind.dtype in time_torch_mm.DTYPES and kind.layout in PLAIN_LAYOUTS
    )


def _python_with_torch() -> str | None:
    """Try the python3 on $PATH too, since the checkout's .venv has no torch."""
    probe = "import importlib.util, sys; sys.exit(not importlib.util.find_spec('torch'))"
    for python in filter(None, (sys.executable, shutil.which("python3"))):
        if not subprocess.run([python, "-c", probe], capture_output=True).returncode:
            return python
    return None
