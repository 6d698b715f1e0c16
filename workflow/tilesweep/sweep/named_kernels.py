"""The pairs of kernel and problem that a kernel's name, or a tile, and some settings stand for."""

import re
from collections.abc import Callable
from dataclasses import replace

from tilesweep.core.errors import UserError
from tilesweep.core.kernel import Kernel
from tilesweep.core.paths import users_path
from tilesweep.core.problem import Kind
from tilesweep.core.settings import Settings
from tilesweep.core.wording import spelt
from tilesweep.families.candidates import baseline_kernel, kernel_of, parse_kernel
from tilesweep.families.family import Family
from tilesweep.families.kernel_on_problem import KernelOnProblem
from tilesweep.families.registry import all_families
from tilesweep.families.tiling import WIDE
from tilesweep.hardware.processor import Processor
from tilesweep.sweep.selection import select
from tilesweep.workloads.groups import problem_of
from tilesweep.workloads.shapes import parse_shape

_SIZE = "([0-9]{1,5})"
_TILE = re.compile(
    f"{_SIZE}x{_SIZE}x{_SIZE}(?:_{_SIZE}x{_SIZE}x{_SIZE})?(?:_swizzle{_SIZE}x{_SIZE})?"
)


def is_tile(text: str) -> bool:
    return bool(_TILE.fullmatch(text))


def find_pairs(
    text: str | None, settings: Settings, chip: Processor, rank: Callable[[KernelOnProblem], float]
) -> list[KernelOnProblem]:
    """Return the kernels that `text` names, each with a problem of the settings.

    With no `text`, take the baselines. With no `families`, take the one of least `rank`.
    """
    if settings.program:
        raise UserError(
            "explain takes a family's kernel, and no program. "
            "'tilesweep emulate FILE --trace trace.json' shows what a program's launches do."
        )
    if not settings.shapes:
        raise UserError("Name the problem, as in shapes=256x512x1024.")
    known = all_families(*map(users_path, settings.family_dir or ()))
    if text and not is_tile(text):
        kernels = [_named(text, settings, list(known.values()))]
    else:
        variants = select(settings, chip).variants
        kernels = [_with_tile(text, known[each.family], each.kind) for each in variants]

    pairs = []
    for shape in map(parse_shape, settings.shapes):
        for kind in dict.fromkeys(kernel.kind for kernel in kernels):
            problem = problem_of(kind, shape, settings.groups, settings.seed, settings.used_rows)
            all_ = [
                KernelOnProblem(known[each.family], each, problem)
                for each in kernels
                if each.kind == kind
            ]
            able = [each for each in all_ if not each.family.why_not(problem)] or all_
            able = able if text else [_with_baseline(each, chip) for each in able]
            pairs += able if settings.families else [min(able, key=rank)]
    return pairs


def _with_baseline(pair: KernelOnProblem, chip: Processor) -> KernelOnProblem:
    if pair.family.why_not(pair.problem):
        return pair
    return replace(pair, kernel=baseline_kernel(pair.family, pair.problem, chip))


def _named(name: str, settings: Settings, families: list[Family]) -> Kernel:
    kernel = parse_kernel(name.removesuffix(".cpp").rpartition("/")[2], families)
    if kernel is None:
        raise UserError(
            f"{name!r:.200} is neither a kernel's name, as in best.csv, nor a tile such as "
            "128x256x256 or 128x256x256_128x256x64_swizzle3x0."
        )
    for key, value in vars(kernel.kind).items():
        if (given := getattr(settings, key)) and value not in given:
            raise UserError(
                f"This kernel has {spelt({key: value})}. Drop {key}, or give only a tile."
            )
    return kernel


def _with_tile(text: str | None, family: Family, kind: Kind) -> Kernel:
    tile = family.default_for(kind)
    if text and (match := _TILE.fullmatch(text)):
        given = {
            axis: int(size) for axis, size in zip(WIDE.axes, match.groups(), strict=True) if size
        }
        if unknown := given.keys() - tile.keys():
            raise UserError(f"{family.name} has no axis {min(unknown)}. Give a kernel's name.")
        l0 = {"l0_m": given["l1_m"], "l0_n": given["l1_n"]}
        l0["l0_k"] = min(tile.get("l0_k", 0), given["l1_k"])
        tile |= {axis: size for axis, size in l0.items() if axis in tile} | given
    return kernel_of(family, kind, tile)
