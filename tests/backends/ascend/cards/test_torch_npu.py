"""The package tilesweep_ops, built for a card, on the test install and a stand-in for torch_npu."""

import shutil

import pytest

from backends.package.installs import Environment, sweep_for_the_cases
from support import COMPILER, FAKES


@pytest.mark.long
def test_the_operators_join_torch_npus_queue(machine, cache_dir, tmp_path):
    out = sweep_for_the_cases(cache_dir, tmp_path / "results") / "export"
    environment = Environment(tmp_path / "my 'venv'")
    failed = environment.pip_install(out, "DEVICE=npu")
    assert failed.returncode != 0
    assert "has no torch_npu. Install it first" in failed.stdout

    torch_npu = shutil.copytree(FAKES / "torch_npu", environment.site / "torch_npu")
    (torch_npu / "lib").mkdir()
    flags = ["-std=c++17", "-shared", "-fPIC", "-pthread", "-Wl,-soname,libtorch_npu.so"]
    files = [torch_npu / "queue.cpp", "-o", torch_npu / "lib/libtorch_npu.so"]
    COMPILER.run([*flags, f"-I{torch_npu}/include", *files])
    environment.install(out, "DEVICE=npu")
    environment.check("on_any_ascend.py", "on_a_card.py", LD_LIBRARY_PATH=f"{machine.home}/lib64")
