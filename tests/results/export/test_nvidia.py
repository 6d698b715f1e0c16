"""An export for a GPU, with stand-ins for nvcc, CUDA's runtime and the kernels."""

import os
import subprocess
import sys

import numpy as np
import pytest

import tilesweep as api
from results.export.exports import AWKWARD, BAD_ARGUMENT, DECLINED, OK, export, make, table
from results.export.for_gpus import DEVICE_ERROR, Library, write_sweep
from support import COMPILER, FAKES, ROOT, problem, reference_of
from tilesweep.backends.nvidia.toolchain.cuda import kernel_flags
from tilesweep.hardware.gpu import find_gpu
from tilesweep.measure.worker.operands import make_operands
from tilesweep.results.export import describe_export

CUDA = FAKES / "export_hosts/cuda"
STREAM = 5
UNSET = ("CUDACXX=", "CUDA_HOME=", "CUTLASS_HOME=", "NVCC_CCBIN=")


def fp32(m, n, k):
    return problem(m, n, k, dtype="fp32")


WINNERS = [
    (fp32(8, 128, 16), "cutlass_simt", {}),
    (fp32(8, 128, 64), "cutlass_simt", {"split_k": 4}),
    (fp32(40, 64, 16), "cutlass_simt", {"tile_n": 64}),
]


def install_cutlass(top):
    (top / "include/cutlass").mkdir(parents=True)
    (top / "include/cutlass/cutlass.h").touch()
    return top


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    return write_sweep(tmp_path_factory.mktemp("sm80"), WINNERS, CUDA / "kernel.cu.j2")


@pytest.fixture(scope="module")
def library(swept, tmp_path_factory):
    root = tmp_path_factory.mktemp("built")
    out, cutlass = export(swept, root / AWKWARD), install_cutlass(root / f"{AWKWARD} cutlass")
    done = make(out, *UNSET, f"CUDA_HOME={CUDA}", f"CUTLASS_HOME={cutlass}")
    assert done.returncode == 0, done.stderr
    return Library(out)


@pytest.mark.parametrize(
    ("wanted", "tuned", "split_k"),
    [
        *((each[0], row, each[2].get("split_k", 1)) for row, each in enumerate(WINNERS)),
        (fp32(9, 256, 50), 1, 4),
        (fp32(8, 192, 64), 2, 1),
    ],
    ids=str,
)
def test_a_shape_runs_on_the_nearest_kernel_that_takes_it(library, wanted, tuned, split_k):
    is_tuned = wanted == WINNERS[tuned][0]
    assert library.create(wanted)[0] == (OK if is_tuned else DECLINED)
    assert library.create(wanted, nearest=True) == (OK, "")
    assert library.kernel == table(library.out)["problems"][tuned]["kernel"]
    assert library.workspace_bytes == 16 * 7 * (split_k - 1)
    operands = make_operands(wanted, 0)
    output, workspace = np.full(wanted.output_bytes, 255, np.uint8), np.zeros(999, np.uint8)
    addresses = [each.ctypes.data for each in (*operands.stored.values(), output)]
    assert library.launch(addresses, workspace.ctypes.data, STREAM) == (OK, "")
    assert reference_of(wanted, operands).check(output) < 1
    assert workspace[0] == (7 if split_k > 1 else 0)


def test_a_kernel_is_asked_with_the_tuned_shapes_split_k(tmp_path):
    out = export(write_sweep(tmp_path, WINNERS[1:2], CUDA / "kernel.cu.j2"), tmp_path / "out")
    cutlass = install_cutlass(tmp_path / "cutlass")
    assert not make(out, *UNSET, f"CUDACXX={CUDA}/bin/nvcc", f"CUTLASS_HOME={cutlass}").returncode
    library = Library(out)
    assert library.create(fp32(8, 128, 32), nearest=True) == (OK, "")
    assert library.create(fp32(8, 128, 31), nearest=True)[1].endswith("K is too short for split_k")


def test_what_no_kernel_takes_gets_the_nearest_ones_reason(library):
    assert library.create(fp32(40, 65, 16), nearest=True) == (
        DECLINED,
        "no tuned kernel can run this problem; the nearest refuses it: N must be a multiple of 64",
    )
    assert library.create(fp32(40, 65, 0), nearest=True) == (DECLINED, "a size is 0")


def test_another_architecture_declines_and_a_missing_device_fails(library):
    tuned = WINNERS[0][0]
    said = "these kernels are for sm80, and device 1 is sm86"
    assert library.create(tuned, device=1) == (DECLINED, said)
    said = "CUDA error 101: invalid device ordinal"
    assert library.create(tuned, device=2) == (DEVICE_ERROR, said)
    # That error doesn't become the next launch's.
    assert library.create(tuned) == (OK, "")
    buffers = np.zeros((3, 4096), np.float32)
    assert library.launch([each.ctypes.data for each in buffers], None, STREAM) == (OK, "")


def test_a_bad_launch_says_why(library):
    assert library.create(WINNERS[1][0]) == (OK, "")
    buffers = np.zeros((4, 8192), np.float32)
    *addresses, workspace = (each.ctypes.data for each in buffers)
    for moved in np.eye(4, dtype=int).tolist():
        given = [address + 8 * x for address, x in zip(addresses, moved, strict=False)]
        status, said = library.launch(given, workspace + 8 * moved[3], STREAM)
        assert (status, "address is not a multiple of 16" in said) == (BAD_ARGUMENT, True)
    assert library.launch(addresses, None, STREAM)[0] == BAD_ARGUMENT
    assert library.launch(addresses, workspace, STREAM + 1) == (DEVICE_ERROR, "no such stream")


def test_the_example_leaves_misaligned_tensors_to_torch(library):
    code = """
import example, torch
example.main()
a, b = torch.randn(132, "f4", "cuda"), torch.randn((16, 128), "f4", "cuda")
for start, left in ((4, False), (1, True)):
    torch.fallbacks.clear()
    example.matmul(a[start : start + 128].reshape(8, 16), b)
    assert bool(torch.fallbacks) == left
"""
    environment = os.environ | {"PYTHONPATH": str(CUDA)}
    said = subprocess.check_output([sys.executable, "-c", code], cwd=library.out, env=environment)
    assert said.decode().count("fp32 rr: matches torch") == 3


def test_its_files_are_the_sweeps_and_name_no_place_or_other_vendor(library, swept, tmp_path):
    out = export(swept, tmp_path / "out")
    kernels = table(out)["kernels"]
    assert len(kernels) == 2
    for kernel in kernels:
        own = swept / "sources" / f"{kernel['name']}.cu"
        assert (out / kernel["file"]).read_bytes() == own.read_bytes()
        assert not kernel["tile"].keys() & {"split_k", "registers"}
    text = "".join(path.read_text() for path in out.rglob("*.*")) + (out / "Makefile").read_text()
    for word in (ROOT, swept, sys.prefix, "aclrt", "torch_npu", "CANN", "CATLASS"):
        assert str(word) not in text
    flags = ["-x", "c", "-std=c99", "-pedantic", "-Werror", "-fsyntax-only"]
    assert not subprocess.call([*COMPILER.command, *flags, out / "tilesweep_gemm.h"])
    assert " ".join(kernel_flags(find_gpu("sm80"))) in (library.out / "nvcc.log").read_text()


def test_make_finds_nvcc_and_cutlass_as_a_sweep_does(swept, tmp_path, monkeypatch):
    out, site = export(swept, tmp_path / "out"), tmp_path / AWKWARD
    install_cutlass(site / "cutlass_library/source")
    (site / "nvidia").mkdir()
    (site / "nvidia/cu13").symlink_to(CUDA)
    pythons = {"bare": "", "with wheels": 'PYTHONPATH="$(dirname "$0")"'}
    for name, setting in pythons.items():
        (site / name).write_text(f'#!/bin/sh\n{setting} exec "{sys.executable}" -S "$@"\n')
        (site / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{CUDA}/bin{os.pathsep}{os.environ['PATH']}")
    bare, wheels = (f"PYTHON={site / name}" for name in pythons)

    def said(*words):
        done = make(out, "--dry-run", *UNSET, *words)
        return done.stderr or done.stdout

    assert "Set CUTLASS_HOME" in said(bare)
    assert "\nnvcc -x cu" in said(bare, f"CUTLASS_HOME={site}/cutlass_library/source")
    assert "nvidia/cu13/bin/nvcc' -x cu" in said(wheels)
    assert "cutlass_library/source'/include" in said(wheels)
    assert f"\n'{CUDA}'/bin/nvcc" in said(wheels, f"CUDA_HOME={CUDA}")
    assert "'nvcc' -ccbin 'cc'" in said(wheels, "CUDA_HOME=/no", "CUDACXX=nvcc", "NVCC_CCBIN=cc")
    assert "nvcc was not found as '/no'/bin/nvcc" in said(wheels, "CUDA_HOME=/no")
    assert "Set CUTLASS_HOME" in said(wheels, "CUTLASS_HOME=/no")
    assert "must be gpu" in said(wheels, "DEVICE=npu")


def test_many_kernels_are_built_in_batches(tmp_path):
    winners = [(fp32(m, 8, 8), "cutlass_simt", {"tile_m": m}) for m in range(1, 41)]
    out = export(write_sweep(tmp_path, winners, CUDA / "kernel.cu.j2"), tmp_path / "out")
    units = {path.stem: path.read_text() for path in out.glob("src/*.cu")}
    assert len(units) > 1
    assert all(f"{name}.o" in (out / "Makefile").read_text() for name in units)
    assert all("".join(units.values()).count(x["file"]) == 1 for x in table(out)["kernels"])


def test_any_card_of_the_architecture_will_do_and_its_name_stays_text(tmp_path):
    folder = write_sweep(tmp_path, WINNERS[:1], arch="sm90", soc="NVIDIA H99 (x)\\\n#error <b>")
    out = export(folder, tmp_path / "out")
    assert table(out)["soc"] == "NVIDIA H99 (x) error b"
    assert "code=sm_90a" in (out / "Makefile").read_text()


def test_kernels_that_never_ran_are_not_exported(tmp_path):
    outcome = {"status": "not_run", "source": "predicted", "time_us": None, "verified": None}
    out = export(write_sweep(tmp_path, WINNERS, outcome=outcome, device="none"), tmp_path / "out")
    assert describe_export(out) == "no kernels; 3 problems declined"
    assert not list(out.rglob("*.cu"))
    assert "PREDICTED: no kernel of this sweep ran" in (out / "README.md").read_text()
    assert not make(out, *UNSET, f"CUDA_HOME={CUDA}").returncode
    assert Library(out).create(WINNERS[0][0]) == (DECLINED, "no kernel ran (not_run)")


def test_a_changed_source_is_refused_and_a_missing_one_is_emitted_again(tilesweep, tmp_path):
    folder = write_sweep(tmp_path / "sm80", WINNERS[1:2])
    (source,) = folder.glob("sources/*")
    verified = source.read_text()
    source.write_text("// edited")
    assert "has changed since it was verified" in tilesweep("export", "sm80", "--out=out")[1]
    source.unlink()
    assert tilesweep("export", "sm80", "--out=out")[0] == 0
    assert (tmp_path / "out/kernels" / source.name).read_text() == verified


def test_python_passes_over_a_winner_whose_alignment_a_shape_lacks(tmp_path):
    winners = [(problem(512, 512, k), "cutlass_tensorop", {}) for k in (512, 66)]
    results = api.load(write_sweep(tmp_path, winners))
    picks = [results.lookup((512, 512, k), nearest=True).row["k"] for k in (520, 516)]
    assert picks == [512, 66]
    with pytest.raises(api.NotTunedError, match="is known to run"):
        results.lookup((512, 512, 513), nearest=True)
