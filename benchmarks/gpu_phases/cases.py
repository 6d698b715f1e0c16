"""Choosing the kernels to verify, and the problems for each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tilesweep.core.errors import UserError
from tilesweep.core.kernel import Kernel
from tilesweep.core.problem import Kind, Problem, Shape
from tilesweep.families.candidates import kernel_of
from tilesweep.families.enumeration import Tiles, broken_on, enumerate_tiles, legal_for_problem
from tilesweep.families.family import Family, Ints, Target
from tilesweep.families.tile_use import Floats
from tilesweep.hardware.gpu import Gpu

# Partial tiles, a K worth splitting, a batch, odd sizes, and then vectors.
SHAPES = [Shape(1, 352, 528, 1280), Shape(1, 64, 80, 8192), Shape(3, 96, 144, 512)]
SHAPES += [Shape(1, 131, 75, 203)]
VECTORS = [Shape(1, 1, 528, 1024), Shape(3, 1, 80, 512), Shape(1, 1, 75, 203)]
# It has more tiles than a GPU has SMs, so a persistent block goes on to a second tile.
MANY_TILES = Shape(1, 2704, 2832, 640)
PASSES = 3
"""Each has one kernel of every kind: first the baseline, and then tiles from `wide`."""

Tile = dict[str, int]


@dataclass(frozen=True)
class Case:
    """A kernel, and the problems to verify it on."""

    kernel: Kernel
    problems: tuple[Problem, ...]
    pass_number: int


def choose_cases(family: Family, gpu: Gpu, seed: int) -> list[Case]:
    """Return up to `PASSES` kernels for each kind. They differ as much as the space allows."""
    random, cases = np.random.default_rng(seed), []
    used: list[Tile] = []
    spaces: dict[Target[Gpu], Tiles] = {}
    for kind in family.kinds_on(gpu.arch):
        if (target := Target(gpu, kind.dtype, kind.out_dtype)) not in spaces:
            spaces[target] = enumerate_tiles(family, family.wide, target)
        problems = _problems_for(family, kind)
        tiles = _tiles(family, spaces[target], problems, gpu, used, random)
        for number, tile in enumerate(tiles):
            suited = tuple(each for each in problems if not broken_on(family, tile, each, gpu))
            cases.append(Case(kernel_of(family, kind, tile), suited, number))
            used.append(tile)
    return cases


def _problems_for(family: Family, kind: Kind) -> list[Problem]:
    def taken(shapes: Sequence[Shape]) -> list[Problem]:
        return [Problem(kind, x) for x in shapes if not family.why_not(Problem(kind, x))]

    is_persistent = "stream_k" in family.wide.axes
    problems = taken([*SHAPES, MANY_TILES] if is_persistent else SHAPES) or taken(VECTORS)
    if not problems:
        raise UserError(f"{family.name} takes none of the check's shapes in {kind.storage}.")
    return problems


def _tiles(
    family: Family,
    space: Tiles,
    problems: Sequence[Problem],
    gpu: Gpu,
    used: Sequence[Tile],
    random: np.random.Generator,
) -> Iterator[Tile]:
    """Yield the baseline, and then the tiles whose values are the rarest in `used`, as it grows."""
    tile = family.baseline_for(problems[0], gpu)
    yield tile
    columns = space.columns
    is_open = np.logical_or.reduce(
        [legal_for_problem(family, columns, each, gpu) for each in problems]
    )
    for _ in range(PASSES - 1):
        is_open &= ~np.logical_and.reduce([columns[axis] == tile[axis] for axis in columns])
        if not (rows := random.permutation(np.flatnonzero(is_open))).size:
            return
        novelty = sum(
            _novelty(column[rows], [each[axis] for each in used])
            for axis, column in columns.items()
        )
        row = rows[np.argmax(novelty)]
        tile = {axis: int(column[row]) for axis, column in columns.items()}
        yield tile


def _novelty(values: Ints, used: Sequence[int]) -> Floats:
    """Score each value: 1 if it was never used, and a quarter as much for each use."""
    uses = np.bincount(used, minlength=values.max() + 1)
    return np.power(0.25, uses[values])
