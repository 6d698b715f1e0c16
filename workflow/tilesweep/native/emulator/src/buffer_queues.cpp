// As in AscendC, EnQue sets a flag from a queue's producer to its consumer, and DeQue waits for it.
// FreeTensor sets one back, and the buffer's next AllocTensor waits for that.
#include "buffer_queues.h"

#include <algorithm>

#include "flag_pairing.h"

namespace emu {
namespace {

using Slot = BufferQueues::Slot;
using State = Slot::State;

constexpr uint32_t kMostHandles = 64;
// A cube core's TPipe keeps the first three ids of M_MTE1 for the Matmul object.
constexpr uint8_t kMatmulIds = 0b111;

template <class... Parts>
void Refuse(Site site, const Parts&... parts) {
  FailLaunch(Hazard("misuse at ", site, ": ", parts...));
}

BufferQueues::Pool& PoolAt(uint32_t pool, Site site) {
  if (!pool) Refuse(site, "this TBufPool has no bytes; call InitBufPool first");
  return CoreQueues().pools[pool - 1];
}

BufferQueues::Queue& QueueAt(uint32_t queue, Site site) {
  if (!queue) Refuse(site, "this queue has no buffers; call InitBuffer first");
  return CoreQueues().queues[queue - 1];
}

Slot& SlotAt(uint32_t slot) { return CoreQueues().slots[slot - 1]; }

// Returns the slot of a tensor that the kernel must hold for `call`.
Slot& HeldSlot(const char* call, uint32_t queue, const Local& tensor, Site site) {
  QueueAt(queue, site);
  if (!tensor.slot || SlotAt(tensor.slot).queue != queue) {
    Refuse(site, call, " of a tensor that is not from this queue's AllocTensor or DeQue");
  }
  Slot& slot = SlotAt(tensor.slot);
  if (slot.state == State::kIdle) {
    Refuse(site, call, " of a tensor that FreeTensor gave back at ", slot.since);
  }
  if (slot.state == State::kQueued) {
    Refuse(site, call, " of a tensor that has waited in its queue since EnQue at ", slot.since,
           "; a DeQue is missing");
  }
  return slot;
}

void Move(Slot& slot, State state, Site site) {
  slot.state = state;
  slot.since = site;
}

void Raise(Slot& slot, Pipe from, Pipe to, Site site) {
  slot.flag = Flag{from, to, TakeEventId(from, to, true, site)};
  Issue(SetFlag{*slot.flag}, site);
}

void Await(Slot& slot, Site site) {
  if (!slot.flag) return;
  Issue(WaitFlag{*slot.flag}, site);
  ReleaseEventId(*slot.flag, site);
  slot.flag.reset();
}

// The next call that the kernel owes a tensor that it has taken.
const char* Owed(const Slot& slot) { return slot.state == State::kQueued ? "DeQue" : "FreeTensor"; }

const char* LastCall(const Slot& slot) {
  return slot.state == State::kAllocated ? "AllocTensor"
         : slot.state == State::kQueued  ? "EnQue"
                                         : "DeQue";
}

void CountHandles(BufferQueues::Pool& pool, uint32_t count, Site site) {
  if ((pool.handles += count) > kMostHandles) {
    Refuse(site, "a TPipe holds up to ", kMostHandles, " buffers, and this makes ", pool.handles);
  }
}

}  // namespace

// A tensor that never entered its queue is scratch space, which a kernel may keep.
void BufferQueues::CheckAllReturned() const {
  for (const Slot& slot : slots) {
    if (slot.state != State::kQueued && slot.state != State::kDequeued) continue;
    throw Hazard("misuse at ", slot.since, ": the kernel ends with no ", Owed(slot),
                 " for the tensor of this ", LastCall(slot));
  }
}

uint32_t OpenPipe() {
  BufferQueues& state = CoreQueues();
  for (auto& ids : state.taken_ids) std::fill(std::begin(ids), std::end(ids), 0);
  if (state.core.lane == 0) state.taken_ids[Index(Pipe::kM)][Index(Pipe::kMte1)] = kMatmulIds;
  state.pools.emplace_back();
  return state.pools.size();
}

uint32_t OpenPool(const Local& range) {
  CoreQueues().pools.emplace_back().range = range;
  return CoreQueues().pools.size();
}

Local Carve(uint32_t number, Buffer buffer, uint32_t bytes, Site site) {
  const BufferQueues& state = CoreQueues();
  BufferQueues::Pool& pool = PoolAt(number, site);
  uint64_t& used = pool.used[static_cast<int>(buffer)];
  const uint64_t base = pool.range ? pool.range->offset : 0, start = base + used;
  used += (uint64_t{bytes} + kBlockBytes - 1) / kBlockBytes * kBlockBytes;
  CountHandles(pool, 1, site);
  if (pool.range && pool.range->buffer != buffer) {
    Refuse(site, "a buffer in ", buffer, " from a TBufPool in ", pool.range->buffer);
  }
  // Both kinds of core run a mixed kernel's InitBuffer, and each checks its own buffers.
  const bool own = buffer != Buffer::kOther && (buffer == Buffer::kUb) == (state.core.lane != 0);
  const uint64_t room = pool.range ? pool.range->end - base : state.chip.Capacity(buffer);
  if (own && used > room) {
    FailLaunch(Hazard("out of range at ", site, ": InitBuffer brings the buffers in ", buffer,
                      " to ", used, " bytes, but ", pool.range ? "their TBufPool" : "the buffer",
                      " ends at ", room));
  }
  return {buffer, start, base + used};
}

Local Rest(uint32_t pool, Buffer buffer) {
  const BufferQueues& state = CoreQueues();
  const uint64_t end = state.chip.Capacity(buffer);
  return {buffer, std::min(state.pools[pool - 1].used[static_cast<int>(buffer)], end), end};
}

uint32_t CarveQueue(uint32_t pool, const QueueShape& shape, Site site) {
  if (shape.count == 0) Refuse(site, "InitBuffer takes at least one buffer for a queue");
  BufferQueues& state = CoreQueues();
  state.queues.push_back({shape, uint32_t(state.slots.size() + 1), 0, {}});
  const uint32_t queue = state.queues.size();
  PoolAt(pool, site).queues.push_back(queue);
  for (uint32_t i = 0; i < shape.count; ++i) {
    Local place = Carve(pool, shape.buffer, shape.bytes, site);
    place.slot = state.slots.size() + 1;
    state.slots.push_back({place, queue, State::kIdle, site, {}});
  }
  return queue;
}

void AwaitPool(uint32_t pool, Site site) {
  for (const uint32_t queue : PoolAt(pool, site).queues) AwaitQueue(queue, site);
}

void RewindPool(uint32_t number) {
  BufferQueues::Pool& pool = CoreQueues().pools[number - 1];
  std::fill(std::begin(pool.used), std::end(pool.used), 0);
  pool.handles = 0;
}

Local AllocTensor(uint32_t number, Site site) {
  BufferQueues::Queue& queue = QueueAt(number, site);
  for (uint32_t tried = 0; tried < queue.shape.count; ++tried) {
    Slot& slot = SlotAt(queue.first_slot + queue.cursor);
    queue.cursor = (queue.cursor + 1) % queue.shape.count;
    if (slot.state != State::kIdle) continue;
    Await(slot, site);
    Move(slot, State::kAllocated, site);
    return slot.place;
  }
  const Slot& oldest = SlotAt(queue.first_slot + queue.cursor);
  FailLaunch(Hazard("deadlock at ", site, ": AllocTensor finds none of the queue's ",
                    queue.shape.count, " buffers free; the tensor of ", LastCall(oldest), " at ",
                    oldest.since, " has had no ", Owed(oldest)));
  return {};
}

void EnQue(uint32_t number, const Local& tensor, Route route, Site site) {
  Slot& slot = HeldSlot("EnQue", number, tensor, site);
  BufferQueues::Queue& queue = QueueAt(number, site);
  if (queue.shape.depth && queue.waiting.size() == size_t(queue.shape.depth)) {
    Refuse(site, "EnQue into a full queue of depth ", queue.shape.depth,
           "; the tensor of EnQue at ", SlotAt(queue.waiting.front()).since, " has had no DeQue");
  }
  queue.waiting.push_back(tensor.slot);
  Move(slot, State::kQueued, site);
  Raise(slot, route.producer, route.consumer, site);
}

Local DeQue(uint32_t number, const Local* tensor, Route route, Site site) {
  BufferQueues::Queue& queue = QueueAt(number, site);
  auto& waiting = queue.waiting;
  const auto at =
      tensor ? std::find(waiting.begin(), waiting.end(), tensor->slot) : waiting.begin();
  if (at == waiting.end()) {
    for (uint32_t i = 0; i < queue.shape.count; ++i) {
      const Slot& held = SlotAt(queue.first_slot + i);
      if (held.state != State::kAllocated) continue;
      Refuse(site, "DeQue from an empty queue; the tensor of AllocTensor at ", held.since,
             " has had no EnQue");
    }
    Refuse(site, "DeQue from an empty queue; an EnQue is missing");
  }
  Slot& slot = SlotAt(*at);
  waiting.erase(at);
  if (slot.flag->from != route.producer || slot.flag->to != route.consumer) {
    Refuse(site, "DeQue names other positions than EnQue at ", slot.since);
  }
  Await(slot, site);
  Move(slot, State::kDequeued, site);
  return slot.place;
}

void FreeTensor(uint32_t queue, const Local& tensor, Site site) {
  Slot& slot = HeldSlot("FreeTensor", queue, tensor, site);
  const Route route = QueueAt(queue, site).shape.route;
  Move(slot, State::kIdle, site);
  Raise(slot, route.consumer, route.producer, site);
}

void AwaitQueue(uint32_t number, Site site) {
  const BufferQueues::Queue& queue = QueueAt(number, site);
  for (uint32_t i = 0; i < queue.shape.count; ++i) {
    Slot& slot = SlotAt(queue.first_slot + i);
    if (slot.state == State::kIdle) Await(slot, site);
  }
}

QueueCounts CountTensors(uint32_t number) {
  if (!number) return {};
  const BufferQueues::Queue& queue = CoreQueues().queues[number - 1];
  QueueCounts counts{int32_t(queue.waiting.size()), 0};
  for (uint32_t i = 0; i < queue.shape.count; ++i) {
    counts.idle += SlotAt(queue.first_slot + i).state == State::kIdle;
  }
  return counts;
}

const Site* FreedAt(uint32_t number) {
  const Slot& slot = SlotAt(number);
  return slot.state == State::kIdle ? &CoreQueues().frees.emplace_back(slot.since) : nullptr;
}

int8_t TakeEventId(Pipe from, Pipe to, bool keep, Site site) {
  uint8_t& taken = CoreQueues().taken_ids[Index(from)][Index(to)];
  const int id = __builtin_ctz(~uint32_t{taken});
  if (id == kFlagIds) {
    Refuse(site, "all ", kFlagIds, " event ids of ", from, '_', to,
           " are taken; each buffer of a queue holds one between its uses");
  }
  if (keep) taken |= 1 << id;
  return id;
}

void ReleaseEventId(Flag flag, Site site) {
  if (flag.id < 0 || flag.id >= kFlagIds) Refuse(site, "event ids run from 0 to 7");
  CoreQueues().taken_ids[Index(flag.from)][Index(flag.to)] &= ~(1 << flag.id);
}

}  // namespace emu
