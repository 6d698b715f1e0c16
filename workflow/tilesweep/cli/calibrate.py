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
from tilesweep.calibration.timings import Timing, read_timings
from tilesweep.cli.predict import context_of, only_keys, print_counts
from tilesweep.cli.terminal import make_console
from tilesweep.core.errors import UserError
from tilesweep.hardware.chip import constants_of, starting_values
from tilesweep.hardware.constants import Calibration, as_yaml
from tilesweep.store.files import write_bytes

_GROUPS_SHOWN = 12


def calibrate(
    paths: Sequence[Path], out: Path, keys: Mapping[str, Any], from_scratch: bool
) -> None:
    context = context_of(only_keys("calibrate", keys, "arch", "soc", "family_dir"))
    if not paths:
        raise UserError("Name a sweep's folder or a CSV, as in `tilesweep calibrate results/a2`.")
    if out.suffix.lower() not in (".yaml", ".yml") or out.is_dir():
        raise UserError(f"Bad --out {out}: name a YAML file, such as calibration.yaml.")
    timings = read_timings(paths, context)
    print_counts(Counter(x for each in timings.used for x in each.case.assumptions))
    print_counts(Counter({f"Skipped, since {why}": n for why, n in timings.skipped.items()}))
    if not timings.used:
        raise UserError("No row has a measured time of a known kernel, so there is nothing to fit.")

    fitted = fit(timings.used, from_scratch=from_scratch)
    before = {arch: (starting_values if from_scratch else constants_of)(arch) for arch in fitted}
    names = ", ".join(ascii(path.resolve().name)[1:-1] for path in paths)
    comments = [
        f"From `tilesweep calibrate{' --from-scratch' * from_scratch}`, "
        f"fitted to {len(timings.used):,} measured times in: {names}",
        "tilesweep's docs/model.md says what each constant means.",
    ]
    write_bytes(out, as_yaml(fitted, comments).encode())

    console = make_console()
    timed = [arch for arch in fitted if any(x.case.chip.arch == arch for x in timings.used)]
    console.print(
        _constants_table(timed, before, fitted), "", _scores_table(timings.used, before, fitted)
    )
    console.print("These are the rows that were fitted, so expect larger errors on others.")
    console.print(
        f"Wrote {out}. To use it, add calibration={shlex.quote(str(out))}", soft_wrap=True
    )


def _constants_table(archs: Sequence[str], before: Calibration, after: Calibration) -> Table:
    table = Table("Constant", *(f"arch={arch}" for arch in archs), box=None, pad_edge=False)
    for name in after[archs[0]]:
        table.add_row(name, *(f"{before[arch][name]:g} -> {after[arch][name]:g}" for arch in archs))
    return table


def _scores_table(timings: Sequence[Timing], before: Calibration, after: Calibration) -> Table:
    counted = Counted([each.case for each in timings])
    measured = np.array([each.time_us for each in timings])
    predictions = counted.predict_us(before), counted.predict_us(after)
    groups = pd.Series([each.group for each in timings])
    table = Table("Group", "Rows", "Median error", "Spearman", box=None, pad_edge=False)
    for group in (
        groups.value_counts(sort=False)
        .sort_values(ascending=False, kind="stable")
        .index[:_GROUPS_SHOWN]
    ):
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
