"""Collect the wheels that `make check-gpu` needs on a host with no network."""

import argparse
import json
import shutil
import sys
import tempfile
import tomllib
from pathlib import Path

from offline.errors import BundleError
from offline.host import DESCRIPTION, HOST_PACKAGES, lock_digest
from offline.lock import read_pins
from offline.target import parse_target
from offline.wheels import fetch_alone, fetch_dependencies, fetch_pip


def collect(folder: Path, platform: str, python_version: str) -> None:
    project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
    target = parse_target(platform, python_version, project["requires-python"])
    pins = read_pins(Path("requirements.lock"), target)
    if folder.exists() and any(folder.iterdir()) and not (folder / DESCRIPTION).exists():
        raise BundleError(f"{folder} has other files, and was left as it is. Name a new folder.")
    print(f"Collecting wheels for {target}", flush=True)
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        wheels = [fetch_pip(target, scratch)]
        wheels += fetch_dependencies(project["dependencies"], pins, target, scratch, HOST_PACKAGES)
        # Only CUTLASS's headers are used, and not the Python that needs other packages.
        wheels += fetch_alone(project["optional-dependencies"]["cuda"], pins, target, scratch)
        description = {"python": target.python, "machine": target.machine}
        _write(folder, wheels, description | {"lock": lock_digest(Path())})
    size = sum(file.stat().st_size for file in folder.iterdir())
    print(f"Wrote {folder}/: {len(wheels)} wheels, {size / 2**20:.1f} MiB")
    print("Copy it to the host with this checkout, and there run: make check-gpu")


def _write(folder: Path, wheels: list[Path], description: dict[str, str]) -> None:
    """Replace the folder's wheels. The description goes first, so that any gap is noticed."""
    folder.mkdir(parents=True, exist_ok=True)
    names = sorted(wheel.name for wheel in wheels)
    (folder / DESCRIPTION).write_text(json.dumps({**description, "wheels": names}, indent=2))
    for old in folder.glob("*.whl"):
        old.unlink()
    for wheel in wheels:
        shutil.copy(wheel, folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--platform", required=True, help="x86_64, aarch64 or a manylinux tag")
    parser.add_argument("--python-version", required=True, help="the host's, such as 3.12")
    parser.add_argument("--folder", type=Path, default=Path("gpu-wheels"))
    arguments = parser.parse_args()
    try:
        collect(arguments.folder, arguments.platform, arguments.python_version)
    except (BundleError, OSError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
