"""Runs a few lines of AscendC on the emulator, in this process, on the test's own arrays.

A test module can list its kernels in `KERNELS`. Those are compiled together, with `E` as float.
"""

from dataclasses import asdict, replace

import numpy as np
import pytest

from support import line_of
from tilesweep.backends.ascend.toolchain.emulator import kernel_toolchain
from tilesweep.core.measurement import KernelError
from tilesweep.core.problem import Shape
from tilesweep.core.status import Status
from tilesweep.hardware.chip import find_chip
from tilesweep.measure.worker.device_library import DeviceLibrary, LoadedKernel

SOURCE = """\
#include <kernel_operator.h>
using namespace AscendC;
using E = ELEMENT;
template <class T> GlobalTensor<T> Global(GM_ADDR address) {
  GlobalTensor<T> tensor;
  tensor.SetGlobalBuffer(reinterpret_cast<T*>(address));
  return tensor;
}
Nd2NzParams Rows(int rows, int columns, int stride = 0) {
  return {1, uint16_t(rows), uint16_t(columns), 0, uint16_t(stride ? stride : columns),
          uint16_t((rows + 15) / 16 * 16), 1, 0};
}
#if __NPU_ARCH__ == 2201
LoadData2DParams Fractals(int count, bool transpose = false) {
  return {0, uint8_t(count), 1, 0, 0, transpose, 0};
}
LoadData3DParamsV2<E> Matrix(int rows, int columns, bool transpose = false, bool right = false) {
  LoadData3DParamsV2<E> params;
  params.mExtension = rows, params.kExtension = params.channelSize = columns;
  params.enTranspose = transpose, params.fMatrixCtrl = right;
  return params;
}
#endif
MmadParams Sizes(int m, int n, int k, bool init = true, int unit = 0) {
  return {uint16_t(m), uint16_t(n), uint16_t(k), uint8_t(unit), false, init};
}
FixpipeParamsV220 Store(int m, int n, QuantMode_t cast = NoQuant, int unit = 0) {
  return FixpipeParamsV220(n, m, (m + 15) / 16 * 16, n, false, cast, 0, 1, 0, 0, unit);
}
#define AS(type, tensor) (tensor).ReinterpretCast<type>()
#define ALL PipeBarrier<PIPE_ALL>()
#define SYNC(event) SetFlag<HardEvent::event>(0); WaitFlag<HardEvent::event>(0)
__global__ __cube__ void Entry(GM_ADDR a_address, GM_ADDR b_address, GM_ADDR c_address,
                               int64_t which) {
  using Sum = Accumulator<E>;
  auto a = Global<E>(a_address), b = Global<E>(b_address);
  auto c = Global<Sum>(c_address);
  LocalTensor<E> l1(TPosition::A1, 0, 1 << 18), l0a(TPosition::A2, 0, 1 << 15),
      l0b(TPosition::B2, 0, 1 << 15);
  LocalTensor<Sum> l0c(TPosition::CO1, 0, 1 << 15);
  LocalTensor<E> ub(TPosition::VECCALC, 0, 1 << 15);
BODY
}
#pragma GCC visibility push(default)
extern "C" const char* test_refusal(const int64_t*) { return nullptr; }
extern "C" uint64_t test_workspace_bytes(const int64_t*, uint32_t) { return 0; }
extern "C" uint64_t test_table(const int64_t*, uint8_t*) { return 0; }
extern "C" void test_launch(const int64_t* shape, uint8_t** operands, void*, uint32_t, void* s) {
  emu::LaunchOnEachCore({uint32_t(shape[0]), uint32_t(shape[2] - 1), uint32_t(shape[3] - 1)},
                        [&] { Entry(operands[0], operands[1], operands[2], shape[1] - 1); });
}
"""

ONES = np.ones(4096, np.float16)


class Emulator:
    def __init__(self, lab, monkeypatch, listed, libraries):
        self._lab, self._monkeypatch = lab, monkeypatch
        self._listed, self._libraries = listed, libraries
        self._body, self._lines_before_body = "", 0

    def open(self, arch="a2", **changes):
        self.chip = replace(find_chip(arch), **changes)
        table = " ".join(f"{key}={value}" for key, value in asdict(self.chip).items())
        self._monkeypatch.setenv("TILESWEEP_EMULATOR_CHIP", table)
        cache, runtime = self._lab.cache, self._lab.runtime
        self.device = DeviceLibrary(
            *(str(cache.library_path(d)) for d in (runtime.linked, runtime.device))
        )

    def run(
        self, body, a=ONES, b=ONES, *, out=256, blocks=1, element="half", mixed=False, cores=None
    ):
        """Return `out` floats of output. `cores` is a block's cube and vector cores."""
        cube_cores, vector_cores = cores or (1, 2 if mixed else 0)
        library, which = self._build(body, element)
        device, buffers = self.device, []
        for array in (np.ascontiguousarray(a), np.ascontiguousarray(b)):
            buffers.append(device.allocate(array.nbytes, writable=False))
            device.upload(buffers[-1], array)
        self.output = output = device.allocate(4 * out, writable=True)
        device.fill(output, 0xFF)
        kernel = LoadedKernel(
            str(library), "test", Shape(blocks, which + 1, cube_cores + 1, vector_cores + 1)
        )
        self.call = kernel.call(dict(enumerate([*buffers, output])))
        device.run(self.call)
        return device.download(output, 0, output.bytes).view(np.float32)

    def cycles(self, body, **arguments):
        self.run(body, **arguments)
        (time_us,) = self.device.time(self.call, 1)
        return (time_us - self.chip.launch_us) * self.chip.clock_mhz

    def report(self, body, status=Status.HAZARD, **arguments):
        with pytest.raises(KernelError) as caught:
            self.run(body, **arguments)
        assert caught.value.measurement.status is status
        return caught.value.measurement.detail

    def site(self, fragment):
        return f"test.cpp:{self._lines_before_body + line_of(self._body, fragment)}"

    def _build(self, body, element):
        """Return a library that has this body, and the body's number in it."""
        bodies, element = (self._listed, "float") if body in self._listed else ([body], element)
        cases = [f"if (which == {i}) {{\n{text}\n}}\n" for i, text in enumerate(bodies)]
        head, tail = SOURCE.replace("ELEMENT", element).split("BODY")
        which = bodies.index(body)
        self._body = body
        self._lines_before_body = "".join([head, *cases[:which]]).count("\n") + 1
        source = "".join([head, *cases, tail])
        key = (source, self.chip.core_version)
        if key not in self._libraries:
            toolchain = kernel_toolchain(self._lab.compiler, self.chip)
            self._libraries[key] = self._lab.library("test", source, toolchain)
        return self._libraries[key], which


@pytest.fixture(scope="module")
def compiled_sources():
    return {}


@pytest.fixture
def emulator(lab, monkeypatch, request, compiled_sources):
    emulator = Emulator(lab, monkeypatch, getattr(request.module, "KERNELS", []), compiled_sources)
    emulator.open()
    return emulator
