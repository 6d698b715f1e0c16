// ACL's graphs, which it calls a model's running instances.
#include "device.h"

using emu::Attempt;
using emu::AttemptAndLog;
using emu::Device;
using emu::Require;

aclError aclmdlRICaptureBegin(aclrtStream stream, aclmdlRICaptureMode mode) {
  return AttemptAndLog([&](Device& device) {
    device.streams.RequireExists(stream);
    device.graphs.Begin(stream, mode);
  });
}

aclError aclmdlRICaptureEnd(aclrtStream stream, aclmdlRI* graph) {
  return AttemptAndLog([&](Device& device) {
    Require(stream && graph, ACL_ERROR_INVALID_PARAM,
            "aclmdlRICaptureEnd was given a null pointer");
    *graph = nullptr;
    *graph = device.graphs.End(stream);
  });
}

aclError aclmdlRICaptureGetInfo(aclrtStream stream, aclmdlRICaptureStatus* status,
                                aclmdlRI* graph) {
  return Attempt([&](Device& device) {
    Require(stream && (status || graph), ACL_ERROR_INVALID_PARAM,
            "aclmdlRICaptureGetInfo was given a null pointer");
    device.streams.RequireExists(stream);
    const auto found = device.graphs.StatusOf(stream);
    if (status) *status = found.first;
    if (graph) *graph = found.second;
  });
}

aclError aclmdlRICaptureThreadExchangeMode(aclmdlRICaptureMode* mode) {
  return Attempt([&](Device& device) {
    Require(mode, ACL_ERROR_INVALID_PARAM, "the mode is null");
    RequireContext(device);
    *mode = emu::Graphs::ExchangeMode(*mode);
  });
}

aclError aclmdlRIExecuteAsync(aclmdlRI graph, aclrtStream stream) {
  return AttemptAndLog([&](Device& device) {
    device.streams.RequireExists(stream);
    device.graphs.ForbidOn(stream, "aclmdlRIExecuteAsync");
    for (const emu::Graphs::Task& task : device.graphs.TasksOf(graph)) {
      emu::KeepForSynchronisation(AttemptAndLog([&](Device&) { task(device, stream); }));
    }
  });
}

aclError aclmdlRIExecute(aclmdlRI graph, int32_t) {
  const aclError error = aclmdlRIExecuteAsync(graph, nullptr);
  return error != ACL_SUCCESS ? error : aclrtSynchronizeStream(nullptr);
}

aclError aclmdlRIDestroy(aclmdlRI graph) {
  return Attempt([&](Device& device) { device.graphs.Destroy(graph); });
}
