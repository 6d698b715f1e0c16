"""The exported kernels' sources, and what they need in order to build."""

import hashlib
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from tilesweep.backends.export import KernelSource
from tilesweep.core.errors import UserError
from tilesweep.core.kernel import Kernel, headers_folder, source_name
from tilesweep.core.problem import Kind
from tilesweep.families.registry import all_families
from tilesweep.families.render import render
from tilesweep.results.export.choice import Row
from tilesweep.store.columns import axes_of
from tilesweep.store.manifest import read_source_checksums


def tile_in(row: Row) -> dict[str, Any]:
    """Return a row's axes. They are whole numbers, except for a program's marked text."""
    values = {axis: row[axis] for axis in axes_of(row) if pd.notna(row[axis])}
    return {axis: x if isinstance(x, str) else int(x) for axis, x in values.items()}


def gather_sources(
    folder: Path, sources: Path, picks: Iterable[Row], suffix: str
) -> list[KernelSource]:
    checksums = read_source_checksums(folder)
    by_name = {source_name(str(row["kernel"])): row for row in picks}
    kernels = [_kernel(folder, by_name[name]) for name in sorted(by_name)]
    return [_source(each, sources, suffix, checksums) for each in kernels]


def _kernel(folder: Path, row: Row) -> Kernel:
    for name, pattern in ((row["kernel"], r"\w+(-\w+)?"), (row["family"], r"\w+")):
        # These become file names, symbols and targets.
        if not re.fullmatch(pattern, str(name), re.ASCII):
            raise UserError(f"{folder} is damaged: {name!r} can't name a kernel or a family.")
    tile = tile_in(row)
    if (name := source_name(row["kernel"])) != row["kernel"]:
        # Each problem has its own values of the run-time axes.
        family = all_families().get(row["family"])
        tile = {a: size for a, size in tile.items() if family and a not in family.runtime_axes}
    return Kernel(name, row["family"], Kind.from_row(row), tile)


def arguments_in(row: Row) -> list[int]:
    text = row["arguments"] if isinstance(row["arguments"], str) else ""
    if not re.fullmatch(r"(-?[0-9]{1,18}( |$))*", text):
        raise UserError(f"The results are damaged: the arguments of {row['kernel']} are {text!r}.")
    return [int(word) for word in text.split()]


def _source(kernel: Kernel, sources: Path, suffix: str, checksums: dict[str, str]) -> KernelSource:
    name = f"{kernel.name}{suffix}"
    if (sources / name).is_file():
        listed = (each.removeprefix("sources/") for each in checksums)
        headers = {
            f"kernels/{each}": as_verified(sources, each, checksums)
            for each in listed
            if each.startswith(f"{headers_folder(kernel.family)}/")
        }
        content = as_verified(sources, name, checksums)
        return KernelSource(kernel, f"kernels/{name}", content, False, headers)
    if kernel.family not in all_families():
        raise UserError(f"{sources / name} is missing. Run the sweep again, with its family_dir.")
    content = render(all_families()[kernel.family], kernel).encode()
    differs = checksums.get(f"sources/{name}") != hashlib.sha256(content).hexdigest()
    return KernelSource(kernel, f"kernels/{name}", content, differs, {})


def as_verified(sources: Path, name: str, checksums: dict[str, str]) -> bytes:
    if not (path := sources / name).is_file():
        raise UserError(f"{path} is missing. Run the sweep again.")
    content = path.read_bytes()
    if checksums.get(f"sources/{name}") not in (None, hashlib.sha256(content).hexdigest()):
        raise UserError(f"{path} has changed since it was verified. Run the sweep again.")
    return content


def check_has_its_headers(source: KernelSource) -> None:
    """Refuse a source that includes a file by its full path, of which there is no verified copy."""
    if found := re.search(rb'^[ \t]*#[ \t]*include[ \t]*["<](/[^">\n]*)', source.content, re.M):
        raise UserError(
            f"{source.kernel.name} includes {os.fsdecode(found[1])}, which this sweep didn't keep, "
            "so it may not be what was verified. Run the sweep again."
        )
