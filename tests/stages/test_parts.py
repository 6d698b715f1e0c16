"""part=i/n, and joining the parts."""

import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import SMALL_SWEEP, assert_same_tables, manifest, problem, work_done
from tilesweep.core.errors import UserError
from tilesweep.core.part import Part
from tilesweep.results.merge import merge_parts
from tilesweep.stages.in_process import run_stages
from tilesweep.sweep.parts import share_of
from user import command

SHAPES = "96x80x160,8x8x8,200x16x16,8x8x8,33x65x129"


@pytest.fixture(scope="module")
def results(runtime_cache, tmp_path_factory):
    folder = tmp_path_factory.mktemp("parts")
    cache_dir = shutil.copytree(runtime_cache, folder / "cache")
    config = SMALL_SWEEP | {"shapes": SHAPES, "cache_dir": str(cache_dir)}
    # From 0, as an indexed Job counts.
    for changes in ({"part": "0/3"}, {"part": "1/3"}, {"part": "2/3"}, {}):
        run_stages(config | changes, folder)
    run_stages(config | {"part": "2/3", "seed": 1, "name": "other-seed"}, folder)
    run_stages(
        config | {"part": "2/3", "shapes": "8x8x8,9x9x9,7x7x7", "name": "other-shapes"}, folder
    )
    run_stages(config | {"part": "2/2", "name": "half"}, folder)
    return folder


@given(st.lists(st.integers(1, 50), min_size=1, max_size=30), st.data())
def test_parts_have_each_problem_once_and_about_equal_work(sizes, data):
    problems = [problem(m, 8, 8) for m in sizes]
    count = data.draw(st.integers(1, len(problems)))
    shares = [share_of(Part(number, count), problems) for number in range(1, count + 1)]
    assert sorted(index for share in shares for index in share) == list(range(len(problems)))
    totals = [sum(sizes[index] for index in share) for share in shares]
    assert min(totals) > 0
    assert max(totals) - min(totals) <= max(sizes)


def test_the_deal_is_the_same_in_every_release():
    problems = [problem(m, 8, 8) for m in (10, 50, 20, 40, 30, 30, 5)]
    assert [share_of(Part(n, 3), problems) for n in (1, 2, 3)] == [[0, 1, 6], [2, 3], [4, 5]]


def test_merged_parts_equal_the_whole_sweep(results, tmp_path):
    parts, merged = [results / f"a2-part{n}of3" for n in (2, 3, 1)], tmp_path / "merged"
    status, output = command("merge", *parts, "--out", merged)
    assert (status, "Rows: 24 ok" in output) == (0, True)
    # A part gives the final check to more rows, for the export to choose among.
    assert_same_tables(merged, results / "a2", apart_from=["final_check"])
    ours, whole = manifest(merged), manifest(results / "a2")
    assert (ours["problems"], ours["config"]) == (
        whole["problems"],
        whole["config"] | {"name": "merged"},
    )
    assert work_done(merged)[2:] == (24, 0)
    assert command("reproduce", "--check-only", merged)[0] == 0
    with pytest.raises(UserError, match="already exists"):
        merge_parts(parts, merged)


@pytest.mark.parametrize(
    ("second", "words"),
    [
        (None, "Missing: part 2/3"),
        ("a2-part1of3", "Part 1/3 is given more than once"),
        ("a2", "is a whole sweep"),
        ("other-seed", "config.seed: 0 -> 1"),
        ("other-shapes", "with other problems or families"),
        ("half", "of different splits"),
        ("cache", "not a sweep's folder"),
    ],
)
@pytest.mark.long
def test_what_does_not_belong_together_is_refused(results, tmp_path, second, words):
    folders = [results / name for name in ("a2-part1of3", second, "a2-part3of3") if name]
    with pytest.raises(UserError, match=words):
        merge_parts(folders, tmp_path / "merged")
    assert not list(tmp_path.iterdir())


def test_a_part_from_another_driver_or_a_damaged_one_is_refused(results, tmp_path):
    odd = shutil.copytree(results / "a2-part2of3", tmp_path / "odd")
    folders = [results / "a2-part1of3", odd, results / "a2-part3of3"]
    changed = manifest(odd)
    changed["environment"]["device"]["runtime"] = "other"
    (odd / "manifest.json").write_text(json.dumps(changed))
    with pytest.raises(UserError, match=r"device\.runtime: \w+ -> other"):
        merge_parts(folders, tmp_path / "merged")
    (odd / "best.parquet").write_bytes(b"PAR1")
    with pytest.raises(UserError, match=r"best\.parquet has changed"):
        merge_parts(folders, tmp_path / "merged")


def test_one_part_does_not_replace_another(results):
    config = SMALL_SWEEP | {"shapes": SHAPES, "part": "1/2", "name": "half"}
    with pytest.raises(UserError, match="holds part 2/2, which part 1/2 would replace"):
        run_stages(config, results)
