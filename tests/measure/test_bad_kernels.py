"""Each way for a kernel to fail gets its status, and leaves its neighbours alone."""

import subprocess
import sys
from dataclasses import replace

import psutil
import pytest

from support import CHIP, ROOT, kernel, problem, source_of, wait_until
from tilesweep.core.status import Status

KERNEL = kernel()
SOURCE = source_of(KERNEL)
PROBLEM = problem(70, 50, 130)
BEFORE, AFTER = "AscendC::InitSocState();", "AscendC::PipeBarrier<PIPE_ALL>();"
HANG = "signal(SIGTERM, SIG_IGN); for (volatile bool spin = true; spin;) {}"


def mutate(old, new):
    assert SOURCE.count(old) == 1
    return "#include <csignal>\n#include <cstdio>\n#include <cstdlib>\n" + SOURCE.replace(old, new)


BAD = {
    "drops-a-product": ("mmad.k = depth;", "mmad.k = depth - (step_k == 128);"),
    "skips-a-row": ("store.mSize = block.rows;", "store.mSize = block.rows - (block.row == 64);"),
    "writes-nothing": (BEFORE, "return;"),
    "never-launches": ("  TILESWEEP_LAUNCH(Entry", "  if (false) TILESWEEP_LAUNCH(Entry"),
    "stores-too-far": ("store.mSize = block.rows;", "store.mSize = kTileM;"),
    "pokes-past-the-end": (AFTER, AFTER + "c[m * n * 2] = 0;"),
    "pokes-before-the-start": (AFTER, AFTER + "b[-1] = 0;"),
    "pokes-an-input": (AFTER, AFTER + "a[1] = 0x55;"),
    "segfaults": (BEFORE, "*static_cast<volatile int*>(nullptr) = 1;"),
    "aborts": (BEFORE, "abort();"),
    "exits": (BEFORE, "_Exit(0);"),
    "is-killed": (BEFORE, "raise(SIGKILL);"),
    "wants-a-terabyte": ("uint32_t cores) {", "uint32_t cores) { return 1ull << 40;"),
    "refuses": ("  return nullptr;", '  return "too odd";'),
}


@pytest.mark.parametrize(
    ("fault", "status", "words"),
    [
        ("drops-a-product", Status.WRONG_RESULT, "of 3500 elements are wrong"),
        ("skips-a-row", Status.WRONG_RESULT, "row 69, column 0, is nan"),
        ("writes-nothing", Status.WRONG_RESULT, "3500 were never written"),
        ("never-launches", Status.WRONG_RESULT, "3500 were never written"),
        ("stores-too-far", Status.HAZARD, f"out of range at {KERNEL.name}.cpp:"),
        ("pokes-past-the-end", Status.HAZARD, "guard band of the output"),
        ("pokes-before-the-start", Status.HAZARD, "guard band of B"),
        ("pokes-an-input", Status.HAZARD, "wrote to the input A"),
        ("segfaults", Status.DEVICE_FAULT, "Segmentation fault"),
        ("aborts", Status.DEVICE_FAULT, "Abort"),
        ("exits", Status.DEVICE_FAULT, "exited with status 0"),
        ("is-killed", Status.OUT_OF_MEMORY, "killed"),
        ("wants-a-terabyte", Status.OUT_OF_MEMORY, "no room"),
        ("refuses", Status.REFUSED, "too odd"),
    ],
)
def test_status_and_neighbours(lab, fault, status, words):
    before = lab.run(KERNEL, PROBLEM)
    result = lab.run(KERNEL, PROBLEM, mutate(*BAD[fault]))
    assert (result.status, result.time_us) == (status, None)
    assert words in result.detail
    assert before.status is Status.OK
    assert lab.run(KERNEL, PROBLEM) == before


@pytest.mark.long
def test_a_hang_times_out_and_its_process_is_gone(lab):
    expected = lab.run(KERNEL, PROBLEM)
    others = set(psutil.Process().children())
    with lab.supervise(timeout_s=2) as supervisor:
        result = lab.run(KERNEL, PROBLEM, mutate(BEFORE, HANG), supervisor=supervisor)
        assert (result.status, result.cacheable) == (Status.TIMEOUT, False)
        assert set(psutil.Process().children()) == others
        assert lab.run(KERNEL, PROBLEM, supervisor=supervisor) == expected


def test_a_kernel_is_not_blamed_for_damage_that_an_earlier_one_did(lab):
    vandal = mutate(BEFORE, 'setenv("DAMAGED", "1", 1);')
    victim = mutate(BEFORE, 'if (getenv("DAMAGED")) abort();')
    assert lab.run(KERNEL, PROBLEM, vandal).status is Status.OK
    assert lab.run(KERNEL, PROBLEM, victim).status is Status.OK


def test_a_kernel_may_print(lab):
    chatty = mutate(BEFORE, 'puts("hello"); fflush(stdout);')
    assert lab.run(KERNEL, PROBLEM, chatty).status is Status.OK


def test_a_problem_too_large_for_the_device_is_out_of_memory(lab):
    with lab.supervise(replace(CHIP, memory_bytes=1 << 20)) as supervisor:
        statuses = [
            lab.run(KERNEL, each, supervisor=supervisor).status
            for each in (problem(1024, 1024, 16), PROBLEM)
        ]
    assert statuses == [Status.OUT_OF_MEMORY, Status.OK]


@pytest.mark.long
def test_a_hung_worker_dies_with_its_parent(lab, tmp_path):
    started = tmp_path / "started"
    library = lab.library(KERNEL.name, mutate(BEFORE, f'fopen("{started}", "w");{HANG}'))
    script = (
        "import sys; from support import *; _, cache, library = map(Path, sys.argv);"
        "Lab(cache, cache).supervisor.measure(problem(16, 16, 16), library, kernel().name)"
    )
    command = [sys.executable, "-c", script, lab.folder / "cache", library]
    with subprocess.Popen(command, cwd=ROOT / "tests") as parent:
        try:
            wait_until(started.exists)
            (worker,) = psutil.Process(parent.pid).children()
        finally:
            parent.kill()

    def gone():
        try:
            return worker.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(gone, seconds=10)
    assert gone()
