"""2:4 metadata against CUTLASS's own host code."""

import importlib.util
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tilesweep.core.problem import DType
from tilesweep.ops import sparse

pytestmark = pytest.mark.long

# As CUTLASS's TensorFillRandomSparseMeta has them, in the order of our patterns.
CODES = np.array([0x4, 0x8, 0xC, 0x9, 0xD, 0xE], np.uint8)


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    wheel, nvcc = importlib.util.find_spec("cutlass_library"), shutil.which("nvcc")
    if not (wheel and nvcc):
        pytest.skip("it needs the nvidia-cutlass wheel, and nvcc for CUDA's headers")
    root = Path(wheel.origin).parent / "source"
    built = tmp_path_factory.mktemp("metadata") / "program"
    includes = [f"-I{root / folder}" for folder in ("include", "tools/util/include")]
    source = Path(__file__).with_name("cutlass_metadata.cpp")
    subprocess.run([nvcc, "-x=cu", "-std=c++17", "-w", *includes, source, "-o", built], check=True)
    return built


def test_the_metadata_and_the_dense_matrix_are_cutlass_s(program):
    random = np.random.default_rng(0)
    for dtype, m, k in [("fp16", 32, 32), ("bf16", 96, 160), ("int8", 16, 64), ("int8", 80, 192)]:
        size = DType(dtype).bytes
        kept = random.integers(1, 128, (2, m, k // 2)).astype(f"i{size}")
        pattern = random.integers(0, 6, (2, m, k // 4), np.uint8)
        plain = (CODES[pattern].reshape(2, -1, 2) @ [1, 16]).astype(np.uint8)
        dense, metadata = sparse.expand(kept, pattern), sparse.metadata(pattern, DType(dtype))
        for matrix in range(2):
            theirs = subprocess.check_output(
                [program, *map(str, (size, m, k))],
                input=kept[matrix].tobytes() + plain[matrix].tobytes(),
            )
            assert theirs == dense[matrix].tobytes() + metadata[matrix].tobytes()
