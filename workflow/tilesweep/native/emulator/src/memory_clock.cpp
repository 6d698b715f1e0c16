#include "memory_clock.h"

#include <algorithm>

namespace emu {
namespace {

constexpr uint64_t kLineBytes = 512;

// Queues `bytes` behind the work that a shared resource already has, and returns when they end.
double Serve(double& free_at, double start, uint64_t bytes, double bytes_per_cycle) {
  return free_at = std::max(free_at, start) + bytes / bytes_per_cycle;
}

}  // namespace

double MemoryClock::Read(const Extent& extent, double start) {
  const Traffic traffic = Touch(extent, std::max(start, hbm_free_), 1 / chip_.hbm_bytes_per_cycle);
  Serve(hbm_free_, start, traffic.missed_bytes, chip_.hbm_bytes_per_cycle);
  return std::max({start + traffic.bus_bytes / chip_.port_bytes_per_cycle,
                   Serve(l2_read_free_, start, traffic.bus_bytes, chip_.l2_read_bytes_per_cycle),
                   traffic.last_arrival});
}

double MemoryClock::Write(const Extent& extent, double start) {
  const Traffic traffic = Touch(extent, start, 0);
  double end = Serve(l2_write_free_, start, traffic.bus_bytes, chip_.l2_write_bytes_per_cycle);
  // Results stay in L2 while it has room. After that, each new line pushes one out to HBM.
  if (filled_bytes_ > chip_.l2_bytes) {
    end = std::max(end, Serve(hbm_free_, start, traffic.missed_bytes, chip_.hbm_bytes_per_cycle));
  }
  return end;
}

MemoryClock::Traffic MemoryClock::Touch(const Extent& extent, double miss_start,
                                        double cycles_per_missed_byte) {
  std::vector<Line>& lines = lines_[extent.region];
  lines.resize(extent.region_bytes / kLineBytes + 1);
  // Rows with no gap between them travel as one.
  const bool dense = extent.rows.stride == extent.rows.bytes;
  const uint64_t runs = dense ? 1 : extent.rows.count;
  const uint64_t run_bytes = extent.rows.bytes * (dense ? extent.rows.count : 1);
  // Copies, which the compiler can keep in registers.
  const uint64_t stride = extent.rows.stride, burst = chip_.burst_bytes, l2_bytes = chip_.l2_bytes;
  uint64_t filled_bytes = filled_bytes_, bursts = 0;
  const bool rows_alike = stride % burst == 0;
  Traffic traffic;
  for (uint64_t run = 0, first = extent.offset; run < runs; ++run, first += stride) {
    const uint64_t last = first + run_bytes - 1;
    if (run == 0 || !rows_alike) bursts = last / burst - first / burst + 1;
    traffic.bus_bytes += bursts * burst;
    for (uint64_t index = first / kLineBytes; index <= last / kLineBytes; ++index) {
      Line& line = lines[index];
      if (filled_bytes >= line.evicted_at) {
        filled_bytes += kLineBytes;
        traffic.missed_bytes += kLineBytes;
        line.arrival = miss_start + traffic.missed_bytes * cycles_per_missed_byte;
      }
      line.evicted_at = filled_bytes + l2_bytes;
      traffic.last_arrival = std::max(traffic.last_arrival, line.arrival);
    }
  }
  filled_bytes_ = filled_bytes;
  return traffic;
}

}  // namespace emu
