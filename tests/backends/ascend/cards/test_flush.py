"""The flush of L2: its read on all cores, and the parts that it can do without."""

import shutil

import pytest

from support import CHIP, manifest, measurements, problem, summary, work_done
from tilesweep.backends.ascend.emulator.clock import ClockSupervisor
from tilesweep.backends.ascend.toolchain import npu

COLD_US = 5

# The reader as a kernel that takes, after the shape, where in A to start and how much to read.
READING_A = """
#pragma GCC visibility push(default)
extern "C" {
const char* reads_refusal(const int64_t*) { return nullptr; }
uint64_t reads_workspace_bytes(const int64_t*, uint32_t) { return 0; }
uint64_t reads_table(const int64_t*, uint8_t*) { return 0; }
void reads_launch(const int64_t* shape, uint8_t* const* at, uint8_t*, uint32_t cores, void* stream,
                  uint64_t) {
  l2_reader_launch(shape + 6, nullptr, at[0] + shape[5], cores, stream, 0);
}
}
#pragma GCC visibility pop
"""


def times_us(folder):
    return measurements(folder)["time_us"]


def test_the_reader_reads_all_of_its_buffer_and_nothing_else(lab):
    library = lab.library("reads", npu.L2_READER.read_text() + READING_A)
    # More than one piece for each core, and a short one at the end.
    small, size = problem(1001, 16, 1024), 1001 * 1024 * 2
    spans = [(0, size), (0, size + 32), (-32, size)]
    statuses = [lab.supervisor.measure(small, library, "reads", span).status for span in spans]
    # It writes no result.
    assert statuses == ["wrong_result", "hazard", "hazard"]

    large, half = problem(8192, 16, 4096), 32 << 20
    with ClockSupervisor(lab.context, lab.cache, CHIP) as clock:
        short, long = (clock.measure(large, library, "reads", (0, n)) for n in (half, 2 * half))
    assert long.time_us - short.time_us >= 0.95 * half / CHIP.hbm_bytes_per_cycle / CHIP.clock_mhz


@pytest.mark.long
def test_l2_is_cold_even_if_the_prefetch_fails(machine, capfd):
    warm = machine.sweep(l2_cache="warm", name="warm")
    machine.set(prefetch_error=207000)
    cold = machine.sweep()
    assert list(times_us(cold)) == pytest.approx(list(times_us(warm) + COLD_US), abs=0.002)
    assert "flushed without its prefetch, which gave ACL 207000" in capfd.readouterr().err
    assert "why_not_l2_reader" not in manifest(cold)["environment"]


@pytest.mark.long
@pytest.mark.parametrize(
    ("fault", "words"),
    [("uncompilable", "bisheng can't build it"), ("unlaunchable", "has no such kernel")],
)
def test_without_the_reader_a_sweep_says_so_and_caches_its_times_apart(machine, fault, words):
    machine.set_release("8.5.1")
    machine.set(**{fault: npu.L2_READER.name})
    without = machine.sweep(timer="events", name="without")
    assert set(measurements(without)["status"]) == {"ok"}
    assert "L2 may not be cold" in summary(without)
    assert words in manifest(without)["environment"]["why_not_l2_reader"]

    machine.set(**{fault: ""})
    for builds in list(machine.cache_dir.rglob("kernels-*")):
        shutil.rmtree(builds)
    mended = machine.sweep(timer="events", name="mended")
    assert work_done(mended)[2:] == (2, 0)
    assert list(times_us(mended)) == pytest.approx(list(times_us(without) + COLD_US), abs=0.002)
