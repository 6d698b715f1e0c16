"""The stand-in's stream capture, and an export's plans and launches inside one."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from ctypes import CDLL, byref, c_int, c_size_t, c_void_p

import pytest

from backends.nvidia.cards.graphs import GLOBAL, RELAXED, THREAD_LOCAL, Stream, in_own_process
from results.export.exports import OK, make
from results.export.for_gpus import Library
from support import FAKES, problem

pytestmark = pytest.mark.long

ILLEGAL_STATE, UNSUPPORTED, INVALIDATED, IMPLICIT, WRONG_THREAD = 401, 900, 901, 906, 908
TABLE = "{% block table %}\n  if (table) *table = 42;\n  return 1;\n{% endblock %}\n"
# The kernel is right only if it reads 42.
READING_THE_TABLE = {
    "int64_t fault) {": "int64_t fault, const uint8_t* table) {",
    "fault == kWrong;": "*table - 42;",
    "k, fault);": "k, fault, operands[3]);",
}


def test_the_stand_in_refuses_what_cuda_does(machine):
    in_own_process(check_refusals, machine.home / "lib/libcudart.so.13")


def check_refusals(path):
    runtime, value = CDLL(str(path)), c_int()
    stream = Stream(runtime)

    def allocate():
        return runtime.cudaMalloc(byref(c_void_p()), c_size_t(4))

    def fill(on):
        return runtime.cudaMemsetAsync(byref(value), 1, c_size_t(1), on)

    def elsewhere(call):
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(call).result()

    for mode, call, code in (
        (GLOBAL, allocate, UNSUPPORTED),
        (GLOBAL, lambda: elsewhere(allocate), UNSUPPORTED),
        (THREAD_LOCAL, allocate, UNSUPPORTED),
        (THREAD_LOCAL, lambda: elsewhere(allocate), 0),
        (RELAXED, allocate, 0),
        (RELAXED, stream.wait, UNSUPPORTED),
        (RELAXED, lambda: fill(None), IMPLICIT),
    ):
        after = INVALIDATED if code else 0
        outcome = stream.begin(mode), call(), fill(stream.handle), stream.end()
        assert outcome == (0, code, after, after)
    assert (stream.begin(), stream.begin(), elsewhere(stream.end)) == (
        0,
        ILLEGAL_STATE,
        WRONG_THREAD,
    )
    assert (stream.begin(), fill(stream.handle), stream.end(), stream.wait()) == (0, 0, 0, 0)
    assert value.value == 0
    stream.replay()
    assert value.value == 1


def test_a_plan_with_a_table_is_made_and_launched_during_a_capture(machine, tmp_path):
    family = shutil.copytree(FAKES / "cuda/family", tmp_path / "family")
    text = (template := family / "plain.cu.j2").read_text()
    for old, new in READING_THE_TABLE.items():
        assert text.count(old) == 1
        text = text.replace(old, new)
    template.write_text(text + TABLE)
    out = machine.sweep(family_dir=str(family)) / "export"
    done = make(out, "CUDART=shared")
    assert done.returncode == 0, done.stderr
    in_own_process(check_export, out)


def check_export(out):
    library, tuned = Library(out), problem(64, 24, 40)
    stream = Stream(library.c)

    def launch(addresses):
        # The second destroys the first.
        assert library.create(tuned) == library.create(tuned) == (OK, "")
        assert library.launch(addresses, None, stream.handle.value) == (OK, "")
        mode = c_int(GLOBAL)
        library.c.cudaThreadExchangeStreamCaptureMode(byref(mode))
        assert mode.value == GLOBAL

    stream.check_replays(tuned, launch)
