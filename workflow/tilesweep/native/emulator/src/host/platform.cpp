#include "device.h"
#include "tiling/platform/platform_ascendc.h"

namespace platform_ascendc {
namespace {

const emu::Chip& TheChip() {
  const emu::Chip* chip = nullptr;
  emu::Attempt([&](emu::Device& device) { chip = &device.chip; });
  return *chip;
}

uint64_t BytesOf(CoreMemType memory, const emu::Chip& chip) {
  const bool is_950 = chip.core_version == 3510;
  // A2 and A3 keep this much for the messages between cube and vector cores.
  const uint64_t reserved = is_950 ? 0 : 256;
  switch (memory) {
    case CoreMemType::L0_A:
      return chip.l0a_bytes;
    case CoreMemType::L0_B:
      return chip.l0b_bytes;
    case CoreMemType::L0_C:
      return chip.l0c_bytes;
    case CoreMemType::L1:
      return chip.l1_bytes - reserved;
    case CoreMemType::L2:
      return chip.l2_bytes;
    case CoreMemType::UB:
      return chip.ub_bytes - reserved;
    case CoreMemType::HBM:
      return chip.memory_bytes;
    case CoreMemType::FB:
      return is_950 ? 4096 : 2048;
    case CoreMemType::BT:
      return chip.BiasTableBytes();
  }
  return 0;
}

}  // namespace

uint32_t PlatformAscendC::GetCoreNumAic() const { return TheChip().cube_cores; }

void PlatformAscendC::GetCoreMemSize(const CoreMemType& memory, uint64_t& bytes) const {
  bytes = BytesOf(memory, TheChip());
}

NpuArch PlatformAscendC::GetCurNpuArch() const {
  return static_cast<NpuArch>(TheChip().core_version);
}

}  // namespace platform_ascendc
