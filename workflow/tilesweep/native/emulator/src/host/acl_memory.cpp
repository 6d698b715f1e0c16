// ACL's memory: allocating, copying and filling.
#include <cstdlib>
#include <cstring>

#include "device.h"

using emu::Attempt;
using emu::AttemptAndLog;
using emu::Device;
using emu::Require;

namespace {

using Buffers = std::map<uintptr_t, uint64_t>;

emu::Streams::Range RangeAt(const void* address, uint64_t bytes, bool written) {
  const auto begin = reinterpret_cast<uintptr_t>(address);
  return {begin, begin + bytes, written};
}

// Returns whether some bytes start in one of these buffers. Throws a Fault if they leave it.
bool LieIn(const Buffers& buffers, const char* call, const void* address, uint64_t bytes) {
  auto after = buffers.upper_bound(reinterpret_cast<uintptr_t>(address));
  if (after == buffers.begin()) return false;
  const auto [start, size] = *--after;
  const uint64_t offset = reinterpret_cast<uintptr_t>(address) - start;
  if (offset < size && bytes > size - offset) {
    throw emu::MakeFault(ACL_ERROR_RT_PARAM_INVALID, "out of range: ", call, " of bytes ", offset,
                         " to ", offset + bytes, " of a buffer that has ", size);
  }
  return offset < size;
}

enum class Place { kDevice, kPinned, kPageable };

Place PlaceOf(const Device& device, const char* call, const void* address, uint64_t bytes) {
  if (!address) throw emu::MakeFault(ACL_ERROR_INVALID_PARAM, call, " was given a null pointer");
  if (LieIn(device.device_buffers, call, address, bytes)) return Place::kDevice;
  return LieIn(device.pinned_buffers, call, address, bytes) ? Place::kPinned : Place::kPageable;
}

void RequireRoom(const char* call, uint64_t room, uint64_t bytes) {
  if (bytes <= room) return;
  throw emu::MakeFault(ACL_ERROR_RT_PARAM_INVALID, "out of range: ", call, " of ", bytes,
                       " bytes into ", room);
}

// A card goes by the addresses, and not by `kind`. But if `kind` names the device and neither
// address is there, its buffer was freed or never allocated.
std::pair<Place, Place> CheckCopy(const Device& device, const char* call, void* dst, uint64_t room,
                                  const void* src, uint64_t bytes, aclrtMemcpyKind kind) {
  RequireRoom(call, room, bytes);
  const Place to = PlaceOf(device, call, dst, bytes), from = PlaceOf(device, call, src, bytes);
  const bool names_device = kind != ACL_MEMCPY_HOST_TO_HOST && kind != ACL_MEMCPY_DEFAULT;
  if (names_device && to != Place::kDevice && from != Place::kDevice) {
    throw emu::MakeFault(ACL_ERROR_RT_PARAM_INVALID, "out of range: ", call,
                         " outside every global buffer");
  }
  return {to, from};
}

void CountNansReadBack(Device& device, std::pair<Place, Place> to_and_from, const void* src,
                       uint64_t bytes) {
  const auto [to, from] = to_and_from;
  if (!device.log || to == Place::kDevice || from != Place::kDevice) return;
  if (const uint64_t count = device.memory.CountNans(src, bytes)) device.log->AddNans(count);
}

void CheckFill(const Device& device, const char* call, void* address, uint64_t room,
               uint64_t bytes) {
  RequireRoom(call, room, bytes);
  if (PlaceOf(device, call, address, bytes) != Place::kPageable) return;
  throw emu::MakeFault(ACL_ERROR_RT_PARAM_INVALID, "out of range: ", call,
                       " of memory that ACL did not allocate");
}

// A card would report nothing, so the call goes on.
void LogIfUnordered(const char* call, const std::vector<emu::Streams::Range>& ranges) {
  AttemptAndLog([&](Device& device) { device.streams.CheckHost(call, ranges); });
}

void Release(Device& device, Buffers& buffers, const char* call, void* address) {
  const auto found = buffers.find(reinterpret_cast<uintptr_t>(address));
  Require(found != buffers.end(), ACL_ERROR_RT_PARAM_INVALID,
          "freed an address that was not allocated");
  LogIfUnordered(call, {RangeAt(address, found->second, true)});
  device.streams.Forget(RangeAt(address, found->second, true));
  buffers.erase(found);
}

void EnqueueCopy(Device& device, aclrtStream stream, void* dst, uint64_t room, const void* src,
                 uint64_t bytes, aclrtMemcpyKind kind) {
  const auto [to, from] = CheckCopy(device, "aclrtMemcpyAsync", dst, room, src, bytes, kind);
  CountNansReadBack(device, {to, from}, src, bytes);
  emu::Streams& streams = device.streams;
  streams.Enqueue(stream, "aclrtMemcpyAsync",
                  {RangeAt(src, bytes, false), RangeAt(dst, bytes, true)});
  if (from == Place::kPinned) streams.DeliverNow(RangeAt(src, bytes, false));
  if (to == Place::kPinned) return streams.DeliverLater(dst, src, bytes);
  std::memmove(dst, src, bytes);
  // With pageable memory, it returns only once the copy is done.
  if (to == Place::kPageable || from == Place::kPageable) {
    streams.Synchronise(streams.ProgressOf(stream));
  }
}

void EnqueueFill(Device& device, aclrtStream stream, void* address, uint64_t room, int32_t value,
                 uint64_t bytes) {
  CheckFill(device, "aclrtMemsetAsync", address, room, bytes);
  device.streams.Enqueue(stream, "aclrtMemsetAsync", {RangeAt(address, bytes, true)});
  device.streams.DeliverNow(RangeAt(address, bytes, true));
  std::memset(address, value, bytes);
}

// A task checks its buffers whenever it runs, since they may have been freed since its capture.
void RunOrCapture(Device& device, aclrtStream stream, const emu::Graphs::Task& task) {
  device.graphs.IsCapturing(stream) ? device.graphs.Add(stream, task) : task(device, stream);
}

}  // namespace

aclError aclrtMalloc(void** address, size_t bytes, aclrtMemMallocPolicy) {
  // Programs ask for an empty workspace, and go on.
  return (bytes ? AttemptAndLog : Attempt)([&](Device& device) {
    RequireContext(device);
    *address = device.memory.Allocate(bytes);
    device.device_buffers[reinterpret_cast<uintptr_t>(*address)] = bytes;
    if (device.log) std::memset(*address, device.options.fill, bytes);
  });
}

aclError aclrtFree(void* address) {
  return Attempt([&](Device& device) {
    Release(device, device.device_buffers, "aclrtFree", address);
    device.memory.Free(address);
  });
}

aclError aclrtMallocHost(void** address, size_t bytes) {
  return (bytes ? AttemptAndLog : Attempt)([&](Device& device) {
    Require(bytes, ACL_ERROR_INVALID_PARAM, "can't allocate 0 bytes");
    if (posix_memalign(address, 64, bytes) != 0) throw std::bad_alloc();
    device.pinned_buffers[reinterpret_cast<uintptr_t>(*address)] = bytes;
    std::memset(*address, device.options.fill, bytes);
  });
}

aclError aclrtFreeHost(void* address) {
  return Attempt([&](Device& device) {
    Release(device, device.pinned_buffers, "aclrtFreeHost", address);
    std::free(address);
  });
}

aclError aclrtMemcpy(void* dst, size_t room, const void* src, size_t bytes, aclrtMemcpyKind kind) {
  if (bytes == 0) return ACL_SUCCESS;
  return AttemptAndLog([&](Device& device) {
    device.graphs.ForbidUnlessRelaxed("aclrtMemcpy");
    CountNansReadBack(device, CheckCopy(device, "aclrtMemcpy", dst, room, src, bytes, kind), src,
                      bytes);
    LogIfUnordered("aclrtMemcpy", {RangeAt(src, bytes, false), RangeAt(dst, bytes, true)});
    std::memmove(dst, src, bytes);
  });
}

aclError aclrtMemcpyAsync(void* dst, size_t room, const void* src, size_t bytes,
                          aclrtMemcpyKind kind, aclrtStream stream) {
  if (bytes == 0) return ACL_SUCCESS;
  return AttemptAndLog([&](Device& device) {
    const auto [to, from] = CheckCopy(device, "aclrtMemcpyAsync", dst, room, src, bytes, kind);
    Require(kind != ACL_MEMCPY_HOST_TO_HOST, ACL_ERROR_RT_FEATURE_NOT_SUPPORT,
            "aclrtMemcpyAsync doesn't copy from host to host");
    if (to == Place::kPageable || from == Place::kPageable) {
      const char* call = "aclrtMemcpyAsync with pageable memory";
      device.graphs.ForbidOn(stream, call, ACL_ERROR_RT_PARAM_INVALID);
      device.graphs.ForbidUnlessRelaxed(call, ACL_ERROR_RT_CAPTURE_MODE_BLOCK_ASYNC);
    }
    RunOrCapture(device, stream, [=](Device& own, aclrtStream on) {
      EnqueueCopy(own, on, dst, room, src, bytes, kind);
    });
  });
}

aclError aclrtMemset(void* address, size_t room, int32_t value, size_t bytes) {
  if (bytes == 0) return ACL_SUCCESS;
  return AttemptAndLog([&](Device& device) {
    device.graphs.ForbidUnlessRelaxed("aclrtMemset");
    CheckFill(device, "aclrtMemset", address, room, bytes);
    LogIfUnordered("aclrtMemset", {RangeAt(address, bytes, true)});
    std::memset(address, value, bytes);
  });
}

aclError aclrtMemsetAsync(void* address, size_t room, int32_t value, size_t bytes,
                          aclrtStream stream) {
  if (bytes == 0) return ACL_SUCCESS;
  return AttemptAndLog([&](Device& device) {
    CheckFill(device, "aclrtMemsetAsync", address, room, bytes);
    RunOrCapture(device, stream, [=](Device& own, aclrtStream on) {
      EnqueueFill(own, on, address, room, value, bytes);
    });
  });
}
