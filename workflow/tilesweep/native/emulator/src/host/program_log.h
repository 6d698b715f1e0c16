// A program's launches and faults, in a file that backends/ascend/emulator/program_run.py reads.
//
// Each line is written at once, so the file is whole after a crash or a kill. Its fields have tabs
// between them, and a stack is addresses in hex, with the innermost first.
//
//   start  kernel  blocks  cube cores  vector cores  stack
//   end    nanoseconds, or -1 after a fault  the trace's bytes so far
//   fault  ACL's code  message  stack
//   nans   how many the host has read back in one copy
//   crash  signal  the address at fault  stack
#pragma once

#include <string>

#include "../fault.h"

namespace emu {

class ProgramLog {
 public:
  explicit ProgramLog(const char* path);

  std::string TracePath() const { return path_ + ".trace"; }
  void Start(const char* kernel, Grid grid);
  void End(int64_t nanoseconds);
  void Add(const Fault& fault);
  void AddNans(uint64_t count);
  // For a signal's handler.
  void Crash(int signal, const void* address);

 private:
  void Write(const char* fields, bool with_stack);

  std::string path_;
  int file_;
};

}  // namespace emu
