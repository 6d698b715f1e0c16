// The signals that a program's own code raises.
#pragma once

#include "program_log.h"

namespace emu {

// Has a crash logged before it ends the program.
void WatchSignals(ProgramLog& log);

// While one exists, its thread runs kernels, where integer division by zero doesn't trap.
class KernelScope {
 public:
  KernelScope();
  ~KernelScope();
};

}  // namespace emu
