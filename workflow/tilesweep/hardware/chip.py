"""An Ascend chip's sizes and rates. The constraints, the cost model and the emulator read these."""

import functools
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from tilesweep.core.errors import UserError, suggest
from tilesweep.core.problem import DType
from tilesweep.hardware.constants import Calibration, Constants, priors, shipped
from tilesweep.hardware.gpu import gpu_arch
from tilesweep.hardware.rows import rows_in

ACCUMULATOR_BYTES = 4

_DATA = Path(__file__).parent


@dataclass(frozen=True)
class Chip:
    name: str
    arch: str
    core_version: int
    """AscendC's `__NPU_ARCH__`."""
    cube_cores: int
    clock_mhz: float
    launch_us: float
    """What a launch costs before and after its instructions."""
    mixed_launch_us: float
    """What it costs on top of that to start the vector cores too."""

    # Shared by all cores.
    memory_bytes: int
    l2_bytes: int
    hbm_bytes_per_cycle: float
    l2_read_bytes_per_cycle: float
    l2_write_bytes_per_cycle: float
    odd_rows_bytes_per_cycle: float
    """The rate at which the vector cores rewrite rows whose stride is no multiple of 32 bytes."""

    # Per core.
    l1_bytes: int
    l0a_bytes: int
    l0b_bytes: int
    l0c_bytes: int
    ub_bytes: int
    port_bytes_per_cycle: float
    """The width of a core's path to L2."""
    miss_bytes_per_cycle: float
    """Bytes that L2 lacks also pass at this rate, since a core can have few requests open."""
    miss_cycles: float
    """For each request that has such bytes."""
    burst_bytes: int
    """A transfer makes a request for each aligned burst that one of its rows touches."""
    request_cycles: float
    read_straddle_cycles: float
    """For each row that starts inside one burst and runs into the next."""
    write_straddle_cycles: float
    transfer_start_cycles: float
    """Each transfer from or to global memory takes up its pipe for this much longer."""
    transfer_latency_cycles: float
    """From a transfer's last cycle in its pipe until its data has arrived."""
    hbm_latency_cycles: float
    """Added to that if some of the data comes from HBM."""
    l0a_bytes_per_cycle: float
    l0b_bytes_per_cycle: float
    fixpipe_elements_per_cycle: float
    vector_bytes_per_cycle: float
    """For each of the two vector cores beside a cube core."""
    fp16_macs_per_cycle: float
    fp32_macs_per_cycle: float
    int8_macs_per_cycle: float
    issue_cycles: float
    """The scalar unit's time for each instruction, with the arithmetic for its operands."""
    scalar_miss_cycles: float
    """For each 64-byte line that the scalar unit's cache lacks."""
    instruction_cycles: float
    """What it costs to start a LoadData, an Mmad or a vector instruction."""
    cube_latency_cycles: float
    """From an Mmad's last cycle until its result is in L0C."""

    source_suffix: ClassVar[str] = ".cpp"

    @property
    def cores(self) -> int:
        return self.cube_cores

    def macs_per_cycle(self, dtype: DType) -> float:
        """Return a core's rate. A fractal of fp8, or of 4-bit elements, takes as long as int8's.

        The source is AscendC's table of the cube instructions' theoretical performance.
        """
        by_bits = {
            4: 2 * self.int8_macs_per_cycle,
            8: self.int8_macs_per_cycle,
            16: self.fp16_macs_per_cycle,
            32: self.fp32_macs_per_cycle,
        }
        return by_bits[dtype.bits]


def architectures() -> list[str]:
    return list(_tables()["usual_chip"])


@functools.cache
def _tables() -> dict[str, Any]:
    return tomllib.loads((_DATA / "architectures.toml").read_text())


def core_version(arch: str) -> int:
    return int(_tables()["core_version"][arch])


def chip_names(arch: str) -> list[str]:
    return [row["name"] for row in rows_in("chips.csv") if row["arch"] == arch]


def starting_values(arch: str) -> Constants:
    return {name: prior.value for name, prior in priors(core_version(arch)).items()}


def constants_of(arch: str, calibration: Calibration | None = None) -> Constants:
    """Return the shipped constants, overridden by those in `calibration`."""
    return starting_values(arch) | shipped().get(arch, {}) | (calibration or {}).get(arch, {})


def find_chip(arch: str, soc: str | None = None, calibration: Calibration | None = None) -> Chip:
    """Return the named chip of an architecture, or its usual one."""
    tables = _tables()
    arch = arch.lower()
    if gpu_arch(arch):
        raise UserError(
            f"This command is for Ascend chips only, and arch={arch} is NVIDIA's. "
            "For a GPU, 'tilesweep explain' predicts, and 'tilesweep run' tunes."
        )
    if arch not in tables["usual_chip"]:
        raise UserError(f"Unknown arch {arch!r}. Choose from: {', '.join(tables['usual_chip'])}.")
    row = _find_row(arch, soc or tables["usual_chip"][arch])
    fitted = constants_of(arch, calibration)
    cores, clock_mhz = int(row["cube_cores"]), float(row["clock_mhz"])
    hbm_gb_per_s = float(row["hbm_gb_per_s"]) * fitted.pop("hbm_efficiency")
    return Chip(
        name=row["name"],
        arch=arch,
        core_version=core_version(arch),
        cube_cores=cores,
        clock_mhz=clock_mhz,
        launch_us=fitted.pop("launch_cycles") / clock_mhz,
        mixed_launch_us=fitted.pop("mixed_launch_cycles") / clock_mhz,
        memory_bytes=int(row["memory_gib"]) << 30,
        l2_bytes=int(row["l2_mib"]) << 20,
        hbm_bytes_per_cycle=1000 * hbm_gb_per_s / clock_mhz,
        l2_read_bytes_per_cycle=cores * fitted.pop("l2_read_bytes_per_core_cycle"),
        l2_write_bytes_per_cycle=cores * fitted.pop("l2_write_bytes_per_core_cycle"),
        odd_rows_bytes_per_cycle=cores * fitted.pop("odd_rows_bytes_per_core_cycle"),
        **tables["core"][str(core_version(arch))] | fitted,
    )


def _find_row(arch: str, soc: str) -> dict[str, str]:
    row = next((row for row in rows_in("chips.csv") if _bare(row["name"]) == _bare(soc)), None)
    if row is None:
        names = [name.removeprefix("Ascend") for name in chip_names(arch)]
        raise UserError(f"Unknown soc {soc!r} for arch={arch}. {suggest(soc, names)}")
    if row["arch"] != arch:
        raise UserError(f"soc {soc!r} is not an {arch} chip. Set arch={row['arch']}.")
    return row


@functools.cache
def _bare(soc: str) -> str:
    """Return a chip's name without prefix, case or underscores, for comparing.

    Snakemake reads `910_9382` as 9109382.
    """
    return re.sub(r"^ascend|_", "", soc.lower())
