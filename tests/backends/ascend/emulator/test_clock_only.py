"""The clock with no data, and its trace."""

import itertools
import json
import math
import re
import shlex
from collections import defaultdict

import numpy as np
import pytest

from emulated import moved
from support import CHIP, SMALL_SWEEP, Lab, kernel, problem, source_of, stored_bytes
from tilesweep.calibration import emulator_clock
from tilesweep.calibration.emulator_clock import compile_kernels, time_builds, write_trace
from tilesweep.core.errors import UserError
from tilesweep.core.status import Status
from tilesweep.families.tiling import tile
from tilesweep.measure.worker.device_library import LoadedKernel
from tilesweep.measure.worker.operands import make_operands
from tilesweep.sweep.resolve import load_settings, resolve

LATENCY_US = CHIP.transfer_latency_cycles / CHIP.clock_mhz
RAGGED = problem(211, 307, 401)

# A kernel with no CATLASS that reads its table and has vector cores wait for the cube core.
MIXED = """\
#include <kernel_operator.h>
using namespace AscendC;
__global__ __mix__(1, 2) void Entry(GM_ADDR a_address, GM_ADDR c_address, GM_ADDR table) {
  GlobalTensor<half> a, c;
  GlobalTensor<uint8_t> repeats;
  a.SetGlobalBuffer(reinterpret_cast<half*>(a_address));
  c.SetGlobalBuffer(reinterpret_cast<half*>(c_address));
  repeats.SetGlobalBuffer(table);
  LocalTensor<half> ub(TPosition::VECCALC, 0, 4096);
  if ASCEND_IS_AIC {
    CrossCoreSetFlag<2, PIPE_FIX>(0);
  } else {
    CrossCoreWaitFlag(0);
    for (int i = repeats.GetValue(0); i > 0; --i) Duplicate(ub, half{}, 4096);
    PipeBarrier<PIPE_ALL>();
    DataCopy(c[GetBlockIdx() * 256], ub, DataCopyParams{1, 16, 0, 0});
  }
}
#pragma GCC visibility push(default)
extern "C" const char* NAME_refusal(const int64_t*) { return nullptr; }
extern "C" uint64_t NAME_workspace_bytes(const int64_t*, uint32_t) { return 0; }
extern "C" uint64_t NAME_table(const int64_t*, uint8_t* table) {
  if (table) *table = 37;
  return 1;
}
extern "C" void NAME_launch(const int64_t*, uint8_t** operands, void*, uint32_t, void* stream) {
  TILESWEEP_LAUNCH_MIXED(Entry, 1, stream, operands[0], operands[2], operands[3]);
}
"""


def clock_times_us(sweep, kernels, problem, chip=None):
    return time_builds(sweep, kernels, compile_kernels(sweep, kernels), problem, chip)[0]


def resolved(lab, **changes):
    cache_dir = str(lab.folder / "cache")
    return resolve(load_settings(SMALL_SWEEP | {"cache_dir": cache_dir} | changes))


@pytest.fixture(scope="module")
def ours(lab):
    return resolved(lab)


def slices_by_track(path):
    events = json.loads(path.read_text())["traceEvents"]
    names = {(e["name"], e["tid"]): e["args"]["name"] for e in events if e["ph"] == "M"}
    tracks = defaultdict(list)
    for each in (event for event in events if event["ph"] == "X"):
        tracks[names["process_name", each["tid"]], names["thread_name", each["tid"]]].append(each)
    return tracks


def test_it_gives_a_full_runs_time_on_any_chip(lab, ours):
    kernels, chip = [kernel(), kernel(tile(64, 48, 128, 64))], moved(CHIP, seed=1)
    with lab.supervise(chip) as supervisor:
        full = [lab.run(each, RAGGED, supervisor=supervisor).time_us for each in kernels]
    assert clock_times_us(ours, kernels, RAGGED, chip).tolist() == full
    assert full[0] != lab.run(kernels[0], RAGGED).time_us


def test_vector_cores_and_tables_work_without_data(lab, ours, monkeypatch, tmp_path, emulator):
    mixed, small = kernel(), problem(16, 32, 16)
    text = MIXED.replace("NAME", mixed.name)
    monkeypatch.setattr("tilesweep.stages.work.sources.render", lambda *_: text)
    traced = write_trace(ours, mixed, small, tmp_path / "trace.json")
    tracks = slices_by_track(tmp_path / "trace.json")
    assert [each["name"] for each in tracks["vector core 1 (emulated)", "V"]] == ["Duplicate"] * 37

    device, loaded = (
        emulator.device,
        LoadedKernel(str(lab.library(mixed.name, text)), mixed.name, small.shape),
    )
    buffers = [device.allocate(1024, writable=index == 2) for index in range(4)]
    device.upload(buffers[3], loaded.table())
    device.run(call := loaded.call(dict(enumerate(buffers))))
    assert traced.time_us == round(device.time(call, 1)[0], 3)


@pytest.mark.parametrize(
    ("family", "tested"),
    [
        ("02_grouped_matmul_slice_m", problem(90, 70, 130, op="grouped_m", groups=(50, 0, 40))),
        ("12_quant_matmul", problem(90, 70, 130, op="quant", dtype="int8")),
        ("37_streamk_matmul", RAGGED),
    ],
)
def test_it_gives_a_full_runs_time_for_catlass(lab, catlass, family, tested):
    sweep = resolved(lab, families=family, catlass=catlass)
    small = kernel(tile(32, 64, 64, 32), family, tested.kind.dtype)
    full = lab.run(small, tested, toolchain=sweep.toolchains[family])
    assert full.status is Status.OK
    assert clock_times_us(sweep, [small], tested).tolist() == [full.time_us]


@pytest.mark.parametrize(
    "tested",
    [
        problem(5, 7, 9, batch=2, layout="cc"),
        problem(5, 7, 9, dtype="fp32", layout="rz"),
        problem(5, 7, 9, op="grouped_m", groups=(2, 3)),
        problem(5, 7, 9, op="grouped_k", groups=(4, 5)),
        problem(5, 7, 9, op="quant", dtype="int8"),
    ],
    ids=str,
)
def test_its_empty_inputs_have_the_real_sizes(tested):
    assert stored_bytes(tested) == [a.nbytes for a in make_operands(tested, 0).stored.values()]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: "#error no\n" + text, "doesn't compile: .*no"),
        (
            lambda text: re.sub(r".*SetFlag<.*M_FIX.*\n|.*SetFlag<.*MTE2_MTE1.*\n", "", text),
            "can't run .*deadlock",
        ),
    ],
    ids=["build", "launch"],
)
def test_a_failed_kernel_has_no_time_and_no_trace(ours, monkeypatch, tmp_path, spoil, message):
    bad, good = kernel(tile(16, 16, 64, 32)), kernel()
    monkeypatch.setattr(
        "tilesweep.stages.work.sources.render",
        lambda _, each: spoil(source_of(bad)) if each == bad else source_of(each),
    )
    assert np.isnan(clock_times_us(ours, [bad, good], RAGGED)).tolist() == [True, False]
    with pytest.raises(UserError, match=message):
        write_trace(ours, bad, RAGGED, tmp_path / "out" / "trace.json")
    assert not (tmp_path / "out").exists()


def test_a_trace_has_all_the_work_and_ends_with_the_launch(ours, tmp_path):
    traced = write_trace(ours, kernel(), RAGGED, tmp_path / "trace.json")
    tracks = slices_by_track(tmp_path / "trace.json")
    assert not traced.cut
    assert len({core for core, pipe in tracks if pipe == "M"}) == CHIP.cube_cores
    for slices in tracks.values():
        assert all(a["ts"] + a["dur"] < b["ts"] for a, b in itertools.pairwise(slices))

    slices = [each for track in tracks.values() for each in track]
    last_store_arrives = max(s["ts"] + s["dur"] for s in slices) + LATENCY_US
    assert last_store_arrives == pytest.approx(traced.time_us, abs=0.003)
    mmads = [each["args"] for each in slices if each["name"] == "Mmad"]
    # The kernel rounds M and N up to whole fractals.
    assert sum(math.prod(args[axis] for axis in "mnk") for args in mmads) == 224 * 320 * 401
    stored = sum(each["args"]["bytes"] for each in slices if each["name"] == "Fixpipe")
    assert stored == RAGGED.output_bytes
    file, line = mmads[0]["source"].split(":")
    assert file == f"{kernel().name}.cpp"
    assert "Mmad" in source_of(kernel()).splitlines()[int(line) - 1]


def test_a_long_trace_is_cut_but_keeps_the_whole_time(lab, ours, tmp_path, monkeypatch):
    monkeypatch.setattr(emulator_clock, "MAX_TRACED_INSTRUCTIONS", 100)
    traced = write_trace(ours, kernel(), RAGGED, tmp_path / "trace.json")
    assert (traced.cut, traced.time_us) == (True, lab.run(kernel(), RAGGED).time_us)
    tracks = slices_by_track(tmp_path / "trace.json")
    assert sum(len(slices) for (_, pipe), slices in tracks.items() if pipe != "launch") == 100


@pytest.mark.long
def test_threads_give_the_time_that_stacks_do(lab, tmp_path, monkeypatch):
    """Systems without glibc pause a core's kernel in a thread, and drop it after a fault."""
    with_stacks = lab.run(kernel(), RAGGED)
    monkeypatch.setenv("CXX", shlex.join([*lab.compiler.command, "-DTILESWEEP_THREAD_COROUTINES"]))
    other = Lab(tmp_path, tmp_path / "cache")
    stopped = source_of(kernel()).replace("AscendC::Mmad(", "AscendC::Trap(); AscendC::Mmad(")
    with other.supervisor:
        assert "kernel stopped" in other.run(kernel(), RAGGED, stopped).detail
        assert other.run(kernel(), RAGGED).time_us == with_stacks.time_us > 0
