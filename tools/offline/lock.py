"""The versions that requirements.lock gives a target."""

from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from offline.errors import BundleError
from offline.target import Target


def read_pins(lock: Path, target: Target) -> dict[str, str]:
    """The version of each package, by canonical name."""
    pins: dict[str, str] = {}
    for line in lock.read_text(encoding="utf-8").splitlines():
        text = line.partition("#")[0].strip()
        if not text:
            continue
        try:
            requirement = Requirement(text)
        except InvalidRequirement:
            requirement = None
        if not requirement or [each.operator for each in requirement.specifier] != ["=="]:
            raise BundleError(f"{lock} has {text!r}, which is not NAME==VERSION. Run 'make lock'.")
        if target.matches(requirement.marker):
            (exact,) = requirement.specifier
            pins[canonicalize_name(requirement.name)] = exact.version
    return pins


def pin_for(requirement: Requirement, pins: dict[str, str]) -> str:
    """NAME==VERSION."""
    name = canonicalize_name(requirement.name)
    if name not in pins or not requirement.specifier.contains(pins[name], prereleases=True):
        raise BundleError(
            f"requirements.lock has no version for {name}{requirement.specifier}. Run 'make lock'."
        )
    return f"{name}=={pins[name]}"
