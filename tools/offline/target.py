"""The host that a bundle is for: its CPU, its glibc and its Python."""

import re
from dataclasses import dataclass

from packaging.markers import Marker
from packaging.specifiers import SpecifierSet

from offline.errors import BundleError

MACHINES = ("aarch64", "x86_64")
# A glibc is given by its minor version. This is the oldest that pyarrow has wheels for.
DEFAULT_GLIBC = 28
LEGACY_TAGS = {5: "manylinux1", 12: "manylinux2010", 17: "manylinux2014"}


@dataclass(frozen=True)
class Target:
    machine: str
    glibc: int
    python: str

    def __str__(self) -> str:
        return f"{self.machine}, glibc 2.{self.glibc} or later, Python {self.python}"

    @property
    def platform(self) -> str:
        return f"manylinux_2_{self.glibc}_{self.machine}"

    @property
    def platforms(self) -> list[str]:
        """Every wheel tag that runs there, best first. pip does not add the older ones itself."""
        tags = []
        for glibc in range(self.glibc, min(LEGACY_TAGS) - 1, -1):
            tags.append(f"manylinux_2_{glibc}_{self.machine}")
            if glibc in LEGACY_TAGS:
                tags.append(f"{LEGACY_TAGS[glibc]}_{self.machine}")
        return tags

    def matches(self, marker: Marker | None, extra: str = "") -> bool:
        """Sets every variable, because one left out takes the running interpreter's value."""
        return marker is None or marker.evaluate(
            {
                "extra": extra,
                "implementation_name": "cpython",
                "implementation_version": f"{self.python}.0",
                "os_name": "posix",
                "platform_machine": self.machine,
                "platform_python_implementation": "CPython",
                "platform_release": "0",
                "platform_system": "Linux",
                "platform_version": "",
                "python_full_version": f"{self.python}.0",
                "python_version": self.python,
                "sys_platform": "linux",
            }
        )


def parse_target(platform: str, python: str, requires_python: str) -> Target:
    tag = f"manylinux_2_{DEFAULT_GLIBC}_{platform}" if platform in MACHINES else platform
    for glibc, legacy in LEGACY_TAGS.items():
        tag = tag.replace(f"{legacy}_", f"manylinux_2_{glibc}_")
    match = re.fullmatch(rf"manylinux_2_([5-9]|[1-9][0-9])_({'|'.join(MACHINES)})", tag)
    if not match:
        raise BundleError(
            f"Bad PLATFORM {platform!r}: expected {', '.join(MACHINES)}, or a tag that names the "
            "host's glibc too, such as manylinux_2_34_aarch64."
        )
    if not re.fullmatch(r"3\.[1-9][0-9]?", python):
        raise BundleError(f"Bad PYTHON_VERSION {python!r}: expected two numbers, such as 3.11.")
    if python not in SpecifierSet(requires_python):
        raise BundleError(
            f"Bad PYTHON_VERSION {python!r}: tilesweep needs Python {requires_python}. "
            "docs/offline.md says how to bring one to the host."
        )
    return Target(machine=match[2], glibc=int(match[1]), python=python)
