"""`tilesweep calibrate`: fits the model's constants to measured times."""

import math
import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from rich.table import Table

from tilesweep.calibration.counted import Counted
from tilesweep.calibration.fit import fit
from tilesweep.calibration.scores import Score, score
from tilesweep.calibration.timings import TimedCase, read_timings, split_off
from tilesweep.cli.outputs import check_not_in_sweep
from tilesweep.cli.predict import context_of, only_keys, print_counts
from tilesweep.core.errors import UserError
from tilesweep.driver.terminal import make_console
from tilesweep.families.tile_use import Floats
from tilesweep.hardware.chip import constants_of, starting_values
from tilesweep.hardware.constants import Calibration, as_yaml, load_calibration
from tilesweep.store.files import write_bytes

_GROUPS_SHOWN = 12
_USELESS_ERROR = 0.4


def calibrate(
    paths: Sequence[Path],
    out: Path,
    keys: Mapping[str, Any],
    from_scratch: bool,
    hold_out: Sequence[str],
) -> None:
    context = context_of(only_keys("calibrate", keys, "arch", "soc", "family_dir", "l2_cache"))
    if not paths:
        raise UserError("Name a sweep's folder or a CSV, as in `tilesweep calibrate results/a2`.")
    if out.suffix.lower() not in (".yaml", ".yml") or out.is_dir():
        raise UserError(f"Bad --out {out}: name a YAML file, such as calibration.yaml.")
    check_not_in_sweep(out)
    earlier = _earlier_calibration(out)
    timings = read_timings(paths, context)
    print_counts(Counter(x for each in timings.used for x in each.case.assumptions))
    print_counts(Counter({f"Skipped, since {why}": n for why, n in timings.skipped.items()}))
    if not timings.used:
        raise UserError("No row has a measured time of a known kernel, so there is nothing to fit.")

    if unmatched := [glob for glob in hold_out if not split_off(timings.used, [glob])[1]]:
        families = ", ".join(sorted({each.case.family.name for each in timings.used}))
        raise UserError(f"--hold-out {unmatched[0]!r:.80} matches none of: {families}.")
    used, held_out = split_off(timings.used, hold_out)
    if not used:
        raise UserError("--hold-out leaves no time to fit.")

    fitted = fit(used, from_scratch=from_scratch)
    before = {arch: (starting_values if from_scratch else constants_of)(arch) for arch in fitted}
    names = ", ".join(ascii(path.resolve().name)[1:-1] for path in paths)
    comments = [
        f"From `tilesweep calibrate{' --from-scratch' if from_scratch else ''}`, "
        f"fitted to {len(used):,} measured times in: {names}",
        "tilesweep's docs/model.md says what each constant means.",
    ]
    if hold_out:
        comments.insert(1, f"Held out: {', '.join(ascii(glob)[1:-1] for glob in hold_out)}")
    if kept := [arch for arch in earlier if arch not in fitted]:
        comments.insert(1, f"Kept from an earlier fit: {', '.join(kept)}")

    predictions, measured = _before_and_after(used, before, fitted)
    timed = [arch for arch in fitted if any(x.case.chip.arch == arch for x in used)]
    console = make_console()
    console.print(_constants_table(timed, before, fitted), "")
    console.print(_scores_table(used, predictions, measured))
    if (error := score(predictions[1], measured).median_error) > _USELESS_ERROR:
        raise UserError(
            f"The best fit is still {error:.0%} off, so nothing was written. "
            "Check that the times are in microseconds, and of the chips that were taken."
        )
    write_bytes(out, as_yaml(earlier | fitted, comments).encode())
    console.print("These are the rows that were fitted, so expect larger errors on others.")
    if held_out:
        console.print("", "These were held out:", sep="\n")
        console.print(_scores_table(held_out, *_before_and_after(held_out, before, fitted)), "")
    use = f"calibration={shlex.quote(str(out))}"
    console.print(f"Wrote {out}, for {', '.join(earlier | fitted)}. Add {use}", soft_wrap=True)


def _before_and_after(
    timings: Sequence[TimedCase], before: Calibration, after: Calibration
) -> tuple[list[Floats], Floats]:
    """Return the predictions under each calibration, and the measured times."""
    counted = Counted([each.case for each in timings])
    measured = np.array([each.time_us for each in timings])
    return [counted.predict_us(before), counted.predict_us(after)], measured


def _earlier_calibration(out: Path) -> Calibration:
    try:
        return load_calibration(str(out)) if out.exists() and out.stat().st_size else {}
    except UserError as error:
        raise UserError(
            f"{out} exists, and is not a calibration. Give another --out.\n{error}"
        ) from None


def _constants_table(archs: Sequence[str], before: Calibration, after: Calibration) -> Table:
    table = Table("Constant", *(f"arch={arch}" for arch in archs), box=None, pad_edge=False)
    for name in after[archs[0]]:
        table.add_row(name, *(f"{before[arch][name]:g} -> {after[arch][name]:g}" for arch in archs))
    return table


def _scores_table(
    timings: Sequence[TimedCase], predictions: Sequence[Floats], measured: Floats
) -> Table:
    """Tabulate each group's error and rank correlation, from `predictions` before and after."""
    groups = pd.Series([each.group for each in timings])
    table = Table("Group", "Rows", "Median error", "Spearman", box=None, pad_edge=False)
    for group, _ in Counter(groups).most_common(_GROUPS_SHOWN):
        rows = (groups == group).to_numpy()
        old, new = (score(each[rows], measured[rows]) for each in predictions)
        ranked = "" if math.isnan(new.spearman) else f"{old.spearman:.2f} -> {new.spearman:.2f}"
        table.add_row(group, *_errors(old, new), ranked)
    if groups.nunique() > 1:
        old, new = (score(each, measured) for each in predictions)
        table.add_row(f"All {groups.nunique():,} groups", *_errors(old, new))
    return table


def _errors(old: Score, new: Score) -> tuple[str, str]:
    return f"{new.rows:,}", f"{old.median_error:.1%} -> {new.median_error:.1%}"
