"""How many threadblocks an SM holds at once. The granularities are those of cuda_occupancy.h."""

import numpy as np

from tilesweep.families.family import Footprint, Ints
from tilesweep.families.rounding import cdiv, round_up
from tilesweep.hardware.gpu import REGISTERS_PER_SM, REGISTERS_PER_THREAD, THREADS_PER_WARP, Gpu

SCHEDULERS = 4
"""Each has a quarter of an SM's registers and arithmetic, and a warp stays with one."""
_REGISTER_STEP = 8


def warps_of(footprint: Footprint) -> Ints:
    warps: Ints = np.maximum(cdiv(footprint.threads, THREADS_PER_WARP), 1)
    return warps


def granted_registers(footprint: Footprint) -> Ints:
    """Return the registers that a thread gets if one block is to fit. It spills the rest."""
    lanes = round_up(warps_of(footprint), SCHEDULERS) * THREADS_PER_WARP
    most = REGISTERS_PER_SM // lanes // _REGISTER_STEP * _REGISTER_STEP
    return np.clip(footprint.registers, 1, np.minimum(most, REGISTERS_PER_THREAD))


def block_limits(footprint: Footprint, gpu: Gpu) -> dict[str, Ints]:
    """Return the blocks that each resource has room for. The least is the occupancy."""
    warps = warps_of(footprint)
    warp_registers = round_up(granted_registers(footprint), _REGISTER_STEP) * THREADS_PER_WARP
    reserved_bytes = gpu.shared_bytes_per_sm - gpu.shared_bytes_per_block
    step_bytes = 256 if gpu.capability < 80 else 128
    shared_bytes = round_up(footprint.shared_bytes + reserved_bytes, step_bytes)
    return {
        "shared memory": gpu.shared_bytes_per_sm // np.maximum(shared_bytes, 1),
        "registers": REGISTERS_PER_SM // SCHEDULERS // warp_registers * SCHEDULERS // warps,
        "threads": gpu.threads_per_sm // THREADS_PER_WARP // warps,
        "the limit on blocks": np.full_like(warps, gpu.blocks_per_sm),
    }
