#include "local_buffer.h"

#include <algorithm>
#include <cstring>

#include "fault.h"

namespace emu {
namespace {

// Copies on MTE2 may overtake each other, and so may small Mmads. Other pipes keep their order:
// for V, the NPU compiler inserts the barriers.
bool MayOverlapItself(Pipe pipe) { return pipe == Pipe::kMte2 || pipe == Pipe::kM; }

// Most of a launch's checks are these two loops, which compilers would not vectorise.
using FourWords = uint32_t __attribute__((vector_size(16)));

bool AnyAbove(const uint32_t* words, uint64_t count, uint32_t limit) {
  FourWords four, above{};
  for (; count >= 4; count -= 4, words += 4) {
    std::memcpy(&four, words, sizeof four);
    above |= FourWords(four > limit);
  }
  for (; count; --count, ++words) {
    if (*words > limit) return true;
  }
  return above[0] | above[1] | above[2] | above[3];
}

void FillWords(uint32_t* words, uint64_t count, uint32_t value) {
  const FourWords four{value, value, value, value};
  for (; count >= 4; count -= 4, words += 4) std::memcpy(words, &four, sizeof four);
  for (; count; --count) *words++ = value;
}

}  // namespace

LocalBuffer::LocalBuffer(Buffer name, uint64_t capacity, uint64_t granule_bytes, uint8_t fill)
    : name_(name),
      capacity_(capacity),
      granule_shift_(__builtin_ctzll(granule_bytes)),
      fill_(fill) {}

uint8_t* LocalBuffer::Access(const Actor& actor, Mode mode, const Local& place, uint64_t offset,
                             uint64_t bytes) {
  if (place.buffer != name_) {
    if (place.buffer == Buffer::kOther && place.end == 0) {
      throw Hazard(
          "misuse at ", actor.site,
          ": a tensor has no memory; it was never assigned, or its TBuf has had no InitBuffer");
    }
    throw Hazard("misuse at ", actor.site, ": a tensor in ", place.buffer, " where one in ", name_,
                 " is needed");
  }
  if (place.freed) {
    throw Hazard("misuse at ", actor.site, ": ", mode, " of a tensor that FreeTensor gave back at ",
                 *place.freed, "; free it after its last use");
  }
  const uint64_t begin = place.offset + offset, end = begin + bytes;
  if (end > std::min(place.end, capacity_)) {
    throw Hazard("out of range at ", actor.site, ": ", mode, " of ", name_, " bytes ", begin,
                 " to ", end, ", but ", end > capacity_ ? "the buffer" : "the tensor", " ends at ",
                 end > capacity_ ? capacity_ : place.end);
  }
  const uint64_t first = begin >> granule_shift_, last = ((end - 1) >> granule_shift_) + 1;
  // Readers first: the flag that a writer lacks from them would order it after the last writer too.
  if (mode == Mode::kWrite) CheckFinished(actor, mode, place, Mode::kRead, first, last);
  CheckFinished(actor, mode, place, Mode::kWrite, first, last);

  Record(actor, mode, first, last);

  // Filled on demand, because most launches use a part of each buffer. It never moves.
  if (bytes_.size() < end) {
    bytes_.reserve(capacity_);
    bytes_.resize(end, fill_);
  }
  return bytes_.data() + begin;
}

PipeSet LocalBuffer::RacingPipes(const Actor& actor, Mode mode, const Local& place,
                                 uint64_t bytes) const {
  const uint64_t first = place.offset >> granule_shift_;
  const uint64_t last = ((place.offset + bytes - 1) >> granule_shift_) + 1;
  PipeSet pipes = 0;
  for (const History& history : histories_) {
    if (history.core.lane != actor.core.lane) continue;
    if (mode == Mode::kRead && history.mode == Mode::kRead) continue;
    if (FirstRace(history, actor, first, last) < last) pipes |= Only(history.pipe);
  }
  return pipes;
}

uint64_t LocalBuffer::FirstRace(const History& history, const Actor& actor, uint64_t first,
                                uint64_t last) const {
  const bool own = history.pipe == actor.pipe && history.core.lane == actor.core.lane;
  if (own && !MayOverlapItself(actor.pipe)) return last;
  const uint32_t finished = actor.Finished(Index(history.core), history.pipe);
  const uint64_t end = std::min<uint64_t>(last, history.ticks.size());
  if (first >= end || !AnyAbove(&history.ticks[first], end - first, finished)) return last;
  while (history.ticks[first] <= finished) ++first;
  return first;
}

void LocalBuffer::CheckFinished(const Actor& actor, Mode mode, const Local& place, Mode earlier,
                                uint64_t first, uint64_t last) const {
  for (const History& history : histories_) {
    if (history.mode != earlier) continue;
    const uint64_t at = FirstRace(history, actor, first, last);
    if (at == last) continue;
    const char* lacking = "no flag orders them";
    if (history.core.lane != actor.core.lane) {
      lacking = "no cross-core flag orders them";
    } else if (history.pipe == actor.pipe) {
      lacking = "no PipeBarrier orders them";
    } else if (place.slot) {
      lacking =
          "no flag orders them, as a queue's EnQue and DeQue, or FreeTensor and AllocTensor, would";
    }
    throw Hazard("missing synchronisation at ", actor.site, ": the ", actor.pipe, " ", mode, " of ",
                 name_, " byte ", at << granule_shift_, " can overlap the ", history.pipe, " ",
                 earlier, " at ", history.sites[history.site_numbers[at]], "; ", lacking);
  }
}

void LocalBuffer::Record(const Actor& actor, Mode mode, uint64_t first, uint64_t last) {
  History& history = HistoryOf(actor, mode);
  std::vector<Site>& sites = history.sites;
  uint32_t number = 0;
  for (; number < sites.size(); ++number) {
    if (sites[number].line == actor.site.line && sites[number].file == actor.site.file) break;
  }
  if (number == sites.size()) sites.push_back(actor.site);
  if (history.ticks.size() < last) {
    history.ticks.resize(last);
    history.site_numbers.resize(last);
  }
  FillWords(history.ticks.data() + first, last - first, actor.tick);
  FillWords(history.site_numbers.data() + first, last - first, number);
}

LocalBuffer::History& LocalBuffer::HistoryOf(const Actor& actor, Mode mode) {
  auto at = histories_.begin();
  for (; at != histories_.end() && at->pipe <= actor.pipe; ++at) {
    if (at->pipe == actor.pipe && at->mode == mode && at->core.lane == actor.core.lane) return *at;
  }
  return *histories_.insert(at, {actor.core, actor.pipe, mode, {}, {}, {}});
}

}  // namespace emu
