"""The baseline of `matmul_api`: the starting point that AscendC's page on TCubeTiling advises.

The page says nothing of the split over cores. That is ours, and none of this is CANN's GetTiling.
"""

from tilesweep.core.problem import Problem
from tilesweep.families.ascendc.matmul_api_tiling import share
from tilesweep.families.rounding import cdiv
from tilesweep.hardware.chip import ACCUMULATOR_BYTES, Chip

_BASE_M, _BASE_N, _BASE_K = 128, 256, 64


def tile(
    cores: tuple[int, int] = (1, 1),
    base: tuple[int, int] = (_BASE_M, _BASE_N),
    steps: tuple[int, int, int] = (1, 1, 4),
) -> dict[str, int]:
    """Return a tiling's axes. `steps` are along M, N and K. L1, L0A and L0B have two buffers."""
    step_m, step_n, step_k = steps
    return {
        **{"cores_m": cores[0], "cores_n": cores[1]},
        **{"base_m": base[0], "base_n": base[1], "base_k": _BASE_K},
        **{"step_m": step_m, "step_n": step_n, "step_ka": step_k, "step_kb": step_k},
        **{"depth_a1": 2 * step_m * step_k, "depth_b1": 2 * step_n * step_k},
        **{"iterate_order": 0, "db_l0a": 2, "db_l0b": 2, "db_l0c": 1},
    }


def heuristic(problem: Problem, chip: Chip) -> dict[str, int]:
    shape = problem.shape
    cores = _split(shape.m, shape.n, chip.cube_cores)
    rows, columns = share(shape.m, cores[0]), share(shape.n, cores[1])
    base_m, base_n = min(_BASE_M, cdiv(rows, 16) * 16), min(_BASE_N, cdiv(columns, 16) * 16)
    room_bytes = chip.l1_bytes - problem.kind.op.has_bias * base_n * ACCUMULATOR_BYTES

    def fits(step_m: int, step_n: int, step_k: int) -> bool:
        elements = (step_m * base_m + step_n * base_n) * step_k * _BASE_K
        return 2 * elements * problem.kind.dtype.bytes <= room_bytes

    step_m, step_n, step_k = 1, 1, cdiv(shape.k, _BASE_K)
    if fits(1, 1, step_k):
        if fits(down := cdiv(rows, base_m), 1, step_k):
            step_m = down
        if fits(step_m, across := cdiv(columns, base_n), step_k):
            step_n = across
    else:
        # A power of two, so that loads along K start where bursts do.
        step_k = 1
        while fits(1, 1, 2 * step_k):
            step_k *= 2
    return tile(cores, (base_m, base_n), (step_m, step_n, step_k))


def _split(m: int, n: int, cores: int) -> tuple[int, int]:
    """Choose the split whose busiest core loads the least, and then computes the least."""

    def cost(split: tuple[int, int]) -> tuple[int, int, int]:
        rows, columns = share(m, split[0]), share(n, split[1])
        loads = rows * cdiv(columns, _BASE_N) + columns * cdiv(rows, _BASE_M)
        return loads, rows * columns, split[0] * split[1]

    splits = ((i, j) for i in range(1, cores + 1) for j in range(1, cores // i + 1))
    return min(splits, key=cost)
