"""An export's build for a card, and its Python example, on the test install."""

import os
import subprocess
import sys

import pytest

from results.export.exports import AWKWARD, SPACE, build, edit, export, make
from results.export.replays import Replayer
from support import FAKES, manifest, problem

WHAT_IS_LEFT_TO_TORCH = """
import example, torch

def runs_here(m, nearest=False, step=1, **of_b):
    a = torch.randn((m, 160 * step), torch.float16, "npu")[:, ::step]
    b = torch.randn((160, 80), torch.float16, "npu")
    vars(b).update(of_b)
    torch.fallbacks.clear()
    ours = example.matmul(a, b, nearest)
    here = not torch.fallbacks
    torch.testing.assert_close(ours, torch.matmul(a, b), rtol=0.002, atol=0.002)
    return here

assert runs_here(96) and runs_here(101, nearest=True) and not runs_here(101)
assert not (runs_here(96, step=2) or runs_here(96, format=29) or runs_here(96, requires_grad=True))

def takes(of_a, of_b, transposed=False):
    a, b = (torch.randn(size, torch.float16, "npu") for size in (of_a, of_b))
    a = a.transpose(-1, -2) if transposed else a
    torch.fallbacks.clear()
    ours = example.matmul(a, b)
    here = not torch.fallbacks
    torch.testing.assert_close(ours, torch.matmul(a, b), rtol=0.002, atol=0.002)
    return here

assert takes((4, 24, 160), (160, 80)) and takes((96, 1, 160), (160, 80))
assert takes((1, 2, 32, 64), (1, 2, 64, 48))
assert not (takes((4, 160, 24), (160, 80), transposed=True) or takes((2, 32, 64), (1, 64, 48)))
"""


def python(machine, out, *arguments):
    paths = {
        "PYTHONPATH": str(FAKES / "export_hosts"),
        "LD_LIBRARY_PATH": str(machine.home / "lib64"),
    }
    done = subprocess.run(
        [sys.executable, *arguments],
        cwd=out,
        env=os.environ | paths,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def commands_of_a_build(machine, out, *words):
    before = len(machine.commands())
    build(out, *words)
    return machine.commands()[before:]


def options(command):
    """Return a command's flags, and the language after -x, without its files and folders."""
    return [word for word in command if word.startswith(("-", "asc")) and not word.startswith("-I")]


@pytest.mark.long
def test_the_example_runs_on_a_build_with_the_sweeps_flags(machine, tmp_path):
    folder = machine.sweep(shapes="96x80x160,2x32x48x64,8x8x8")
    edit(folder, "best", {0: {"beats_vendor": True}, 1: {"beats_vendor": True}})
    edit(folder, "best", {2: {"beats_vendor": False}})
    out = export(folder, tmp_path / AWKWARD)
    (out / AWKWARD).symlink_to(machine.home)
    compiling, linking = commands_of_a_build(machine, out, f"ASCEND_HOME_PATH={out / AWKWARD}")
    toolchain = manifest(folder)["environment"]["toolchains"]["ascendc_matmul"]
    assert options(compiling) == [*toolchain["flags"], "-c", "-o"]
    assert options(linking)[1:] == [*toolchain["link"], "-lascendcl", "-lstdc++", "-o"]
    assert "EMULATED" in (out / "README.md").read_text()

    assert python(machine, out, "example.py").splitlines() == [
        "1x96x80x160 fp16 rr: matches torch",
        "2x32x48x64 fp16 rr: matches torch",
        "1x8x8x8 fp16 rr: left to torch",
    ]
    python(machine, out, "-c", WHAT_IS_LEFT_TO_TORCH)


@pytest.mark.long
def test_the_users_flags_reach_bisheng_in_the_sweep_and_in_the_export(machine, tmp_path):
    machine.set_release("9.0.0")
    keys = {"add_flags": "--asc-aicore-lang -lpthread", "remove_flags": "-x asc -lmmpa"}
    folder = machine.sweep(space=SPACE, timer="events", **keys)
    edit(folder, "best", {0: {"beats_vendor": True}})
    swept = machine.commands()[-2:]
    for compiling, linking in (swept, commands_of_a_build(machine, export(folder, tmp_path / "e"))):
        assert ("--asc-aicore-lang" in compiling, "-x" in compiling) == (True, False)
        assert ("-lpthread" in linking, "-lmmpa" in linking) == (True, False)


@pytest.mark.long
def test_a_graph_replays_a_mixed_kernel_with_a_tiling(machine, tmp_path):
    keys = {"families": "pp_matmul", "op": "dequant", "space": "wide", "search": "guided"}
    folder = machine.sweep(**keys, budget=2)
    edit(folder, "best", {0: {"beats_vendor": True}})
    build(out := export(folder, tmp_path / "export"))
    tuned = problem(96, 80, 160, op="dequant", dtype="int8", layout="rc")
    assert Replayer(out, machine.home).replay(tuned).startswith("pp_matmul")


@pytest.mark.long
def test_a_mixed_kernel_gets_its_sync_address_in_either_style(machine, catlass, tmp_path):
    folder = machine.sweep(families="09*", catlass=catlass, space=SPACE, shapes="32x64x2048")
    edit(folder, "best", {0: {"beats_vendor": True}})
    out = export(folder, tmp_path / "export")
    # Its headers, less the one by which a release is known as current.
    older = tmp_path / "older"
    subprocess.run(["cp", "-rs", os.path.realpath(f"{catlass}/include"), older], check=True)
    (older / "catlass/gemm/kernel/batched_matmul_tla.hpp").unlink()
    (older / "include").symlink_to(".")
    for checkout, flag, call in (
        (catlass, "--npu-arch=dav-2201", "aclrtGetHardwareSyncAddr"),
        (older, "--cce-aicore-arch=dav-c220", "rtGetC2cCtrlAddr"),
    ):
        assert make(out, "clean").returncode == 0
        words = f"CATLASS_HOME={checkout}", f"ALLOW_OTHER_HEADERS={int(checkout == older)}"
        assert flag in commands_of_a_build(machine, out, *words)[0]
        before = len(machine.events(call))
        assert "matches torch" in python(machine, out, "example.py")
        assert len(machine.events(call)) == before + 1
