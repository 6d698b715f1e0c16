"""Joining the parts of a sweep into the folder that one whole sweep would have made."""

import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from tilesweep.core.digest import digest
from tilesweep.core.errors import UserError
from tilesweep.core.part import Part
from tilesweep.deliver.environment import changes_between
from tilesweep.deliver.export import write_export
from tilesweep.deliver.export.shipped import with_shipped
from tilesweep.deliver.report import write_report
from tilesweep.store import tables
from tilesweep.store.manifest import (
    CANDIDATES,
    EXPORT,
    IN_OTHER_PARTS,
    REPORT,
    Manifest,
    Work,
    read_manifest,
    read_source_checksums,
)
from tilesweep.store.results import check_is_whole, is_taken, new_folder, read_arrow, seal

# Hosts may differ in these, and still give times that belong in one table.
_HARMLESS = ("versions.", "platform", "why_not_mspti", "config.shapes", "config.families")


@dataclass(frozen=True)
class _Piece:
    folder: Path
    manifest: Manifest
    part: Part


def merge_parts(folders: Sequence[Path], out: Path) -> None:
    """Write `out`, whole or not at all."""
    if is_taken(out):
        raise UserError(f"{out} already exists. Choose another folder with --out.")
    pieces = sorted(map(_open, folders), key=lambda piece: piece.part.number)
    _check_they_belong_together(pieces)
    _check_complete(pieces)

    measurements, best = (_joined(pieces, name) for name in ("measurements", "best"))
    axes = tables.axes_of(best.column_names)
    work = sum((Counter(piece.manifest["work"]) for piece in pieces), Counter[str]())
    description = _description(pieces, out.resolve().name)
    with new_folder(out) as staged:
        sources = _copy_files(pieces, staged)
        seal(
            staged,
            measurements.select(tables.measurements_schema(axes).names),
            with_shipped(best.select(tables.best_schema(axes).names), measurements, description),
            sources={name: staged / name for name in sources},
            work=Work(**{key: work[key] for key in pieces[0].manifest["work"]}),
            description=description,
        )
        write_export(staged, staged / "sources", staged / EXPORT)
        write_report(staged, staged / REPORT)


def _open(folder: Path) -> _Piece:
    manifest = read_manifest(folder)
    if not manifest.get("part"):
        raise UserError(f"{folder} is a whole sweep. Parts are those that ran with part=i/n.")
    check_is_whole(folder, manifest)
    return _Piece(folder, manifest, Part.parse(manifest["config"]["part"]))


def _check_they_belong_together(pieces: Sequence[_Piece]) -> None:
    first = pieces[0]
    for other in pieces[1:]:
        pair = f"{first.folder} and {other.folder}"
        changes = changes_between(first.manifest, other.manifest)
        if harmful := [change for change in changes if not change.what.startswith(_HARMLESS)]:
            listed = "".join(f"\n  {change}" for change in harmful)
            raise UserError(
                f"{pair} didn't run alike, so their rows don't belong together:{listed}"
            )
        if first.manifest["part"]["whole"] != other.manifest["part"]["whole"]:
            raise UserError(f"{pair} are parts of sweeps with other problems or families.")
        if first.part.of != other.part.of:
            raise UserError(f"{pair} are parts {first.part} and {other.part}, of different splits.")


def _check_complete(pieces: Sequence[_Piece]) -> None:
    count, given = pieces[0].part.of, Counter(piece.part for piece in pieces)
    for part, times in given.items():
        if times > 1:
            folders = " and ".join(str(piece.folder) for piece in pieces if piece.part == part)
            raise UserError(f"Part {part} is given more than once: {folders}.")
    if missing := [Part(n, count) for n in range(1, count + 1) if Part(n, count) not in given]:
        raise UserError(f"Missing: part {', '.join(map(str, missing[:20]))}. Name every folder.")


def _joined(pieces: Sequence[_Piece], name: str) -> pa.Table:
    """Put each problem's rows, in their order, where the whole sweep has that problem."""
    parts, places = [], []
    for piece in pieces:
        parts.append(table := read_arrow(piece.folder, f"{name}.parquet"))
        problems = table.select(tables.PROBLEM_COLUMNS).to_pandas()
        own = problems.groupby(tables.PROBLEM_COLUMNS, sort=False).ngroup()
        places.append(np.array(piece.manifest["part"]["positions"])[own])
    joined = pa.concat_tables(parts, promote_options="default")
    return joined.take(np.argsort(np.concatenate(places), kind="stable"))


def _copy_files(pieces: Sequence[_Piece], staged: Path) -> list[str]:
    """Copy the candidates, the sources and the logs. Return the sources' names."""
    for name in ("sources", "logs"):
        (staged / name).mkdir(parents=True)
    shutil.copyfile(pieces[0].folder / CANDIDATES, staged / CANDIDATES)
    copied: dict[str, str] = {}
    for piece in pieces:
        for name, checksum in read_source_checksums(piece.folder).items():
            if name not in copied:
                (staged / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(piece.folder / name, staged / name)
            if copied.setdefault(name, checksum) != checksum:
                raise UserError(f"{piece.folder} has another {name} than an earlier part.")
        for log in piece.folder.glob("logs/*.log"):
            shutil.copyfile(log, staged / "logs" / f"part{piece.part.number}-{log.name}")
    return list(copied)


def _description(pieces: Sequence[_Piece], name: str) -> dict[str, Any]:
    manifests = [piece.manifest for piece in pieces]
    first, cards = manifests[0], [manifest["cards"] for manifest in manifests]
    placed = {
        position: problem
        for manifest in manifests
        for position, problem in zip(
            manifest["part"]["positions"], manifest["problems"], strict=True
        )
    }
    return {
        "fingerprint": digest([manifest["fingerprint"] for manifest in manifests])[:16],
        "config": first["config"] | {"name": name, "part": None},
        "problems": [placed[position] for position in sorted(placed)],
        "workload": first.get("workload"),
        "environment": first["environment"],
        "deliverables": [REPORT, EXPORT],
        "not_built": first["not_built"],
        "left_out": {
            family: min((x["left_out"][family] for x in manifests), key=IN_OTHER_PARTS.__eq__)
            for family in first.get("left_out", {})
            if all(family in each.get("left_out", {}) for each in manifests)
        },
        "part": None,
        "previous_winners": [row for each in manifests for row in each["previous_winners"]],
        "heuristics": [row for each in manifests for row in each.get("heuristics", ())],
        "baselines": [row for each in manifests for row in each.get("baselines", ())],
        "cards": cards[0]
        | {key: [card for each in cards for card in each[key]] for key in ("timed", "set_aside")}
        | {"refused_nodes": {k: v for each in cards for k, v in each["refused_nodes"].items()}},
        "stopped": any(manifest["stopped"] for manifest in manifests),
        "oldest_measurement": min(
            filter(None, (manifest["oldest_measurement"] for manifest in manifests)), default=None
        ),
    }
