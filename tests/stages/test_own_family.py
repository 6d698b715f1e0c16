"""The example of docs/families.md, and the mistakes that its reader may make."""

import re
import shlex
import shutil

import pytest

from support import ROOT, best, measurements, work_done
from tilesweep.core.config.arguments import gather_config
from tilesweep.core.errors import UserError
from tilesweep.sweep.resolve import load_settings, resolve


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(ROOT / "config/examples/families", tmp_path / "my families")


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_the_command_in_the_docs(sweep, monkeypatch):
    monkeypatch.chdir(ROOT)
    (command,) = re.findall(
        r"^tilesweep run (family_dir.*)", (ROOT / "docs/families.md").read_text(), re.M
    )
    config = gather_config([], shlex.split(command))
    rows = measurements(sweep(**{"space": "wide"} | config))
    legal = {(32, 64), (32, 256), (32, 512), (64, 64), (64, 256), (64, 512), (128, 64), (128, 256)}
    assert set(zip(rows["side"], rows["depth"], strict=True)) == legal
    assert set(rows["status"]) == {"ok"}


@pytest.mark.long
def test_it_competes_with_bundled_families_and_an_edit_is_rebuilt(sweep, folder):
    space = {"side": [32], "l1_m": [32], "l1_n": [32], "l1_k": [64], "l0_k": [32]}
    config = {"family_dir": str(folder), "families": "one_stage,ascendc_matmul", "layout": "rc"}
    config |= {"space": space, "search": "guided"}
    results = sweep(**config)
    rows = measurements(results)
    assert rows.groupby("family")[["side", "l1_m"]].count().to_numpy().tolist() == [[0, 4], [3, 0]]
    assert best(results)["time_us"].item() == rows["time_us"].min()

    edit(folder / "one_stage.cpp.j2", "step == 0", "true")
    rows = measurements(sweep(**config))
    assert work_done(results)[:2] == (3, 4)
    assert list(rows.loc[rows["status"] == "wrong_result", "depth"]) == [64]


def test_the_fingerprint_follows_the_family_and_not_its_neighbours(folder):
    def fingerprint():
        return resolve(load_settings({"family_dir": str(folder), "families": "one*"})).fingerprint

    edit(folder / "one_stage.cpp.j2", "using namespace AscendC;", '{% include "names.h" %}')
    (folder / "names.h").write_text("using namespace AscendC;")
    first = fingerprint()
    (folder / "notes.txt").write_text("to do")
    assert fingerprint() == first
    (folder / "names.h").write_text("using namespace ::AscendC;")
    assert fingerprint() != first


@pytest.mark.parametrize(
    ("config", "note"),
    [
        ({}, "Skipped one_stage: it has only op=gemm dtype=fp16 layout=rc."),
        ({"layout": "rc", "shapes": "8x8x65536"}, "Skipped one_stage: K must be under 65,536."),
        ({"layout": "rc", "space": {"side": [512]}}, "this space has no legal tile of it"),
        ({"arch": "950"}, "Skipped one_stage: it is for arch=a2 or a3."),
        ({"families": "ascendc_matmul,00*", "dtype": "fp32"}, "Skipped ascendc_matmul: it has"),
        ({"layout": "rc", "groups": "4,4"}, "groups is ignored"),
        ({"families": "02*", "layout": "cr"}, "misreads a column-major A"),
    ],
)
def test_a_surprise_gets_a_note(folder, config, note):
    settings = {"family_dir": str(folder), "shapes": "8x8x8", "device": "none"} | config
    (only,) = resolve(load_settings(settings)).notes
    assert note in only


@pytest.mark.parametrize(
    ("file", "old", "new", "words"),
    [
        ("py", "DType.FP16", "DType.FP17", r"one_stage\.py, line \d+: AttributeError"),
        ("py", "FAMILIES = [", "FAMILIES = [[", "SyntaxError"),
        ("py", "FAMILIES", "FAMILY", "no Python file in .* has a FAMILIES list"),
        ("py", 'name="one_stage"', 'name="ascendc_matmul"', "already a family"),
        ("py", 'name="one_stage"', 'name="one stage"', "only letters, digits and _"),
        ("py", 'name="one_stage"', 'name="1_stage"', "must be a C identifier"),
        ("py", '"depth"', '"k"', "k is already a column"),
        ("py", '"depth"', '"key"', "key is already a column"),
        ("py", '".cpp.j2"', '".j2"', "doesn't exist"),
        ("py", '"side": 128, ', "", "default_tile must give exactly"),
        ("py", '"side": 128', '"side": 256', "default tile of one_stage breaks fits"),
        ("py", '("side", "depth")', '("side", "deep")', "deep, which is not an axis"),
        ("py", "dtypes=(DType.FP16,)", "dtypes=DType.FP16", "dtypes must be a tuple"),
        ("py", "l0a_bytes", "l0_bytes", "constraint fits of one_stage failed: AttributeError"),
        ("py", '("side", "depth")', '["side", "depth"]', "constraint fits must be a tuple"),
        ("py", "problem.shape.k", "problem.k", "refusal function of one_stage failed"),
        ("py", "else None", "else False", "must return a reason, or None"),
        ("py", "[64, 256, 512]", "64", "depth must be a list of whole numbers"),
        ("py", "[64, 256, 512]", "[64, 100.5]", "depth must be a list of whole numbers"),
        ("py", '"side": 128', '"side": 256 / 2', "default_tile must be a dict of whole"),
        ("py", '"a3"', '"910B"', "archs has '910B'; choose from a2, a3, 950"),
        ("cpp.j2", "{{ side }}", "{{ side + element }}", "TypeError"),
        ("cpp.j2", "block launch", "block lanuch", "Required block 'launch'"),
        ("cpp.j2", "{{ side }}", "{{ sides }}", "'sides' is undefined"),
        ("cpp.j2", "{{ side }}", "{{ side }", r"one_stage\.cpp\.j2, line 6"),
    ],
)
def test_a_mistake_is_named_before_any_work(folder, file, old, new, words):
    edit(folder / f"one_stage.{file}", old, new)
    with pytest.raises(UserError, match=words):
        resolve(load_settings({"family_dir": str(folder), "families": "*stage,ascendc_matmul"}))
