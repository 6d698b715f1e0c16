"""Writing an export's files."""

import functools
import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

from tilesweep.backends.export import ExportTarget, KernelSource
from tilesweep.backends.registry import backend_of
from tilesweep.core.problem import MAX_GROUPS, DType, Kind, Layout, Op
from tilesweep.results.export.choice import Tolerances, choose
from tilesweep.results.export.leaders import tiling_leaders
from tilesweep.results.export.nearest import Limit
from tilesweep.results.export.patch import changed_lines, patch_files
from tilesweep.results.export.sources import check_has_its_headers, gather_sources
from tilesweep.results.export.table import Table, make_table, op_name, with_operands
from tilesweep.results.export.text import render_template
from tilesweep.results.export.tilings import tiling_files
from tilesweep.store.manifest import PATCH, Manifest, read_manifest
from tilesweep.store.op_records import OpRecord
from tilesweep.store.results import read_table

TABLE = "dispatch.json"

_TEMPLATES = {
    "README.md": "README.md",
    "Makefile": "Makefile",
    "example.py": "example.py",
    "tilesweep_dispatch.h": "dispatch.h",
    "tilesweep_gemm.h": "gemm.h",
    "src/gemm.cpp": "gemm.cpp",
}


def write_export(
    folder: Path, sources: Path, out: Path, tolerances: Tolerances | None = None
) -> None:
    """Write the export of the sweep in `folder` to `out`. The tolerances default to the sweep's."""
    manifest = read_manifest(folder)
    if manifest.program:
        files = patch_files(folder, sources, read_table(folder, "best.parquet"), manifest.program)
    else:
        files = _library_files(folder, sources, manifest, tolerances)
    for name, content in files.items():
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (out / name).write_bytes(content)


def _library_files(
    folder: Path, sources: Path, manifest: Manifest, tolerances: Tolerances | None
) -> dict[str, bytes]:
    vendor = backend_of(manifest.config.get("arch") or "a2").export_target(manifest)
    tolerances = tolerances or Tolerances.of(manifest.config)
    best, rows = (read_table(folder, f"{name}.parquet") for name in ("best", "measurements"))
    choice = choose(best, rows, manifest.baselines, tolerances)
    kernels = gather_sources(folder, sources, choice.picks.values(), vendor.chip.source_suffix)
    libraries = manifest.environment.get("libraries")
    # Results that record no libraries come from a release that kept no headers either.
    for kernel in kernels if libraries is None else ():
        check_has_its_headers(kernel)
    table = make_table(best, choice, kernels, vendor, tolerances)
    described = with_operands(table, manifest)
    files = _files(described, kernels, vendor, libraries or {})
    # The docs describe a bundled op's operands, and only this file can describe a user's.
    files[TABLE] = (json.dumps(described if manifest.ops else table, indent=2) + "\n").encode()
    return files | tiling_files(tiling_leaders(best, rows, manifest), vendor.chip)


def describe_export(out: Path) -> str:
    """Return a line for the summary on what an export has."""
    if (out / PATCH).exists():
        return f"{PATCH}, " + ("with the winning values" if changed_lines(out / PATCH) else "empty")
    filled = [
        x for x in sorted(out.glob("tilings/*.json")) if json.loads(x.read_bytes())["tilings"]
    ]
    headers = [f"tilings/{path.stem}.h" for path in filled]
    tilings = f"; tilings for your own operator in {' and '.join(headers)}" if headers else ""
    return _summary(json.loads((out / TABLE).read_bytes())) + tilings


def _summary(table: Table) -> str:
    kernels, cover = len(table["kernels"]), table["cover"]
    declined = sum(each["kernel"] is None for each in table["problems"])
    served = len(table["problems"]) - declined
    if not kernels:
        return f"no kernels; {_count(declined, 'problem')} declined"
    return (
        f"{_count(kernels, 'kernel')} for {_count(served, 'problem')}, losing {cover['loss']:.1%} "
        f"overall and {cover['worst_loss']:.1%} on the worst shape ({table['source']} times)"
    ) + (f"; {declined:,} declined" if declined else "")


def _count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def _all_ops(table: Table) -> dict[str, Table]:
    """Return the bundled ops and the user's, each with the name of its constant in C.

    A user's has a prefix of its own, so that no name can clash with the header's others.
    """
    kinds = [
        replace(Kind.of(op, op.usual_dtype, op.usual_layout), scales=scales, bias=bias)
        for op in Op
        for bias in {False, op.spec.optional_bias}
        for scales in op.spec.scales
    ]
    bundled = {
        op_name(kind): asdict(OpRecord.of(kind.op))
        | {
            "number": kind.op_number,
            "constant": f"TILESWEEP_{op_name(kind).upper().replace('+', '_')}",
        }
        for kind in sorted(kinds, key=lambda kind: kind.op_number)
    }
    own = {op: x | {"constant": f"TILESWEEP_OP_{op.upper()}"} for op, x in table["ops"].items()}
    return bundled | own


def _files(
    table: Table, kernels: Sequence[KernelSource], vendor: ExportTarget, libraries: Table
) -> dict[str, bytes]:
    context = table | vendor.context(kernels) | {"summary": _summary(table), "chip": vendor.chip}
    context |= {"all_ops": _all_ops(table), "DType": DType, "Layout": Layout, "Limit": Limit}
    context |= {"max_groups": MAX_GROUPS, "libraries": libraries}

    render = functools.partial(render_template, vendors=vendor.templates)
    files = {name: render(f"vendor/{template}", context) for name, template in _TEMPLATES.items()}
    for each in kernels:
        files |= {each.file: each.content} | each.headers
    return files | vendor.files(context, render)
