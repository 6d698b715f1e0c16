// Synchronisation between cores.
#pragma once

#include "ascendc/copy.h"
#include "ascendc/flags.h"

namespace AscendC {

// Mode 0 joins all cores of one kind, 1 a block's vector cores, and 2 those and its cube core. The
// 950's mode 4 joins the cube core and one vector core.
template <uint8_t kMode, pipe_t kPipe>
void CrossCoreSetFlag(uint16_t id, emu::Site site = emu::Site::Here()) {
  constexpr bool kPair = kMode == emu::kPairMode;
  static_assert(kMode <= 2 || (kPair && __NPU_ARCH__ == 3510),
                "The cross-core modes are 0, 1 and 2, and on the 950 also 4");
  static_assert(kPipe < PIPE_S || (kPair && kPipe == PIPE_S),
                "CrossCoreSetFlag takes neither PIPE_S nor PIPE_ALL");
  emu::Issue(
      emu::SetCrossCoreFlag{static_cast<emu::Pipe>(kPipe), kMode, uint8_t(kPair ? id : id % 16)},
      site);
}

// On the 950 it holds one pipe. On A2 and A3 it holds the kernel, whatever the arguments say.
template <uint8_t kMode = 0, pipe_t kPipe = PIPE_S>
void CrossCoreWaitFlag(uint16_t id, emu::Site site = emu::Site::Here()) {
  constexpr bool k950 = __NPU_ARCH__ == 3510, kPair = k950 && kMode == emu::kPairMode;
  static_assert(!k950 || kPipe != PIPE_ALL, "CrossCoreWaitFlag doesn't take PIPE_ALL");
  emu::Issue(emu::WaitCrossCoreFlag{static_cast<emu::Pipe>(k950 ? kPipe : PIPE_S),
                                    kPair ? kMode : uint8_t{0}, uint8_t(kPair ? id : id % 16)},
             site);
}

// The emulator keeps the cross-core flags itself.
inline void SetSyncBaseAddr(uint64_t) {}

// The barrier in hardware. It uses AscendC's flags, 11 to 14, so a kernel's own can clash with it.
template <bool kVectorCoresOnly = true>
void SyncAll(emu::Site site = emu::Site::Here()) {
  constexpr uint16_t kCubes = 11, kToCube = 12, kFromCube = 13, kVectors = 14;
  const bool cube = emu::CurrentCore().lane == 0;
  if (kVectorCoresOnly && cube && __NPU_ARCH__ == 3510) return;
  emu::DrainPipes();
  if (kVectorCoresOnly) {
    CrossCoreSetFlag<0, PIPE_MTE3>(kVectors, site);
    CrossCoreWaitFlag(kVectors, site);
  } else if (cube) {
    CrossCoreWaitFlag(kToCube, site);
    CrossCoreSetFlag<0, PIPE_FIX>(kCubes, site);
    CrossCoreWaitFlag(kCubes, site);
    CrossCoreSetFlag<2, PIPE_FIX>(kFromCube, site);
  } else {
    CrossCoreSetFlag<2, PIPE_MTE3>(kToCube, site);
    CrossCoreWaitFlag(kFromCube, site);
  }
}

// The barrier in software, in which each vector core counts up its own block of `counters`. The
// emulator makes the same copies, but waits at a barrier where AscendC polls.
template <bool kVectorCoresOnly = true>
void SyncAll(const GlobalTensor<int32_t>& counters, const LocalTensor<int32_t>& scratch,
             int32_t used_cores = 0, emu::Site site = emu::Site::Here()) {
  constexpr uint32_t kCounter = emu::kBlockBytes / sizeof(int32_t);
  const emu::Grid grid = emu::CurrentGrid();
  const emu::CoreId core = emu::CurrentCore();
  if (core.lane == 0) return;
  if (kVectorCoresOnly && grid.vector_cores > 1) {
    emu::Unsupported("the software SyncAll<true> with two vector cores in a block", site);
  }
  const uint32_t all = grid.blocks * grid.vector_cores, cores = used_cores ? used_cores : all;
  if (cores > all || core.number >= cores) {
    emu::Misuse("SyncAll's usedCores must count the cores that call it", site);
  }
  const auto meet = [&] {
    emu::DrainPipes();
    emu::Issue(emu::SetCrossCoreFlag{emu::Pipe::kMte3, emu::kSoftwareBarrier, 0, cores}, site);
    emu::Issue(emu::WaitCrossCoreFlag{emu::Pipe::kS, emu::kSoftwareBarrier, 0}, site);
  };
  const uint32_t own = core.number * kCounter;
  emu::DrainPipes();
  DataCopy(scratch[own], counters[own], kCounter, site);
  const int32_t round = scratch.GetValue(own, site) + 1;
  scratch.SetValue(own, round, site);
  DataCopy(counters[own], scratch[own], kCounter, site);
  meet();
  DataCopy(scratch, counters, cores * kCounter, site);
  for (uint32_t other = 0; other < cores; ++other) {
    if (round < 1 || round > INT32_MAX / int32_t(cores) ||
        scratch.GetValue(other * kCounter, site) != round) {
      emu::Misuse("the software SyncAll needs a workspace that starts as zeros", site);
    }
  }
  meet();
}

}  // namespace AscendC
