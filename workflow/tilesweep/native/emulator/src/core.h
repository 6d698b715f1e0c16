// One cube or vector core. The kernel's C++ is its scalar unit, which queues instructions for
// pipes; each pipe has its own clock and runs its queue as the flags allow.
#pragma once

#include <array>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <variant>

#include "coroutine.h"
#include "data_path.h"
#include "flag_pairing.h"
#include "unit_flags.h"

namespace emu {

using Operation =
    std::variant<SetFlag, WaitFlag, Barrier, SetCrossCoreFlag, CopyNd2Nz, CopyIn, CopyOut,
                 LoadFractals, Mmad, Fixpipe, Elementwise, Broadcast, TransposeBlocks>;

class Core {
 public:
  Core(Uncore& uncore, CoreId id, uint32_t blocks, std::function<void()> kernel);
  ~Core();

  // For the launch. These throw a Fault when they find one.

  // Runs all that needs no global memory. Returns the cycle at which this core's next transfer
  // can start, or nothing if the core has finished or waits for others.
  std::optional<double> Advance();
  void RunNextTransfer();
  double FinishCycle() const;
  // Once no core can go on.
  void CheckFinished() const;

  // For the kernel. These never throw, since kernels call intrinsics from destructors.

  static Core& Current() { return *current_; }
  void Issue(Pipe pipe, const Operation& operation, Site site);
  void Drain();
  void WaitForOthers(uint8_t flag, Site site);
  void ReadInput(void* value, const void* address, uint64_t bytes, Site site);
  void Fail(Fault fault);

  bool Has(Pipe pipe) const {
    return pipe == Pipe::kMte2 || (id.lane != 0) == (pipe == Pipe::kV || pipe == Pipe::kMte3);
  }

  const CoreId id;
  const uint32_t blocks;
  Registers registers;

 private:
  struct Instruction {
    Operation operation;
    Site site;
    double issued;
    std::shared_ptr<const ChipClock> remote;  // What the scalar unit knew then.
  };

  struct PipeState {
    std::deque<Instruction> queue;
    uint32_t ticks = 0;
    VectorClock known{};
    double free = 0, done = 0;
  };

  // What a SetFlag tells the pipe that waits for it.
  struct Signal {
    VectorClock known;
    double cycle;
  };

  struct Awaited {
    uint8_t flag;
    Site site;
  };

  void RunKernel();
  void TakeAwaitedFlag();
  bool RunLocalInstructions();
  void JoinPipes();
  // When the pipe's next instruction can start, or nothing if it is blocked or there is none.
  std::optional<double> StartOfNext(Pipe pipe);
  void RunNext(Pipe pipe, double start);
  void Run(const SetFlag& set, Pipe pipe, Site site, double start);
  void Run(const WaitFlag& wait, Pipe pipe, Site site, double start);
  void Run(const Barrier& barrier, Pipe pipe, Site site, double start);
  void Run(const SetCrossCoreFlag& set, Pipe pipe, Site site, double start);
  template <class Data>
  void Run(const Data& operation, Pipe pipe, Site site, double start);
  Fault Deadlock() const;

  static Core* current_;
  Uncore& uncore_;
  std::vector<Pipe> own_pipes_;
  DataPath data_path_;
  UnitFlags unit_flags_;
  FlagPairing pairing_;
  std::array<PipeState, kPipeCount> pipes_;
  std::array<std::vector<Signal>, kFlagCount> signals_;
  Pipe next_transfer_ = Pipe::kMte2;
  Site last_unit_flip_{};
  double scalar_cycle_ = 0;
  size_t queued_ = 0;
  bool draining_ = false, abandoned_ = false;
  std::optional<Awaited> awaited_;
  std::shared_ptr<const ChipClock> remote_;
  std::optional<Fault> fault_;
  Coroutine kernel_;
};

}  // namespace emu
