"""Running a checkout on a host's own Python, with a folder of wheels for what that lacks.

It uses only the standard library, since it runs before anything is installed.
"""

import hashlib
import importlib.util
import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from offline.errors import BundleError

HOST_PACKAGES = ("numpy", "pandas", "pyarrow", "scipy")
"""The host has these already. They are three quarters of a whole bundle."""
DESCRIPTION = "wheels.json"
"""Names the Python and CPU that a folder is for, its wheels, and the lock that pinned them."""


def lock_digest(checkout: Path) -> str:
    return hashlib.sha256((checkout / "requirements.lock").read_bytes()).hexdigest()


def install(wheels: Path, checkout: Path) -> Path:
    """Install a folder's wheels under the checkout's dist/, once, and return where they are."""
    files = _usable_wheels(wheels, checkout)
    identity = hashlib.sha256(" ".join(file.name for file in files).encode()).hexdigest()[:12]
    site = checkout / "dist" / f"site-{identity}"
    if not site.is_dir():
        print(f"Installing {len(files)} wheels from {wheels}", file=sys.stderr, flush=True)
        site.parent.mkdir(exist_ok=True)
        partial = Path(tempfile.mkdtemp(dir=site.parent))
        try:
            _run_pip(files, partial / "site")
            # Only now, so that an install that was killed is never taken for a whole one.
            (partial / "site").rename(site)
        finally:
            shutil.rmtree(partial)
    return site


def environment(site: Path, checkout: Path) -> dict[str, str]:
    """Return variables under which this Python, and each job that it starts, finds tilesweep.

    A virtual environment would not do: it can't see the packages of another, as the host's may be.
    """
    folders = [str(checkout / "workflow"), str(site), os.environ.get("PYTHONPATH", "")]
    # Container images often set this, and then every job would compile every module again.
    kept = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    return kept | {"PYTHONPATH": os.pathsep.join(filter(None, folders))}


def _usable_wheels(wheels: Path, checkout: Path) -> list[Path]:
    """Return the folder's wheels, or raise if they don't suit this host and checkout."""
    remake = "Run 'make gpu-wheels' on a machine with a package index, and copy all of the folder."
    try:
        made = json.loads((wheels / DESCRIPTION).read_text(encoding="utf-8"))
    except (OSError, ValueError):
        raise BundleError(f"{wheels} has no readable {DESCRIPTION}. {remake}") from None
    python, machine = f"3.{sys.version_info.minor}", platform.machine()
    if (made["python"], made["machine"]) != (python, machine):
        raise BundleError(
            f"{wheels} is for Python {made['python']} on {made['machine']}, and {sys.executable} "
            f"is {python} on {machine}. Name another with PYTHON=, or run: "
            f"make gpu-wheels PLATFORM={machine} PYTHON_VERSION={python}"
        )
    if made["lock"] != lock_digest(checkout):
        raise BundleError(f"{wheels} was made from another requirements.lock. {remake}")
    if absent := [name for name in made["wheels"] if not (wheels / name).is_file()]:
        raise BundleError(f"{wheels} lacks {absent[0]}. {remake}")
    if lacking := [name for name in HOST_PACKAGES if not importlib.util.find_spec(name)]:
        raise BundleError(
            f"{sys.executable} lacks {', '.join(lacking)}, which {wheels} leaves to the host. "
            "Name another Python with PYTHON=."
        )
    return [wheels / name for name in made["wheels"]]


def _run_pip(files: list[Path], site: Path) -> None:
    """Install with the pip that is among the wheels, since the host may have none."""
    (pip,) = (file for file in files if file.name.startswith("pip-"))
    command: list[str | Path] = [sys.executable, "-I", pip / "pip", "--isolated", "install"]
    command += ["--quiet", "--disable-pip-version-check", "--no-cache-dir", "--no-index"]
    command += ["--no-deps", "--no-compile", "--target", site, *(x for x in files if x != pip)]
    variables = os.environ | {"PIP_CONFIG_FILE": os.devnull}
    done = subprocess.run(command, env=variables, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise BundleError(f"{done.stderr.strip()}\nThe wheels in {pip.parent} don't install.")
