"""What the cache saves a later sweep, and what it must not."""

import shutil

import pandas as pd
import pytest

from support import ROOT, SMALL_SWEEP, measurements, work_done, wrap_compiler
from tilesweep.backends.ascend.toolchain import emulator
from tilesweep.core.errors import UserError
from tilesweep.stages.publish import publish
from tilesweep.stages.work.run import claim
from tilesweep.stages.work.workspace import Workspace
from tilesweep.toolchain.toolchain import Toolchain

MORE_TILES = SMALL_SWEEP["space"] | {"l0_k": [32, 64]}


@pytest.mark.parametrize(
    ("changes", "work"),
    [
        ({"name": "other"}, (0, 6, 0, 6)),
        ({"space": MORE_TILES}, (6, 6, 6, 6)),
        ({"shapes": "96x80x160,96x80x161"}, (0, 6, 6, 6)),
        ({"seed": 1}, (0, 6, 6, 0)),
        ({"soc": "910B4"}, (0, 6, 6, 0)),
        ({"dtype": "bf16"}, (6, 0, 6, 0)),
        ({"layout": "rc"}, (6, 0, 6, 0)),
        ({"arch": "950"}, (6, 0, 6, 0)),
    ],
    ids=lambda value: next(iter(value)) if isinstance(value, dict) else "",
)
@pytest.mark.long
def test_a_change_costs_only_what_it_touches(sweep, changes, work):
    sweep()
    folder = sweep(**changes)
    assert work_done(folder) == work
    assert len([path for path in (folder / ".work").iterdir() if path.is_dir()]) == 1


@pytest.mark.long
def test_a_header_a_flag_and_a_compiler_each_cost_only_their_kernels(sweep, tmp_path, monkeypatch):
    both = {"families": "ascendc_matmul,one_stage", "family_dir": str(tmp_path / "families")}
    space = SMALL_SWEEP["space"] | {"l1_m": [16], "l1_n": [32], "side": [32], "depth": [64]}
    both |= {"space": space, "layout": "rc"}
    shutil.copytree(ROOT / "config/examples/families", tmp_path / "families")
    assert work_done(sweep(**both)) == (2, 0, 2, 0)

    with (tmp_path / "families/one_stage.cpp.j2").open("a") as template:
        template.write("{% block includes %}#include <cstddef>{% endblock %}")
    assert work_done(sweep(**both)) == (1, 1, 1, 1)

    usual, header = emulator.kernel_toolchain, tmp_path / "include/extra.h"
    header.parent.mkdir()
    for text, flags in (("// 1", []), ("// 2", []), ("// 2", ["-DNDEBUG"])):
        header.write_text(text)

        def changed(compiler, chip, *rest, flags=flags):
            base = usual(compiler, chip, *rest)
            return Toolchain.create(
                compiler, [*base.flags, *flags], [*base.include_dirs, header.parent]
            )

        monkeypatch.setattr(emulator, "kernel_toolchain", changed)
        assert work_done(sweep(**both)) == (2, 0, 2, 0)
    # The same version, and another build.
    wrap_compiler(monkeypatch)
    assert work_done(sweep(**both)) == (2, 0, 2, 0)
    assert work_done(sweep(**both, name="unchanged")) == (0, 2, 0, 2)


@pytest.mark.long
def test_new_results_replace_all_of_the_old(sweep):
    sweep(space=MORE_TILES)
    folder = sweep()
    kernels = set(measurements(folder)["kernel"])
    assert {path.stem for path in (folder / "sources").iterdir()} == kernels
    assert len(kernels) == 6


@pytest.mark.parametrize("damaged", ["*.so", "*.log"])
@pytest.mark.long
def test_a_damaged_cache_changes_no_result(sweep, cache_dir, damaged):
    first = measurements(sweep())
    for path in cache_dir.rglob(damaged):
        path.write_bytes(path.read_bytes()[:50])
    folder = sweep(name="after")
    assert work_done(folder)[0] == 6
    pd.testing.assert_frame_equal(measurements(folder), first)


@pytest.mark.long
def test_a_guided_plan_does_not_depend_on_the_cache(sweep, cache_dir):
    guided = {"search": "guided", "budget": 6, "space": MORE_TILES}
    sweep(space=MORE_TILES)
    warm = sweep(name="warm", **guided)
    shutil.rmtree(cache_dir / "v1" / "journals")
    cold = sweep(name="cold", **guided)
    assert (work_done(warm), work_done(cold)) == ((0, 6, 0, 6), (6, 0, 6, 0))
    pd.testing.assert_frame_equal(measurements(warm), measurements(cold))


def test_a_folder_that_is_not_a_sweep_is_left_alone(sweep, tmp_path):
    theirs = tmp_path / "out/a2/logs/training.log"
    theirs.parent.mkdir(parents=True)
    theirs.touch()
    for _ in ("at first", "and again"):
        with pytest.raises(UserError, match="its logs would be replaced"):
            sweep()
    assert theirs.exists()


@pytest.mark.long
def test_a_sweep_replaces_one_that_has_lost_its_work_folder(sweep):
    shutil.rmtree(sweep() / ".work")
    assert work_done(sweep(seed=1)) == (0, 6, 6, 0)


def test_one_name_takes_one_sweep_at_a_time(tmp_path):
    with claim(tmp_path), pytest.raises(UserError, match="Another"), claim(tmp_path):
        pass
    with claim(tmp_path) as run:
        assert not run.is_over
    assert run.is_over


def test_an_idle_run_restores_what_is_missing_and_keeps_edits_to_the_export(sweep):
    folder = sweep()
    header = (folder / "export/tilesweep_dispatch.h").read_text()
    for name in ("report.html", "export/tilesweep_dispatch.h"):
        (folder / name).unlink()
    (folder / "export/Makefile").write_text("mine")
    publish(Workspace(next(folder.glob(".work/*/tables")).parent))
    assert (folder / "export/tilesweep_dispatch.h").read_text() == header
    assert (folder / "export/Makefile").read_text() == "mine"
    assert "96x80x160" in (folder / "report.html").read_text()
