// Synchronisation between the pipes of a core, and between cores.
#pragma once

#include "emulator/runtime.h"

// The first six have the values of emu::Pipe.
enum pipe_t { PIPE_MTE2, PIPE_MTE1, PIPE_M, PIPE_FIX, PIPE_V, PIPE_MTE3, PIPE_S, PIPE_ALL };

// clang-format off
enum event_t {
  EVENT_ID0, EVENT_ID1, EVENT_ID2, EVENT_ID3, EVENT_ID4, EVENT_ID5, EVENT_ID6, EVENT_ID7
};
// clang-format on

namespace AscendC {

using TEventID = int8_t;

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
  MTE2_V = PIPE_MTE2 << 4 | PIPE_V,
  MTE2_MTE3 = PIPE_MTE2 << 4 | PIPE_MTE3,
  V_MTE2 = PIPE_V << 4 | PIPE_MTE2,
  V_MTE3 = PIPE_V << 4 | PIPE_MTE3,
  MTE3_MTE2 = PIPE_MTE3 << 4 | PIPE_MTE2,
  MTE3_V = PIPE_MTE3 << 4 | PIPE_V,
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
  static_assert(kPipe != PIPE_S, "PipeBarrier doesn't take PIPE_S");
  if constexpr (kPipe == PIPE_ALL) {
    emu::DrainPipes();
  } else {
    emu::Issue(emu::Barrier{static_cast<emu::Pipe>(kPipe)}, site);
  }
}

// Mode 0 joins all cores of one kind, 1 a block's vector cores, and 2 those and its cube core.
template <uint8_t kMode, pipe_t kPipe>
void CrossCoreSetFlag(uint16_t id, emu::Site site = emu::Site::Here()) {
  static_assert(kMode <= 2, "The emulator has the cross-core modes 0, 1 and 2");
  static_assert(kPipe < PIPE_S, "CrossCoreSetFlag takes neither PIPE_S nor PIPE_ALL");
  emu::Issue(emu::SetCrossCoreFlag{static_cast<emu::Pipe>(kPipe), kMode, uint8_t(id % 16)}, site);
}

template <uint8_t kMode = 0, pipe_t kPipe = PIPE_S>
void CrossCoreWaitFlag(uint16_t id, emu::Site site = emu::Site::Here()) {
  static_assert(__NPU_ARCH__ == 2201 || kPipe == PIPE_S,
                "On the 950 this holds one pipe, and the emulator can only hold the whole core");
  emu::WaitCrossCoreFlag(id % 16, site);
}

// The emulator keeps the cross-core flags itself.
inline void SetSyncBaseAddr(uint64_t) {}

}  // namespace AscendC
