"""Listing the differences in settings, versions and hardware between two sweeps."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from tilesweep.core.problem import Kind, Shape
from tilesweep.core.settings import Affects, keys_that_affect
from tilesweep.store.manifest import Manifest

# These say where and when a sweep ran, and leave its times as they are.
_IGNORED_KEYS = keys_that_affect(Affects.JOBS, Affects.CARDS, Affects.RUN)
_LONGEST = 120


@dataclass(frozen=True)
class Change:
    what: str
    old: str
    new: str

    def __str__(self) -> str:
        return f"{self.what}: {self.old} -> {self.new}"


def changes_between(old: Manifest, new: Manifest) -> list[Change]:
    """Return the facts that both manifests record with different values.

    Families share their compiler, so they are not told apart.
    """
    before, after = dict(_facts(old)), dict(_facts(new))
    changes = (
        Change(re.sub(r"^toolchains\.[^.]*\.", "kernels.", key), *_spell(value, after[key]))
        for key, value in before.items()
        if after.get(key, value) != value
    )
    return list(dict.fromkeys(changes))


def _facts(manifest: Manifest) -> Iterator[tuple[str, Any]]:
    environment = dict(manifest.environment)
    chip = environment.pop("chip", None)
    yield from _flattened("", environment | {"versions": manifest.versions})
    # Another chip differs in everything. The same one differs only if our table of it has changed.
    yield from _flattened(f"chip.{manifest.config.get('soc')}.", chip or {})
    yield from ((f"ops.{op}.sha256", each.sha256) for op, each in manifest.ops.items())
    yield "not built", sorted(manifest.not_built)
    for key, value in manifest.config.items():
        if key == "workload" and value:
            # Counts, names and a profile's times differ from night to night, and change no kernel.
            yield "config.workload", [_problem_of(row) for row in value]
        elif key not in _IGNORED_KEYS:
            yield f"config.{key}", value


def _problem_of(row: dict[str, Any]) -> str:
    # A range of M has only a count of groups, since their sizes are drawn for each M.
    groups = len(row["group_sizes"]) or row.get("groups", 0)
    return Kind.from_row(row).describe(Shape(row["batch"], row["m"], row["n"], row["k"]), groups)


def _flattened(prefix: str, facts: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in facts.items():
        if isinstance(value, dict):
            yield from _flattened(f"{prefix}{key}.", value)
        else:
            yield f"{prefix}{key}", value


def _spell(old: Any, new: Any) -> tuple[str, str]:
    """Return both values as short text. Of two lists, show only what the other lacks."""
    if isinstance(old, list) and isinstance(new, list):
        own = [x for x in old if x not in new], [x for x in new if x not in old]
        old, new = (" ".join(map(str, items)) for items in (own if any(own) else (old, new)))
    return _short(old), _short(new)


def _short(value: Any) -> str:
    text = re.sub(r"\b([0-9a-f]{12})[0-9a-f]{52}\b", r"\1", "" if value is None else str(value))
    return f"{text[:_LONGEST]}..." if len(text) > _LONGEST else text or "(none)"
