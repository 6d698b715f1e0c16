#include "memory_clock.h"

#include <algorithm>

namespace emu {
namespace {

constexpr uint64_t kSectorBytes = 128;
// The host doesn't foresee strides as long as a matrix's rows, so sectors are fetched this early.
constexpr uint64_t kRowsAhead = 16;

// Queues `bytes` behind the work that a shared resource already has, and returns when they end.
double Serve(double& free_at, double start, uint64_t bytes, double bytes_per_cycle) {
  return free_at = std::max(free_at, start) + bytes / bytes_per_cycle;
}

}  // namespace

Timing MemoryClock::Read(const Extent& extent, double start) {
  const Traffic traffic = Touch(extent);
  const double own = chip_.transfer_start_cycles + traffic.requests * chip_.request_cycles +
                     traffic.straddles * chip_.read_straddle_cycles +
                     traffic.bytes / chip_.port_bytes_per_cycle +
                     traffic.missed_requests * chip_.miss_cycles +
                     traffic.missed_bytes / chip_.miss_bytes_per_cycle;
  double fetched = traffic.last_fetch;
  if (traffic.missed_bytes) {
    const double served = Serve(hbm_free_, start, traffic.missed_bytes, chip_.hbm_bytes_per_cycle);
    fetch_ends_.back() = std::max(start + own, served);
    fetched = std::max(fetched, fetch_ends_.back());
  }
  const double served = Serve(l2_read_free_, start, traffic.bytes, chip_.l2_read_bytes_per_cycle);
  const double end = std::max({start + own, fetched, served});
  const double in_l2 = fetched > 0 ? fetched + chip_.hbm_latency_cycles : 0;
  return {end, std::max(end, in_l2) + chip_.transfer_latency_cycles};
}

Timing MemoryClock::Write(const Extent& extent, double start, double source_cycles, bool add) {
  const Traffic traffic = Touch(extent);
  const double requests =
      traffic.requests * chip_.request_cycles + traffic.straddles * chip_.write_straddle_cycles;
  double end =
      std::max(start + chip_.transfer_start_cycles + std::max(source_cycles, requests),
               Serve(l2_write_free_, start, traffic.bytes, chip_.l2_write_bytes_per_cycle));
  // An atomic add first fetches the sectors that L2 lacks.
  if (add && traffic.missed_bytes) {
    end = std::max(end, Serve(hbm_free_, start, traffic.missed_bytes, chip_.hbm_bytes_per_cycle));
  }
  // Results stay in L2 while it has room. After that, each new sector pushes one out to HBM.
  if (filled_bytes_ > chip_.l2_bytes) {
    end = std::max(end, Serve(hbm_free_, start, traffic.missed_bytes, chip_.hbm_bytes_per_cycle));
  }
  return {end, end + chip_.transfer_latency_cycles};
}

MemoryClock::Traffic MemoryClock::Touch(const Extent& extent) {
  std::vector<Sector>& sectors = sectors_[extent.region];
  sectors.resize(extent.region_bytes / kSectorBytes + 1);
  const uint64_t fetch = fetch_ends_.size();
  fetch_ends_.push_back(0);
  // Copies, which the compiler can keep in registers. A burst's size is a power of two.
  const uint64_t stride = extent.rows.stride, row_bytes = extent.rows.bytes;
  const uint64_t l2_bytes = chip_.l2_bytes, in_burst = chip_.burst_bytes - 1;
  const double* const fetch_ends = fetch_ends_.data();
  uint64_t filled_bytes = filled_bytes_;
  Traffic traffic{extent.rows.count * row_bytes};
  for (uint64_t row = 0, first = extent.offset; row < extent.rows.count; ++row, first += stride) {
    const uint64_t last = first + row_bytes - 1;
    if (row + kRowsAhead < extent.rows.count) {
      __builtin_prefetch(&sectors[(first + kRowsAhead * stride) / kSectorBytes]);
      __builtin_prefetch(&sectors[(last + kRowsAhead * stride) / kSectorBytes]);
    }
    traffic.straddles += (first & in_burst) && last > (first | in_burst);
    for (uint64_t byte = first; byte <= last; byte = (byte | in_burst) + 1) {
      const uint64_t filled_before = filled_bytes;
      const uint64_t last_index = std::min(last, byte | in_burst) / kSectorBytes;
      for (uint64_t index = byte / kSectorBytes; index <= last_index; ++index) {
        Sector& sector = sectors[index];
        if (filled_bytes >= sector.evicted_at) {
          filled_bytes += kSectorBytes;
          sector.fetch = fetch;
        }
        sector.evicted_at = filled_bytes + l2_bytes;
        traffic.last_fetch = std::max(traffic.last_fetch, fetch_ends[sector.fetch]);
      }
      ++traffic.requests;
      traffic.missed_requests += filled_bytes > filled_before;
    }
  }
  traffic.missed_bytes = filled_bytes - filled_bytes_;
  filled_bytes_ = filled_bytes;
  if (!traffic.missed_bytes) fetch_ends_.pop_back();
  return traffic;
}

}  // namespace emu
