"""`tilesweep best`: looks up shapes in a sweep."""

import json
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tilesweep.core.config.arguments import files_and_keys
from tilesweep.core.errors import UserError, suggest
from tilesweep.core.problem import PROGRAM
from tilesweep.core.vendor_gemm import vendor_gemm_of
from tilesweep.hardware.gpu import gpu_arch

if TYPE_CHECKING:
    from tilesweep.api import Match

_FILTERS = ("op", "dtype", "out_dtype", "layout", "scales", "bias", "groups")
_KEYS = ("shapes", "name", "arch", *_FILTERS)
_WHAT_A_TIME_IS = {"emulated": "emulated, not a measurement"}


def best(
    arguments: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[DIR] [MxNxK]... [KEY=VALUE]...",
            help=f"DIR is results/a2 by default. The keys are {', '.join(_KEYS)}.",
        ),
    ] = None,
    nearest: Annotated[
        bool, typer.Option("--nearest", help="Give an untuned shape the nearest one's winner.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print a list of rows.")] = False,
) -> None:
    """Show the winner for a shape, or for all. The exit status is 1 if a shape has none."""
    from tilesweep.api import load

    folder, shapes, filters = _parse(arguments or [])
    results = load(folder)
    found = [(shape, results.lookup(shape, nearest=nearest, **filters)) for shape in shapes]
    found = found or [("", match) for match in results.winners(**filters)]
    if as_json:
        rows = [m.row | {"exact": m.exact, "vendor_won": m.vendor_won} for _, m in found]
        print(json.dumps(rows, indent=2, default=lambda date: date.isoformat()))
    else:
        print("\n\n".join("\n".join(_describe(shape, match)) for shape, match in found))
    if failed := [match.problem for shape, match in found if shape and not _has_pick(match)]:
        sys.stdout.flush()
        raise UserError(f"No kernel worked for {'; '.join(failed)}.")


def _parse(arguments: Sequence[str]) -> tuple[Path, list[str], dict[str, Any]]:
    from tilesweep.core.settings import parse_settings

    words, keys = files_and_keys(arguments)
    if unknown := [key for key in keys if key not in _KEYS]:
        raise UserError(f"best takes no key {unknown[0]!r}. {suggest(unknown[0], _KEYS)}")
    settings = parse_settings(keys)
    folders = [x for x in words if x.is_dir() or not re.match(r"-?\d+\s*[xX\xd7][^/]*$", str(x))]
    shapes = [str(word) for word in words if word not in folders] + (settings.shapes or [])
    if len(folders) > 1:
        raise UserError(f"Bad argument '{folders[1]}': give one folder, and shapes as MxNxK.")
    if folders and keys.keys() & {"name", "arch"}:
        raise UserError("name and arch pick a folder in results/, so leave them out with DIR.")
    folder = (
        folders[0]
        if folders
        else _in_results(settings.name or gpu_arch(settings.arch) or settings.arch.lower())
    )
    return folder, shapes, {key: keys[key] for key in _FILTERS if key in keys}


def _in_results(name: str) -> Path:
    from tilesweep.store.manifest import MANIFEST
    from tilesweep.workloads.files.grid import listed

    folder = Path("results", name)
    if folder.is_dir():
        return folder
    sweeps = sorted(str(manifest.parent) for manifest in folder.parent.glob(f"*/{MANIFEST}"))
    advice = (
        f"Name one of: {listed(sweeps)}" if sweeps else "Run a sweep, or name the folder of one"
    )
    raise UserError(f"{folder} is not a folder. {advice}.")


def _has_pick(match: "Match") -> bool:
    return match.status in ("ok", "not_run", "not_built")


def _describe(shape: str, match: "Match") -> Iterator[str]:
    from tilesweep.results.shipping import is_slower_than_baseline, ships_its_winner

    row = match.row
    label = "".join(c if c.isprintable() else " " for c in row["label"] or "")
    title = match.problem + (f" ({label})" if label else "")
    yield title if match.exact else f"{shape} was not tuned. The nearest is {title}"
    if not _has_pick(match):
        yield f"  no kernel worked: {match.status}"
        return
    yield f"  kernel  {match.kernel}"
    yield "  tile    " + " ".join(f"{axis}={value}" for axis, value in match.tile.items())
    if row["registers"] is not None:
        yield (
            f"  uses    {row['registers']:.0f} registers, {row['shared_bytes']:,.0f} B of shared "
            f"memory, and spills {row['spill_bytes']:,.0f} B"
        )
    what = _WHAT_A_TIME_IS.get(str(match.source), match.source)
    whose = "" if match.exact else ", for the tuned shape"
    if match.time_us is not None:
        base = "its speed as written" if row["op"] == PROGRAM else "the default tile's speed"
        speedup = f"; {row['speedup']:.2f}x {base}" if row["speedup"] else ""
        yield f"  time    {match.time_us:,.2f} us ({what}){whose}{speedup}"
    elif row["predicted_us"] is not None:
        yield f"  time    ~{row['predicted_us']:,.2f} us (predicted: it never ran){whose}"
    if match.status == "ok" and row["verified"] is not None and row["verified"] < 1:
        yield "  check   only a sample of its output was verified, so an export declines it"
    if is_slower_than_baseline(row):
        yield f"  slower  than its baseline, which takes {row['baseline_us']:,.2f} us"
    if row["shipped_kernel"] is not None:
        kernel = "this kernel" if ships_its_winner(row) else row["shipped_kernel"]
        yield f"  ships   {kernel}, at {row['shipped_us']:,.2f} us ({what}){whose}"
    elif row["declined"] is not None:
        yield f"  ships   nothing: {row['declined']}"
    yield from _against_the_vendor(match, str(what))


def _against_the_vendor(match: "Match", what: str) -> Iterator[str]:
    row = match.row
    vendor_gemm = vendor_gemm_of([row["device"]])
    if row["vendor_us"] is not None:
        verdict = f"keep {vendor_gemm}" if match.vendor_won else "the kernel beats it"
        yield f"  {vendor_gemm!s:7} {row['vendor_us']:,.2f} us ({what}): {verdict}"
    elif row["vendor_detail"] is not None:
        yield f"  {vendor_gemm!s:7} no time: {row['vendor_detail']}"
