import os
import shutil

import pytest
from hypothesis import HealthCheck, settings

from support import Lab, wrap_compiler
from tilesweep.store.cache import Cache
from tilesweep.toolchain.compiler import host_compiler
from tilesweep.toolchain.emulator import build_runtime

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

CATLASS_HOME = os.environ.get("CATLASS_HOME")


@pytest.fixture(scope="session")
def catlass():
    """The only way to CATLASS, so that other tests do the same with and without it."""
    if not CATLASS_HOME:
        pytest.skip("$CATLASS_HOME is not set")
    return CATLASS_HOME


@pytest.fixture(scope="session")
def runtime_cache(tmp_path_factory):
    """A cache that holds the emulator and nothing else."""
    folder = tmp_path_factory.mktemp("runtime")
    build_runtime(host_compiler(), Cache(folder))
    with pytest.MonkeyPatch.context() as patch:
        wrap_compiler(patch)
        build_runtime(host_compiler(), Cache(folder))
    return folder


@pytest.fixture(scope="session", autouse=True)
def _keep_the_users_setup_out(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "xdg"))
        patch.delenv("CATLASS_HOME", raising=False)
        yield


@pytest.fixture
def cache_dir(runtime_cache, tmp_path):
    return shutil.copytree(runtime_cache, tmp_path / "cache")


@pytest.fixture(scope="session")
def lab(runtime_cache, tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    lab = Lab(folder, shutil.copytree(runtime_cache, folder / "cache"))
    with lab.supervisor:
        yield lab
