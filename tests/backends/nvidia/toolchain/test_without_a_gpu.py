"""Sweeps for NVIDIA's GPUs on a machine that has none."""

import json
import sys

import pandas as pd
import pytest

from tilesweep.backends import checkouts
from tilesweep.backends.nvidia.toolchain import cuda as toolkit
from tilesweep.core.errors import UserError
from tilesweep.stages.enumerate import enumerate_kernels
from tilesweep.stages.in_process import run_stages
from tilesweep.stages.plan import plan
from tilesweep.stages.resume import prepare
from tilesweep.stages.work.records import Kernels
from tilesweep.stages.work.workspace import Workspace
from tilesweep.store.files import load
from tilesweep.sweep.resolve import load_settings, resolve

RESOURCES = ["registers", "spill_bytes", "shared_bytes"]


def rows_in(folder, table="measurements"):
    return pd.read_parquet(folder / f"{table}.parquet")


def work_in(folder):
    return json.loads((folder / "manifest.json").read_text())["work"]


@pytest.mark.long
def test_kernels_are_built_and_reported_and_get_no_time(cuda, compile_only, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = compile_only()
    rows, best = rows_in(folder), rows_in(folder, "best")
    assert len(rows) == work_in(folder)["compiled"] == 5
    for table in (rows, best):
        assert set(zip(table["status"], table["source"], strict=True)) == {("not_run", "predicted")}
        assert table[["time_us", "tflops", "error"]].isna().all(axis=None)
        assert (table["shared_bytes"] == 2 * table["side"] * table["depth"] * 4).all()
        assert table["registers"].between(8, 255).all()
    assert {path.name for path in folder.glob("sources/*")} == {f"{x}.cu" for x in rows["kernel"]}
    assert not list(tmp_path.rglob("ran"))

    again = compile_only(name="again")
    assert work_in(again)["compile_cached"] == 5
    pd.testing.assert_frame_equal(rows_in(again), rows)


@pytest.mark.long
def test_a_bad_kernel_costs_one_row_and_spills_show(cuda, compile_only, own_family):
    template = own_family / "shared_tiles.cu.j2"
    spoilt = """static_assert(kSide != 8, "no eights");
      float sum = 0, many[96] = {};
      for (int64_t j = 0; j < k; ++j) {
        _Pragma("unroll") for (int i = 0; i < 96; ++i) many[i] += __sinf(many[(i + 1) % 96] + a[j]);
      }
      _Pragma("unroll") for (int i = 0; i < 96; ++i) sum += many[i];"""
    template.write_text(template.read_text().replace("float sum = 0;", spoilt))
    rows = rows_in(compile_only(space={"depth": [32]})).set_index("side").sort_index()
    assert list(rows["status"]) == ["compile_failed", "not_run", "not_run"]
    assert "no eights" in rows.loc[8, "detail"]
    assert rows.loc[8, RESOURCES].isna().all()
    # 1,024 threads have 64 registers each.
    assert rows.loc[16, "spill_bytes"] == 0 < rows.loc[32, "spill_bytes"]
    assert work_in(compile_only(space={"depth": [32]}, name="again"))["compiled"] == 0


@pytest.fixture
def no_nvcc(monkeypatch, tmp_path):
    for variable in ("CUDACXX", "CUDA_HOME"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setattr(toolkit, "package_folders", lambda _: [])
    monkeypatch.setattr(toolkit, "_USUAL_HOME", str(tmp_path))
    monkeypatch.setattr(toolkit.os, "get_exec_path", list)


@pytest.mark.skipif(sys.platform != "linux", reason="nvcc needs Linux")
def test_what_is_missing_gets_its_command(no_nvcc, tmp_path, monkeypatch):
    monkeypatch.setattr(checkouts, "package_folders", lambda _: [])
    config = {"arch": "sm80", "device": "none", "families": "cutlass_tensorop", "budget": 3}
    folder = run_stages(config | {"shapes": "64x64x64"}, tmp_path)
    rows = rows_in(folder)
    assert list(rows["status"]) == ["not_built"] * 3
    assert rows[["time_us", *RESOURCES]].isna().all(axis=None)
    assert "pip install 'tilesweep[cuda]'" in rows["detail"][0]
    assert f"pip install '{toolkit.NVCC_WHEELS}'" in rows["detail"][0]
    assert len(list(folder.glob("sources/*.cu"))) >= 1


def test_a_checkout_that_is_none_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"cutlass is .* no include/cutlass/cutlass\.h"):
        run_stages({"arch": "sm80", "device": "none", "cutlass": str(tmp_path)}, tmp_path)


def test_a_compile_job_asks_for_the_memory_of_its_families(cuda, tmp_path):
    config = {"arch": "sm90", "device": "none", "families": "cutlass_tma,cutlass_gemv"}
    config |= {"shapes": "1x4096x4096,1x512x8192", "budget": 24, "job_time": "10s"}
    sweep = resolve(load_settings(config))
    work = Workspace.of(sweep, tmp_path)
    prepare(work, sweep)
    enumerate_kernels(work)
    plan(work, 0)
    order = []
    for index, shard in enumerate(work.plan(0).kernels):
        names = [
            each.family for each in load(work.shard_file("kernels", 0, index), Kernels).kernels
        ]
        assert shard.memory_mb == max(sweep.family(x).build_cost.memory_mb for x in names)
        order += names
    assert len({shard.memory_mb for shard in work.plan(0).kernels}) == 2
    # Each family's kernels are together, so that they share batches.
    assert order == sorted(order, key=order.index)


@pytest.mark.long
def test_snakemake_builds_cutlass_and_says_that_nothing_ran(cuda, user):
    keys = "arch=sm80", "families=cutlass_tensorop", "space=wide", "search=guided", "budget=1"
    done = user.snakemake(*keys, "shapes=512x512x512")
    said = " ".join((done.stdout + done.stderr).split())
    assert done.returncode == 0, said
    assert "no kernel is run: they are at most compiled and linked" in said
    assert "Rows: 1 not_run" in said
    folder = user.folder / "results" / "sm80"
    (row,) = rows_in(folder, "best").to_dict("records")
    assert row["shared_bytes"] == 3 * (128 + 256) * 64 * 2
    assert f"{row['registers']} registers" in (folder / "report.html").read_text()
    assert not list(folder.glob("export/kernels/*"))
