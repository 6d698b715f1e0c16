"""`tilesweep doctor` on a GPU."""

import re

import pytest

from tilesweep.backends import checkup
from tilesweep.core.problem import Shape
from user import command


def keys(machine):
    return [f"{key}={machine.config[key]}" for key in ("family_dir", "families", "cache_dir")]


@pytest.fixture
def doctor(machine, monkeypatch):
    """Return the exit status, and the lines with single spaces."""
    monkeypatch.setattr(checkup, "SHAPE", Shape(1, 32, 48, 64))
    header = machine.folder / "cutlass/include/cutlass/cutlass.h"
    header.parent.mkdir(parents=True)
    header.touch()
    monkeypatch.setenv("CUTLASS_HOME", str(machine.folder / "cutlass"))

    def run(*pairs):
        status, said = command("doctor", *keys(machine), *pairs)
        return status, "\n".join(" ".join(line.split()) for line in said.splitlines())

    return run


@pytest.mark.long
def test_the_doctor_finds_the_gpus_arch_and_runs_a_kernel_and_cublas(machine, doctor):
    machine.log("stranger", 0)
    status, said = doctor("device=gpu")
    assert status == 0, said
    for words in (
        "ok nvcc 13.0.88 at",
        "ok CUTLASS",
        "ok driver 580.65",
        "ok cards NVIDIA A100-SXM4-80GB, free: 1",
        "note cards Skipped: card 0 is in use by process 4242",
        "arch=sm80.",
        "ok cuBLAS 13.0.2 in",
        "ok kernel plain is right on 32x48x64 fp16 rr: 6.00 us, emulated on card 1 at 1275 MHz",
        "ok cuBLAS cuBLAS is right on 32x48x64 fp16 rr: 30.00 us",
    ):
        assert words in said


@pytest.mark.long
def test_with_no_card_the_doctor_only_compiles(machine, doctor):
    machine.set_cards()
    (machine.home / "lib/libcublas.so.13").unlink()
    status, said = doctor("arch=sm80")
    assert status == 0, said
    assert "note GPU There is no NVIDIA driver with a GPU here" in said
    assert "pip install 'nvidia-cublas==13.*'" in said
    assert "ok worker Its device library compiles and links." in said
    assert "ok kernel plain compiles and links. It was not run." in said


@pytest.mark.long
def test_with_no_card_the_doctor_finds_a_toolkit_that_the_worker_fails_on(machine, doctor):
    machine.set_cards()
    machine.set(nvcc="13.1.1")
    header = machine.home / "include/cuda_runtime_api.h"
    whole = header.read_text()
    header.write_text(whole.replace("cudaHostAlloc(", "anotherName("))
    status, said = doctor("arch=sm80")
    assert status == 1
    assert re.search("FAIL worker nvcc 13.1.1 can't build the device library.*cudaHostAlloc", said)
    header.write_text(whole)
    status, said = doctor("arch=sm80")
    assert status == 0, said


@pytest.mark.long
@pytest.mark.parametrize(("soc", "status"), [("A800", 0), ("A30", 1)])
def test_the_doctor_takes_the_soc_that_a_sweep_takes(machine, doctor, soc, status):
    machine.set_cards("GPU 8.0 108 NVIDIA A800-SXM4-80GB")
    done, said = doctor("arch=sm80", f"soc={soc}")
    assert (done, "Drop soc" in said) == (status, bool(status)), said


def test_a_plain_doctor_stays_with_ascend_and_points_to_the_gpu(machine, cache_dir, monkeypatch):
    monkeypatch.setattr(checkup, "SHAPE", Shape(1, 32, 48, 64))
    monkeypatch.setenv("CUDACXX", "no-such-nvcc")
    status, said = command("doctor", f"cache_dir={cache_dir}")
    assert status == 0, said
    assert "ascendc_matmul is right" in said
    assert "add device=gpu" in said


def test_the_doctor_reports_every_fault_at_once(machine, doctor, monkeypatch):
    machine.set_cards()
    monkeypatch.setenv("CUDACXX", "no-such-nvcc")
    status, said = doctor("device=gpu", f"cutlass={machine.folder}")
    failed = [line.split()[1] for line in said.splitlines() if line.startswith("FAIL")]
    assert (status, failed) == (1, ["nvcc", "CUTLASS", "cards"])
