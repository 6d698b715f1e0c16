"""`tilesweep export`: writes a stored sweep's export, perhaps with other tolerances."""

from pathlib import Path
from typing import Annotated

import typer

from tilesweep.core.errors import UserError


def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A sweep's results.")],
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="A new or empty folder.")],
    tolerance: Annotated[
        float | None,
        typer.Option(metavar="PERCENT", help="What the workload may lose. The sweep's by default."),
    ] = None,
    shape_tolerance: Annotated[
        float | None, typer.Option(metavar="PERCENT", help="What any one shape may lose.")
    ] = None,
) -> None:
    """Write the fewest kernels that serve a sweep, with their dispatch code and a Makefile."""
    from tilesweep.deliver.export import Tolerances, describe_export, write_export
    from tilesweep.store.manifest import read_manifest
    from tilesweep.store.results import is_taken, new_folder

    own = Tolerances.of(read_manifest(folder))
    tolerances = Tolerances(
        own.total if tolerance is None else _share("--tolerance", tolerance),
        own.shape if shape_tolerance is None else _share("--shape-tolerance", shape_tolerance),
    )
    if is_taken(out):
        raise UserError(f"{out} already exists. Name a new or empty folder with --out.")
    if out.is_dir():
        # It may be someone's working folder, which a rename would take from under them.
        write_export(folder, folder / "sources", out, tolerances)
    else:
        with new_folder(out) as staged:
            write_export(folder, folder / "sources", staged, tolerances)
    print(f"Wrote {out}: {describe_export(out)}. See its README.md.")


def _share(option: str, percent: float) -> float:
    if not 0 <= percent < 100:
        raise UserError(f"Bad {option} {percent:g}: give a percentage below 100, such as 2.")
    return percent / 100
