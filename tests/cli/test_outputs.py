"""No command's option for a file to write replaces one of a sweep's."""

import pytest

from support import contents

COMMANDS = {
    "candidates.parquet": ["space", "families=ascendc_matmul", "space={l1_m: 16}", "--out"],
    "best.csv": ["predict", "tiles.csv", "--out"],
    "workload.csv": ["workload", "tiles.csv", "--out"],
    "export/mine.csv": ["tiling", "pp_matmul", "tiles.csv", "--out"],
    "export/mine.yaml": ["calibrate", "tiles.csv", "--out"],
    "report.html": ["report", "results/a2", "--out"],
    "manifest.json": ["explain", "shapes=16x16x16", "families=ascendc_matmul", "--trace"],
    "logs/mine.csv": ["mstuner", "--output"],
}


@pytest.fixture
def folder(released):
    (released / "tiles.csv").write_text("m,n,k\n16,32,64\n")
    (released / "link").symlink_to("results/a2")
    return released / "results/a2"


@pytest.mark.parametrize("way", ["results/a2", "link", "results/a2/export/.."])
@pytest.mark.parametrize("name", COMMANDS)
def test_it_is_refused(tilesweep, folder, name, way):
    (folder / name).touch()
    before = contents(folder)
    status, said = tilesweep(*COMMANDS[name], f"{way}/{name}")
    assert status != 0
    assert "is part of a sweep" in said
    assert contents(folder) == before


@pytest.mark.parametrize(
    "out", ["results/a2/problems.csv", "results/a2/export/../x.csv", "best.csv"]
)
def test_other_files_are_written_as_often_as_asked(tilesweep, folder, released, out):
    for _ in range(2):
        assert tilesweep("workload", "tiles.csv", "--out", out)[0] == 0
    assert "16,32,64" in (released / out).read_text()
