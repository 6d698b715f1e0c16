"""`tilesweep doctor`: checks what a sweep needs, and prints the fix for whatever fails."""

import contextlib
from pathlib import Path
from typing import Annotated

import typer

from tilesweep.core.config.arguments import gather_config
from tilesweep.core.wording import counted
from tilesweep.hardware.gpu import gpu_arch

_STYLES = {"ok": "green", "note": "yellow", "FAIL": "bold red"}


def doctor(
    pairs: Annotated[
        list[str] | None,
        typer.Argument(metavar="[KEY=VALUE]...", help="Config keys, such as arch=sm80 cards=0."),
    ] = None,
    configfile: Annotated[
        list[Path] | None, typer.Option("--configfile", help="A YAML or JSON file of config keys.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Also write a file to attach to a bug report."),
    ] = None,
) -> None:
    """Check the compilers, the header libraries and the cards, and run a kernel."""
    from rich.text import Text

    from tilesweep.backends.registry import backend_of
    from tilesweep.cli.bug_report import writing_bug_report
    from tilesweep.driver.terminal import make_console
    from tilesweep.sweep.resolve import load_settings

    config = gather_config(configfile or (), pairs or ())
    console, failures, lines = make_console(), 0, list[str]()
    settings = load_settings(config)
    if "arch" not in config and settings.device == "gpu":
        # Any of NVIDIA's will do: the checks go on with that of the cards.
        settings = settings.model_copy(update={"arch": gpu_arch(settings.arch) or "sm80"})
    with writing_bug_report(out, config, lines) if out else contextlib.nullcontext():
        for finding in backend_of(settings.arch).check_up(settings, arch_is_given="arch" in config):
            failures += finding.level == "FAIL"
            level = (f"{finding.level:<6}", _STYLES[finding.level])
            text = finding.text.replace("\n", " ")
            line = Text.assemble(level, f"{finding.subject:<10}{text}")
            console.print(line, soft_wrap=True)
            lines.append(line.plain)
    if not config.keys() & {"arch", "device"} and not gpu_arch(settings.arch) and _has_gpu():
        console.print("\nThis machine has an NVIDIA GPU too. To check that, add device=gpu.")
    if out:
        console.print(Text(f"\nWrote {out}. Read it before you share it."), soft_wrap=True)
    if failures:
        hint = "" if out else " For a file to attach to a bug report, add --out FILE."
        console.print(f"\n{counted(failures, 'check')} failed.{hint}", soft_wrap=True)
        raise typer.Exit(1)
    console.print("\nReady to sweep.")


def _has_gpu() -> bool:
    from tilesweep.backends.nvidia.cards.gpus import why_no_gpu

    return not why_no_gpu()
