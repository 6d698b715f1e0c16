"""Exports of CATLASS's kernels."""

import json
import random
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

from results.export.exports import (
    AWKWARD,
    OK,
    SPACE,
    Caller,
    build,
    export,
    make,
    python_picks,
    table,
)
from results.export.replays import Replayer
from support import ascend_families, kernel, manifest, problem
from tilesweep.backends.ascend.paste import CHOOSING_EXAMPLES, paste_for
from tilesweep.families.registry import all_families
from tilesweep.stages.in_process import run_stages
from tilesweep.workloads.groups import group_sizes

FAMILIES = [x for x in ascend_families().values() if x.library and x.op not in ("w8a16", "w4a8")]
FAMILIES = [x for x in FAMILIES if not x.name.startswith(CHOOSING_EXAMPLES)]
# A sweep each, so that every family has a problem to win.
SWEEPS = [
    {"families": "06*", "shapes": "64x256x256,64x100x100,64x100x256,64x256x100", "dtype": "fp32"},
    {"families": "09*", "shapes": "32x64x2048"},
    {"families": "ascendc_matmul", "shapes": "2x40x64x64"},
    {"families": "02*", "shapes": "96x64x64", "groups": 4},
    {"families": "02*", "shapes": "96x64x64", "groups": 1, "layout": "cr"},
    {"families": "08*", "shapes": "48x64x96", "groups": 3},
    {"families": "05*", "shapes": "48x64x96", "groups": 3, "layout": "rc"},
    {"families": "12*", "shapes": "48x64x128"},
    {"families": "27*", "shapes": "48x64x128"},
    {"families": "25*", "shapes": "48x64x256", "layout": "rc"},
    {"families": "31*", "shapes": "48x64x64", "layout": "cc"},
    {"families": "10_*", "shapes": "96x64x64", "groups": 4},
]


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.name)
def test_the_lines_to_paste_have_the_examples_own_names_and_types(catlass, family):
    kind = family.kinds[0]
    tested = kernel(family.default_for(kind), family.name, kind.dtype, kind.layout)
    paste = paste_for(tested, family.archs[0])
    # 53 and 54 have a second program, with another scheduler.
    programs = Path(catlass, "examples", paste.example).glob("*.cpp")
    (source,) = (path for path in programs if not path.stem.endswith("_aswt"))

    def forms(text):
        pattern = r"using (L[01]TileShape|BlockScheduler\d*) =[^;]*?(\w*Shape<(?:Int)?|\w+Swizzle<)"
        plain = text.replace("tla::", "").replace("Shape<_", "Shape<Int")
        return set(re.findall(pattern, plain))

    assert paste.timed
    assert forms("\n".join(paste.lines)) == forms(source.read_text())
    assert len(forms(source.read_text())) == len(paste.lines)


def test_the_lines_to_paste_name_unusual_stages_and_flags():
    family = all_families()["37_streamk_matmul"]
    tested = kernel(family.default_for(family.kinds[0]) | {"shuffle_k": 0}, family.name)
    *_, scheduler, last = paste_for(tested, "a2").lines
    assert scheduler.startswith("using BlockScheduler")
    assert last == "// In the dispatch policy, set shuffle_k to 0."


@pytest.fixture(scope="module")
def mixture(catlass, runtime_cache, tmp_path_factory):
    root = tmp_path_factory.mktemp("mixture")
    config = {"space": SPACE, "search": "exhaustive", "catlass": catlass}
    config |= {"cache_dir": str(shutil.copytree(runtime_cache, root / "cache"))}
    folder, *others = [run_stages(config | x, root / str(i)) for i, x in enumerate(SWEEPS)]
    for name in ("best.parquet", "measurements.parquet"):
        parts = [pd.read_parquet(each / name) for each in (folder, *others)]
        pd.concat(parts, ignore_index=True).to_parquet(folder / name)
    baselines = [row for each in (folder, *others) for row in manifest(each)["baselines"]]
    (folder / "manifest.json").write_text(json.dumps(manifest(folder) | {"baselines": baselines}))
    for other in others:
        shutil.copytree(other / "sources", folder / "sources", dirs_exist_ok=True)
    out = export(folder, root / AWKWARD)
    assert "Set CATLASS_HOME" in make(out).stderr
    (out / AWKWARD).symlink_to(catlass)
    build(out, f"CATLASS_HOME={out / AWKWARD}")
    return folder, Caller(out)


def like(row, **changes):
    row = row | changes
    keys = {key: row[key] for key in ("m", "n", "k", "batch", "dtype", "layout", "op")}
    plain = problem(**keys)
    return problem(**keys, groups=group_sizes(plain.kind.op, plain.shape, row["groups"] or 1, 5))


@pytest.mark.long
def test_families_build_together_and_match_numpy(mixture):
    _, caller = mixture
    exported = table(caller.out)
    families = {each["family"][:2] for each in exported["kernels"]}
    assert families == {"as", "02", "05", "06", "08", "09", "10", "12", "25", "27", "31"}
    answers = [caller.run(like(row)) for row in exported["problems"]]
    assert [answer.words for answer in answers] == [row["kernel"] for row in exported["problems"]]
    assert sum(answer.workspace_bytes > 0 for answer in answers) >= 3
    for row in exported["problems"]:
        caller.run(like(row, m=row["m"] + 37), nearest=True)


@pytest.mark.long
def test_each_family_replays_from_a_graph_on_new_inputs_and_groups(mixture):
    out = mixture[1].out
    replayer = Replayer(out)
    for row in table(out)["problems"]:
        tuned, on_host = like(row), "_08_" in row["kernel"]
        all_in_last = [0] * (len(tuned.groups) - 1) + [sum(tuned.groups)]
        routings = [tuned.groups, all_in_last] if tuned.groups and not on_host else ()
        assert replayer.replay(tuned, routings, host_sizes=on_host) == row["kernel"]


@pytest.mark.long
def test_the_nearest_kernel_is_one_that_its_family_would_take(mixture):
    folder, caller = mixture
    exported, draw = table(caller.out), random.Random(0)
    sizes = [16, 64, 100, 128, 256, 300, 2048, 65536]
    problems = [
        like(
            row,
            **dict(zip("mnk", draw.choices(sizes, k=3), strict=True)),
            batch=1 if row["groups"] else draw.choice([1, 1, 2]),
            groups=draw.choice([1, 4, 16]),
        )
        for row in exported["problems"] * 40
    ]
    problems.append(problem(48, 64, 97, op="grouped_k", layout="cr", groups=[97, 0, 0]))
    answers = caller.ask(problems, nearest=True)
    assert [answer.tuned for answer in answers] == python_picks(folder, problems)
    families = {each["name"]: all_families()[each["family"]] for each in exported["kernels"]}
    for wanted, answer in zip(problems, answers, strict=True):
        if answer.status == OK:
            family = families[answer.words]
            assert (family.why_not(wanted), family.caution(wanted)) == (None, None)
    assert {answer.tuned for answer in answers} == {-1, *range(len(exported["problems"]))}


def test_the_build_refuses_another_catlass_unless_told_to_go_on(sweep, catlass, tmp_path):
    checkout = tmp_path / "my catlass"
    shutil.copytree(Path(catlass, "include"), checkout / "include")
    folder = sweep(families="00*", catlass=catlass, space=SPACE)
    version = manifest(folder)["environment"]["libraries"]["CATLASS"]["version"]
    assert re.fullmatch(r"(near )?v1\.\d\.\d", version)
    out, home = folder / "export", f"CATLASS_HOME={checkout}"
    assert make(out, "--dry-run", home).returncode == 0
    with (checkout / "include/catlass/catlass.hpp").open("a") as header:
        header.write("// Another version.\n")
    assert f"verified with CATLASS {version}" in make(out, home).stderr
    assert not (out / "build").exists()
    assert make(out, "--dry-run", home, "ALLOW_OTHER_HEADERS=1").returncode == 0
