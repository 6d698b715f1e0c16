"""`tilesweep reproduce`: checks a results folder, runs its sweep again, and compares the two."""

import json
import re
import shlex
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from tilesweep.cli.compare import print_changes, print_environment
from tilesweep.core.config.arguments import flags_as_value
from tilesweep.core.errors import UserError
from tilesweep.core.settings import Affects, Settings, keys_that_affect
from tilesweep.core.status import Status
from tilesweep.core.vendor_gemm import CARDS
from tilesweep.driver.launch import UNFINISHED, workflow_failed
from tilesweep.families.registry import all_families
from tilesweep.results.comparison import ChangeKind, compare_rows
from tilesweep.results.export.table import describe_problem
from tilesweep.store.manifest import (
    MANIFEST,
    Manifest,
    changed_sources,
    read_manifest,
    read_source_checksums,
)
from tilesweep.store.results import check_is_whole, read_table
from tilesweep.sweep.resolve import load_settings, name_of
from tilesweep.toolchain.flags import FlagEdits

_EXAMPLES = 3
_OF_THE_SEARCH = ("not tried again", "newly tried")
_OF_THE_CUT = (
    ChangeKind.OTHER_SHIPS,
    ChangeKind.SHIPS_SLOWER,
    ChangeKind.VENDOR_WINS,
    ChangeKind.NOW_SHIPS,
    ChangeKind.UNMATCHED,
)
_AGREE_UNDER_NOISE = (ChangeKind.UNCHANGED, ChangeKind.OTHER_WINS, ChangeKind.UNTIMED, *_OF_THE_CUT)


def reproduce(
    folder: Path, given: Mapping[str, Any], tolerance: float, cores: str, profile: str | None
) -> bool:
    """Check a sweep, run it again and print the comparison. Return whether the results differ."""
    manifest = read_manifest(folder)
    check(folder, manifest)
    if manifest.program:
        _check_program(folder, manifest, given)
    config = _config_of(folder, manifest) | dict(given) | {"max_age": "0"}
    again = Path("results", name_of(load_settings(config)))
    if again.resolve() == folder.resolve():
        raise UserError(f"The new results would replace {folder}. Give them another name=.")
    if not manifest.program:
        _check_families(folder, config)
    _check_flags(folder, manifest, given)

    with tempfile.TemporaryDirectory(dir=".", prefix=".previous-") as scratch:
        config.setdefault("previous", _previous(folder, manifest, Path(scratch)))
        _run(config, again, cores, profile)
    print()
    return _report(folder, again, tolerance, is_noisy=manifest.config["device"] in CARDS)


def check(folder: Path, manifest: Manifest) -> None:
    check_is_whole(folder)
    files, sources = len(manifest.all_checksums), len(read_source_checksums(folder))
    print(f"{folder} matches its checksums: {files} files, {sources:,} sources.")


def _config_of(folder: Path, manifest: Manifest) -> dict[str, Any]:
    """Return a sweep's config with every key set, so config/config.yaml decides only placement."""
    if "imported" in manifest.environment:
        raise UserError(f"{folder} was imported from msTuner, so it has no sweep to run again.")
    theirs = keys_that_affect(Affects.JOBS, Affects.CARDS, Affects.PATHS)
    config = dict.fromkeys(Settings.model_fields) | manifest.config
    name = f"{str(config['name'])[:68]}-reproduced"
    return {k: v for k, v in config.items() if k not in theirs} | {"name": name}


def _check_families(folder: Path, config: Mapping[str, Any]) -> None:
    """Require family_dir if the sweep used its author's families.

    A family is Python, which is never run from a folder that someone else may have made.
    """
    used = set(read_table(folder, "measurements.parquet")["family"])
    if (own := used - set(all_families())) and not load_settings(config).family_dir:
        raise UserError(f"{folder} used its author's family {min(own)!r}. Add family_dir=DIR.")


def _check_program(folder: Path, manifest: Manifest, given: Mapping[str, Any]) -> None:
    """Require the program, and have the user repeat any text that would be compiled into it.

    So too its arguments, unless they are plain sizes.
    """
    assert manifest.program
    if "program" not in given:
        raise UserError(f"{folder} tuned {manifest.program.file!r}. Add program=FILE.")
    config = manifest.config
    space = config["space"] if isinstance(config["space"], dict) else {}
    texts = {
        "space": [value for values in space.values() for value in values],
        "configs": [value for each in config.get("configs") or () for value in each.values()],
        "defines": config.get("defines") or [],
        "program_args": config.get("program_args") or [],
    }
    for key, values in texts.items():
        if key not in given and not all(re.fullmatch(r"\d+|\{\w+\}", str(x)) for x in values):
            again = shlex.quote(json.dumps(config[key]))
            raise UserError(f"{folder} used its author's {key}. If you trust it, add {key}={again}")


def _check_flags(folder: Path, manifest: Manifest, given: Mapping[str, Any]) -> None:
    """Have the user repeat the sweep's added flags, since one can make a compiler run anything."""
    added = FlagEdits.from_config(manifest.config).added
    if added and "add_flags" not in given:
        flags = shlex.quote(flags_as_value([word for option in added for word in option]))
        raise UserError(
            f"{folder} used its author's flags. If you trust them, add add_flags={flags}"
        )


def _previous(folder: Path, manifest: Manifest, scratch: Path) -> str | None:
    """Return the `previous` folder for the rerun: on cards the sweep itself, or else its own.

    On cards, noise may lead the search past the old winners. Elsewhere it must go as it did.
    """
    if manifest.config["device"] in CARDS:
        return str(folder)
    if not (winners := manifest.previous_winners):
        return None
    table = pd.DataFrame(winners).assign(status=str(Status.OK), source=None, time_us=None)
    table.to_parquet(scratch / "best.parquet")
    return str(scratch)


def _run(config: Mapping[str, Any], again: Path, cores: str, profile: str | None) -> None:
    manifest = again / MANIFEST
    before = manifest.stat().st_mtime_ns if manifest.exists() else None
    failed = workflow_failed(config, cores, profile)
    if failed and (not manifest.exists() or manifest.stat().st_mtime_ns == before):
        raise UserError(UNFINISHED)


def _report(old: Path, new: Path, tolerance: float, *, is_noisy: bool) -> bool:
    print_environment(old, new)
    verdicts = print_changes(old, new, tolerance)
    rows = compare_rows(old, new, tolerance)
    print(f"Rows: {(rows['change'] == '').sum():,} of {len(rows):,} agree.")
    for change, group in rows[rows["change"] != ""].groupby("change"):
        print(f"  {len(group):,} {change}, such as:")
        for row in group.head(_EXAMPLES).to_dict("records"):
            sides = " -> ".join(_outcome(row, side) for side in ("old", "new"))
            print(f"    {row['kernel']} on {describe_problem(row)}: {sides}")
    if edited := changed_sources(old, new):
        print(f"Sources: {len(edited):,} differ, such as {edited[0]}.")

    if is_noisy or read_manifest(old).stopped:
        # Among many timings some will stray, and the search follows them.
        tried = rows[~rows["change"].isin(_OF_THE_SEARCH) & (rows["status_old"] != Status.NOT_RUN)]
        differs = any(each not in _AGREE_UNDER_NOISE for each in verdicts)
        differs |= bool((tried["change"] == "with another status").any())
    else:
        differs = bool((rows["change"] != "").any())
        differs |= any(each in _OF_THE_CUT or each.is_regression for each in verdicts)
    print("Not reproduced." if differs or edited else "Reproduced.")
    return differs or bool(edited)


def _outcome(row: Mapping[Any, Any], side: str) -> str:
    time_us, status = row[f"time_us_{side}"], row[f"status_{side}"]
    return f"{time_us:,.3f} us" if pd.notna(time_us) else status if pd.notna(status) else "no row"
