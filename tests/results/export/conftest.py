import shutil

import pytest

from results.export.exports import SPACE, edit
from support import SMALL_SWEEP, best
from tilesweep.stages.in_process import run_stages

SHAPES = ["96x80x160", "16x512x64", "2x48x64x64", "200x200x32", "7x9x300"]
LABELS = [
    'end */ "quoted" ??/ back\\',
    "two\nlines\r\n#error $(shell false) `x` | <b>x</b> [a](b) 层é1",
    "model.layers.0.q_proj",
]


@pytest.fixture(scope="session")
def labels():
    return LABELS


@pytest.fixture(scope="session")
def swept(runtime_cache, tmp_path_factory):
    """Each shape in `rr`, then `rc`. In `rr` the vendor wins the fourth, and the last fails."""
    root = tmp_path_factory.mktemp("swept")
    config = SMALL_SWEEP | {"shapes": SHAPES, "layout": "rr,rc"}
    config |= {"space": SPACE | {"l1_m": [16, 96], "l1_n": [32, 128]}}
    config |= {"cache_dir": str(shutil.copytree(runtime_cache, root / "cache"))}
    folder = run_stages(config, root / "results")
    assert list(best(folder)["layout"]) == ["rr", "rc"] * len(SHAPES)
    changes = {row: {"label": label} for row, label in enumerate(LABELS)}
    changes[6] = {"vendor_us": 1.0, "device": "npu", "beats_vendor": False}
    changes[7] = {"vendor_us": 99.0, "device": "npu", "beats_vendor": True}
    changes[8] = {"status": "hazard"} | dict.fromkeys(("kernel", "family", "time_us", "verified"))
    edit(folder, "best", changes)
    return folder


@pytest.fixture
def copied(swept, tmp_path):
    ignore = shutil.ignore_patterns(".work", "export")
    return shutil.copytree(swept, tmp_path / "results" / "a2", ignore=ignore)
