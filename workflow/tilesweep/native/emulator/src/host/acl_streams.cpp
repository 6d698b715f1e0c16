// ACL's streams and events.
#include <utility>

#include "device.h"

using emu::Attempt;
using emu::Device;

namespace {

emu::Streams::Event& EventAt(aclrtEvent event) {
  emu::Require(event, ACL_ERROR_INVALID_PARAM, "the event is null");
  return *static_cast<emu::Streams::Event*>(event);
}

void ThrowLaunchFault(Device& device) {
  if (const auto fault = std::exchange(device.stream_fault, std::nullopt)) throw *fault;
}

aclError WaitFor(aclrtStream stream) {
  return Attempt([&](Device& device) {
    device.graphs.ForbidOn(stream, "aclrtSynchronizeStream");
    device.streams.Synchronise(device.streams.ProgressOf(stream));
    ThrowLaunchFault(device);
  });
}

}  // namespace

aclError aclrtCreateStream(aclrtStream* stream) {
  return emu::AttemptAndLog([&](Device& device) {
    RequireContext(device);
    *stream = device.streams.Create();
  });
}

aclError aclrtCreateStreamWithConfig(aclrtStream* stream, uint32_t, uint32_t) {
  return aclrtCreateStream(stream);
}

aclError aclrtDestroyStream(aclrtStream stream) {
  return Attempt([&](Device& device) {
    device.graphs.ForbidOn(stream, "aclrtDestroyStream");
    device.streams.Destroy(stream);
  });
}

aclError aclrtSynchronizeStream(aclrtStream stream) { return WaitFor(stream); }

aclError aclrtSynchronizeStreamWithTimeout(aclrtStream stream, int32_t) { return WaitFor(stream); }

aclError aclrtSynchronizeDevice() {
  return Attempt([](Device& device) {
    device.graphs.ForbidOnDevice("aclrtSynchronizeDevice");
    device.streams.SynchroniseAll();
    ThrowLaunchFault(device);
  });
}

aclError aclrtCreateEvent(aclrtEvent* event) {
  return Attempt([&](Device& device) { *event = &device.streams.CreateEvent(); });
}

aclError aclrtCreateEventWithFlag(aclrtEvent* event, uint32_t) { return aclrtCreateEvent(event); }

aclError aclrtCreateEventExWithFlag(aclrtEvent* event, uint32_t) {
  return Attempt([&](Device& device) {
    *event = &device.streams.CreateEvent();
    EventAt(*event).capturable = true;
  });
}

aclError aclrtDestroyEvent(aclrtEvent event) { return aclrtResetEvent(event, nullptr); }

aclError aclrtRecordEvent(aclrtEvent event, aclrtStream stream) {
  return Attempt([&](Device& device) {
    emu::Streams::Event& own = EventAt(event);
    if (device.graphs.Record(own, stream)) return;
    own = {device.now_ns, device.streams.ProgressOf(stream), /*recorded*/ true, own.capturable};
  });
}

aclError aclrtResetEvent(aclrtEvent event, aclrtStream) {
  return Attempt([&](Device&) { EventAt(event).progress.clear(); });
}

aclError aclrtSynchronizeEvent(aclrtEvent event) {
  return Attempt([&](Device& device) {
    device.graphs.ForbidOnEvent(EventAt(event), "aclrtSynchronizeEvent");
    device.streams.Synchronise(EventAt(event).progress);
    ThrowLaunchFault(device);
  });
}

aclError aclrtStreamWaitEvent(aclrtStream stream, aclrtEvent event) {
  return Attempt([&](Device& device) {
    device.streams.RequireExists(stream);
    if (device.graphs.Wait(stream, EventAt(event))) return;
    device.streams.Wait(stream, EventAt(event).progress);
  });
}

aclError aclrtEventElapsedTime(float* ms, aclrtEvent start, aclrtEvent end) {
  return Attempt([&](Device& device) {
    for (aclrtEvent each : {start, end}) {
      device.graphs.ForbidOnEvent(EventAt(each), "aclrtEventElapsedTime");
    }
    *ms = (EventAt(end).time_ns - EventAt(start).time_ns) / 1e6;
  });
}
