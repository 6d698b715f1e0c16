"""Finding the wheels that a target needs, and building those that the index lacks."""

import email
import re
import sys
import zipfile
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from packaging.requirements import Requirement

from offline import pip
from offline.errors import BundleError
from offline.lock import pin_for
from offline.target import MACHINES, Target

# It goes into the archive, because the host's Python may have neither pip nor ensurepip.
PIP_VERSION = "26.3.1"
ANY_GLIBC = 60


def fetch_pip(target: Target, scratch: Path) -> Path:
    try:
        return pip.download(f"pip=={PIP_VERSION}", target.platforms, target.python, scratch)
    except pip.PipError as error:
        raise BundleError(
            f"{error}\nCannot download pip {PIP_VERSION}. Build the bundle on a machine that "
            "reaches a package index, or name a mirror in $PIP_INDEX_URL."
        ) from None


def build_project(scratch: Path) -> Path:
    try:
        return pip.build(".", scratch)
    except pip.PipError as error:
        raise BundleError(
            f"{error}\nCannot build tilesweep's own wheel. 'pip wheel --no-deps .' shows why."
        ) from None


def fetch_dependencies(
    roots: list[str],
    pins: dict[str, str],
    target: Target,
    scratch: Path,
    on_host: Collection[str] = (),
) -> list[Path]:
    """Walks down from the roots, a level at a time, to every wheel that they need on the target.

    It leaves out the packages that are `on_host`, and those that only they need.
    """
    wheels: dict[str, Path] = {}
    visited: set[tuple[str, str]] = set()
    level = _needed(roots, "", pins, target)
    while level := {(pin, extra) for pin, extra in level if pin.partition("==")[0] not in on_host}:
        wheels |= _fetch_all(sorted({pin for pin, _ in level} - wheels.keys()), target, scratch)
        visited |= level
        below = [_needed(_requires(wheels[pin]), extra, pins, target) for pin, extra in level]
        level = set().union(*below) - visited
    return list(wheels.values())


def fetch_alone(
    requirements: list[str], pins: dict[str, str], target: Target, scratch: Path
) -> list[Path]:
    """Fetches these packages' wheels, and none that they depend on."""
    wanted = {pin for pin, _ in _needed(requirements, "", pins, target)}
    return list(_fetch_all(sorted(wanted), target, scratch).values())


def _needed(
    requirements: list[str], extra: str, pins: dict[str, str], target: Target
) -> set[tuple[str, str]]:
    """Pairs of a pin and one of its extras, where "" stands for the package itself."""
    return {
        (pin_for(requirement, pins), wanted)
        for requirement in map(Requirement, requirements)
        if target.matches(requirement.marker, extra)
        for wanted in ("", *requirement.extras)
    }


def _requires(wheel: Path) -> list[str]:
    with zipfile.ZipFile(wheel) as files:
        (name,) = filter(re.compile(r"[^/]+\.dist-info/METADATA").fullmatch, files.namelist())
        return email.message_from_bytes(files.read(name)).get_all("Requires-Dist", [])


def _fetch_all(pins: list[str], target: Target, scratch: Path) -> dict[str, Path]:
    """Reports all that fail, since the first may not be the one that needs the newest glibc."""
    pool = ThreadPoolExecutor(max_workers=4)
    fetches = {pin: pool.submit(_fetch, pin, target, scratch) for pin in pins}
    try:
        errors = [str(error) for fetch in fetches.values() if (error := fetch.exception())]
    finally:
        pool.shutdown(cancel_futures=True)
    if errors:
        raise BundleError("\n".join(errors))
    return {pin: fetch.result() for pin, fetch in fetches.items()}


def _fetch(pin: str, target: Target, scratch: Path) -> Path:
    try:
        return pip.download(pin, target.platforms, target.python, scratch)
    except pip.PipError:
        # Another platform's wheel shows that a package is compiled, without compiling it.
        wheel = _any_linux_wheel(pin, target, scratch) or _build(pin, target, scratch)
    try:
        # Given a file, pip checks its tags and its Requires-Python against the target.
        return pip.download(str(wheel), target.platforms, target.python, scratch)
    except pip.PipError:
        raise BundleError(_why_not(pin, wheel, target)) from None


def _any_linux_wheel(pin: str, target: Target, scratch: Path) -> Path | None:
    """Prefers the target's Python, then its CPU, then the oldest glibc."""
    machines = sorted(MACHINES, key=lambda machine: machine != target.machine)
    hosts = [Target(machine, ANY_GLIBC, target.python) for machine in machines]
    platforms = [tag for host in hosts for tag in reversed(host.platforms)]
    for python in dict.fromkeys([target.python, f"3.{sys.version_info.minor}"]):
        try:
            return pip.download(pin, platforms, python, scratch)
        except pip.PipError:
            continue
    return None


def _build(pin: str, target: Target, scratch: Path) -> Path:
    try:
        wheel = pip.build(pin, scratch)
    except pip.PipError as error:
        raise BundleError(
            f"{error}\n{pin} has no wheel for {target}, and none could be built from its source. "
            "Check that the index has that version, or put a wheel of it in $PIP_FIND_LINKS."
        ) from None
    print(f"Built {wheel.name} from source", flush=True)
    return wheel


def _why_not(pin: str, other: Path, target: Target) -> str:
    if other.name.endswith("-none-any.whl"):
        return f"{pin} does not support Python {target.python}. Try another PYTHON_VERSION."
    glibcs = re.findall(rf"manylinux_2_(\d+)_{target.machine}", other.name)
    glibc = min(map(int, glibcs), default=0)
    if glibc > target.glibc:
        platform = Target(target.machine, glibc, target.python).platform
        fix = f"It needs glibc 2.{glibc}: if the host has that, use PLATFORM={platform}."
    else:
        fix = "Try another PYTHON_VERSION, or put a wheel built for the host in $PIP_FIND_LINKS."
    return (
        f"{pin} is compiled, and has no wheel for {target.platform}, Python {target.python}. {fix}"
    )
