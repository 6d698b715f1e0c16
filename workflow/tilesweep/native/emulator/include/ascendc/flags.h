// Flags and barriers between the pipes of a core.
#pragma once

#include "emulator/runtime.h"

// The first seven have the values of emu::Pipe.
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
  MTE2_V = PIPE_MTE2 << 4 | PIPE_V,
  MTE2_MTE3 = PIPE_MTE2 << 4 | PIPE_MTE3,
  MTE2_S = PIPE_MTE2 << 4 | PIPE_S,
  MTE1_MTE2 = PIPE_MTE1 << 4 | PIPE_MTE2,
  MTE1_M = PIPE_MTE1 << 4 | PIPE_M,
  MTE1_FIX = PIPE_MTE1 << 4 | PIPE_FIX,
  MTE1_V = PIPE_MTE1 << 4 | PIPE_V,
  MTE1_MTE3 = PIPE_MTE1 << 4 | PIPE_MTE3,
  M_MTE2 = PIPE_M << 4 | PIPE_MTE2,
  M_MTE1 = PIPE_M << 4 | PIPE_MTE1,
  M_FIX = PIPE_M << 4 | PIPE_FIX,
  M_V = PIPE_M << 4 | PIPE_V,
  M_S = PIPE_M << 4 | PIPE_S,
  FIX_MTE2 = PIPE_FIX << 4 | PIPE_MTE2,
  FIX_MTE1 = PIPE_FIX << 4 | PIPE_MTE1,
  FIX_M = PIPE_FIX << 4 | PIPE_M,
  FIX_FIX = PIPE_FIX << 4 | PIPE_FIX,
  FIX_MTE3 = PIPE_FIX << 4 | PIPE_MTE3,
  FIX_S = PIPE_FIX << 4 | PIPE_S,
  V_MTE2 = PIPE_V << 4 | PIPE_MTE2,
  V_MTE1 = PIPE_V << 4 | PIPE_MTE1,
  V_M = PIPE_V << 4 | PIPE_M,
  V_V = PIPE_V << 4 | PIPE_V,
  V_MTE3 = PIPE_V << 4 | PIPE_MTE3,
  V_S = PIPE_V << 4 | PIPE_S,
  MTE3_MTE2 = PIPE_MTE3 << 4 | PIPE_MTE2,
  MTE3_MTE1 = PIPE_MTE3 << 4 | PIPE_MTE1,
  MTE3_V = PIPE_MTE3 << 4 | PIPE_V,
  MTE3_S = PIPE_MTE3 << 4 | PIPE_S,
  S_MTE2 = PIPE_S << 4 | PIPE_MTE2,
  S_V = PIPE_S << 4 | PIPE_V,
  S_MTE3 = PIPE_S << 4 | PIPE_MTE3,
};

constexpr emu::Flag FlagOf(HardEvent event, int32_t id) {
  const auto pipes = static_cast<uint8_t>(event);
  return {static_cast<emu::Pipe>(pipes >> 4), static_cast<emu::Pipe>(pipes & 15), id};
}

// A flag from a pipe to itself is a barrier, and its wait does nothing.
template <HardEvent kEvent>
void SetFlag(int32_t id, emu::Site site = emu::Site::Here()) {
  constexpr emu::Flag kFlag = FlagOf(kEvent, 0);
  if constexpr (kFlag.from == kFlag.to) {
    emu::Issue(emu::Barrier{kFlag.from}, site);
  } else {
    emu::Issue(emu::SetFlag{{kFlag.from, kFlag.to, id}}, site);
  }
}

template <HardEvent kEvent>
void WaitFlag(int32_t id, emu::Site site = emu::Site::Here()) {
  constexpr emu::Flag kFlag = FlagOf(kEvent, 0);
  if constexpr (kFlag.from != kFlag.to) emu::Issue(emu::WaitFlag{{kFlag.from, kFlag.to, id}}, site);
}

template <pipe_t kFrom, pipe_t kTo>
struct TQueSync {
  static constexpr auto kEvent = static_cast<HardEvent>(kFrom << 4 | kTo);

  void SetFlag(TEventID id, emu::Site site = emu::Site::Here()) {
    AscendC::SetFlag<kEvent>(id, site);
  }
  void WaitFlag(TEventID id, emu::Site site = emu::Site::Here()) {
    AscendC::WaitFlag<kEvent>(id, site);
  }
};

template <pipe_t kPipe>
void PipeBarrier(emu::Site site = emu::Site::Here()) {
  static_assert(kPipe != PIPE_S, "PipeBarrier doesn't take PIPE_S");
  if constexpr (kPipe == PIPE_ALL) {
    emu::DrainPipes();
  } else {
    emu::Issue(emu::Barrier{static_cast<emu::Pipe>(kPipe)}, site);
  }
}

#if __NPU_ARCH__ == 3510

using MutexID = uint8_t;

namespace Mutex {

template <pipe_t kPipe>
void Lock(MutexID id, emu::Site site = emu::Site::Here()) {
  static_assert(kPipe != PIPE_ALL, "A mutex is for one pipe");
  emu::Issue(emu::LockMutex{static_cast<emu::Pipe>(kPipe), id}, site);
}

template <pipe_t kPipe>
void Unlock(MutexID id, emu::Site site = emu::Site::Here()) {
  static_assert(kPipe != PIPE_ALL, "A mutex is for one pipe");
  emu::Issue(emu::UnlockMutex{static_cast<emu::Pipe>(kPipe), id}, site);
}

}  // namespace Mutex

#endif

}  // namespace AscendC

// The NPU compiler's own names for these.

inline void set_flag(pipe_t from, pipe_t to, event_t id, emu::Site site = emu::Site::Here()) {
  emu::Issue(emu::SetFlag{{static_cast<emu::Pipe>(from), static_cast<emu::Pipe>(to), id}}, site);
}

inline void wait_flag(pipe_t from, pipe_t to, event_t id, emu::Site site = emu::Site::Here()) {
  emu::Issue(emu::WaitFlag{{static_cast<emu::Pipe>(from), static_cast<emu::Pipe>(to), id}}, site);
}

inline void pipe_barrier(pipe_t pipe, emu::Site site = emu::Site::Here()) {
  if (pipe == PIPE_ALL) return emu::DrainPipes();
  emu::Issue(emu::Barrier{static_cast<emu::Pipe>(pipe)}, site);
}
