"""The model against published times of real cards, each left out of the fit that scores it.

`python accuracy.py [FOLDER]` takes the folder that holds tile_timings.csv, shape_timings.csv and
mmv3_910b3_timings.csv.
"""

import math
import sys
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from harness import report
from tilesweep.calibration.cases import Context
from tilesweep.calibration.counted import Counted
from tilesweep.calibration.fit import fit
from tilesweep.calibration.scores import score
from tilesweep.calibration.timings import TimedCase, read_timings, split_off
from tilesweep.families.registry import all_families
from tilesweep.families.tile_use import Floats
from tilesweep.hardware.chip import architectures, find_chip, starting_values
from tilesweep.hardware.constants import Calibration, shipped

USUAL_FOLDER = Path(__file__).parents[2] / "shared" / "data" / "timings"
SWEEPS = ("b4_basic_256x512x1024", "mskl_kernel_256x512x1024", "b4_grouped_8x1024x768x512")
HELD_OUT = ("34_*", "44_*", "52_*")
"""The families whose times the shipped constants are not fitted to."""
UNFITTED = {arch: starting_values(arch) for arch in architectures()}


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


def table_of(own: Sequence[TimedCase], predictions: dict[str, Floats]) -> pd.DataFrame:
    """Return a row for each time, with a column for each way to predict it."""
    facts = {
        "group": [each.group for each in own],
        "chip": [each.case.chip.name for each in own],
        "converts": [bool(each.case.family.pads) for each in own],
        "measured": [each.time_us for each in own],
    }
    return pd.DataFrame(facts | predictions | {"unfitted": predicted_us(own, UNFITTED)})


def of_fitted(fitted: Sequence[TimedCase], complete: set[str]) -> pd.DataFrame:
    """Score each group that states its chip, tile and type, or is one of the sweeps."""
    tables = []
    for group in dict.fromkeys(x.group for x in fitted if x.group in complete | set(SWEEPS)):
        predictions = {
            "left out": left_out(fitted, group, with_its_problem=False),
            "problem left out": left_out(fitted, group, with_its_problem=True),
        }
        own = [each for each in fitted if each.group == group]
        tables.append(table_of(own, predictions).assign(complete=group in complete))
    return pd.concat(tables)


def of_matmul_v3(timings: Sequence[TimedCase], fitted: Sequence[TimedCase]) -> pd.DataFrame:
    """Score each problem under the shipped constants, and under a fit that adds all the others."""
    tables = []
    for group in dict.fromkeys(each.group for each in timings):
        own = [each for each in timings if each.group == group]
        predictions = {
            "shipped": predicted_us(own, {}),
            "problem left out": left_out([*fitted, *timings], group, with_its_problem=True),
        }
        tables.append(table_of(own, predictions))
    return pd.concat(tables)


def error(rows: pd.DataFrame, method: str) -> float:
    """Return the median error, in percent."""
    return 100 * score(rows[method].to_numpy(), rows["measured"].to_numpy()).median_error


def spearman(rows: pd.DataFrame, method: str) -> float:
    """Return the mean over the groups that can be ranked, or NaN."""
    groups = (some for _, some in rows.groupby("group"))
    ranks = [score(x[method].to_numpy(), x["measured"].to_numpy()).spearman for x in groups]
    return float(pd.Series(ranks).mean())


def show(title: str, parts: dict[str, pd.DataFrame], methods: Sequence[str]) -> None:
    print(f"\n{title:<52}Rows{''.join(f'{x:>19}' for x in methods)}")
    for name, rows in parts.items():
        cells = ""
        for method in methods:
            rank = spearman(rows, method)
            ranked = "" if math.isnan(rank) else f"{rank:.2f}"
            cells += f"{error(rows, method):>12.1f}%{ranked:>6}"
        print(f"{name:<52}{len(rows):>4}{cells}")


def split_by(rows: pd.DataFrame, column: str) -> dict[str, pd.DataFrame]:
    return {str(name): some for name, some in rows.groupby(column, sort=False)}


def main() -> None:
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else USUAL_FOLDER
    if not folder.is_dir():
        print(f"Skipped: there is no {folder}, and the published times may not be copied here.")
        return
    context = Context(all_families(), find_chip("a2"), knows_chip=False)
    files = [folder / "tile_timings.csv", folder / "shape_timings.csv"]
    fitted, held_out = split_off(read_timings(files, context).used, HELD_OUT)
    if fit(fitted, from_scratch=True) != shipped():
        sys.exit("The shipped constants are not those that these files give. Calibrate again.")
    print("Each cell is a median error, and any mean Spearman correlation within a group.")

    v3 = of_matmul_v3(read_timings([folder / "mmv3_910b3_timings.csv"], context).used, fitted)
    parts = {"Loaded as they are": v3[~v3["converts"]], "Converted to NZ": v3[v3["converts"]]}
    methods = "shipped", "problem left out", "unfitted"
    show("MatMulV3 on a 910B3, L2 warm", split_by(v3, "group") | parts | {"All": v3}, methods)

    held = table_of(held_out, {"shipped": predicted_us(held_out, {})})
    show("Held out", split_by(held, "group") | {"All": held}, ("shipped", "unfitted"))

    stated = pd.read_csv(files[0]).dropna(subset=["soc", "dtype", "l1_m"])
    rows = of_fitted(fitted, set(stated["group"]))
    scored, sweeps = rows[rows["complete"]], rows[rows["group"].isin(SWEEPS)]
    parts = split_by(rows, "group") | split_by(scored, "chip") | {"The sweeps": sweeps}
    for prefix in ("950_swizzle", "950_aswt", "mmv3"):
        parts[f"All {prefix}"] = scored[scored["group"].str.startswith(prefix)]
    parts["All under 50 us"] = scored[scored["measured"] < 50]
    parts["All of 50 us or more"] = scored[scored["measured"] >= 50]
    show("Fitted", parts | {"All": scored}, ("left out", "problem left out", "unfitted"))

    print()
    rank = spearman(sweeps, "left out")
    met = [report("Mean Spearman of the sweeps", rank, "at least 0.8", rank >= 0.8)]
    for name, some, method, most in (
        ("MatMulV3 on a 910B3", v3, "shipped", 15),
        ("MatMulV3 on a 910B3", v3, "problem left out", 15),
        ("the fitted groups", scored, "left out", 5.1),
        ("the fitted groups", scored, "problem left out", 9.8),
    ):
        found = error(some, method)
        title = f"Median error of {name}, {method}, in percent"
        met.append(report(title, found, f"at most {most}", found <= most))
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
