"""Maps the axes of `matmul_api` to a `TCubeTiling`, to constraints, and to the model's tile."""

from collections.abc import Mapping
from dataclasses import replace

from tilesweep.core.problem import DType, Layout, Problem
from tilesweep.families.ascendc.structs import cube
from tilesweep.families.ascendc.structs.cube_rules import RANGES, RULES, Rule, Tiling, l1_bytes
from tilesweep.families.family import Bools, Constraint, Ints, Target
from tilesweep.families.rounding import Values, cdiv
from tilesweep.hardware.chip import ACCUMULATOR_BYTES, Chip

AXIS_OF = {
    **{"baseM": "base_m", "baseN": "base_n", "baseK": "base_k"},
    **{"stepM": "step_m", "stepN": "step_n", "stepKa": "step_ka", "stepKb": "step_kb"},
    **{"depthA1": "depth_a1", "depthB1": "depth_b1", "iterateOrder": "iterate_order"},
    **{"dbL0A": "db_l0a", "dbL0B": "db_l0b", "dbL0C": "db_l0c"},
}
"""The fields that are axes."""


def usage_of(dtype: DType, layout: Layout = Layout.RR) -> cube.MatmulUsage:
    """Return how our kernel declares its `Matmul` object."""
    return replace(cube.MatmulUsage.of(dtype, layout, cube.Template.MDL), intrinsics_check=True)


def least(a: Values, b: Values) -> Values:
    """Take the minimum of integers or arrays, without importing numpy."""
    return a + (b - a) * (b < a)


def share(size: int, cores: Values) -> Values:
    """Return a core's part of M or N: an equal one, in whole fractals."""
    return least(cdiv(size, 16 * cores) * 16, size)


def _from_problem(problem: Problem) -> dict[str, int]:
    m, n, k = problem.shape.m, problem.shape.n, problem.shape.k
    return {"M": m, "N": n, "Ka": k, "Kb": k, "singleCoreK": k, "isBias": problem.kind.op.has_bias}


def _tiling(tile: Mapping[str, Values], problem: Problem) -> Tiling:
    m, n = problem.shape.m, problem.shape.n
    rows, columns = share(m, tile["cores_m"]), share(n, tile["cores_n"])
    return {
        **_from_problem(problem),
        **{field: tile[axis] for field, axis in AXIS_OF.items()},
        "singleCoreM": rows,
        "singleCoreN": columns,
        "usedCoreNum": cdiv(m, rows) * cdiv(n, columns),
    }


def fill(tile: Mapping[str, int], problem: Problem, _: Chip) -> tuple[int, ...]:
    """Return the values of the `TCubeTiling` for a tile and a problem.

    The reserved fields are as matmul_tiling_algorithm.cpp of asc-devkit leaves them.
    """
    tiling = _tiling(tile, problem)
    return cube.fill(
        {
            **tiling,
            **dict.fromkeys(("batchM", "batchN", "singleBatchM", "singleBatchN"), 1),
            "shareL1Size": l1_bytes(tiling, usage_of(problem.kind.dtype, problem.kind.layout)),
            # Of one buffer, even if there are two.
            "shareL0CSize": tile["base_m"] * tile["base_n"] * ACCUMULATOR_BYTES,
        }
    )


def _axes_of(rule: Rule) -> dict[str, str]:
    return {field: AXIS_OF[field] for field in rule.fields if field in AXIS_OF}


def _for_any_problem(rule: Rule) -> Constraint:
    """Turn a rule into a constraint on the tile alone. With 16-bit inputs no layout matters."""
    axes = _axes_of(rule)

    def holds(target: Target, *values: Ints) -> Bools:
        tiling = {"isBias": 0, **dict(zip(axes, values, strict=True))}
        legal: Bools = rule.holds(tiling, usage_of(target.dtype), target.chip)
        return legal

    return Constraint(rule.name, rule.text, tuple(axes.values()), holds)


def _for_one_problem(rule: Rule) -> Constraint:
    axes = _axes_of(rule)

    def holds(chip: Chip, problem: Problem, *values: Ints) -> Bools:
        tiling = {**_from_problem(problem), **dict(zip(axes, values, strict=True))}
        legal: Bools = rule.holds(tiling, usage_of(problem.kind.dtype, problem.kind.layout), chip)
        return legal

    return Constraint(rule.name, rule.text, tuple(axes.values()), holds)


def _fits_chip(target: Target, cores_m: Ints, cores_n: Ints) -> Bools:
    return (cores_m > 0) & (cores_n > 0) & (cores_m * cores_n <= target.chip.cube_cores)


# The rules that read no axis hold by the way that `fill` splits, or are the family's refusal.
_RULES = [rule for rule in (*RANGES, *RULES) if _axes_of(rule)]
_L1 = next(rule for rule in _RULES if rule.name == "l1")

CONSTRAINTS = (
    Constraint(
        "cores",
        "cores_m x cores_n must be from 1 to the chip's number of cores",
        ("cores_m", "cores_n"),
        _fits_chip,
    ),
    *(_for_any_problem(r) for r in _RULES if r is _L1 or AXIS_OF.keys() >= set(r.fields)),
)

PROBLEM_CONSTRAINTS = tuple(
    _for_one_problem(replace(rule, name="l1_with_bias") if rule is _L1 else rule)
    for rule in _RULES
    if not AXIS_OF.keys() >= set(rule.fields)
)


def as_tile(axes: Mapping[str, Ints], problem: Problem) -> dict[str, Ints]:
    t = _tiling(axes, problem)
    m_first, k_tiles = t["iterateOrder"] == 0, cdiv(t["singleCoreK"], t["baseK"])
    down, across = cdiv(t["singleCoreM"], t["baseM"]), cdiv(t["singleCoreN"], t["baseN"])

    def reuse(step_k: Ints, stays: Bools, tiles: Ints, group: Ints) -> Ints:
        """Return how many blocks one load serves.

        A load that has all of K serves a group of the other operand, or all of it.
        """
        served: Ints = _choose(step_k < k_tiles, 1, _choose(stays, tiles, least(group, tiles)))
        return served

    def stages(depth: Ints, step: Ints, step_k: Ints, tiles: Ints) -> Values:
        """Return an operand's stages in L1. One that is loaded once never waits, so has 2."""
        return _choose((step_k >= k_tiles) & (step >= tiles), 2, depth // (step * step_k))

    return {
        "l1_m": t["baseM"],
        "l1_n": t["baseN"],
        "l1_k": t["baseK"] * least(t["stepKa"], t["stepKb"]),
        "l0_k": t["baseK"],
        # For the search, which would otherwise take these kernels for one.
        **{f"{x}_k": least(t[f"stepK{x}"], k_tiles) * t["baseK"] for x in "ab"},
        "swizzle_offset": _choose(m_first, t["stepN"], t["stepM"]),
        "swizzle_direction": 1 - t["iterateOrder"],
        "cores": t["usedCoreNum"],
        "core_m": t["singleCoreM"],
        "core_n": t["singleCoreN"],
        "a_reuse": reuse(t["stepKa"], ~m_first | (t["stepM"] >= down), across, t["stepN"]),
        "b_reuse": reuse(t["stepKb"], m_first | (t["stepN"] >= across), down, t["stepM"]),
        "l1_stages": least(
            stages(t["depthA1"], t["stepM"], t["stepKa"], down),
            stages(t["depthB1"], t["stepN"], t["stepKb"], across),
        ),
        "l0_stages": least(t["dbL0A"], t["dbL0B"]),
        "l0c_stages": t["dbL0C"],
    }


def _choose(condition: Bools, then: Values, otherwise: Values) -> Values:
    return otherwise + (then - otherwise) * condition
