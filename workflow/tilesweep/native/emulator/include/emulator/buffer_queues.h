// What TPipe, TBufPool and TQue call in the runtime, which keeps their state.
//
// Pools and queues have numbers from 1. A queue whose number is 0 has had no InitBuffer.
#pragma once

#include "emulator/runtime.h"

namespace emu {

// The pipe that fills a queue's buffers, and the one that uses them.
struct Route {
  Pipe producer, consumer;
};

struct QueueShape {
  Buffer buffer;
  Route route;
  int32_t depth;  // How many tensors may wait in it, or 0 for any number in any order.
  uint32_t count, bytes;
};

struct QueueCounts {
  int32_t waiting, idle;
};

// Returns a pool of all the core's buffers, and frees every event id.
EMU_API uint32_t OpenPipe();
// Returns a pool of these bytes alone.
EMU_API uint32_t OpenPool(const Local& range);
// Takes the next bytes of a pool, in whole blocks.
EMU_API Local Carve(uint32_t pool, Buffer buffer, uint32_t bytes, Site site);
// Returns what a pool of OpenPipe has not given out, and leaves it there.
EMU_API Local Rest(uint32_t pool, Buffer buffer);
EMU_API uint32_t CarveQueue(uint32_t pool, const QueueShape& shape, Site site);
// Waits for the flags that FreeTensor has left set in the pool's queues.
EMU_API void AwaitPool(uint32_t pool, Site site);
// Hands out the pool's bytes from the start again.
EMU_API void RewindPool(uint32_t pool);

EMU_API Local AllocTensor(uint32_t queue, Site site);
EMU_API void EnQue(uint32_t queue, const Local& tensor, Route route, Site site);
// Takes `tensor`, or with null the one that has waited longest.
EMU_API Local DeQue(uint32_t queue, const Local* tensor, Route route, Site site);
EMU_API void FreeTensor(uint32_t queue, const Local& tensor, Site site);
EMU_API void AwaitQueue(uint32_t queue, Site site);
EMU_API QueueCounts CountTensors(uint32_t queue);
// Where FreeTensor gave this slot back, or null if the kernel has it.
EMU_API const Site* FreedAt(uint32_t slot);

// Returns the lowest id of these pipes that is free. With `keep`, it is free no longer.
EMU_API int8_t TakeEventId(Pipe from, Pipe to, bool keep, Site site);
EMU_API void ReleaseEventId(Flag flag, Site site);

}  // namespace emu
