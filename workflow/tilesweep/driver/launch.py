"""Starting the Snakemake workflow from a command."""

import getpass
import os
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from tilesweep.core.errors import UserError
from tilesweep.core.paths import PACKAGE, WORKFLOW

UNFINISHED = "The sweep didn't finish. Run the same command to resume it."


def check_cores(cores: str) -> None:
    if cores != "all" and not (cores.isdecimal() and int(cores) > 0):
        raise UserError(f"Bad --cores {cores!r}: expected a positive number, or all.")


def _make_up_for_a_bare_container() -> None:
    """Provide `which` and a name for the user, which Snakemake and its plugin need."""
    if not shutil.which("which"):
        folders = [os.environ.get("PATH", os.defpath), str(PACKAGE / "driver" / "fallback")]
        os.environ["PATH"] = os.pathsep.join(folders)
    try:
        getpass.getuser()
    except (KeyError, OSError):
        os.environ["USER"] = str(os.getuid())


def _find_profile(profile: str) -> str:
    """Return a profile's place. The user's own profile of that name comes before ours."""
    from snakemake.cli import get_profile_dir

    ours = WORKFLOW / "profiles" / profile.removeprefix("profiles/")
    return str(ours) if get_profile_dir(profile) is None and ours.is_dir() else profile


def run_workflow(config: Mapping[str, Any], cores: str, profile: str | None) -> None:
    """Run the workflow in this process. It ends as Snakemake's command does, with SystemExit."""
    _make_up_for_a_bare_container()
    from snakemake.cli import main as snakemake

    arguments = ["--snakefile", str(WORKFLOW / "Snakefile"), "--cores", cores]
    arguments += ["--workflow-profile", str(WORKFLOW / "profiles" / "default")]
    if profile:
        arguments += ["--profile", _find_profile(profile)]
    # As a file, because Snakemake gives a traceback for a key or a value that it can't parse.
    Path(".snakemake").mkdir(exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=".snakemake", suffix=".yaml") as file:
        yaml.safe_dump(config, file, sort_keys=False)
        file.flush()
        snakemake([*arguments, *(["--configfile", file.name] if config else [])])


def workflow_failed(config: Mapping[str, Any], cores: str, profile: str | None) -> bool:
    """Run it for a command that goes on afterwards. Raises UserError for what it refuses.

    A sweep also fails when one of its problems has no working kernel, but then it has finished.
    """
    try:
        run_workflow(config, cores, profile)
    except SystemExit as ended:
        if isinstance(ended.code, str):
            raise UserError(ended.code.removeprefix("tilesweep: ")) from None
        return bool(ended.code)
    return False
