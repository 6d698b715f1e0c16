"""What the vector cores do beside the cube cores, and the cycles that it takes.

In this order, they pad operands, widen B's tiles, run each block's epilogue, add up partial sums,
and go over whole rows of the result.
"""

from dataclasses import dataclass

import numpy as np

from tilesweep.backends.ascend.model.block import FRACTAL_ROW_BYTES, Block
from tilesweep.backends.ascend.model.reuse import output_bytes
from tilesweep.backends.ascend.model.traffic import Traffic, packed, whole_bursts
from tilesweep.backends.ascend.model.widths import widths_of
from tilesweep.core.problem import DType, Problem
from tilesweep.core.tensor import Tensor
from tilesweep.families.family import Family
from tilesweep.families.tile_use import Floats, for_all
from tilesweep.hardware.chip import ACCUMULATOR_BYTES, Chip

# A weight goes through fp16 and one more instruction. bf16 can only be made from fp32.
_WIDENING_BYTES, _WIDENING_BYTES_TO_BF16 = 4, 12


@dataclass(frozen=True)
class VectorWork:
    """An array has one value for all kernels, or one for each."""

    # Of one block.
    widened: Traffic
    """B in A's type, which the vector cores store and the cube core then loads."""
    widening_bytes: Floats
    """What the vector instructions that widen it pass over."""
    epilogue_bytes: Floats
    """Likewise, of the epilogue."""
    result_bytes: Floats
    """What the epilogue stores."""

    # Of the whole launch.
    padded_bytes: Floats
    """Of the operands that are rewritten first."""
    odd_bytes: Floats
    """Those of them whose rows are not whole blocks of 32 bytes."""
    row_bytes: Floats
    """The sums of the busiest vector core's rows, if the op needs whole rows at the end."""
    row_passes: Floats


def vector_work(block: Block, problem: Problem, chip: Chip, family: Family) -> VectorWork:
    shape, spec, area = problem.shape, problem.kind.op.spec, block.share.area
    to_pad = [each for each in problem.tensors if each.name.lower() in family.pads]
    outputs = max(problem.output_matrices * problem.used_rows * shape.n, 1)
    needs_rows = spec.vector_passes > 0 and spec.keeps_all_sums and not spec.pointwise
    own_rows = -(-shape.batch * problem.used_rows // (2 * chip.cube_cores)) if needs_rows else 0
    sums_bytes = area * ACCUMULATOR_BYTES if spec.vector_passes else for_all(0)
    widened, widening_bytes = _widening(block, problem, chip)
    return VectorWork(
        widened=widened,
        widening_bytes=widening_bytes,
        epilogue_bytes=sums_bytes * spec.vector_passes,
        result_bytes=sums_bytes * (output_bytes(problem) / outputs / ACCUMULATOR_BYTES),
        padded_bytes=block.design.padding * sum(x.bytes for x in to_pad),
        odd_bytes=block.design.padding * sum(x.bytes for x in to_pad if _has_odd_rows(x)),
        row_bytes=for_all(own_rows * shape.n * ACCUMULATOR_BYTES),
        row_passes=for_all(spec.vector_passes),
    )


def _widening(block: Block, problem: Problem, chip: Chip) -> tuple[Traffic, Floats]:
    """Return the traffic of a block's widened B, and the bytes of the passes that make it."""
    kind, width = problem.kind, widths_of(problem)[1]
    if not width.is_widened:
        return whole_bursts(for_all(0), chip.burst_bytes), for_all(0)
    bytes_ = block.whole_n * block.depth_bytes
    each = _WIDENING_BYTES_TO_BF16 if kind.dtype is DType.BF16 else _WIDENING_BYTES
    passed = bytes_ * (each / width.multiplied)
    if kind.layout.b_nz:
        return whole_bursts(bytes_, chip.burst_bytes), passed
    row = block.tile.n if kind.layout.b_row_major else block.tile.k
    return packed(bytes_, row * width.multiplied, chip.burst_bytes), passed


def _has_odd_rows(matrix: Tensor) -> bool:
    return matrix.shape[matrix.order[-1]] * matrix.dtype.bits % (8 * FRACTAL_ROW_BYTES) > 0


def handover_cycles(chip: Chip) -> float:
    """Return the cycles of a flag to another core, a load and a store."""
    return 3 * chip.transfer_latency_cycles + 2 * chip.transfer_start_cycles


def cycles_per_byte(chip: Chip) -> float:
    """Return what a byte of whole bursts in L2 costs a core."""
    return 1 / chip.port_bytes_per_cycle + chip.request_cycles / chip.burst_bytes


def padding_cycles(work: VectorWork, missed: Floats, chip: Chip) -> Floats:
    own = (2 * cycles_per_byte(chip) + missed / chip.miss_bytes_per_cycle) / (2 * chip.cube_cores)
    shared = np.maximum(missed / chip.hbm_bytes_per_cycle, 1 / chip.l2_write_bytes_per_cycle)
    moving = np.maximum(
        work.padded_bytes * np.maximum(own, shared), work.odd_bytes / chip.odd_rows_bytes_per_cycle
    )
    waiting = missed * chip.hbm_latency_cycles + 2 * handover_cycles(chip)
    return np.where(work.padded_bytes > 0, moving + waiting, 0)


def epilogue_cycles(work: VectorWork, area: Floats, chip: Chip) -> Floats:
    """Return those of one block, which two vector cores share."""
    if not work.epilogue_bytes.any():
        return for_all(0)
    moving = (area * ACCUMULATOR_BYTES + work.result_bytes) * cycles_per_byte(chip)
    each = (moving + work.epilogue_bytes / chip.vector_bytes_per_cycle) / 2 + handover_cycles(chip)
    return np.where(work.epilogue_bytes > 0, each, 0)


def summing_cycles(partial_blocks: Floats, area: Floats, chip: Chip) -> Floats:
    if not partial_blocks.any():
        return for_all(0)
    per_byte = max(1 / chip.l2_read_bytes_per_cycle, cycles_per_byte(chip) / (2 * chip.cube_cores))
    moving = partial_blocks * area * (ACCUMULATOR_BYTES * per_byte)
    waiting = handover_cycles(chip) + np.minimum(partial_blocks, 4) * chip.transfer_latency_cycles
    return np.where(partial_blocks > 0, moving + waiting, 0)


def row_cycles(work: VectorWork, chip: Chip) -> Floats:
    """Return those of going over whole rows, once all cores have stored their parts of them."""
    per_byte = cycles_per_byte(chip) + work.row_passes / chip.vector_bytes_per_cycle
    return np.where(work.row_bytes > 0, work.row_bytes * per_byte + handover_cycles(chip), 0)
