"""`tilesweep export`: writes a stored sweep's export, perhaps with other tolerances."""

import contextlib
from pathlib import Path
from typing import Annotated

import typer

from tilesweep.core.errors import UserError


def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A sweep's results.")],
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="A new or empty folder.")],
    tolerance: Annotated[
        str | None,
        typer.Option(metavar="PERCENT", help="What the workload may lose. The sweep's by default."),
    ] = None,
    shape_tolerance: Annotated[
        str | None,
        typer.Option(metavar="PERCENT", help="What any one shape may lose, or none for no limit."),
    ] = None,
) -> None:
    """Write the fewest kernels that serve a sweep, with their dispatch code and a Makefile."""
    from tilesweep.results.export import Tolerances, describe_export, write_export
    from tilesweep.store.manifest import read_manifest
    from tilesweep.store.results import is_taken, new_folder

    manifest = read_manifest(folder)
    config = manifest.config
    if tolerance is not None:
        config["export_tolerance"] = _share("--tolerance", tolerance)
    if shape_tolerance is not None:
        is_limit = shape_tolerance.lower() != "none"
        limit = _share("--shape-tolerance", shape_tolerance) if is_limit else "none"
        config["export_shape_tolerance"] = limit
    tolerances = Tolerances.of(config)
    if is_taken(out):
        raise UserError(f"{out} already exists. Name a new or empty folder with --out.")
    if out.is_dir():
        # It may be someone's working folder, which a rename would take from under them.
        write_export(folder, folder / "sources", out, tolerances)
    else:
        with new_folder(out) as staged:
            write_export(folder, folder / "sources", staged, tolerances)
    readme = " See its README.md." if (out / "README.md").exists() else ""
    print(f"Wrote {out}: {describe_export(out)}.{readme}")
    if manifest.ranges and (tolerance, shape_tolerance) != (None, None):
        print("The tolerances don't apply to ranges of M: each interval keeps its verified kernel.")


def _share(option: str, text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 <= (percent := float(text.removesuffix("%"))) < 100:
            return percent / 100
    raise UserError(f"Bad {option} {text}: give a percentage below 100, such as 2.")
