"""Tuned run-time tilings against their heuristics, on the emulator, for decode and prefill."""

import sys
import tempfile
from pathlib import Path

import pandas as pd

from harness import report
from tilesweep.core.problem import Shape
from tilesweep.stages.in_process import run_stages

# Qwen3-8B's QKV and down projections, as torch.nn.Linear stores them.
PROJECTIONS = [f"{m}x{n}x{k}" for m in (1, 16, 128, 2048) for n, k in ((6144, 4096), (4096, 12288))]
# DeepSeek-V3's value projection, with 16 or all 128 heads, which is what vLLM uses pp_matmul for.
HEADS = [f"{heads}x{m}x128x512" for m in (1, 32, 1024) for heads in (16, 128)]
SWEEPS = (
    {"families": "pp_matmul", "op": "einsum", "layout": "rr", "shapes": HEADS},
    {"families": "pp_matmul", "op": "gemm", "layout": "rc", "shapes": PROJECTIONS},
    {"families": "matmul_api", "op": "gemm", "layout": "rc", "shapes": PROJECTIONS},
)


def main() -> bool:
    with tempfile.TemporaryDirectory() as name:
        shared = {"dtype": "bf16", "device": "emulator", "cache_dir": f"{name}/cache"}
        folders = [run_stages(shared | keys, Path(name, str(i))) for i, keys in enumerate(SWEEPS)]
        best = pd.concat(pd.read_parquet(folder / "best.parquet") for folder in folders)
    print("| Family | Op | Phase | Shape | Heuristic (us) | Tuned (us) | Speed-up | Tiling |")
    for row in best.to_dict("records"):
        shape = Shape(row["batch"], row["m"], row["n"], row["k"])
        phase = "Decode" if shape.m <= 32 else "Prefill"
        times = f"{row['baseline_us']:,.1f} | {row['time_us']:,.1f} | {row['speedup']:.2f}"
        tiling = row["kernel"].partition("-")[2]
        print(f"| `{row['family']}` | `{row['op']}` | {phase} | {shape} | {times} | {tiling} |")
    least = best["speedup"].min()
    return report("Least speed-up over the heuristic", least, "at least 1", least >= 1)


if __name__ == "__main__":
    sys.exit(not main())
