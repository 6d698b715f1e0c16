"""A chip's sizes and rates. The constraints, the cost model and the emulator all read these."""

import csv
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tilesweep.core.errors import UserError, suggest
from tilesweep.core.problem import DType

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

    # Shared by all cores.
    memory_bytes: int
    l2_bytes: int
    hbm_bytes_per_cycle: float
    l2_read_bytes_per_cycle: float
    l2_write_bytes_per_cycle: float

    # Per core.
    l1_bytes: int
    l0a_bytes: int
    l0b_bytes: int
    l0c_bytes: int
    ub_bytes: int
    port_bytes_per_cycle: float
    """The most that one core can read from L2."""
    burst_bytes: int
    """Each row of a transfer takes up a whole number of aligned bursts."""
    transfer_latency_cycles: float
    """Added to each transfer from or to global memory."""
    l0a_bytes_per_cycle: float
    l0b_bytes_per_cycle: float
    fixpipe_elements_per_cycle: float
    vector_bytes_per_cycle: float
    """For each of the two vector cores beside a cube core."""
    fp16_macs_per_cycle: float
    fp32_macs_per_cycle: float
    int8_macs_per_cycle: float
    instruction_cycles: float
    """What it costs to issue an instruction, and to start a LoadData or an Mmad."""
    cube_latency_cycles: float
    """From an Mmad's last cycle until its result is in L0C."""

    def macs_per_cycle(self, dtype: DType) -> float:
        by_width = {
            1: self.int8_macs_per_cycle,
            2: self.fp16_macs_per_cycle,
            4: self.fp32_macs_per_cycle,
        }
        return by_width[dtype.bytes]


def architectures() -> list[str]:
    return list(_tables()["usual_chip"])


def _tables() -> dict[str, Any]:
    return tomllib.loads((_DATA / "architectures.toml").read_text())


def find_chip(arch: str, soc: str | None = None) -> Chip:
    """Return the named chip of an architecture, or its usual one."""
    tables = _tables()
    arch = arch.lower()
    if arch not in tables["usual_chip"]:
        raise UserError(f"Unknown arch {arch!r}. Choose from: {', '.join(tables['usual_chip'])}.")
    row = _find_row(arch, soc or tables["usual_chip"][arch])
    version = tables["core_version"][arch]
    core = dict(tables["core"][str(version)])
    cores, clock_mhz = int(row["cube_cores"]), float(row["clock_mhz"])
    return Chip(
        name=row["name"],
        arch=arch,
        core_version=version,
        cube_cores=cores,
        clock_mhz=clock_mhz,
        memory_bytes=int(row["memory_gib"]) << 30,
        l2_bytes=int(row["l2_mib"]) << 20,
        hbm_bytes_per_cycle=1000 * float(row["hbm_gb_per_s"]) / clock_mhz,
        l2_read_bytes_per_cycle=cores * core.pop("l2_read_bytes_per_core_cycle"),
        l2_write_bytes_per_cycle=cores * core.pop("l2_write_bytes_per_core_cycle"),
        **core,
    )


def _find_row(arch: str, soc: str) -> dict[str, str]:
    lines = (_DATA / "chips.csv").read_text().splitlines()
    rows = list(csv.DictReader(line for line in lines if not line.startswith("#")))
    row = next((row for row in rows if _bare(row["name"]) == _bare(soc)), None)
    if row is None:
        names = [row["name"].removeprefix("Ascend") for row in rows if row["arch"] == arch]
        raise UserError(f"Unknown soc {soc!r} for arch={arch}. {suggest(soc, names)}")
    if row["arch"] != arch:
        raise UserError(f"soc {soc!r} is not an {arch} chip. Set arch={row['arch']}.")
    return row


def _bare(soc: str) -> str:
    """Ignore the prefix, case and underscores: Snakemake reads `910_9382` as 9109382."""
    return re.sub(r"^ascend|_", "", soc.lower())
