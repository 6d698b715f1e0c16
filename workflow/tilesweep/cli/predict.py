"""`tilesweep predict`: adds the model's estimates to a table."""

import contextlib
import sys
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tilesweep.calibration.cases import Case, Context, case_of
from tilesweep.calibration.counted import Counted
from tilesweep.calibration.nearest import nearest_chip
from tilesweep.calibration.sheet import read_sheet
from tilesweep.cli.outputs import check_not_in_sweep
from tilesweep.core.errors import UserError
from tilesweep.core.paths import users_path
from tilesweep.core.settings import Settings, parse_settings
from tilesweep.core.wording import counted
from tilesweep.families.registry import all_families
from tilesweep.hardware.chip import find_chip
from tilesweep.hardware.constants import load_calibration


def predict(table: Path, out: Path, keys: Mapping[str, Any]) -> None:
    settings = only_keys("predict", keys, "arch", "soc", "calibration", "family_dir", "l2_cache")
    calibration, context = load_calibration(settings.calibration), context_of(settings)
    if out.is_dir() or out.suffix.lower() in (".parquet", ".xlsx", ".json"):
        raise UserError(f"Bad --out {out}: name a CSV file, such as predicted.csv.")
    check_not_in_sweep(out)
    sheet = read_sheet(table)
    cases: dict[int, Case] = {}
    left_out: Counter[str] = Counter()
    for line, row in sheet.records():
        try:
            cases[line] = case_of(row, context)
        except LookupError as error:
            left_out[f"Not predicted, since {error}"] += 1
        except ValueError as error:
            raise UserError(f"{table}, line {line}: {error}.") from None
    notes = Counter(note for case in cases.values() for note in case.assumptions)
    archs = (case.chip.arch for case in cases.values() if calibration)
    lacking = "The calibration has no arch={}, so the shipped constants are taken"
    notes.update(lacking.format(arch) for arch in archs if arch not in calibration)
    print_counts(notes + left_out)
    if not cases:
        raise UserError(f"{table} has no row that the model can predict.")

    times_us = Counted(list(cases.values())).predict_us(calibration)
    point = "," if sheet.has_decimal_commas else "."
    texts = (f"{time_us:.3f}".replace(".", point) for time_us in times_us)
    sheet.with_column("predicted_us", dict(zip(cases, texts, strict=True))).write(out)
    total = len(cases) + left_out.total()
    print(
        f"Wrote {out}, with predicted_us for {len(cases):,} of {total:,} rows. None was measured."
    )


def only_keys(command: str, keys: Mapping[str, Any], *taken: str) -> Settings:
    if unknown := keys.keys() - set(taken):
        raise UserError(f"{command} doesn't take {min(unknown)}=. It takes {', '.join(taken)}.")
    return parse_settings(keys)


def context_of(settings: Settings) -> Context:
    families = all_families(*map(users_path, settings.family_dir or ()))
    arch, has_arch = settings.arch, "arch" in settings.model_fields_set
    if settings.soc and not has_arch:
        with contextlib.suppress(LookupError):
            arch = nearest_chip(settings.soc)[0].arch
    l2_cache = settings.l2_cache if "l2_cache" in settings.model_fields_set else None
    chip, knows_chip = find_chip(arch, settings.soc), has_arch or bool(settings.soc)
    return Context(families, chip, knows_chip, l2_cache=l2_cache)


def print_counts(rows_by_note: Counter[str]) -> None:
    for note, rows in rows_by_note.items():
        print(f"{note} ({counted(rows, 'row')}).", file=sys.stderr)
