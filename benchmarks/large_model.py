"""Tuning Qwen3-8B on the emulator with the default settings, and what checking samples saves."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

import tilesweep
from harness import cpu_seconds, report

# From the config.json of Qwen/Qwen3-8B.
CONFIG: dict[str, object] = {"model_type": "qwen3", "torch_dtype": "bfloat16", "vocab_size": 151936}
CONFIG |= {"hidden_size": 4096, "intermediate_size": 12288, "num_hidden_layers": 36}
CONFIG |= {"num_attention_heads": 32, "num_key_value_heads": 8, "head_dim": 128}
# Its prefill's QKV projection, with 12 kernels.
ONE_LAYER = ["shapes=2048x6144x4096", "dtype=bf16", "layout=rc", "families=ascendc_matmul"]
ONE_LAYER += ["budget=12"]


def tune(folder: Path, *keys: str) -> None:
    command = [sys.executable, "-c", "from tilesweep.cli.main import main; main()", "run"]
    subprocess.run([*command, "cache_dir=cache", *keys], cwd=folder, check=True)


def tried_by_problem(sweep: tilesweep.Results) -> "pd.Series[int]":
    rows = sweep.measurements
    return rows[rows["status"] == "ok"].groupby(["m", "n", "k"]).size()


def main() -> bool:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "config.json").write_text(json.dumps(CONFIG))
        start = time.monotonic()
        tune(folder, "workload=config.json", "tokens=1,16,128,2048")
        minutes, sweep = (time.monotonic() - start) / 60, tilesweep.load(folder / "results/a2")
        tried, compiled = tried_by_problem(sweep), sweep.manifest["work"]["compiled"]
        verified = int(sweep.best["final_check"].sum())
        print(f"{len(tried)} problems tried {tried.sum()} kernels, at most {tried.max()} each.")
        sampled_s = cpu_seconds(lambda: tune(folder, *ONE_LAYER, "max_age=0", "name=auto"))
        full_s = cpu_seconds(lambda: tune(folder, *ONE_LAYER, "verify=full", "name=full"))
    print(f"One layer: {sampled_s:.0f} CPU-seconds with samples, {full_s:.0f} with verify=full.")
    return all(
        [
            report("Minutes", minutes, "at most 20", minutes <= 20),
            report("Fewest kernels tried", tried.min(), "at least 12", tried.min() >= 12),
            report("Kernels compiled", compiled, "at most 500", compiled <= 500),
            report("Winners that passed the final check", verified, "20", verified == 20),
            report("Full over sampled", full_s / sampled_s, "at least 2", full_s >= 2 * sampled_s),
        ]
    )


if __name__ == "__main__":
    sys.exit(not main())
