// What host code can ask about the chip.
#pragma once

#include <cstdint>

#include "emulator/runtime.h"

enum class NpuArch : uint32_t { DAV_2002 = 2002, DAV_2201 = 2201, DAV_3510 = 3510 };

namespace platform_ascendc {

enum class CoreMemType { L0_A, L0_B, L0_C, L1, L2, UB, HBM, FB, BT };

// A2 and A3 are both ASCEND910B.
enum class SocVersion {
  ASCEND910,
  ASCEND910B,
  ASCEND310P,
  ASCEND310B,
  ASCEND950,
  ASCEND910_95 = ASCEND950,
  ASCEND910_93 = 12,
};

class EMU_API PlatformAscendC {
 public:
  uint32_t GetCoreNumAic() const;
  uint32_t GetCoreNumAiv() const { return 2 * GetCoreNumAic(); }
  uint32_t GetCoreNum() const { return GetCoreNumAiv(); }
  uint32_t GetCoreNumVector() const { return 0; }
  void GetCoreMemSize(const CoreMemType& memory, uint64_t& bytes) const;
  uint32_t GetLibApiWorkSpaceSize() const { return 16 << 20; }
  NpuArch GetCurNpuArch() const;
  SocVersion GetSocVersion() const {
    return GetCurNpuArch() == NpuArch::DAV_3510 ? SocVersion::ASCEND950 : SocVersion::ASCEND910B;
  }

  // The blocks of a mixed launch whose vector cores take a slice each, or 0 if there are too few.
  uint32_t CalcTschNumBlocks(uint32_t slices, uint32_t cube_cores, uint32_t vector_cores) const {
    if (cube_cores == 0 || cube_cores > vector_cores) return slices;
    const uint32_t ratio = vector_cores / cube_cores, blocks = (slices + ratio - 1) / ratio;
    return ratio == 2 && blocks > cube_cores ? 0 : blocks;
  }
  uint32_t CalcTschBlockDim(uint32_t slices, uint32_t cube_cores, uint32_t vector_cores) const {
    return CalcTschNumBlocks(slices, cube_cores, vector_cores);
  }
};

struct PlatformAscendCManager {
  // It describes the emulated chip, whichever is named.
  static PlatformAscendC* GetInstance(const char* /*soc*/ = nullptr) {
    static PlatformAscendC platform;
    return &platform;
  }
};

}  // namespace platform_ascendc
