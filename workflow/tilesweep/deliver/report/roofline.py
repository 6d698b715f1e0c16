"""Each winner's speed against the chip's limits, as `tilesweep explain` counts them."""

from collections.abc import Sequence
from typing import Any

from tilesweep.core.problem import DType
from tilesweep.deliver.report.entries import Entry
from tilesweep.store.manifest import Manifest

_RATE_BY_WIDTH = {1: "int8_macs_per_cycle", 2: "fp16_macs_per_cycle", 4: "fp32_macs_per_cycle"}


def roofline(entries: Sequence[Entry], manifest: Manifest) -> dict[str, Any] | None:
    """The roofs are those of the manifest's chip, and an imported sweep has none."""
    timed = [each for each in entries if each.tflops]
    if not timed:
        return None
    points = [
        {
            "problem": each.index,
            "dtype": each.problem.kind.dtype,
            "intensity": each.problem.flops / each.problem.read_bytes,
            "tflops": each.tflops,
        }
        for each in timed
    ]
    chip = manifest["environment"].get("chip")
    if not chip:
        return {"points": points, "peaks": {}, "hbm_tb_per_s": None}
    dtypes = sorted({each.problem.kind.dtype for each in timed})
    return {
        "points": points,
        "peaks": {dtype: _peak_tflops(chip, dtype) for dtype in dtypes},
        "hbm_tb_per_s": chip["hbm_bytes_per_cycle"] * chip["clock_mhz"] / 1e6,
    }


def _peak_tflops(chip: dict[str, float], dtype: DType) -> float:
    return 2 * chip["cube_cores"] * chip[_RATE_BY_WIDTH[dtype.bytes]] * chip["clock_mhz"] / 1e6
