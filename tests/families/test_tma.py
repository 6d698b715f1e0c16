"""The TMA kernels for Hopper."""

import ctypes
import functools
import itertools
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from support import kind, problem
from tilesweep.backends.checkouts import find_checkout
from tilesweep.backends.nvidia.model.predict import predict_gpu_us
from tilesweep.backends.nvidia.toolchain.cuda import find_cuda, kernel_toolchain
from tilesweep.core.kernel import source_name
from tilesweep.core.settings import Settings
from tilesweep.families.candidate_table import candidate_table
from tilesweep.families.candidates import kernel_of, parse_kernel
from tilesweep.families.cutlass.library import CUTLASS
from tilesweep.families.enumeration import broken_constraints, enumerate_tiles, legal_for_problem
from tilesweep.families.family import Target
from tilesweep.families.registry import all_families
from tilesweep.families.render import render
from tilesweep.hardware.gpu import find_gpu
from tilesweep.store.cache import Cache
from tilesweep.toolchain.batches import build_kernels
from tilesweep.toolchain.ptxas import Resources

FAMILY, H100 = all_families()["cutlass_tma"], find_gpu("sm90")
INT8 = kind(dtype="int8", layout="rc")


def tile(*sizes, **changes):
    """`sizes` are tile_m, tile_n, tile_k, cluster_m, cluster_n, pingpong, stages and stream_k."""
    return FAMILY.default_tile | dict(zip(FAMILY.wide.axes, sizes, strict=False)) | changes


def target(of):
    return Target(H100, of.dtype, of.out_dtype)


@functools.cache
def wide(of):
    return enumerate_tiles(FAMILY, FAMILY.wide, target(of)).columns


def offered(posed):
    tiles = wide(replace(posed.kind, layout=INT8.layout))
    return pd.DataFrame(tiles)[
        legal_for_problem(FAMILY, tiles, posed, H100, FAMILY.wide.problem_pruning)
    ]


def has(kernels, axes):
    return (kernels == pd.Series(axes)).all(axis=1).any()


def shared_bytes(axes, of):
    return FAMILY.footprint({x: np.array([size]) for x, size in axes.items()}, of).shared_bytes[0]


def test_names_are_unique_and_give_their_kernel_back():
    tables = [candidate_table(FAMILY, each, wide(each)) for each in (kind(), INT8)]
    names = [name for table in tables for name in table["kernel"].to_pylist()]
    assert len(set(names)) == len(names)
    for each in FAMILY.kinds:
        kernel = kernel_of(FAMILY, each, tile(16, 192, 128, 1, 4, 1, 11))
        assert parse_kernel(kernel.name, all_families().values()) == kernel
    assert kernel_of(FAMILY, kind(layout="rc"), tile()).name.startswith(
        "cutlass3x_sm90_tensorop_gemm_f16_f16_f32_void_f16_128x256x64_2x1x1_4_tnt_align8_"
    )


@pytest.mark.parametrize(
    ("dtype", "sizes", "reported"),
    [
        ("fp16", (128, 256, 64, 2, 1, 0, 4), 214016),
        ("fp16", (16, 64, 128, 1, 2, 1, 11), 229376),
        ("fp16", (128, 208, 64, 2, 2, 1, 5), 219648),
        ("bf16", (32, 128, 64, 2, 1, 0, 10, 1), 215040),
        ("int8", (256, 176, 128, 1, 2, 0, 3), 183296),
    ],
)
def test_shared_memory_is_what_nvcc_reported(dtype, sizes, reported):
    assert shared_bytes(tile(*sizes), kind(dtype=dtype)) == reported


@pytest.mark.parametrize(
    ("rule", "axes"),
    [
        ("wgmma_shape", tile(32, 96, pingpong=1)),
        ("wgmma_shape", tile(128, 72, cluster_m=1)),
        ("wgmma_shape", tile(384, 64, stages=2)),
        ("wgmma_depth", tile(tile_k=48)),
        ("schedule", tile(64, 256)),
        ("schedule", tile(16, 64)),
        ("registers", tile(256, 256, stages=3)),
        ("registers", tile(128, 224, pingpong=1)),
        ("cluster_shape", tile(cluster_m=4, cluster_n=4)),
        ("multicast", tile(16, 128, cluster_n=4)),
        ("pipelined", tile(stages=1)),
        ("shared_memory", tile(stages=5)),
        # The stages alone would fit.
        ("shared_memory", tile(128, 128, stages=7)),
        ("scheduler", tile(128, 128, pingpong=1, stream_k=1)),
        ("scheduler", tile(cluster_n=2, stream_k=1)),
        ("splits", tile(split_k=2)),
        ("raster", tile(swizzle=3)),
    ],
)
def test_each_rule_stops_a_tile_that_no_other_does(rule, axes):
    assert [each.name for each in broken_constraints(FAMILY, axes, target(kind()))] == [rule]


@pytest.mark.parametrize("axis", [x for x in FAMILY.wide.axes if FAMILY.default_tile[x]])
def test_a_size_of_zero_is_illegal(axis):
    with np.errstate(all="raise"):
        assert broken_constraints(FAMILY, tile(**{axis: 0}), target(kind()))


@pytest.mark.parametrize(
    ("shape", "axes"),
    [
        ((4096, 4096, 4096), tile(128, 256, 64, 2, 1, 0, 4)),
        ((4096, 4096, 4096), tile(256, 128, 64, 1, 2, 0, 4)),
        ((4096, 4096, 4096), tile(128, 128, 64, 2, 1, 1, 6)),
        ((4096, 4096, 4096), tile(64, 256, 64, 2, 1, 1, 5)),
        ((2048, 14336, 4096), tile(128, 208, 64, 2, 1, 1, 5)),
        ((256, 4096, 14336), tile(128, 256, 64, 2, 1, 0, 4, 1, split_k=4)),
        ((16, 4096, 4096), tile(64, 32, 128, 1, 1, 1, 9)),
    ],
)
def test_the_space_has_the_usual_winners(shape, axes):
    assert has(offered(problem(*shape)), axes)


@pytest.mark.parametrize(
    ("shape", "favourite"),
    [
        ((4096, 4096, 4096), {"tile_m": 128, "tile_n": 256, "cluster_m": 2, "stream_k": 0}),
        # It makes 128 tiles for 132 SMs.
        ((256, 14336, 4096), {"tile_m": 128, "tile_n": 224}),
        ((16, 4096, 4096), {"tile_m": 16}),
        ((128, 128, 16384), {"split_k": 8}),
    ],
)
def test_the_models_favourite_suits_the_problem(shape, favourite):
    kernels = offered(posed := problem(*shape))
    first = kernels.iloc[predict_gpu_us(kernels, posed, H100, FAMILY).argmin()]
    assert first[list(favourite)].to_dict() == favourite


@pytest.mark.parametrize("dtype", ["fp16", "int8"])
def test_the_heuristic_picks_from_the_problems_own_space(dtype):
    for batch, m, n in itertools.product((1, 50), (1, 24, 64, 100, 256, 5000), (8, 640, 14336)):
        posed = problem(m, n, 512, batch, dtype, "rc")
        assert has(offered(posed), FAMILY.baseline_for(posed, H100)), posed
    large = FAMILY.baseline_for(problem(4096, 4096, 4096), H100)
    assert large == tile(128, 256, 64, 2, 1, 0, 4, swizzle=8)


def test_only_the_contiguous_sizes_must_be_aligned():
    def refused(m, n, k, **of):
        return (FAMILY.why_not(problem(m, n, k, **of)) or "").rpartition(", so ")[2]

    assert refused(1, 8, 8, layout="rr") == refused(8, 8, 1, layout="cr") == ""
    assert refused(1, 8, 8, layout="cc") == "m must be a multiple of 8"
    assert refused(8, 8, 4, layout="cc") == "k must be a multiple of 8"
    assert refused(8, 4, 8, layout="rc") == "n must be a multiple of 8"
    assert refused(1, 4, 16, layout="rc", dtype="int8") == ""
    assert refused(1, 4, 8, layout="rc", dtype="int8") == "k must be a multiple of 16"


def test_a_flat_tile_swaps_the_operands():
    source = render(FAMILY, kernel_of(FAMILY, kind(layout="rr"), tile(16, 128, 64, 1, 2)))
    for expected in (
        "kTileM = 128, kTileN = 16,",
        "kClusterM = 2, kClusterN = 1;",
        *(f"Layout{matrix} = cutlass::layout::ColumnMajor;" for matrix in "ABD"),
        "m = shape[2], n = shape[1],",
        "ptr_A = reinterpret_cast<const Element*>(operands[1]);",
    ):
        assert expected in source


@pytest.mark.long
@pytest.mark.skipif(not shutil.which("nvcc"), reason="there is no nvcc")
def test_one_builds_as_foreseen_and_only_for_sm_90a(tmp_path):
    kernel = kernel_of(FAMILY, kind(), tile(128, 224, stream_k=1, split_k=2))
    source = tmp_path / f"{source_name(kernel.name)}.cu"
    source.write_text(render(FAMILY, kernel))
    cuda, checkout, cache = find_cuda(), find_checkout(CUTLASS, Settings()), Cache(tmp_path)
    build = build_kernels([source], kernel_toolchain(cuda, H100, checkout), [], cache)[source]
    assert not build.error
    assert build.resources == Resources(168, 0, shared_bytes(kernel.axes, kernel.kind))

    ctypes.CDLL(cuda.runtime)
    library = ctypes.CDLL(cache.library_path(build.library))

    def call(function, result, sizes, *more):
        entry = getattr(library, f"{source.stem}_{function}")
        entry.restype = result
        arguments = FAMILY.arguments(kernel.axes, problem(*sizes), H100)
        return entry((ctypes.c_int64 * 8)(1, *sizes, 0, *arguments), *more)

    for sizes in itertools.product((1, 12, 4096), repeat=3):
        refused = call("refusal", ctypes.c_char_p, sizes)
        assert bool(refused) == bool(FAMILY.why_not(problem(*sizes))), sizes
    # The 32-bit sums of each tile, and a line of locks.
    assert call("workspace_bytes", ctypes.c_uint64, (256, 448, 4096), 132) == 256 * 448 * 4 + 128

    plain = [*cuda.compiler.command, "-std=c++17", "-arch=sm_90", f"-I{checkout}/include", "-E"]
    done = subprocess.run([*plain, source], capture_output=True, text=True)
    assert done.returncode
    assert "needs sm_90a" in done.stderr
