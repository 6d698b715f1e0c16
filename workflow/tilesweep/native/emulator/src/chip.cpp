#include "chip.h"

#include <sstream>

#include "fault.h"

namespace emu {

Chip ParseChip(const std::string& table) {
  const std::string pairs = " " + table;
  const auto read = [&](const char* key, auto& field) {
    const std::string marker = std::string(" ") + key + "=";
    const size_t at = pairs.find(marker);
    if (at == std::string::npos ||
        !(std::istringstream(pairs.substr(at + marker.size())) >> field)) {
      throw MakeFault(ACL_ERROR_RT_PARAM_INVALID, "TILESWEEP_EMULATOR_CHIP has no ", key);
    }
  };
  Chip chip;
#define EMU_READ(field) read(#field, chip.field)
  EMU_READ(name);
  EMU_READ(core_version);
  EMU_READ(cube_cores);
  EMU_READ(memory_bytes);
  EMU_READ(l2_bytes);
  EMU_READ(l1_bytes);
  EMU_READ(l0a_bytes);
  EMU_READ(l0b_bytes);
  EMU_READ(l0c_bytes);
  EMU_READ(ub_bytes);
  EMU_READ(burst_bytes);
  EMU_READ(clock_mhz);
  EMU_READ(launch_us);
  EMU_READ(hbm_bytes_per_cycle);
  EMU_READ(l2_read_bytes_per_cycle);
  EMU_READ(l2_write_bytes_per_cycle);
  EMU_READ(port_bytes_per_cycle);
  EMU_READ(l0a_bytes_per_cycle);
  EMU_READ(l0b_bytes_per_cycle);
  EMU_READ(fixpipe_elements_per_cycle);
  EMU_READ(vector_bytes_per_cycle);
  EMU_READ(fp16_macs_per_cycle);
  EMU_READ(fp32_macs_per_cycle);
  EMU_READ(int8_macs_per_cycle);
  EMU_READ(instruction_cycles);
  EMU_READ(transfer_latency_cycles);
  EMU_READ(cube_latency_cycles);
  EMU_READ(mixed_launch_us);
  EMU_READ(miss_bytes_per_cycle);
  EMU_READ(miss_cycles);
  EMU_READ(request_cycles);
  EMU_READ(read_straddle_cycles);
  EMU_READ(write_straddle_cycles);
  EMU_READ(transfer_start_cycles);
  EMU_READ(issue_cycles);
  EMU_READ(scalar_miss_cycles);
  EMU_READ(hbm_latency_cycles);
#undef EMU_READ
  return chip;
}

}  // namespace emu
