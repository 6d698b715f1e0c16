"""Run-time axes, on a user's family: the example, with its number of blocks passed at launch."""

import shutil

import pytest

from results.export.exports import Caller, build, table
from support import CHIP, ROOT, best, measurements, problem, work_done
from tilesweep.core.errors import UserError
from tilesweep.sweep.resolve import load_settings
from tilesweep.sweep.scope import find_scope

DECLARATION = """
from dataclasses import replace

def is_busy(chip, problem, blocks):
    return blocks * 32 <= problem.shape.m

FAMILIES = [
    replace(
        FAMILIES[0],
        wide=Space({"blocks": [1, 2, 4], "side": [32, 64], "depth": [64]}),
        default_tile={"blocks": 1, "side": 32, "depth": 64},
        runtime_axes=("blocks",),
        heuristic=lambda problem, chip: {"blocks": problem.shape.m // 32, "side": 32, "depth": 64},
        problem_constraints=(
            Constraint("busy", "no block may idle", ("blocks",), is_busy),
        ),
    )
]
"""
STEM = "one_stage_fp16xRowMajor_fp16xColumnMajor_fp16xRowMajor"


@pytest.fixture
def tune(sweep, tmp_path):
    folder = shutil.copytree(ROOT / "config/examples/families", tmp_path / "families")
    with (folder / "one_stage.py").open("a") as file:
        file.write(DECLARATION)
    template = folder / "one_stage.cpp.j2"
    template.write_text(
        template.read_text().replace("Entry, cores,", "Entry, {{ runtime.blocks }},")
    )
    config = {"family_dir": str(folder), "families": "one_stage", "layout": "rc", "space": "wide"}
    return lambda **changes: sweep(**config | {"shapes": "128x128x64"} | changes)


@pytest.fixture
def amend(tune, tmp_path):
    path = tmp_path / "families/one_stage.py"
    return lambda old, new: path.write_text(path.read_text().replace(old, new))


@pytest.mark.long
def test_kernels_share_a_compilation_but_not_a_measurement(tune):
    results = tune()
    rows = measurements(results)
    assert set(rows["status"]) == {"ok"}
    assert work_done(results) == (2, 0, 6, 0)
    assert sorted(path.name for path in (results / "sources").iterdir()) == [
        f"{STEM}_side32_depth64.cpp",
        f"{STEM}_side64_depth64.cpp",
    ]
    small = rows[rows["side"] == 32].sort_values("blocks")
    assert list(small["kernel"]) == [f"{STEM}_side32_depth64-blocks{n}" for n in (1, 2, 4)]
    assert list(small["arguments"]) == ["1", "2", "4"]
    assert small["time_us"].is_monotonic_decreasing
    assert small["time_us"].is_unique

    assert work_done(tune(space={"blocks": [1, 2, 3, 4]})) == (0, 2, 2, 6)


@pytest.mark.parametrize("search", ["exhaustive", "guided"])
@pytest.mark.long
def test_each_problem_has_its_own_baseline_and_legal_tiles(tune, search):
    results = tune(shapes="96x128x64,160x128x64", search=search, min_gain=0)
    rows = measurements(results)
    assert rows.groupby("m")["blocks"].agg(set).to_dict() == {96: {1, 2, 3}, 160: {1, 2, 4, 5}}
    own = rows[(rows["blocks"] * 32 == rows["m"])]
    assert list(best(results)["baseline_us"]) == list(own["time_us"])


def test_outside_the_users_space_the_heuristic_is_only_the_baseline(tune):
    results = tune(shapes="96x128x64", space={"blocks": [1], "side": [32]})
    assert list(measurements(results)["blocks"]) == [1]
    assert best(results)["speedup"].item() < 1


def test_a_problem_with_no_legal_tile_is_refused(tune):
    with pytest.raises(UserError, match=r"legal for 64x64x64 fp16 rc.*no block may idle"):
        tune(shapes="64x64x64", space={"blocks": [4]})


@pytest.mark.long
def test_the_export_has_one_source_and_each_problems_own_arguments(tune):
    results = tune(shapes="96x128x64,160x128x64", space={"side": [32], "blocks": [1, 3, 5]})
    exported = table(results / "export")
    assert [kernel["name"] for kernel in exported["kernels"]] == [f"{STEM}_side32_depth64"]
    assert [each["arguments"] for each in exported["problems"]] == [[3], [5]]
    build(results / "export")
    assert Caller(results / "export").run(problem(160, 128, 64, layout="rc")).tuned == 1


@pytest.mark.parametrize("search", ["exhaustive", "guided"])
@pytest.mark.parametrize("blocks", [4, 5])
@pytest.mark.long
def test_an_illegal_choice_of_the_heuristic_never_runs(tune, amend, search, blocks):
    amend("problem.shape.m // 32,", f"{blocks},")
    results = tune(shapes="96x128x64", search=search, min_gain=0)
    assert set(measurements(results)["blocks"]) == {1, 2}
    assert best(results)["baseline_us"].isna().all()


def test_a_note_says_which_rule_the_heuristic_breaks():
    settings = load_settings({"op": "dequant", "layout": "rz", "shapes": "2555x31x848070"})
    (note,) = find_scope(settings, CHIP).notes
    assert "has no baseline, since the heuristic's choice breaks whole_nz_columns" in note


def test_outside_the_users_kernels_the_heuristic_is_only_the_baseline(tune):
    results = tune(shapes="96x128x64", kernels="side32_depth64-blocks1")
    assert list(measurements(results)["blocks"]) == [1]
    assert best(results)["speedup"].item() < 1


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('// 32, "side": 32,', "// 32,", "heuristic of one_stage failed: KeyError: 'side'"),
        ("<= problem.shape.m", "<= problem.m", "constraint busy of one_stage failed: Attribute"),
    ],
)
def test_a_function_that_raises_is_named(tune, amend, old, new, message):
    amend(old, new)
    with pytest.raises(UserError, match=message):
        tune()
