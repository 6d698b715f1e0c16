import pytest

from direct import run_stages
from support import SMALL_SWEEP


@pytest.fixture
def sweep(tmp_path, cache_dir):
    """Run the small sweep, with some keys changed, in this process. Return its folder."""

    def run(**changes):
        return run_stages(SMALL_SWEEP | {"cache_dir": str(cache_dir)} | changes, tmp_path / "out")

    return run
