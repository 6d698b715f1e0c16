"""How problems and chips are spelt in the cache's keys.

Each field is named here, so that one added to a record leaves every key as it was. If a new field
can change a result, add it only where it differs from its default.
"""

from tilesweep.core.problem import Problem
from tilesweep.hardware.chip import Chip
from tilesweep.hardware.processor import Processor

EMULATED_FIELDS = (
    *("name", "core_version", "cube_cores", "clock_mhz", "launch_us", "mixed_launch_us"),
    *("memory_bytes", "l2_bytes", "l1_bytes", "l0a_bytes", "l0b_bytes", "l0c_bytes", "ub_bytes"),
    *("hbm_bytes_per_cycle", "l2_read_bytes_per_cycle", "l2_write_bytes_per_cycle"),
    *("port_bytes_per_cycle", "miss_bytes_per_cycle", "miss_cycles", "burst_bytes"),
    *("request_cycles", "read_straddle_cycles", "write_straddle_cycles"),
    *("transfer_start_cycles", "transfer_latency_cycles", "hbm_latency_cycles"),
    *("l0a_bytes_per_cycle", "l0b_bytes_per_cycle", "fixpipe_elements_per_cycle"),
    *("vector_bytes_per_cycle", "fp16_macs_per_cycle", "fp32_macs_per_cycle"),
    *("int8_macs_per_cycle", "issue_cycles", "scalar_miss_cycles", "instruction_cycles"),
    "cube_latency_cycles",
)
"""Those of a chip that the emulator reads, in native/emulator/src/chip.cpp."""


def problem_key(problem: Problem) -> dict[str, object]:
    kind, shape = problem.kind, problem.shape
    users_op = {} if kind.op.is_bundled else {"op_sha256": kind.op.spec.sha256}
    later = {
        "scales": kind.scales is not kind.op.usual_scales and kind.scales,
        "bias": kind.bias,
        "other_groups": problem.other_groups,
    }
    return {
        **users_op,
        **{key: value for key, value in later.items() if value},
        "op": kind.op,
        "dtype": kind.dtype,
        "out_dtype": kind.out_dtype,
        "layout": kind.layout,
        "batch": shape.batch,
        "m": shape.m,
        "n": shape.n,
        "k": shape.k,
        "groups": problem.groups,
    }


def card_key(chip: Processor) -> dict[str, object]:
    """Return the fields of a chip that a launch on a card depends on. No calibration moves them."""
    return {"name": chip.name, "cores": chip.cores, "l2_bytes": chip.l2_bytes}


def emulated_chip_key(chip: Processor) -> dict[str, object]:
    assert isinstance(chip, Chip)
    return {field: getattr(chip, field) for field in EMULATED_FIELDS}
