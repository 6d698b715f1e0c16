// The emulated chip. tilesweep/hardware/chip.py has the meaning and the source of each figure.
#pragma once

#include <cstdint>
#include <string>

#include "emulator/runtime.h"

namespace emu {

struct Chip {
  std::string name;
  uint64_t cube_cores, memory_bytes, l2_bytes, l1_bytes, l0a_bytes, l0b_bytes, l0c_bytes;
  uint64_t ub_bytes, burst_bytes, core_version;
  double clock_mhz, launch_us, mixed_launch_us;
  double hbm_bytes_per_cycle, l2_read_bytes_per_cycle, l2_write_bytes_per_cycle;
  double port_bytes_per_cycle, l0a_bytes_per_cycle, l0b_bytes_per_cycle;
  double fixpipe_elements_per_cycle, vector_bytes_per_cycle;
  double fp16_macs_per_cycle, fp32_macs_per_cycle, int8_macs_per_cycle;
  double instruction_cycles, transfer_latency_cycles, cube_latency_cycles;
  double transfer_start_cycles, request_cycles, read_straddle_cycles, write_straddle_cycles;
  double hbm_latency_cycles, miss_cycles, miss_bytes_per_cycle, issue_cycles, scalar_miss_cycles;

  // From AscendC's page on the copy into it.
  uint64_t BiasTableBytes() const { return core_version == 3510 ? 4096 : 1024; }
  // From AscendC's table of the cube instructions' theoretical performance.
  static constexpr double kMxScaleBytesPerCycle = 32;
  // CATLASS's figures for Fixpipe's buffer of scales.
  uint64_t ScalesBytes() const { return core_version == 3510 ? 16384 : 7168; }

  uint64_t Capacity(Buffer buffer) const {
    const uint64_t bytes[] = {l1_bytes, l0a_bytes,        l0b_bytes,     l0c_bytes,
                              ub_bytes, BiasTableBytes(), ScalesBytes(), 0};
    return bytes[static_cast<int>(buffer)];
  }
};

// Parses space-separated key=value pairs. Throws a Fault if one is missing.
Chip ParseChip(const std::string& table);

}  // namespace emu
