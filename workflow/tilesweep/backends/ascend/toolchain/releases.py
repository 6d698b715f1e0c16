"""The releases of users' header libraries that we support, and the CANN that each needs."""

import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path

from tilesweep.backends.ascend.toolchain.cann import Cann, Version, spell
from tilesweep.core.digest import tree_digest
from tilesweep.families.family import Library


@dataclass(frozen=True)
class Release:
    tag: str
    landmark: str
    """A header that its minor version was the first to have. CATLASS has no version macro."""
    headers_digest: str
    """Of the tag's include/ folder."""
    oldest_cann: Version
    older_style: bool
    """It is compiled as `-x cce`, not as AscendC."""

    def is_exactly(self, checkout: Path) -> bool:
        return tree_digest(checkout / "include").startswith(self.headers_digest)


# The newest first.
RELEASES = {
    "CATLASS": (
        Release(
            tag="v1.6.3",
            landmark="catlass/gemm/kernel/batched_matmul_tla.hpp",
            headers_digest="c63ea055a696dcab",
            oldest_cann=(8, 5),
            older_style=False,
        ),
        Release(
            tag="v1.5.0",
            landmark="catlass/gemm/kernel/strided_batched_matmul_tla.hpp",
            headers_digest="b5de20de71d1ffbd",
            oldest_cann=(8, 2),
            older_style=True,
        ),
    )
}


def release_of(library: Library, checkout: Path) -> Release | None:
    """Return the supported release that is nearest, or None if the checkout is older than all."""
    releases = RELEASES.get(library.name, ())
    return next((r for r in releases if (checkout / "include" / r.landmark).is_file()), None)


def fitting_release(library: Library, cann: Cann | None) -> Release:
    return next(r for r in RELEASES[library.name] if not cann or r.oldest_cann <= cann.version)


def why_unsupported(library: Library, checkout: Path, cann: Cann | None) -> str | None:
    if library.name not in RELEASES:
        return None
    release = release_of(library, checkout)
    fix = f"run 'git checkout {fitting_release(library, cann).tag}' in it"
    if release is None:
        oldest = RELEASES[library.name][-1].tag
        return f"your {library.name} is older than {oldest}, the oldest that is supported; {fix}"
    if cann and cann.version < release.oldest_cann:
        needed = f"needs CANN {spell(release.oldest_cann)}, and you have {cann.release}"
        return f"your {library.name} ({release.tag}, or near it) {needed}; {fix}"
    return None


def describe_headers(library: Library, include: Path) -> dict[str, str]:
    """Return a library's version, and a hash of its headers that an export's Makefile can check."""
    files = [path.relative_to(include) for path in include.rglob("*") if path.is_file()]
    headers = hashlib.sha256()
    for name in sorted(files, key=os.fsencode):
        if not any(part.startswith(".") for part in name.parts):
            headers.update((include / name).read_bytes())
    return {"version": _version_of(library, include), "sha256": headers.hexdigest()}


def _version_of(library: Library, include: Path) -> str:
    if release := release_of(library, include.parent):
        return release.tag if release.is_exactly(include.parent) else f"near {release.tag}"
    header = include / library.name.lower() / "version.h"
    text = header.read_text(errors="replace") if header.is_file() else ""
    numbers = re.findall(r"#define \w+_(?:MAJOR|MINOR|PATCH) +(\d+)", text)
    return ".".join(numbers) or "of unknown version"
