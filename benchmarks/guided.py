"""How near the guided search gets to the exhaustive best, and how well the model ranks.

The emulator and the model read the same chip table, so this shows consistency, not accuracy.
"""

import tempfile
from pathlib import Path

import pandas as pd

from direct import run_stages

CONFIG = {
    "families": "ascendc_matmul",
    "shapes": "256x512x1024,16x2048x2048,1000x1000x200,8x128x128x512",
    "space": {
        "l1_m": [16, 32, 64, 96, 128, 192, 256],
        "l1_n": [32, 64, 96, 128, 192, 256],
        "l1_k": [64, 128, 256, 512],
        "l0_k": [32, 64, 128],
        "swizzle_offset": [3],
    },
}
SHAPE = ["batch", "m", "n", "k"]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        tables = {}
        for search in ("exhaustive", "guided"):
            config = CONFIG | {"search": search, "name": search, "cache_dir": f"{folder}/cache"}
            tables[search] = pd.read_parquet(
                run_stages(config, Path(folder)) / "measurements.parquet"
            )
    found = tables["guided"].groupby(SHAPE)["time_us"].agg(["min", "size"]).to_dict("index")
    for shape, rows in tables["exhaustive"].groupby(SHAPE):
        spearman = rows["time_us"].rank().corr(rows["predicted_us"].rank())
        excess = found[shape]["min"] / rows["time_us"].min() - 1
        print(
            f"{'x'.join(map(str, shape))}: {found[shape]['size']} of {len(rows)} kernels tried, "
            f"{excess:.1%} slower than the best; the model's Spearman is {spearman:.2f}"
        )


if __name__ == "__main__":
    main()
