import shutil

import pytest

from support import ROOT
from tilesweep.backends.nvidia.toolchain.cuda import find_cuda
from tilesweep.core.errors import UserError
from tilesweep.stages.in_process import run_stages


@pytest.fixture
def cuda():
    try:
        return find_cuda()
    except UserError as error:
        pytest.skip(str(error))


@pytest.fixture
def own_family(tmp_path):
    """The example, where a test may spoil it. nvcc would split this path, and a shell run it."""
    folder = tmp_path / "my, $(touch ran) `touch ran` families"
    return shutil.copytree(ROOT / "config/examples/cuda_families", folder)


@pytest.fixture
def compile_only(tmp_path, own_family):
    """Sweep the example family in this process, with some keys changed. Return its folder."""
    config = {"arch": "sm80", "device": "none", "families": "shared_tiles", "shapes": "40x50x60"}
    config |= {"family_dir": [str(own_family)], "cache_dir": str(tmp_path / "cache")}
    return lambda **changes: run_stages(config | changes, own_family / "results")
