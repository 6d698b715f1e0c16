"""Copying the user's headers beside the emitted sources, which then include the copies.

So what is compiled, published and exported is one and the same, whatever happens to the originals.
"""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tilesweep.core.digest import digest
from tilesweep.core.kernel import PLAIN_NAME, headers_folder
from tilesweep.families.family import Family

_DIRECTIVE = re.compile(rb'(#[ \t]*include[ \t]*)("[^"\0\n]+"|<[^>\0\n]+>)')
_BY_MACRO = re.compile(rb'#[ \t]*include(?![ \t]*["<])')
_SEARCH_PATHS = ("CPATH", "CPLUS_INCLUDE_PATH")
# A folder that has one of these is a compiler's or a toolkit's, and its headers are not the user's.
_TOOLKIT_LANDMARKS = ("stdlib.h", "stddef.h", "cuda_runtime.h", "acl/acl.h", "kernel_operator.h")


@dataclass(frozen=True)
class Header:
    original: Path
    original_sha256: str
    content: bytes
    """With its own includes pointing at the copies."""


@dataclass
class OwnHeaders:
    """Finds the user's headers that one family's sources include."""

    family: Family
    sources: Path
    """The folder of the emitted sources."""
    include_dirs: Sequence[Path]
    """The toolchain's, whose headers are not copied."""
    found: dict[Path, Header] = field(default_factory=dict)
    """By where the copy belongs."""

    def redirect(self, source: bytes) -> bytes:
        """Return an emitted source that includes the copies, and add them to `found`."""
        return self._redirect(source, self.sources, self.sources)

    def _redirect(self, text: bytes, home: Path, new_home: Path) -> bytes:
        def replace(directive: re.Match[bytes]) -> bytes:
            spelling, is_quoted = os.fsdecode(directive[2][1:-1]), directive[2][:1] == b'"'
            folders = (
                [home] if spelling.startswith("/") else self._searched(home, is_quoted=is_quoted)
            )
            places = (folder / spelling for folder in folders)
            if not (path := next(filter(os.path.isfile, places), None)):
                return directive[0]
            path = path.parent.resolve() / path.name
            for folder in map(Path.resolve, self.include_dirs):
                if path.is_relative_to(folder):
                    is_searched_for = folder / spelling == path and not spelling.startswith("/")
                    inside = os.fsencode(path.relative_to(folder))
                    return directive[0] if is_searched_for else b"%s<%s>" % (directive[1], inside)
            way = os.path.relpath(self._copy(path), new_home)
            return b'%s"%s"' % (directive[1], os.fsencode(way))

        return _DIRECTIVE.sub(replace, text)

    def _searched(self, home: Path, *, is_quoted: bool) -> Iterator[Path]:
        """Yield the folders to search for a header: the compiler's, then the template's own."""
        if is_quoted:
            yield home
        yield from self.include_dirs
        for variable in _SEARCH_PATHS:
            for folder in map(Path, filter(None, os.environ.get(variable, "").split(os.pathsep))):
                if not is_toolkits(folder):
                    yield folder
        if is_quoted:
            yield Path(self.family.template).parent

    def _copy(self, original: Path) -> Path:
        copy = self.sources / place_of(original, self.family)
        if copy not in self.found:
            content = original.read_bytes()
            sha256 = hashlib.sha256(content).hexdigest()
            # First as it is, since headers may include each other.
            self.found[copy] = Header(original, sha256, content)
            redirected = self._redirect(content, original.parent, copy.parent)
            self.found[copy] = Header(original, sha256, redirected)
        return copy


def place_of(original: Path, family: Family) -> Path:
    """Return where a header's copy belongs, from the folder of the sources.

    It keeps its path from the template's folder, or gets a plain name that hides where it lay.
    """
    relative = Path(os.path.relpath(original, Path(family.template).parent.resolve()))
    if not all(re.fullmatch(PLAIN_NAME, part) for part in relative.parts):
        plain = re.sub(r"^\.|[^A-Za-z0-9_.+-]", "_", original.name)
        relative = Path(digest(str(relative))[:12], plain)
    return headers_folder(family.name) / relative


def includes_by_macro(text: bytes) -> bool:
    """Return whether a source has an #include whose file only the preprocessor can tell."""
    return _BY_MACRO.search(text) is not None


def is_toolkits(folder: Path) -> bool:
    return any((folder / name).exists() for name in _TOOLKIT_LANDMARKS)
