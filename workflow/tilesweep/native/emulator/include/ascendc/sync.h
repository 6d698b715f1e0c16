// Synchronisation between the pipes of one cube core.
#pragma once

#include "emulator/runtime.h"

// The first four have the values of emu::Pipe.
enum pipe_t { PIPE_MTE2, PIPE_MTE1, PIPE_M, PIPE_FIX, PIPE_ALL };

// clang-format off
enum event_t {
  EVENT_ID0, EVENT_ID1, EVENT_ID2, EVENT_ID3, EVENT_ID4, EVENT_ID5, EVENT_ID6, EVENT_ID7
};
// clang-format on

namespace AscendC {

// The pipe that sets the flag is in the high four bits, and the one that waits in the low four.
enum class HardEvent : uint8_t {
  MTE2_MTE1 = PIPE_MTE2 << 4 | PIPE_MTE1,
  MTE2_M = PIPE_MTE2 << 4 | PIPE_M,
  MTE2_FIX = PIPE_MTE2 << 4 | PIPE_FIX,
  MTE1_MTE2 = PIPE_MTE1 << 4 | PIPE_MTE2,
  MTE1_M = PIPE_MTE1 << 4 | PIPE_M,
  MTE1_FIX = PIPE_MTE1 << 4 | PIPE_FIX,
  M_MTE2 = PIPE_M << 4 | PIPE_MTE2,
  M_MTE1 = PIPE_M << 4 | PIPE_MTE1,
  M_FIX = PIPE_M << 4 | PIPE_FIX,
  FIX_MTE2 = PIPE_FIX << 4 | PIPE_MTE2,
  FIX_MTE1 = PIPE_FIX << 4 | PIPE_MTE1,
  FIX_M = PIPE_FIX << 4 | PIPE_M,
};

constexpr emu::Flag FlagOf(HardEvent event, int32_t id) {
  const auto pipes = static_cast<uint8_t>(event);
  return {static_cast<emu::Pipe>(pipes >> 4), static_cast<emu::Pipe>(pipes & 15), id};
}

template <HardEvent kEvent>
void SetFlag(int32_t id, emu::Site site = emu::Site::Here()) {
  emu::Issue(emu::SetFlag{FlagOf(kEvent, id)}, site);
}

template <HardEvent kEvent>
void WaitFlag(int32_t id, emu::Site site = emu::Site::Here()) {
  emu::Issue(emu::WaitFlag{FlagOf(kEvent, id)}, site);
}

template <pipe_t kPipe>
void PipeBarrier(emu::Site site = emu::Site::Here()) {
  if constexpr (kPipe == PIPE_ALL) {
    emu::DrainPipes();
  } else {
    emu::Issue(emu::Barrier{static_cast<emu::Pipe>(kPipe)}, site);
  }
}

}  // namespace AscendC
