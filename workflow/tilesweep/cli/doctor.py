"""`tilesweep doctor`: checks what a sweep needs, and prints the fix for whatever fails."""

from pathlib import Path
from typing import Annotated

import typer

from tilesweep.cli.arguments import gather_config

_STYLES = {"ok": "green", "note": "yellow", "FAIL": "bold red"}


def doctor(
    pairs: Annotated[
        list[str] | None,
        typer.Argument(metavar="[KEY=VALUE]...", help="Config keys, such as device=npu cards=0."),
    ] = None,
    configfile: Annotated[
        list[Path] | None, typer.Option("--configfile", help="A YAML or JSON file of config keys.")
    ] = None,
) -> None:
    """Check the compilers, CATLASS, CANN and the cards, and run a kernel."""
    from rich.text import Text

    from tilesweep.cli.terminal import make_console
    from tilesweep.pipeline.checkup import check_up
    from tilesweep.pipeline.resolve import load_settings

    config = gather_config(configfile or (), pairs or ())
    console, failures = make_console(), 0
    for finding in check_up(load_settings(config), arch_is_given="arch" in config):
        failures += finding.level == "FAIL"
        level = (f"{finding.level:<6}", _STYLES[finding.level])
        text = finding.text.replace("\n", " ")
        console.print(Text.assemble(level, f"{finding.subject:<10}{text}"), soft_wrap=True)
    if failures:
        console.print(f"\n{failures} check{'s' * (failures > 1)} failed.")
        raise typer.Exit(1)
    console.print("\nReady to sweep.")
