// The pools, queues and event ids of one core.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "chip.h"
#include "emulator/buffer_queues.h"
#include "fault.h"
#include "order.h"

namespace emu {

struct BufferQueues {
  static constexpr int kBuffers = static_cast<int>(Buffer::kOther) + 1;

  // One buffer of a queue.
  struct Slot {
    enum class State { kIdle, kAllocated, kQueued, kDequeued };

    Local place;
    uint32_t queue;
    State state = State::kIdle;
    Site since{};
    std::optional<Flag> flag;  // That EnQue or FreeTensor has set, and nothing has waited for.
  };

  struct Queue {
    QueueShape shape;
    uint32_t first_slot, cursor = 0;
    std::vector<uint32_t> waiting;
  };

  struct Pool {
    std::optional<Local> range;  // Of a TBufPool.
    uint64_t used[kBuffers] = {};
    std::vector<uint32_t> queues;
    uint32_t handles = 0;
  };

  BufferQueues(const Chip& chip, CoreId core) : chip(chip), core(core) {}

  // Throws a Fault if a tensor has stopped half way through its queue.
  void CheckAllReturned() const;

  const Chip& chip;
  const CoreId core;
  std::vector<Pool> pools;
  std::vector<Queue> queues;
  std::vector<Slot> slots;
  std::deque<Site> frees;  // That instructions point to.
  uint8_t taken_ids[kPipeCount][kPipeCount] = {};
};

// Of the core that is running.
BufferQueues& CoreQueues();
// Ends the launch from within a kernel, which never runs again.
void FailLaunch(Fault fault);

}  // namespace emu
