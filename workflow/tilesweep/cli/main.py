"""The `tilesweep` command."""

import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer
import yaml

from tilesweep import __version__
from tilesweep.cli.arguments import gather_config
from tilesweep.core.errors import UserError
from tilesweep.core.paths import WORKFLOW

app = typer.Typer(
    help="Find the fastest correct GEMM tile for each shape.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Pairs = Annotated[
    list[str] | None,
    typer.Argument(metavar="[KEY=VALUE]...", help="Config keys, such as shapes=256x512x1024."),
]
ConfigFiles = Annotated[
    list[Path] | None, typer.Option("--configfile", help="A YAML or JSON file of config keys.")
]


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"tilesweep {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    pass


@app.command()
def run(
    pairs: Pairs = None,
    cores: Annotated[str, typer.Option("--cores", "-c", help="Most jobs at once.")] = "all",
    configfile: ConfigFiles = None,
    profile: Annotated[str | None, typer.Option(help="A Snakemake profile.")] = None,
) -> None:
    """Run a sweep, and put its results in results/<name>/."""
    config = gather_config(configfile or (), pairs or ())
    if cores != "all" and not (cores.isdecimal() and int(cores) > 0):
        raise UserError(f"Bad --cores {cores!r}: expected a positive number, or all.")
    from snakemake.cli import main as snakemake

    arguments = ["--snakefile", str(WORKFLOW / "Snakefile"), "--cores", cores]
    arguments += ["--workflow-profile", str(WORKFLOW / "profiles" / "default")]
    if profile:
        arguments += ["--profile", profile]
    # As a file, because Snakemake gives a traceback for a key or a value that it can't parse.
    Path(".snakemake").mkdir(exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=".snakemake", suffix=".yaml") as file:
        yaml.safe_dump(config, file, sort_keys=False)
        file.flush()
        snakemake([*arguments, *(["--configfile", file.name] if config else [])])


@app.command()
def space(
    pairs: Pairs = None,
    out: Annotated[Path | None, typer.Option(help="Write the kernels to a Parquet file.")] = None,
    configfile: ConfigFiles = None,
) -> None:
    """Count the legal kernels, or say which rules leave none."""
    from tilesweep.hardware.chip import find_chip
    from tilesweep.pipeline.problems import count_problems
    from tilesweep.pipeline.resolve import load_settings
    from tilesweep.pipeline.selection import select
    from tilesweep.pipeline.spaces import enumerate_selection

    settings = load_settings(gather_config(configfile or (), pairs or ()))
    chip = find_chip(settings.arch, settings.soc)
    selection = select(settings, chip)
    selected = enumerate_selection(selection, chip)
    if settings.shapes:
        problems = count_problems(settings, selection)
        serving = {variant for problem in problems for variant in selection.serving(problem)}
        selected = [each for each in selected if each.variant in serving]
    for each in selected:
        variant = each.variant
        print(f"{len(each.tiles):>9,}  {variant.family} {variant.kind.storage}")
    print(f"{sum(len(each.tiles) for each in selected):>9,}  legal kernels on {chip.name}")
    if out:
        from tilesweep.pipeline.enumerate import all_candidates
        from tilesweep.store.tables import write_parquet

        if out.suffix.lower() in (".csv", ".tsv", ".json", ".xlsx") or out.is_dir():
            raise UserError(f"Bad --out {out}: name a Parquet file, such as candidates.parquet.")
        write_parquet(out, all_candidates(selected))
        print(f"Wrote {out}")


def main() -> None:
    try:
        app()
    except (UserError, OSError) as error:
        sys.exit(f"tilesweep: {error}")
