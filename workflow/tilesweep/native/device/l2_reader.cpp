// A kernel that reads a buffer on every cube core, which is the first step of the flush of L2.
//
// It uses only what both styles of compiling have, from CANN 8.2 on.
#include <kernel_operator.h>

#ifndef TILESWEEP_CUBE_ENTRY
#define TILESWEEP_CUBE_ENTRY __global__ __cube__
#endif
#ifndef TILESWEEP_LAUNCH
#define TILESWEEP_LAUNCH(entry, blocks, stream, ...) entry<<<blocks, nullptr, stream>>>(__VA_ARGS__)
#endif

// The cores take pieces in turn, and each copies its own to the same place in L1.
TILESWEEP_CUBE_ENTRY void ReadEntry(GM_ADDR address, uint64_t bytes) {
  constexpr uint32_t kPieceBytes = 64 << 10, kBlockBytes = 32;
  AscendC::TPipe pipe;
  AscendC::TBuf<AscendC::TPosition::A1> l1;
  pipe.InitBuffer(l1, kPieceBytes);
  AscendC::GlobalTensor<int8_t> buffer;
  buffer.SetGlobalBuffer(reinterpret_cast<__gm__ int8_t*>(address));

  const uint64_t first = AscendC::GetBlockIdx() * kPieceBytes;
  const uint64_t stride = AscendC::GetBlockNum() * kPieceBytes;
  for (uint64_t start = first; start + kBlockBytes <= bytes; start += stride) {
    const uint64_t piece_bytes = bytes - start < kPieceBytes ? bytes - start : kPieceBytes;
    const AscendC::DataCopyParams piece(1, piece_bytes / kBlockBytes, 0, 0);
    AscendC::DataCopy(l1.Get<int8_t>(), buffer[start], piece);
    AscendC::PipeBarrier<PIPE_MTE2>();
  }
  AscendC::PipeBarrier<PIPE_ALL>();
}

#pragma GCC visibility push(default)
// Reads `*bytes` of `buffer`, in whole blocks of 32.
extern "C" void l2_reader_launch(const int64_t* bytes, uint8_t* const*, uint8_t* buffer,
                                 uint32_t cores, void* stream, uint64_t) {
  TILESWEEP_LAUNCH(ReadEntry, cores, stream, buffer, uint64_t(*bytes));
}
#pragma GCC visibility pop
