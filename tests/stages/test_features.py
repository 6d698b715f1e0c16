"""Which kernels the search takes for twins."""

import pandas as pd

from support import problem
from tilesweep.backends.ascend.backend import Ascend
from tilesweep.families.tiling import tile
from tilesweep.stages.planning.features import Features, opening_defaults


def distinct(shape, *tiles, predicted_us=10.0):
    kernels = pd.DataFrame(tiles)
    features = Features(Ascend(), list(kernels), has_prior=True)
    kernels = kernels.assign(family="f", predicted_us=predicted_us)
    return len(set(features.candidates(kernels, problem(*shape)).looks))


def test_oversized_tiles_are_twins_unless_the_model_tells_them_apart():
    tiles = [tile(m, 64, 64, 64) for m in (32, 48, 128)]
    assert distinct((40, 512, 512), *tiles) == 2
    assert distinct((50, 512, 512), *tiles) == 3
    assert distinct((40, 512, 512), *tiles, predicted_us=[1.0, 2.0, 3.0]) == 3


def test_swizzles_count_only_where_tiles_are_not_in_one_line():
    tiles = [tile(64, 64, 64, 64, direction) for direction in (0, 1)]
    assert distinct((1024, 1024, 64), *tiles) == 2
    assert distinct((8192, 50, 64), *tiles) == distinct((64, 8192, 64), *tiles) == 1


def test_a_familys_own_axes_count():
    tiles = [{"side": side, "swizzle_offset": offset} for side in (32, 64) for offset in (1, 2)]
    assert distinct((16, 16, 16), *tiles) == 4
    assert distinct((16, 16, 16), tile(16, 16, 16, 16), *tiles) == 5


def test_default_tiles_leave_most_of_the_budget_and_the_most_promising_goes_first():
    kernels = pd.DataFrame({"predicted_us": [30, 20, 25, 10], "default": [True] * 3 + [False]})
    assert [opening_defaults(kernels, budget) for budget in (3, 8, 32)] == [[1], [1, 2], [1, 2, 0]]
