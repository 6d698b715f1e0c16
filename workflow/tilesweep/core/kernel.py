"""One point of a family's space."""

from dataclasses import dataclass

from tilesweep.core.problem import Kind


@dataclass(frozen=True)
class Kernel:
    name: str
    """Unique, and a C identifier: it names the source file and starts each exported symbol."""
    family: str
    kind: Kind
    axes: dict[str, int]
