"""Blocks to an SM, against CUDA's own calculator."""

import shutil
import subprocess

import numpy as np
import pytest

from tilesweep.backends.nvidia.model.occupancy import block_limits, granted_registers
from tilesweep.families.family import Footprint
from tilesweep.hardware.gpu import find_gpu, gpu_architectures

CALCULATOR = r"""
#include <cuda_occupancy.h>
#include <cstdio>

int main() {
  cudaOccDeviceProp gpu;
  gpu.maxThreadsPerBlock = 1024;
  gpu.regsPerBlock = gpu.regsPerMultiprocessor = 65536;
  gpu.warpSize = 32;
  gpu.sharedMemPerBlock = 49152;
  gpu.numSms = 1;
  scanf("%d %d %d %zu %zu", &gpu.computeMajor, &gpu.computeMinor, &gpu.maxThreadsPerMultiprocessor,
        &gpu.sharedMemPerMultiprocessor, &gpu.sharedMemPerBlockOptin);
  gpu.reservedSharedMemPerBlock = gpu.computeMajor >= 8 ? 1024 : 0;
  cudaOccFuncAttributes kernel;
  kernel.maxThreadsPerBlock = 1024;
  kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
  kernel.numBlockBarriers = 1;
  cudaOccDeviceState state;
  cudaOccResult result;
  int threads;
  while (scanf("%d %zu %d", &threads, &kernel.maxDynamicSharedSizeBytes, &kernel.numRegs) == 3) {
    if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, &gpu, &kernel, &state, threads,
                                                kernel.maxDynamicSharedSizeBytes)) return 1;
    printf("%d\n", result.activeBlocksPerMultiprocessor);
  }
}
"""


@pytest.fixture(scope="module")
def calculator(tmp_path_factory):
    if not shutil.which("nvcc"):
        pytest.skip("there is no nvcc")
    program = tmp_path_factory.mktemp("occupancy") / "calculator"
    source = program.with_suffix(".cpp")
    source.write_text(CALCULATOR)
    command = ["nvcc", "-w", "-cudart=none", source, "-o", program]
    subprocess.run(command, check=True)
    return program


@pytest.mark.parametrize("arch", gpu_architectures())
def test_it_agrees_with_cuda(calculator, arch):
    gpu, rng, count = find_gpu(arch), np.random.default_rng(0), 5000
    threads, shared_bytes, registers = (
        (most ** rng.random(count)).astype(np.int64)
        for most in (1025, gpu.shared_bytes_per_block + 1, 300)
    )
    footprint = Footprint(threads, shared_bytes, registers)
    sizes = gpu.threads_per_sm, gpu.shared_bytes_per_sm, gpu.shared_bytes_per_block
    kernels = np.column_stack([threads, shared_bytes, granted_registers(footprint)])
    numbers = " ".join(map(str, [*divmod(gpu.capability, 10), *sizes, *kernels.ravel()]))
    done = subprocess.run(calculator, input=numbers, text=True, capture_output=True, check=True)

    limits = np.array(list(block_limits(footprint, gpu).values()))
    assert limits.min(axis=0).tolist() == list(map(int, done.stdout.split()))
    assert limits.min() == 1
    assert set(limits.argmin(axis=0)) == set(range(len(limits)))


def test_a_large_block_leaves_each_thread_fewer_registers():
    threads = np.array([128, 256, 384, 512, 1024])
    footprint = Footprint(threads, 0 * threads, np.full(5, 400))
    assert granted_registers(footprint).tolist() == [255, 255, 168, 128, 64]
