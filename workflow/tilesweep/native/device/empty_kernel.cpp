// A kernel that does nothing. It shows that CANN's compiler, a card and a timer work together.
#include <kernel_operator.h>

#ifndef TILESWEEP_CUBE_ENTRY
#define TILESWEEP_CUBE_ENTRY __global__ __cube__
#endif
#ifndef TILESWEEP_LAUNCH
#define TILESWEEP_LAUNCH(entry, blocks, stream, ...) entry<<<blocks, nullptr, stream>>>(__VA_ARGS__)
#endif

TILESWEEP_CUBE_ENTRY void EmptyEntry(GM_ADDR workspace) { AscendC::PipeBarrier<PIPE_ALL>(); }

#pragma GCC visibility push(default)
extern "C" void empty_launch(const int64_t*, uint8_t* const*, uint8_t* workspace, uint32_t cores,
                             void* stream, uint64_t) {
  TILESWEEP_LAUNCH(EmptyEntry, cores, stream, workspace);
}
#pragma GCC visibility pop
