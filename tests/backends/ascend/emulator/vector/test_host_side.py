"""The host's side of the high-level API: sizes of scratch space, and tiling data."""

import subprocess

from tilesweep.core.paths import NATIVE
from tilesweep.toolchain.compiler import host_compiler

PROGRAM = """\
#include "tiling/tiling_api.h"
BEGIN_TILING_DATA_DEF(Tiling)
TILING_DATA_FIELD_DEF(uint32_t, most);
TILING_DATA_FIELD_DEF(uint32_t, least);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(Operator, Tiling)
int main(int arguments, char**) {
  const ge::Shape shape({4, 100});
  uint32_t most, least, saved[2];
  AscendC::GetSwiGLUMaxMinTmpSize(shape, 2, most, least, false);
  Tiling tiling;
  tiling.set_most(most);
  tiling.set_least(least);
  tiling.SaveToBuffer(saved, arguments > 1 ? 4 : tiling.GetDataSize());
  AscendC::GetErfMaxMinTmpSize(ge::Shape({8}), 4, false, most, least);
  printf("%u %u %u %u %u", saved[0], saved[1], most, AscendC::GetGeluMaxTmpSize(shape, 2),
         AscendC::GetGeluMinTmpSize(shape, 2));
  optiling::SoftMaxTiling softmax;
  AscendC::SoftMaxTilingFunc(shape, 4, 4096, softmax);
  if (softmax.srcM != 4 || softmax.srcK != 100) return 1;
  if (AscendC::GetSoftMaxMaxTmpSize(shape, 4, false) != 4 * (8 + 100 + 64) * 4) return 2;
  AscendC::GetMeanMaxMinTmpSize(1000, 2, 4, false, most, least);
  if (least != 16 * 4 + 1008 * 4) return 3;
  AscendC::GetReduceSumMaxMinTmpSize(shape, ge::DT_FLOAT, AscendC::ReducePattern::RA, true, false,
                                     most, least);
  if (least != 2 * 104 * 4) return 4;
}
"""


def test_sizes_reach_a_buffer_that_is_large_enough(tmp_path):
    source, program = tmp_path / "host.cpp", tmp_path / "host"
    source.write_text(PROGRAM)
    host_compiler().run(["-std=c++17", f"-I{NATIVE / 'emulator/include'}", source, "-o", program])
    printed = subprocess.run([program], capture_output=True, text=True, check=True).stdout
    assert [int(size) for size in printed.split()] == [6 * 800, 6 * 256, 3 * 256, 3 * 1600, 3 * 256]
    cramped = subprocess.run([program, "small"], capture_output=True, text=True, check=False)
    assert cramped.returncode != 0
    assert "doesn't fit its buffer" in cramped.stderr
