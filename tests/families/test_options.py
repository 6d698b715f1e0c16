"""Stages and flags as axes, and families that are one kernel on a problem."""

import pytest

from support import CHIP, kind, measurements, source_of
from tilesweep.core.errors import UserError
from tilesweep.core.settings import parse_settings
from tilesweep.families.candidate_table import candidate_table
from tilesweep.families.candidates import default_kernel, kernel_of, parse_kernel
from tilesweep.families.enumeration import broken_constraints
from tilesweep.families.family import Target
from tilesweep.families.options import with_options
from tilesweep.families.registry import all_families
from tilesweep.families.tiling import tile
from tilesweep.sweep.selection import select
from tilesweep.sweep.spaces import enumerate_selection

STREAM_K = all_families()["37_streamk_matmul"]
ONE_TILE = {axis: [size] for axis, size in tile(48, 80, 64, 32).items()}


def kernels(**keys):
    settings = parse_settings({"families": STREAM_K.name, "shapes": "64x64x64"} | keys)
    (only,) = enumerate_selection(select(settings, CHIP), CHIP)
    return only


def test_a_name_spells_only_unusual_values_and_reads_back():
    usual = default_kernel(STREAM_K, kind())
    unusual = kernel_of(STREAM_K, kind(), usual.axes | {"shuffle_k": 0})
    assert usual.name.endswith("_128x256x256_128x256x64_swizzle3x0")
    assert unusual.name == f"{usual.name}_shuffle_k0"
    assert [parse_kernel(each.name, [STREAM_K]) for each in (usual, unusual)] == [usual, unusual]
    assert "/*shuffle K*/ false" in source_of(unusual)
    assert "/*shuffle K*/ true" in source_of(usual)


def test_the_table_of_candidates_has_the_same_names_and_none_twice():
    wide = kernels()
    names = candidate_table(STREAM_K, kind(), wide.tiles.columns)["kernel"].to_pylist()
    (unusual,) = (wide.tiles.columns["unit_flag"] == 0).nonzero()
    assert 0 < len(unusual) < len(wide) / 50
    assert [each.name for each in wide.kernels(unusual)] == [names[at] for at in unusual]
    assert len(set(names)) == len(names)


def test_a_space_has_an_options_other_values_only_if_it_lists_them():
    assert len(kernels(space=ONE_TILE)) == 1
    assert len(kernels(space=ONE_TILE | {"unit_flag": [0, 1], "shuffle_k": [0]})) == 2
    with pytest.raises(UserError, match="unit_flag must be 0 or 1"):
        kernels(space=ONE_TILE | {"unit_flag": [2]})


@pytest.mark.parametrize(("stages", "broken"), [(2, []), (4, []), (1, ["l1_stages"])])
def test_a_buffer_holds_as_many_stages_as_its_axis_says(stages, broken):
    family = with_options(all_families()["ascendc_matmul"], l1_stages=(2, 3, 4))
    target = Target(CHIP, kind().dtype, kind().out_dtype)

    def names(depth):
        axes = tile(128, 128, depth, 64) | {"l1_stages": stages}
        return [each.name for each in broken_constraints(family, axes, target)]

    assert names(128) == broken
    assert names(384) == (["l1_stages_fit"] if stages == 4 else broken)


def test_a_twin_spends_no_budget_unless_there_is_a_batch(sweep):
    keys = {"families": "00*,01*", "device": "none", "search": "guided", "budget": 8}
    alone = sweep(**keys)
    assert set(measurements(alone)["family"]) == {"00_basic_matmul"}
    batched = sweep(**keys, shapes="2x96x80x160")
    assert set(measurements(batched)["family"]) == {"01_batched_matmul"}
