#include "device.h"

#include <cstdlib>
#include <mutex>
#include <new>
#include <utility>

#include "signals.h"

namespace emu {
namespace {

std::optional<Device> the_device;
std::recursive_mutex device_lock;
thread_local Fault recent_fault{ACL_SUCCESS, ""};

uint64_t NumberIn(const char* variable) {
  const char* text = std::getenv(variable);
  return text ? std::atoll(text) : 0;
}

// backends/ascend/emulator/program_run.py sets all but the first of these variables.
Device& TheDevice() {
  if (the_device) return *the_device;
  const char* table = std::getenv("TILESWEEP_EMULATOR_CHIP");
  Device& device = the_device.emplace(ParseChip(table ? table : ""));
  if (const char* path = std::getenv("TILESWEEP_EMULATOR_LOG")) {
    WatchSignals(device.log.emplace(path));
    device.options.fill = NumberIn("TILESWEEP_EMULATOR_FILL");
    if (const uint64_t lines = NumberIn("TILESWEEP_EMULATOR_TRACE_LINES")) {
      device.options.trace.emplace(device.log->TracePath().c_str(), lines);
    }
  }
  return device;
}

}  // namespace

aclError Attempt(const std::function<void(Device&)>& call) {
  const std::lock_guard<std::recursive_mutex> locked(device_lock);
  try {
    call(TheDevice());
    return ACL_SUCCESS;
  } catch (const Fault& fault) {
    recent_fault = fault;
  } catch (const std::bad_alloc&) {
    recent_fault = {ACL_ERROR_RT_MEMORY_ALLOCATION, "the host has no memory left for the emulator"};
  }
  return recent_fault.code;
}

aclError AttemptAndLog(const std::function<void(Device&)>& call) {
  const std::lock_guard<std::recursive_mutex> locked(device_lock);
  const aclError error = Attempt(call);
  if (error != ACL_SUCCESS && the_device && the_device->log) the_device->log->Add(recent_fault);
  return error;
}

void KeepForSynchronisation(aclError error) {
  if (error == ACL_SUCCESS) return;
  Attempt([](Device& device) {
    if (!device.stream_fault) device.stream_fault = recent_fault;
  });
}

}  // namespace emu

// Outside a program it starts afresh, so that one process can emulate several chips in turn.
aclError aclInit(const char*) {
  if (emu::the_device && !emu::the_device->log) emu::the_device.reset();
  return emu::Attempt([](emu::Device&) {});
}

const char* aclGetRecentErrMsg() { return emu::recent_fault.message.c_str(); }

aclError aclrtGetLastError(aclrtLastErrLevel) {
  return std::exchange(emu::recent_fault.code, ACL_SUCCESS);
}
