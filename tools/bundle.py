"""Build an archive that installs the project in this folder on a host with no network."""

import argparse
import sys
import tempfile
import tomllib
from pathlib import Path

from offline.archive import write_archive
from offline.errors import BundleError
from offline.lock import read_pins
from offline.target import parse_target
from offline.wheels import build_project, fetch_dependencies, fetch_pip


def bundle(platform: str, python_version: str) -> None:
    project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
    target = parse_target(platform, python_version, project["requires-python"])
    pins = read_pins(Path("requirements.lock"), target)
    print(f"Collecting wheels for {target}", flush=True)
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        pip = fetch_pip(target, scratch)
        dependencies = fetch_dependencies(project["dependencies"], pins, target, scratch)
        own = build_project(scratch)
        archive = write_archive(Path("dist"), target, own, pip, dependencies)
    print(f"Wrote {archive}: {len(dependencies) + 2} wheels, {archive.stat().st_size / 1e6:.0f} MB")
    print(f"On the host: tar xf {archive.name} && sh {archive.stem}/install.sh FOLDER")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--platform", required=True, help="aarch64, x86_64 or a manylinux tag")
    parser.add_argument("--python-version", required=True, help="the host's, such as 3.11")
    arguments = parser.parse_args()
    try:
        bundle(arguments.platform, arguments.python_version)
    except BundleError as error:
        sys.exit(str(error))
    except OSError as error:
        sys.exit(f"{error}. Run 'make bundle' in a checkout that you can write to, with free disk.")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
