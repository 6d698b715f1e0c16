"""A program's export: the one variant for all its shapes, as a patch to the user's file."""

import difflib
import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from tilesweep.core.errors import UserError
from tilesweep.core.problem import Shape
from tilesweep.core.status import Status
from tilesweep.families.program.text import BOM, as_source
from tilesweep.results.export.choice import Choice
from tilesweep.results.export.sources import as_verified
from tilesweep.store.columns import PROBLEM_COLUMNS
from tilesweep.store.manifest import PATCH, ProgramRecord, read_source_checksums


def totals_us(rows: pd.DataFrame, counts: Sequence[int]) -> "pd.Series[float]":
    """Add up the times of each kernel that has a row for every problem. The fastest comes first."""
    weighted = rows["time_us"] * rows["problem"].map(dict(enumerate(counts)))
    totals = weighted.groupby(rows["kernel"]).sum(min_count=len(counts))
    return totals.dropna().sort_values(kind="stable")


def choose_variant(best: pd.DataFrame, rows: pd.DataFrame, program: ProgramRecord) -> Choice:
    """Pick the fastest variant that passed the final check on every shape.

    If it is no faster than the program as written, that is picked.
    """
    best, counts = best.assign(problem=range(len(best))), best["count"].fillna(1).tolist()
    passed = rows[(rows["status"] == Status.OK) & rows["final_check"].isin([True])]
    passed = passed.merge(best[[*PROBLEM_COLUMNS, "problem"]], on=PROBLEM_COLUMNS)
    totals = totals_us(passed, counts)
    winners = set(best["kernel"])
    if len(winners) == 1:  # It may have won on a second look, and not have the least time.
        totals = totals[totals.index.isin(winners)]
    if len(totals) and totals.iloc[0] < (best["baseline_us"] * counts).sum(skipna=False):
        picked = passed[passed["kernel"] == totals.index[0]]
    else:
        picked = best.assign(kernel=program.as_written, time_us=best["baseline_us"])
    return Choice({row["problem"]: row for row in picked.to_dict("records")}, {}, exact=True)


def patch_files(
    folder: Path, sources: Path, best: pd.DataFrame, program: ProgramRecord
) -> dict[str, bytes]:
    """Return `tuned.patch`, and with several shapes a patch for each one's own winner."""
    checksums = read_source_checksums(folder)

    def lines_of(kernel: str) -> list[str]:
        if not re.fullmatch(r"\w+", kernel, re.ASCII):
            raise UserError(f"{folder} is damaged: {kernel!r} can't name a variant.")
        source = as_verified(sources, f"{kernel}.cpp", checksums).decode("latin-1")
        text = (BOM if program.has_bom else "") + source.partition("\n")[2]
        return re.findall(r"[^\n]*\n|[^\n]+", text)

    kernels = {PATCH: best["shipped_kernel"].iloc[0]}
    for row in best.to_dict("records") if len(best) > 1 else ():
        shape = Shape(row["batch"], row["m"], row["n"], row["k"])
        has_gain = row["final_check"] is True and row["speedup"] > 1
        kernels[f"{shape}.patch"] = row["kernel"] if has_gain else program.as_written
    written = lines_of(program.as_written)
    return {name: _diff(written, lines_of(each), program.file) for name, each in kernels.items()}


def _diff(old: list[str], new: list[str], file: str) -> bytes:
    old_name, new_name = (_quoted(f"{side}/{as_source(file)}") for side in "ab")
    lines = difflib.unified_diff(old, new, old_name, new_name)
    whole = (x if x.endswith("\n") else f"{x}\n\\ No newline at end of file\n" for x in lines)
    return "".join(whole).encode("latin-1")


def _quoted(name: str) -> str:
    """Spell a file's name as `patch` and `git apply` read it."""
    if re.fullmatch(r"[\w/.+-]+", name, re.ASCII):
        return name
    return '"' + re.sub(r"[^\w/.+ -]", lambda x: f"\\{ord(x[0]):03o}", name, flags=re.ASCII) + '"'


def changed_lines(patch: Path) -> list[str]:
    """Return the lines that a patch puts in, for a summary."""
    lines = patch.read_bytes().decode(errors="replace").split("\n")[2:]
    return list(dict.fromkeys(line[1:].strip() for line in lines if line.startswith("+")))
