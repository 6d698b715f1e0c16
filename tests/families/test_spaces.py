import csv
import hashlib
import itertools

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import CHIP, ascend_families, shared_file
from tilesweep.core.errors import UserError
from tilesweep.core.problem import DType
from tilesweep.core.settings import parse_settings
from tilesweep.families.candidate_table import candidate_table
from tilesweep.families.enumeration import broken_constraints, enumerate_tiles
from tilesweep.families.family import Space, Target
from tilesweep.families.registry import all_families
from tilesweep.families.tiling import tile
from tilesweep.hardware.chip import find_chip
from tilesweep.sweep.selection import select
from tilesweep.sweep.spaces import enumerate_selection

OURS = all_families()["ascendc_matmul"]
FP16 = Target(CHIP, DType.FP16, DType.FP16)
TILE_AXES = ["l1_m", "l1_n", "l1_k", "l0_m", "l0_n", "l0_k"]


def candidates(**config):
    chosen = parse_settings(config)
    chip = find_chip(chosen.arch)
    selected = enumerate_selection(select(chosen, chip), chip)
    tables = (candidate_table(x.family, x.variant.kind, x.tiles.columns) for x in selected)
    return pd.concat([table.to_pandas() for table in tables], ignore_index=True)


def test_mstuner_has_ten_families_of_known_sizes():
    sizes = candidates(space="mstuner").groupby("family").size().tolist()
    assert sizes == [1701, 576, 2376, 2376, 2376, 2376, 576, 481, 3630]
    assert len(candidates(space="mstuner", arch="950")) == 354


def test_mstuner_names_are_exactly_mstuners():
    with shared_file("data/golden/mstuner_spaces.csv").open() as file:
        golden = list(csv.DictReader(file))
    assert len(golden) == 10
    for row in golden:
        names = sorted(candidates(space="mstuner", arch=row["arch"], families=row["family"]).kernel)
        assert (len(names), names[0]) == (int(row["count"]), row["first_name"])
        text = "".join(f"{name}\n" for name in names)
        assert hashlib.sha256(text.encode()).hexdigest() == row["sha256_of_sorted_names"]


def test_wide_has_the_quant_tiles_that_mstuner_prunes_by_mistake():
    sizes = {"min": 128, "max": 512, "step": 32}
    space = {"l1_m": sizes | {"max": 256}, "l1_n": sizes, "l1_k": sizes, "l0_k": [32, 64, 96, 128]}
    assert len(candidates(families="12*", space=space)) == 624 * 4


def test_wide_reaches_the_chips_limits():
    wide = candidates(families="ascendc_matmul")
    assert len(wide.drop_duplicates(TILE_AXES)) == 30386
    assert len(wide) == wide.kernel.nunique() == 4 * 30386
    assert (wide.l1_k % wide.l0_k == 0).all()
    assert wide[TILE_AXES].min().tolist() == [16] * 6
    assert wide[TILE_AXES].max().tolist() == [1024, 1024, 4096, 1024, 1024, 1024]


def test_axes_that_a_user_leaves_out_keep_their_wide_values():
    wide = candidates(families="ascendc_matmul")
    ranges = {"l1_m": {"min": 32, "max": 96, "step": 32}, "l0_n": [128], "l0_k": "32,64"}
    own = candidates(families="ascendc_matmul", space=ranges)
    kept = wide[wide.l1_m.isin([32, 64, 96]) & (wide.l1_n == 128) & wide.l0_k.isin([32, 64])]
    assert set(own.kernel) == set(kept.kernel)


def test_listing_both_k_axes_gives_legal_tiles_that_wide_leaves_out():
    own = candidates(families="ascendc_matmul", space={"l1_k": [144], "l0_k": [64]})
    assert own[["l1_k", "l0_k"]].drop_duplicates().to_numpy().tolist() == [[144, 64]]


def legal_by_hand(m, n, k, l0_m, l0_n, l0_k, offset, direction):
    aligned = all(size > 0 and size % 16 == 0 for size in (m, n, k, l0_k))
    fits = (m + n) * k <= 131072 and max(m, n) * l0_k <= 16384 and m * n <= 32768
    return (
        aligned and fits and (m, n) == (l0_m, l0_n) and l0_k <= k and offset > 0 and direction < 2
    )


SIZES = st.lists(st.sampled_from([0, 16, 24, 64, 128, 256, 272, 512]), min_size=1, unique=True)
SMALL = st.lists(st.integers(0, 2), min_size=1, unique=True)


@settings(max_examples=60)
@given(st.tuples(*[SIZES.map(lambda sizes: sizes[:4])] * 6, SMALL, SMALL))
def test_enumeration_equals_filtering_the_whole_product(values):
    tiles = enumerate_tiles(OURS, Space(dict(zip(OURS.wide.axes, values, strict=True))), FP16)
    product = list(itertools.product(*values))
    found = sorted(zip(*(column.tolist() for column in tiles.columns.values()), strict=True))
    assert found == sorted(point for point in product if legal_by_hand(*point))
    assert sum(tiles.removed.values()) == len(product) - len(found)


@pytest.mark.parametrize(
    ("axes", "broken"),
    [
        (tile(128, 256, 256, 64), []),
        (tile(128, 256, 352, 64), ["fits_l1"]),
        (tile(128, 256, 256, 80), ["fits_l0b"]),
        (tile(256, 128, 256, 80), ["fits_l0a"]),
        (tile(144, 256, 256, 64), ["fits_l0c"]),
        (tile(100, 64, 32, 64), ["l1_m_aligned", "l0_k_within_l1_k"]),
        (tile(64, 64, 64, 64) | {"l0_m": 32}, ["l0_m_equals_l1_m"]),
    ],
)
def test_an_illegal_tile_says_why(axes, broken):
    assert [rule.name for rule in broken_constraints(OURS, axes, FP16)] == broken


@pytest.mark.parametrize("family", ascend_families().values(), ids=ascend_families())
def test_every_default_tile_is_legal(family):
    for arch, kind in itertools.product(family.archs, family.kinds):
        target = Target(find_chip(arch), kind.dtype, kind.out_dtype)
        assert not broken_constraints(family, family.default_for(kind), target)


def test_an_empty_space_names_each_rule_and_what_it_removed():
    space = {axis: [value] for axis, value in tile(256, 256, 128, 64).items()} | {"l1_k": [64, 128]}
    with pytest.raises(UserError, match=r"no legal fp16 tile.*\n  fits_l0c removed 2: .* in L0C$"):
        candidates(families="ascendc_matmul", space=space)
