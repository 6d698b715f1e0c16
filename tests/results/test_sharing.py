"""Results that have been moved, and that many sweeps have left."""

import re
import shutil
import subprocess

import duckdb
import pandas as pd
import pytest

from support import ROOT, best, manifest, measurements, work_done, wrap_compiler
from tilesweep.core.paths import without_folders
from user import command

OLD = ROOT / "tests/released/format-1"


def test_the_first_releases_results_still_check():
    assert command("reproduce", "--check-only", OLD) == (
        0,
        f"{OLD} matches its checksums: 4 files, 0 sources.\n",
    )


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("/home/a b/x.cpp:3:1: error: in /usr/include/y.h:9", "x.cpp:3:1: error: in y.h:9"),
        ("g++ -I/opt/x/include '/tmp/t/batch.cpp'", "g++ -Iinclude 'batch.cpp'"),
        (
            "a / b, 1/2/3, results/a2/x and // a comment",
            "a / b, 1/2/3, results/a2/x and // a comment",
        ),
    ],
)
def test_paths_lose_their_folders(text, kept):
    assert without_folders(text) == kept


@pytest.mark.long
def test_a_moved_sweep_is_checked_run_again_and_compared(user, tmp_path, monkeypatch):
    spoil = "for source in sources:\n if '_16x32x' in source.name:\n"
    wrap_compiler(monkeypatch, spoil + "  (unit.parent / source.name).write_text('#error spoilt')")
    assert user.sweep().returncode == 0
    assert "#error spoilt" in (user.results / "logs/compile-0-0.log").read_text()
    moved = shutil.move(user.results, tmp_path / "published")
    for path in filter(lambda path: path.is_file(), moved.rglob("*")):
        text = (
            pd.read_parquet(path).to_csv()
            if path.suffix == ".parquet"
            else path.read_text("latin-1")
        )
        assert not re.findall(r"/(?:tmp|usr|home|var|opt)/|" + re.escape(str(ROOT)), text), path
    assert (moved / "workload.csv").read_text().splitlines()[
        1
    ] == "gemm,fp16,fp16,rr,1,96,80,160,0,1,none,False"
    if shutil.which("sha256sum"):
        subprocess.run(["sha256sum", "--quiet", "-c", "sources.sha256"], cwd=moved, check=True)

    monkeypatch.delenv("CXX")
    done = user.tilesweep("reproduce", moved, f"cache_dir={tmp_path / 'cache'}")
    assert done.returncode == 1, done.stderr
    for words in ("6 sources", "kernels.compiler_build", "5 of 6 agree", "compile_failed -> 8."):
        assert words in done.stdout

    next((moved / "sources").iterdir()).write_text("edited")
    (moved / "history.parquet").unlink()
    status, output = command("reproduce", moved)
    assert status == 2
    assert re.search(r"history\.parquet is missing, sources/\w+\.cpp has changed", output)


@pytest.mark.long
def test_reproducing_takes_no_measurement_from_the_cache(sweep, user, cache_dir):
    poor = {"l1_m": 48, "l1_n": 64, "l1_k": 64, "l0_k": 32, "swizzle_offset": 3}
    original = sweep(search="guided", budget=1, space=poor, previous=str(OLD))
    assert best(original)["kernel"].item() == best(OLD)["kernel"].item()
    done = user.tilesweep("reproduce", original, f"cache_dir={cache_dir}", "max_age=7d")
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "Reproduced."), done.stderr
    again = user.results.with_name("a2-reproduced")
    assert work_done(again) == (0, 2, 2, 0)
    assert manifest(again)["checksums"] == manifest(original)["checksums"]


@pytest.mark.long
def test_the_docs_read_many_sweeps_as_one_dataset(sweep, tmp_path, monkeypatch):
    sweep(name="nightly-2026-01-01", shapes="8x8x8,9x9x9")
    sweep(name="nightly-2026-01-02", device="none")
    shutil.copytree(OLD, tmp_path / "out/nightly-2025-12-31")
    monkeypatch.chdir((tmp_path / "out").rename(tmp_path / "results").parent)

    page = (ROOT / "docs/schedule.md").read_text()
    names = {}
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], names)
    history, rows = (
        duckdb.sql(query).df() for query in re.findall(r"```sql\n(.*?)```", page, re.S)
    )
    for table in (names["history"], history):
        assert list(table["sweep"]) == ["nightly-2026-01-01"] * 2 + ["nightly-2026-01-02"]
        assert list(table["source"]) == ["emulated", "emulated", "predicted"]
        assert table["swept_at"].is_monotonic_increasing
    assert len(names["rows"]) == rows["rows"].sum() == 12 + 6 + len(measurements(OLD))
    assert len(rows) == names["rows"].index.get_level_values("sweep").nunique() == 3
