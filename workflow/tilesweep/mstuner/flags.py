"""Checking msTuner's flags."""

import os
import re
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from tilesweep.core.errors import UserError, suggest
from tilesweep.core.paths import users_path
from tilesweep.core.problem import MAX_DIMENSION, MAX_GROUPS, Shape
from tilesweep.core.settings import Settings
from tilesweep.mstuner.columns import DTYPES, LAYOUTS
from tilesweep.workloads.shapes import MSTUNER_SHAPE

DEFAULTS = {
    "m": str(MSTUNER_SHAPE.m),
    "n": str(MSTUNER_SHAPE.n),
    "k": str(MSTUNER_SHAPE.k),
    "group_count": "128",
    "accu_dtype": "fp32",
    "kernels": "",
    "device": "0",
}

_NAMES = (*DEFAULTS, "A", "B", "C", "output")


@dataclass(frozen=True)
class Flags:
    shape: Shape
    group_count: int
    kernels: str
    tensors: dict[str, str]
    """The filters that were given, of A, B and C."""
    device: int
    output: Path | None


def parse_flags(given: Mapping[str, str]) -> Flags:
    """Check and parse the flags. `given` has each one's text, by its name without the dashes."""
    texts = DEFAULTS | {name: text.strip() for name, text in given.items()}
    if not re.fullmatch(r"\w*", texts["kernels"], re.ASCII):
        raise _bad(texts, "kernels", "give one piece of a name, in letters, digits and _")
    if texts["accu_dtype"] != "fp32":
        raise _bad(texts, "accu_dtype", "27_matmul_gelu always accumulates in fp32, so drop it")
    if texts["device"].isalpha():
        raise _bad(texts, "device", "give a card's number, or device=emulator with no dashes")
    return Flags(
        shape=Shape(1, *(_number(texts, name, 1, MAX_DIMENSION) for name in "mnk")),
        group_count=_number(texts, "group_count", 1, MAX_GROUPS),
        kernels=texts["kernels"],
        tensors={name: _tensor(texts, name) for name in "ABC" if name in texts},
        device=_number(texts, "device", 0, MAX_DIMENSION),
        output=_output(texts) if "output" in texts else None,
    )


def unknown_flag(argument: str) -> UserError:
    name = argument.lstrip("-").partition("=")[0]
    if name in Settings.model_fields:
        fix = f"Our own keys take no dashes: write {name}=VALUE."
    else:
        fix = suggest(f"--{name}", [f"--{each}" for each in _NAMES])
    return UserError(f"Unknown flag {argument!r}. {fix}")


def prepare_output(path: Path) -> None:
    """Make the file's folder. Raises UserError if the file can't be written there."""
    try:
        if path.is_symlink() or (path.exists() and not path.is_file()):
            raise UserError(f"Bad --output: {path} is a link or a folder. Name a plain file.")
        if path.exists() and not os.access(path, os.W_OK):
            raise UserError(f"Bad --output: {path} is read-only. Name another file.")
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        in_the_way = isinstance(error, FileExistsError)
        cause = f"{error.filename} is not a folder" if in_the_way else error.strerror
        raise UserError(f"Bad --output: can't write {path}: {cause}. Name another file.") from None


def _bad(texts: Mapping[str, str], name: str, fix: str) -> UserError:
    return UserError(f"Bad --{name} {texts[name]!r:.200}: {fix}.")


def _number(texts: Mapping[str, str], name: str, least: int, most: int) -> int:
    if not (re.fullmatch(r"\+?[0-9]{1,20}", texts[name]) and least <= int(texts[name]) <= most):
        raise _bad(texts, name, f"expected a whole number from {least} to {most}")
    return int(texts[name])


def _tensor(texts: Mapping[str, str], name: str) -> str:
    dtype, _, layout = texts[name].partition(":")
    if dtype not in DTYPES or layout not in LAYOUTS:
        choices = f"Dtypes: {', '.join(DTYPES)}. Layouts: {', '.join(LAYOUTS)}"
        raise _bad(texts, name, f"write dtype:layout, such as fp16:row. {choices}")
    return texts[name]


def _output(texts: Mapping[str, str]) -> Path:
    text = texts["output"]
    folder, slash, name = text.rpartition("/")
    if name in ("", ".", "..") or re.search(r"[\x00-\x1f\x7f]", text):
        raise _bad(texts, "output", "name a file, such as results.csv")
    return users_path(folder + slash) / f"{name.removesuffix('.csv')}.csv"
