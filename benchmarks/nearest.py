"""What TILESWEEP_NEAREST gives between the tuned M of one weight, against the rule of distance."""

import random
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

import tilesweep
from harness import report
from tilesweep.stages.in_process import run_stages

WEIGHT = "2048x1024"
KEYS = {"dtype": "bf16", "layout": "rc", "device": "emulator", "families": "ascendc_matmul"}
TUNED, SHOWN, DRAWN = (1, 16, 128, 2048), (44, 256, 500), 20


def main() -> bool:
    draw = random.Random(0)
    drawn = set[int]()
    while len(drawn) < DRAWN:
        drawn |= {round(max(TUNED) ** draw.random())} - set(TUNED)
    untuned = sorted({*SHOWN, *drawn})

    with tempfile.TemporaryDirectory() as folder:

        def sweep(name: str, sizes: Iterable[int], **keys: object) -> tilesweep.Results:
            keys |= {"shapes": [f"{m}x{WEIGHT}" for m in sizes], "cache_dir": f"{folder}/cache"}
            return tilesweep.load(run_stages(KEYS | keys, Path(folder, name)))

        tuned = sweep("tuned", TUNED)
        shipped = tuned.best.set_index("m")["shipped_kernel"]
        timed = [
            sweep(f"kernel-{number}", untuned, kernels=name).measurements
            for number, name in enumerate(sorted(set(shipped)))
        ]
        times_us = pd.concat(timed).pivot(index="m", columns="kernel", values="time_us")
        alone = sweep("alone", SHOWN).best.set_index("m")
        picks = {m: tuned.lookup(f"{m}x{WEIGHT}", nearest=True).kernel for m in untuned}

    nearest = {m: shipped[min(TUNED, key=lambda other: max(m / other, other / m))] for m in untuned}
    rules = {"By distance": nearest, "By predicted time": picks}
    table = pd.DataFrame({x: {m: times_us.loc[m, rules[x][m]] for m in untuned} for x in rules})
    losses = table.div(times_us.min(axis=1), axis=0).loc[sorted(drawn)] - 1
    table = table.assign(Tuned=alone["time_us"], Default=alone["baseline_us"])
    print(f"Emulated times in us:\n{table.loc[list(SHOWN)].round(2)}")
    print(f"Loss against the fastest exported kernel at {DRAWN} values of M, in percent:")
    print((100 * losses.agg(["mean", "max"])).round(1))
    ratio = 1 + losses["By predicted time"].mean()
    name = "The pick's time over the fastest exported kernel's"
    return report(name, ratio, "at most 1.02", ratio <= 1.02)


if __name__ == "__main__":
    sys.exit(not main())
