"""The `wide` space of `matmul_api`. Its rules leave out tilings that are legal but unpromising."""

from tilesweep.families.family import Bools, Constraint, Ints, Space, Target
from tilesweep.hardware.chip import ACCUMULATOR_BYTES


def _powers_of_two(low: int, high: int) -> tuple[int, ...]:
    return tuple(2**n for n in range(low.bit_length() - 1, high.bit_length()))


def _uses_most_cores(target: Target, m: Ints, n: Ints) -> Bools:
    cores = target.chip.cube_cores
    full: Bools = ((m + 1) * n > cores) & (m * (n + 1) > cores)
    # These cut the usual sizes of a model into whole tiles.
    even: Bools = m * n == 2 ** (cores.bit_length() - 1)
    return full | even


def _same(_: Target, a: Ints, b: Ints) -> Bools:
    same: Bools = a == b
    return same


def _fills_l0(target: Target, m: Ints, n: Ints, k: Ints, buffers: Ints) -> Bools:
    tile_bytes: Ints = m.clip(min=n) * k * target.dtype.bytes
    wanted: Ints = target.chip.l0a_bytes // (2 * buffers**2)
    return tile_bytes > wanted


def _doubles_l0c(target: Target, m: Ints, n: Ints, buffers: Ints) -> Bools:
    needed: Bools = 2 * m * n * ACCUMULATOR_BYTES > target.chip.l0c_bytes
    doubled: Bools = buffers == 2
    return needed | doubled


def _widens_one(_: Target, step_m: Ints, step_n: Ints) -> Bools:
    one: Bools = (step_m == 1) | (step_n == 1)
    return one


def _even_loads(_: Target, step_m: Ints, step_n: Ints, step_ka: Ints, step_kb: Ints) -> Bools:
    even: Bools = (step_ka == step_kb) | (step_m * step_n == 1)
    return even


def _fills_l1(target: Target, m: Ints, n: Ints, k: Ints, depth_a: Ints, depth_b: Ints) -> Bools:
    used_bytes: Ints = (m * depth_a + n * depth_b) * k * target.dtype.bytes
    return 4 * used_bytes > target.chip.l1_bytes


def _doubles_l1(
    target: Target, own: Ints, other: Ints, k: Ints, step: Ints, step_k: Ints, *depths: Ints
) -> Bools:
    doubled_bytes = (2 * own * depths[0] + other * depths[1]) * k * target.dtype.bytes
    needed: Bools = doubled_bytes > target.chip.l1_bytes
    return needed | (depths[0] > step * step_k)


_BASES = ("base_m", "base_n", "base_k")
_DEPTHS = ("depth_a1", "depth_b1")

WIDE = Space(
    {
        "cores_m": range(1, 65),
        "cores_n": range(1, 65),
        "base_m": (16, 32, 64, 128, 192, 256),
        "base_n": (32, 64, 128, 192, 256),
        "base_k": _powers_of_two(32, 512),
        "step_m": (1, 2, 4),
        "step_n": (1, 2, 4),
        "step_ka": _powers_of_two(1, 64),
        "step_kb": _powers_of_two(1, 64),
        "depth_a1": _powers_of_two(1, 128),
        "depth_b1": _powers_of_two(1, 128),
        "iterate_order": (0, 1),
        "db_l0a": (1, 2),
        "db_l0b": (1, 2),
        "db_l0c": (1, 2),
    },
    (
        Constraint(
            "uses_most_cores",
            "cores_m x cores_n must have no room to grow, or be the largest power of two",
            ("cores_m", "cores_n"),
            _uses_most_cores,
        ),
        Constraint("same_db_l0", "db_l0a must equal db_l0b", ("db_l0a", "db_l0b"), _same),
        Constraint(
            "fills_l0",
            "the larger base tile must be over half of L0 in one buffer, or an eighth in two",
            (*_BASES, "db_l0a"),
            _fills_l0,
        ),
        Constraint(
            "doubles_l0c",
            "db_l0c must be 2 if that fits",
            ("base_m", "base_n", "db_l0c"),
            _doubles_l0c,
        ),
        Constraint("widens_one", "step_m or step_n must be 1", ("step_m", "step_n"), _widens_one),
        Constraint(
            "even_loads",
            "step_ka must equal step_kb, unless step_m and step_n are 1",
            ("step_m", "step_n", "step_ka", "step_kb"),
            _even_loads,
        ),
        Constraint(
            "fills_l1", "the tiles must fill over a quarter of L1", _BASES + _DEPTHS, _fills_l1
        ),
        Constraint(
            "doubles_a1",
            "A must have two buffers in L1 if they fit",
            (*_BASES, "step_m", "step_ka", *_DEPTHS),
            _doubles_l1,
        ),
        Constraint(
            "doubles_b1",
            "B must have two buffers in L1 if they fit",
            ("base_n", "base_m", "base_k", "step_n", "step_kb", "depth_b1", "depth_a1"),
            _doubles_l1,
        ),
    ),
)
