// Launches from the host. As on a card, one reports nothing, and its fault shows at the next
// synchronisation.
#include "device.h"
#include "emulator/launch.h"
#include "signals.h"

namespace emu {
namespace {

void KeepForSynchronisation(aclError error) {
  if (error == ACL_SUCCESS) return;
  Attempt([&](Device& device) {
    if (!device.stream_fault) device.stream_fault = {error, aclGetRecentErrMsg()};
  });
}

}  // namespace

void Launch(Grid grid, void (*run)(const void*), const void* closure) {
  KeepForSynchronisation(Attempt([&](Device& device) {
    if (!device.replaying) {
      device.last_launch_ns =
          RunLaunch(device.chip, device.memory, device.options, grid, [&] { run(closure); });
    }
    device.now_ns += device.last_launch_ns;
  }));
}

void LaunchInProgram(const ProgramKernel* kernel, ProgramKernel::Run run, const void* closure,
                     const char* name, uint32_t blocks, void* stream) {
  while (kernel->host != run) ++kernel;
  const Grid grid{blocks, kernel->cube_cores, kernel->vector_cores, kernel->has_flags != 0};
  const auto on_core = [&] { (CurrentCore().lane == 0 ? kernel->cube : kernel->vector)(closure); };
  Attempt([&](Device& device) {
    ProgramLog& log = device.log.value();
    const KernelScope scope;
    log.Start(name, grid);
    int64_t nanoseconds = -1;
    KeepForSynchronisation(AttemptAndLog([&](Device&) {
      RequireContext(device);
      nanoseconds = RunLaunch(device.chip, device.memory, device.options, grid, on_core);
      device.now_ns += nanoseconds;
      device.streams.Enqueue(stream, name, device.memory.TouchedByLaunch());
    }));
    if (device.options.trace) AttemptAndLog([](Device& own) { own.options.trace->Flush(); });
    log.End(nanoseconds);
  });
}

}  // namespace emu
