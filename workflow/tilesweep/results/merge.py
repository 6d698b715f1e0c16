"""Joining the parts of a sweep into the folder that one whole sweep would have made."""

import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from tilesweep.core.digest import digest
from tilesweep.core.errors import UserError
from tilesweep.core.m_range import MOST_ROWS, MRange, Weight
from tilesweep.core.part import Part
from tilesweep.core.problem import Problem
from tilesweep.core.settings import Affects, keys_that_affect
from tilesweep.results.environment import changes_between
from tilesweep.results.export import write_export
from tilesweep.results.export.shipped import with_shipped
from tilesweep.results.report import write_report
from tilesweep.store import tables
from tilesweep.store.columns import PROBLEM_COLUMNS, Table, axes_of
from tilesweep.store.intervals import Interval, read_intervals
from tilesweep.store.manifest import (
    CANDIDATES,
    EXPORT,
    IN_OTHER_PARTS,
    REPORT,
    CardReport,
    Manifest,
    PartPlace,
    Row,
    SweepRecord,
    WorkDone,
    add_up_times,
    read_manifest,
    read_source_checksums,
)
from tilesweep.store.range_rows import range_places
from tilesweep.store.results import check_is_whole, is_taken, new_folder, read_arrow, write_results

# Hosts may differ in these, and still give times that belong in one table.
_HARMLESS = (
    "versions.",
    "platform",
    "why_not_mspti",
    *(f"config.{key}" for key in keys_that_affect(Affects.SCOPE)),
)


@dataclass(frozen=True)
class _PartFolder:
    folder: Path
    manifest: Manifest
    part: Part
    place: PartPlace


def merge_parts(folders: Sequence[Path], out: Path) -> None:
    """Join the parts' results into the new folder `out`, which appears whole or not at all."""
    if is_taken(out):
        raise UserError(f"{out} already exists. Choose another folder with --out.")
    pieces = sorted(map(_open, folders), key=lambda piece: piece.part.number)
    _check_they_belong_together(pieces)
    _check_complete(pieces)

    record = _merged_record(pieces, out.resolve().name)
    measurements, best = (_joined(pieces, name, record) for name in ("measurements", "best"))
    intervals = _joined_intervals(pieces, record.ranges)
    axes = axes_of(best.column_names)
    best = best.select(tables.schema_of(Table.BEST, axes).names)
    with new_folder(out) as staged:
        sources = _copy_files(pieces, staged)
        write_results(
            staged,
            measurements.select(tables.schema_of(Table.MEASUREMENTS, axes).names),
            with_shipped(best, measurements, record, intervals),
            record,
            {name: staged / name for name in sources},
            intervals,
        )
        write_export(staged, staged / "sources", staged / EXPORT)
        write_report(staged, staged / REPORT)


def _open(folder: Path) -> _PartFolder:
    manifest = read_manifest(folder)
    if not manifest.part:
        raise UserError(f"{folder} is a whole sweep. Parts are those that ran with part=i/n.")
    check_is_whole(folder)
    return _PartFolder(folder, manifest, Part.parse(manifest.config["part"]), manifest.part)


def _check_they_belong_together(pieces: Sequence[_PartFolder]) -> None:
    first = pieces[0]
    for other in pieces[1:]:
        pair = f"{first.folder} and {other.folder}"
        changes = changes_between(first.manifest, other.manifest)
        if harmful := [change for change in changes if not change.what.startswith(_HARMLESS)]:
            listed = "".join(f"\n  {change}" for change in harmful)
            raise UserError(
                f"{pair} didn't run alike, so their rows don't belong together:{listed}"
            )
        if first.place.whole != other.place.whole:
            raise UserError(f"{pair} are parts of sweeps with other problems or families.")
        if first.part.of != other.part.of:
            raise UserError(f"{pair} are parts {first.part} and {other.part}, of different splits.")


def _check_complete(pieces: Sequence[_PartFolder]) -> None:
    count, given = pieces[0].part.of, Counter(piece.part for piece in pieces)
    for part, times in given.items():
        if times > 1:
            folders = " and ".join(str(piece.folder) for piece in pieces if piece.part == part)
            raise UserError(f"Part {part} is given more than once: {folders}.")
    if missing := [Part(n, count) for n in range(1, count + 1) if Part(n, count) not in given]:
        raise UserError(f"Missing: part {', '.join(map(str, missing[:20]))}. Name every folder.")


def _joined(pieces: Sequence[_PartFolder], name: str, whole: SweepRecord) -> pa.Table:
    """Concatenate one table of every part, with the problems in the whole sweep's order.

    After them come the ranges' other values of M, by range and then by M.
    """
    parts, places = [], []
    for piece in pieces:
        parts.append(table := read_arrow(piece.folder, f"{name}.parquet"))
        problems = table.select(PROBLEM_COLUMNS).to_pandas()
        own = problems.groupby(PROBLEM_COLUMNS, sort=False).ngroup()
        others = range_places(problems, whole.ranges) * MOST_ROWS + problems["m"]
        positions = own.map(dict(enumerate(piece.place.positions)))
        places.append(positions.fillna(len(whole.problems) + others))
    joined = pa.concat_tables(parts, promote_options="default")
    return joined.take(np.argsort(np.concatenate(places), kind="stable"))


def _joined_intervals(pieces: Sequence[_PartFolder], ranges: Sequence[MRange]) -> list[Interval]:
    intervals = [x for piece in pieces for x in read_intervals(piece.folder, piece.manifest)]
    return [x for each in ranges for x in intervals if each.has(x.weight, x.m_from)]


def _in_order(ranges: Sequence[MRange], problems: Sequence[Row]) -> list[MRange]:
    """Return the ranges in the order of their anchors."""
    known = map(Problem.from_record, problems if ranges else ())
    inside = (x for each in known for x in ranges if x.has(Weight.of(each), each.shape.m))
    return list(dict.fromkeys(inside))


def _copy_files(pieces: Sequence[_PartFolder], staged: Path) -> list[str]:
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


def _merged_record(pieces: Sequence[_PartFolder], name: str) -> SweepRecord:
    manifests = [piece.manifest for piece in pieces]
    first, cards = manifests[0], [manifest.cards or CardReport() for manifest in manifests]
    placed = {
        position: problem
        for piece in pieces
        for position, problem in zip(piece.place.positions, piece.manifest.problems, strict=True)
    }
    problems = [placed[position] for position in sorted(placed)]
    return SweepRecord(
        fingerprint=digest([manifest.fingerprint for manifest in manifests])[:16],
        config=first.config | {"name": name, "part": None},
        problems=problems,
        ranges=_in_order([m_range for each in manifests for m_range in each.ranges], problems),
        ops={op: record for each in manifests for op, record in each.ops.items()},
        workload=first.workload,
        program=first.program,
        environment=first.environment,
        deliverables=[REPORT, EXPORT],
        not_built=first.not_built,
        left_out={
            family: min((each.left_out[family] for each in manifests), key=IN_OTHER_PARTS.__eq__)
            for family in first.left_out
            if all(family in each.left_out for each in manifests)
        },
        previous_winners=[row for each in manifests for row in each.previous_winners],
        heuristics=[row for each in manifests for row in each.heuristics],
        baselines=[row for each in manifests for row in each.baselines],
        cards=CardReport(
            cards[0].reference,
            [card for each in cards for card in each.timed],
            [card for each in cards for card in each.set_aside],
            {node: why for each in cards for node, why in each.refused_nodes.items()},
        ),
        stopped=any(manifest.stopped for manifest in manifests),
        oldest_measurement=min(
            filter(None, (manifest.oldest_measurement for manifest in manifests)), default=None
        ),
        time_spent=add_up_times(x for each in manifests for x in each.time_spent.items()),
        work=WorkDone(*map(sum, zip(*(astuple(each.work) for each in manifests), strict=True))),
    )
