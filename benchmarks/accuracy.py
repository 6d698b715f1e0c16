"""The model against published times of real cards, each group left out of the fit that scores it.

`python accuracy.py [FOLDER]` takes the folder that holds tile_timings.csv and shape_timings.csv.
"""

import math
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from harness import report
from tilesweep.calibration.cases import Context
from tilesweep.calibration.counted import Counted
from tilesweep.calibration.fit import fit
from tilesweep.calibration.scores import score
from tilesweep.calibration.timings import TimedCase, read_timings
from tilesweep.families.registry import all_families
from tilesweep.families.tile_use import Floats
from tilesweep.hardware.chip import architectures, find_chip, starting_values
from tilesweep.hardware.constants import Calibration, shipped

USUAL_FOLDER = Path(__file__).parents[2] / "shared" / "data" / "timings"
SWEEPS = ("b4_basic_256x512x1024", "mskl_kernel_256x512x1024", "b4_grouped_8x1024x768x512")


def predicted_us(timings: Sequence[TimedCase], calibration: Calibration) -> Floats:
    return Counted([each.case for each in timings]).predict_us(calibration)


def left_out(timings: Sequence[TimedCase], group: str, *, with_its_problem: bool) -> Floats:
    """Predict a group from the others. `with_its_problem`, only from those of other problems."""
    own = [each for each in timings if each.group == group]
    problems = {each.case.problem for each in own if with_its_problem}
    core = own[0].case.chip.core_version
    others = [
        each
        for each in timings
        if each.group != group
        and each.case.problem not in problems
        and each.case.chip.core_version == core
    ]
    return predicted_us(own, fit(others, from_scratch=True))


def predictions(folder: Path) -> pd.DataFrame:
    """Return a row for each time that has a chip, a tile and a type, or is of one of the sweeps."""
    files = [folder / "tile_timings.csv", folder / "shape_timings.csv"]
    timings = read_timings(files, Context(all_families(), find_chip("a2"), knows_chip=False)).used
    if fit(timings, from_scratch=True) != shipped():
        sys.exit("The shipped constants are not those that these files give. Calibrate again.")
    table = pd.read_csv(files[0])
    complete = set(table.dropna(subset=["soc", "dtype", "l1_m"])["group"])
    unfitted = {arch: starting_values(arch) for arch in architectures()}
    groups = []
    for group in dict.fromkeys(x.group for x in timings if x.group in complete | set(SWEEPS)):
        own = [each for each in timings if each.group == group]
        columns = {
            "measured": [each.time_us for each in own],
            "left out": left_out(timings, group, with_its_problem=False),
            "problem left out": left_out(timings, group, with_its_problem=True),
            "unfitted": predicted_us(own, unfitted),
        }
        groups.append(pd.DataFrame(columns).assign(group=group, complete=group in complete))
    return pd.concat(groups)


def main() -> None:
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else USUAL_FOLDER
    if not folder.is_dir():
        print(f"Skipped: there is no {folder}, and the published times may not be copied here.")
        return
    rows = predictions(folder)
    methods = ("left out", "problem left out", "unfitted")

    def show(name: str, some: pd.DataFrame, *, ranked: bool = False) -> None:
        scores = [score(some[method].to_numpy(), some["measured"].to_numpy()) for method in methods]
        ranks = [f"{x.spearman:.2f}" * (ranked and not math.isnan(x.spearman)) for x in scores]
        cells = [f"{x.median_error:>13.1%}{rank:>6}" for x, rank in zip(scores, ranks, strict=True)]
        print(f"{name:<36}{len(some):>4}{''.join(cells)}")

    print(f"{'Median error, and Spearman':<36}Rows{''.join(f'{x:>19}' for x in methods)}")
    for group, some in rows.groupby("group", sort=False):
        show(str(group), some, ranked=True)
    scored = rows[rows["complete"]]
    for prefix in ("950_swizzle", "950_aswt", "mmv3"):
        show(f"All {prefix}", scored[scored["group"].str.startswith(prefix)])
    show("All under 50 us", scored[scored["measured"] < 50])
    show("All of 50 us or more", scored[scored["measured"] >= 50])
    show("All", scored)

    sweeps = [rows[rows["group"] == group] for group in SWEEPS]
    spearman = np.mean(
        [score(x["left out"].to_numpy(), x["measured"].to_numpy()).spearman for x in sweeps]
    )
    error = 100 * score(scored["left out"].to_numpy(), scored["measured"].to_numpy()).median_error
    met = [
        report(
            "Mean Spearman of the sweeps", float(spearman), "at least 0.8", bool(spearman >= 0.8)
        ),
        report(f"Median error of {len(scored)} rows, in percent", error, "at most 15", error <= 15),
    ]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
