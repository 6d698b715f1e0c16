"""What the package was built from, and for which device."""

import json
from dataclasses import dataclass
from pathlib import Path

FOLDER = Path(__file__).resolve().parent


@dataclass(frozen=True)
class Export:
    soc: str
    """The chip that the sweep was for."""
    arch: str
    source: str
    """Of the times that chose the kernels: `measured`, `emulated` or `predicted`."""
    device: str
    """What the kernels were built for: `npu`, `gpu` or `emulator`."""
    tilesweep: str
    """The version that wrote the export."""


_facts = json.loads((FOLDER / "export.json").read_bytes())
if "device" not in _facts:
    raise ImportError(f"{FOLDER} is the package's source. Run pip install on the export's folder.")

NUMBERS: dict[str, dict[str, int]] = _facts.pop("numbers")
"""The values of the `ops`, `dtypes` and `layouts` in tilesweep_gemm.h, by name."""
EXPORT = Export(**_facts)
