"""The constants that calibration fits, and the files that hold their values."""

import functools
import math
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from tilesweep.core.config.config_file import read_config_file
from tilesweep.core.errors import UserError, suggest
from tilesweep.core.paths import users_path

Constants = dict[str, float]
Calibration = dict[str, Constants]
"""By arch. It need not have every arch, or every constant."""

SHIPPED = Path(__file__).with_name("calibration.yaml")
_LEAST, _MOST = 1e-4, 1e9
# A fit can reach this, and a percentage is above it.
_MOST_EFFICIENCY = 5


@dataclass(frozen=True)
class Prior:
    """What is known of a constant before any GEMM is timed."""

    value: float
    doubt: float
    """The standard deviation of its logarithm."""


@functools.cache
def priors(core_version: int) -> dict[str, Prior]:
    table = tomllib.loads(Path(__file__).with_name("priors.toml").read_text())
    return {name: Prior(*pair) for name, pair in table[str(core_version)].items()}


@functools.cache
def shipped() -> Calibration:
    return _checked(read_config_file(SHIPPED), str(SHIPPED), None)


def load_calibration(setting: str | Mapping[str, object] | None) -> Calibration:
    """Load the `calibration` key, which is a file's name or what such a file holds."""
    if isinstance(setting, str):
        content = read_config_file(users_path(setting), "calibration")
        return _checked(content, setting, shipped())
    return _checked(setting or {}, "calibration", shipped())


def calibration_for(setting: str | Mapping[str, object] | None, arch: str) -> Calibration:
    """Load the `calibration` key for one arch. Raises UserError if it lacks that arch."""
    calibration = load_calibration(setting)
    if setting and arch not in calibration:
        raise UserError(
            f"calibration has no constants for arch={arch}, only for: {', '.join(calibration)}."
        )
    return {arch: calibration[arch]} if setting else {}


def as_yaml(calibration: Calibration, comments: list[str]) -> str:
    lines = [f"# {comment}" for comment in comments]
    for arch, constants in calibration.items():
        lines += ["", f"{arch}:", *(f"  {name}: {value:g}" for name, value in constants.items())]
    return "\n".join(lines) + "\n"


def _checked(content: Mapping[str, object], origin: str, known: Calibration | None) -> Calibration:
    calibration: Calibration = {}
    for arch, constants in content.items():
        if known and str(arch) not in known:
            raise UserError(f"{origin}: {arch!r:.80} is not an arch. {suggest(str(arch), known)}")
        if not isinstance(constants, Mapping):
            raise UserError(f"{origin}: {arch} must hold lines of the form 'constant: number'.")
        for name in constants:
            if known and name not in known[str(arch)]:
                hint = suggest(str(name), known[str(arch)])
                raise UserError(f"{origin}: {name!r:.80} is not a constant. {hint}")
        calibration[str(arch)] = {k: _number(k, v, origin) for k, v in constants.items()}
    return calibration


def _number(name: str, value: object, origin: str) -> float:
    try:
        number = float(str(value))
    except ValueError:
        number = math.nan
    most = _MOST_EFFICIENCY if name == "hbm_efficiency" else _MOST
    if not _LEAST <= number <= most:
        raise UserError(
            f"{origin}: {name} is {value!r:.80}, but must be a number from {_LEAST} to {most:g}."
        )
    return number
