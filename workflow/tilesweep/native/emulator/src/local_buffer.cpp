#include "local_buffer.h"

#include <algorithm>

#include "fault.h"

namespace emu {
namespace {

// Copies on MTE2 may overtake each other, and so may small Mmads. Other pipes keep their order:
// for V, the NPU compiler inserts the barriers.
bool MayOverlapItself(Pipe pipe) { return pipe == Pipe::kMte2 || pipe == Pipe::kM; }

}  // namespace

LocalBuffer::LocalBuffer(Buffer name, uint64_t capacity, uint64_t granule_bytes)
    : name_(name), capacity_(capacity), granule_shift_(__builtin_ctzll(granule_bytes)) {}

uint8_t* LocalBuffer::Access(const Actor& actor, Mode mode, const Local& place, uint64_t offset,
                             uint64_t bytes) {
  if (place.buffer != name_) {
    throw Hazard("misuse at ", actor.site, ": a tensor in ", place.buffer, " where one in ", name_,
                 " is needed");
  }
  const uint64_t begin = place.offset + offset, end = begin + bytes;
  if (end > std::min(place.end, capacity_)) {
    throw Hazard("out of range at ", actor.site, ": ", mode, " of ", name_, " bytes ", begin,
                 " to ", end, ", but ", end > capacity_ ? "the buffer" : "the tensor", " ends at ",
                 end > capacity_ ? capacity_ : place.end);
  }
  const uint64_t first = begin >> granule_shift_, last = ((end - 1) >> granule_shift_) + 1;
  // Readers first: the flag that a writer lacks from them would order it after the last writer too.
  if (mode == Mode::kWrite) CheckFinished(actor, mode, Mode::kRead, first, last);
  CheckFinished(actor, mode, Mode::kWrite, first, last);

  std::vector<Stamp>& stamps = (mode == Mode::kRead ? reads_ : writes_)[Index(actor.pipe)];
  if (stamps.size() < last) stamps.resize(last);
  std::fill(stamps.begin() + first, stamps.begin() + last,
            Stamp{actor.site.file, actor.site.line, actor.tick});

  // Filled on demand, because most launches use a part of each buffer. It never moves.
  if (bytes_.size() < end) {
    bytes_.reserve(capacity_);
    bytes_.resize(end, kUnwritten);
  }
  return bytes_.data() + begin;
}

void LocalBuffer::CheckFinished(const Actor& actor, Mode mode, Mode earlier, uint64_t first,
                                uint64_t last) const {
  for (int index = 0; index < kPipeCount; ++index) {
    const Pipe pipe = static_cast<Pipe>(index);
    const bool own = pipe == actor.pipe;
    if (own && !MayOverlapItself(pipe)) continue;
    const std::vector<Stamp>& stamps = (earlier == Mode::kRead ? reads_ : writes_)[index];
    for (uint64_t at = first; at < std::min<uint64_t>(last, stamps.size()); ++at) {
      const Stamp& stamp = stamps[at];
      if (stamp.tick <= actor.known[index]) continue;
      throw Hazard("missing synchronisation at ", actor.site, ": the ", actor.pipe, " ", mode,
                   " of ", name_, " byte ", at << granule_shift_, " can overlap the ", pipe, " ",
                   earlier, " at ", Site{stamp.file, stamp.line}, "; no ",
                   own ? "PipeBarrier" : "flag", " orders them");
    }
  }
}

}  // namespace emu
