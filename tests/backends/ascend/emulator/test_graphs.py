"""Capturing graphs and replaying them. The codes are those of CANN's rt_error_codes.h."""

from concurrent.futures import ThreadPoolExecutor
from ctypes import CDLL, byref, c_char_p, c_float, c_int, c_int32, c_size_t, c_void_p
from pathlib import Path

import pytest

GLOBAL, THREAD_LOCAL, RELAXED = range(3)
NONE, ACTIVE, INVALIDATED = range(3)
TO_DEVICE, TO_HOST = 1, 2
FOUR = c_size_t(4)
FAILED = 507903


class Runtime:
    """The emulator's ACL with a stream, an int32 on the device, and the kernels of graphs.cpp."""

    def __init__(self, acl, kernels):
        self.acl, self.kernels = acl, kernels
        acl.aclGetRecentErrMsg.restype = c_char_p
        self.stream, self.other = self.make("aclrtCreateStream"), self.make("aclrtCreateStream")
        self.event = self.make("aclrtCreateEventExWithFlag", 1)
        self.sum = self.make("aclrtMalloc", c_size_t(64), 0)
        self.graph = c_void_p()
        assert self.clear() == 0

    def make(self, call, *arguments):
        made = c_void_p()
        assert self.acl[call](byref(made), *arguments) == 0
        return made

    def clear(self):
        return self.acl.aclrtMemset(self.sum, FOUR, 0, FOUR)

    def add(self, step, stream=None):
        step = c_int32(step)
        self.kernels.add(stream or self.stream, self.sum, byref(step))
        step.value = -1

    def read(self):
        value = c_int32()
        assert self.acl.aclrtMemcpy(byref(value), FOUR, self.sum, FOUR, TO_HOST) == 0
        return value.value

    def upload(self, source, stream):
        return self.acl.aclrtMemcpyAsync(self.sum, FOUR, source, FOUR, TO_DEVICE, stream)

    def begin(self, mode=GLOBAL, stream=None):
        return self.acl.aclmdlRICaptureBegin(stream or self.stream, mode)

    def end(self, stream=None):
        return self.acl.aclmdlRICaptureEnd(stream or self.stream, byref(self.graph))

    def status(self, stream=None):
        status = c_int()
        assert self.acl.aclmdlRICaptureGetInfo(stream or self.stream, byref(status), None) == 0
        return status.value

    def order(self, first, then):
        recorded = self.acl.aclrtRecordEvent(self.event, first)
        return recorded or self.acl.aclrtStreamWaitEvent(then, self.event)

    def replay(self):
        assert self.acl.aclmdlRIExecuteAsync(self.graph, self.other) == 0
        assert self.acl.aclrtSynchronizeStream(self.other) == 0
        return self.read()

    def clear_in(self, mode):
        mode = c_int(mode)
        self.acl.aclmdlRICaptureThreadExchangeMode(byref(mode))
        code = self.clear()
        self.acl.aclmdlRICaptureThreadExchangeMode(byref(mode))
        return code


@pytest.fixture(scope="module")
def kernels(lab):
    return lab.library("graphs", Path(__file__).with_name("graphs.cpp").read_text())


@pytest.fixture
def runtime(emulator, lab, kernels):
    return Runtime(CDLL(str(lab.cache.library_path(lab.runtime.linked))), CDLL(str(kernels)))


def on_another_thread(call, *arguments):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(call, *arguments).result()


def test_a_captured_launch_runs_only_on_replay_with_the_arguments_that_it_had(runtime):
    assert (runtime.status(), runtime.begin(), runtime.status()) == (NONE, 0, ACTIVE)
    runtime.add(5)
    runtime.add(100, runtime.other)
    assert (runtime.end(), runtime.status(), runtime.read()) == (0, NONE, 100)
    assert (runtime.replay(), runtime.replay()) == (105, 110)
    assert (runtime.acl.aclmdlRIExecute(runtime.graph, -1), runtime.read()) == (0, 115)
    assert runtime.acl.aclmdlRIDestroy(runtime.graph) == 0
    assert runtime.acl.aclmdlRIExecuteAsync(runtime.graph, runtime.stream) != 0


def test_a_launch_takes_any_arguments_that_a_call_would(runtime):
    runtime.begin()
    runtime.kernels.add_1111(runtime.stream, runtime.sum)
    assert (runtime.end(), runtime.read(), runtime.replay()) == (0, 0, 1111)


def test_a_captured_fill_or_copy_happens_at_each_replay(runtime):
    runtime.begin()
    assert runtime.acl.aclrtMemsetAsync(runtime.sum, FOUR, 1, FOUR, runtime.stream) == 0
    runtime.add(1)
    assert (runtime.end(), runtime.read()) == (0, 0)
    assert runtime.replay() == runtime.replay() == 0x01010102

    runtime.begin()
    pinned = runtime.make("aclrtMallocHost", FOUR)
    assert (runtime.upload(pinned, runtime.stream), runtime.end()) == (0, 0)
    c_int32.from_address(pinned.value).value = 7
    assert runtime.replay() == 7


def test_a_replay_reports_memory_that_was_freed_since_the_capture(runtime):
    runtime.begin()
    runtime.add(1)
    assert (runtime.end(), runtime.acl.aclrtFree(runtime.sum)) == (0, 0)
    assert runtime.acl.aclmdlRIExecute(runtime.graph, -1) == 599001


def elapsed(runtime):
    return runtime.acl.aclrtEventElapsedTime(byref(c_float()), runtime.event, runtime.event)


def read_back(runtime):
    return runtime.acl.aclrtMemcpy(byref(c_int32()), FOUR, runtime.sum, FOUR, TO_HOST)


FORBIDDEN = {
    "aclrtSynchronizeStream": (107027, lambda r: r.acl.aclrtSynchronizeStream(r.stream)),
    "aclrtSynchronizeDevice": (107027, lambda r: r.acl.aclrtSynchronizeDevice()),
    "aclrtDestroyStream": (107027, lambda r: r.acl.aclrtDestroyStream(r.stream)),
    "aclmdlRIExecuteAsync": (107027, lambda r: r.acl.aclmdlRIExecuteAsync(r.graph, r.stream)),
    "aclrtSynchronizeEvent": (107028, lambda r: r.acl.aclrtSynchronizeEvent(r.event)),
    "aclrtEventElapsedTime": (107028, elapsed),
    "aclrtMemcpyAsync with": (107000, lambda r: r.upload(byref(c_int32()), r.stream)),
}
FORBIDDEN_UNLESS_RELAXED = {
    "aclrtMemcpy": (107030, read_back),
    "aclrtMemset": (107030, Runtime.clear),
    "aclrtMemcpyAsync": (107041, lambda r: r.upload(byref(c_int32()), r.other)),
}


@pytest.mark.parametrize("mode", [GLOBAL, RELAXED])
@pytest.mark.parametrize("name", FORBIDDEN | FORBIDDEN_UNLESS_RELAXED)
def test_a_forbidden_call_fails_and_so_does_the_capture(runtime, name, mode):
    code, call = (FORBIDDEN | FORBIDDEN_UNLESS_RELAXED)[name]
    assert (runtime.begin(), runtime.end(), runtime.begin(mode)) == (0, 0, 0)
    assert runtime.acl.aclrtRecordEvent(runtime.event, runtime.stream) == 0
    outcome = call(runtime), runtime.status(), runtime.end()
    if mode == RELAXED and name in FORBIDDEN_UNLESS_RELAXED:
        assert outcome == (0, ACTIVE, 0)
    else:
        assert (*outcome, runtime.graph.value) == (code, INVALIDATED, FAILED, None)
        assert name in runtime.acl.aclGetRecentErrMsg().decode()
    assert runtime.acl.aclrtSynchronizeStream(runtime.stream) == 0


@pytest.mark.parametrize(
    ("began", "own", "others"),
    [
        (GLOBAL, [RELAXED], [THREAD_LOCAL, RELAXED]),
        (THREAD_LOCAL, [RELAXED], [GLOBAL, THREAD_LOCAL, RELAXED]),
        (RELAXED, [GLOBAL, THREAD_LOCAL, RELAXED], [GLOBAL, THREAD_LOCAL, RELAXED]),
    ],
)
def test_the_modes_in_which_a_thread_may_block(runtime, began, own, others):
    runtime.begin(began)
    assert [mode for mode in range(3) if not runtime.clear_in(mode)] == own
    assert [mode for mode in range(3) if not on_another_thread(runtime.clear_in, mode)] == others
    assert on_another_thread(runtime.end) == (0 if began == RELAXED else 107038)


def test_a_capture_may_allocate_and_free_and_wait_for_another_stream(runtime):
    runtime.begin()
    assert runtime.acl.aclrtFree(runtime.make("aclrtMalloc", FOUR, 0)) == 0
    assert (runtime.acl.aclrtSynchronizeStream(runtime.other), runtime.end()) == (0, 0)


def test_a_capture_begins_once_and_not_on_the_default_stream(runtime):
    assert runtime.acl.aclmdlRICaptureBegin(None, GLOBAL) == 100000
    assert (runtime.begin(3), runtime.end()) == (107000, 107029)
    assert (runtime.begin(), runtime.begin()) == (0, 107027)
    assert runtime.acl.aclmdlRICaptureGetInfo(runtime.stream, None, byref(runtime.graph)) == 0
    assert runtime.acl.aclmdlRIExecuteAsync(runtime.graph, runtime.other) == 107026


@pytest.mark.parametrize("joined", [True, False])
def test_a_stream_that_an_event_brings_into_a_capture_must_be_joined(runtime, joined):
    stream, other = runtime.stream, runtime.other
    assert (runtime.begin(), runtime.order(stream, other), runtime.status(other)) == (0, 0, ACTIVE)
    runtime.add(3, other)
    assert (runtime.end(other), runtime.order(other, stream)) == (107036, 0)
    runtime.add(4, stream if joined else other)
    assert (runtime.end(), runtime.status(other)) == (0 if joined else 107025, NONE)
    assert (runtime.replay() if joined else runtime.read()) == 7 * joined


def test_an_event_does_not_cross_the_edge_of_a_capture(runtime):
    stream, other = runtime.stream, runtime.other
    runtime.begin()
    assert (runtime.order(other, stream), runtime.order(stream, None)) == (107024, 107031)
    assert runtime.acl.aclrtRecordEvent(runtime.make("aclrtCreateEvent"), stream) == 207000
    assert (runtime.begin(GLOBAL, other), runtime.order(stream, other)) == (0, 107032)
    assert (runtime.end(), runtime.end(other)) == (FAILED, FAILED)
