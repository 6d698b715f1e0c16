// Launches from the host. As on a card, one reports nothing, and its fault shows at the next
// synchronisation.
#include <cstring>

#include "device.h"
#include "emulator/launch.h"
#include "signals.h"

namespace emu {
namespace {

// Starts a launch now, or adds it to the stream's graph with a copy of its closure's bytes.
template <class Start>
void StartOrCapture(aclrtStream stream, Closure closure, const Start& start) {
  Attempt([&](Device& device) {
    if (!device.graphs.IsCapturing(stream)) return start(device, stream, closure.bytes);
    struct alignas(512) Block {
      char bytes[512];
    };
    std::vector<Block> copy(closure.size / sizeof(Block) + 1);
    std::memcpy(copy.data(), closure.bytes, closure.size);
    device.graphs.Add(stream, [=](Device& own, aclrtStream on) { start(own, on, copy.data()); });
  });
}

}  // namespace

void Launch(Grid grid, void* stream, void (*run)(const void*), Closure closure) {
  StartOrCapture(stream, closure, [=](Device&, aclrtStream, const void* bytes) {
    KeepForSynchronisation(Attempt([&](Device& device) {
      if (!device.replaying) {
        device.last_launch_ns =
            RunLaunch(device.chip, device.memory, device.options, grid, [&] { run(bytes); });
      }
      device.now_ns += device.last_launch_ns;
    }));
  });
}

void LaunchInProgram(const ProgramKernel* kernel, ProgramKernel::Run run, Closure closure,
                     const char* name, uint32_t blocks, void* stream) {
  while (kernel->host != run) ++kernel;
  const Grid grid{blocks, kernel->cube_cores, kernel->vector_cores, kernel->has_flags != 0};
  StartOrCapture(stream, closure, [=](Device& device, aclrtStream on, const void* bytes) {
    const auto on_core = [&] { (CurrentCore().lane == 0 ? kernel->cube : kernel->vector)(bytes); };
    ProgramLog& log = device.log.value();
    const KernelScope scope;
    log.Start(name, grid);
    int64_t nanoseconds = -1;
    KeepForSynchronisation(AttemptAndLog([&](Device&) {
      RequireContext(device);
      nanoseconds = RunLaunch(device.chip, device.memory, device.options, grid, on_core);
      device.now_ns += nanoseconds;
      device.streams.Enqueue(on, name, device.memory.TouchedByLaunch());
    }));
    if (device.options.trace) AttemptAndLog([](Device& own) { own.options.trace->Flush(); });
    log.End(nanoseconds);
  });
}

}  // namespace emu
