#include "program_log.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <unwind.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

namespace emu {
namespace {

// It needs no heap, which a crash may have damaged.
struct LogLine {
  static constexpr int kMostFields = 4000, kMostFrames = 64;

  char text[kMostFields + 17 * kMostFrames + 2];
  int size = 0, frames = 0;
};

_Unwind_Reason_Code AddFrame(_Unwind_Context* context, void* log_line) {
  LogLine& line = *static_cast<LogLine*>(log_line);
  // A return address is that of the instruction after the call.
  int interrupted = 0;
  const unsigned long address = _Unwind_GetIPInfo(context, &interrupted);
  if (address == 0) return _URC_END_OF_STACK;
  line.size += std::snprintf(line.text + line.size, 18, "%lx ", address - !interrupted);
  return ++line.frames < LogLine::kMostFrames ? _URC_NO_REASON : _URC_END_OF_STACK;
}

std::string AsField(std::string text) {
  std::replace_if(text.begin(), text.end(), [](char c) { return c == '\t' || c == '\n'; }, ' ');
  return text.substr(0, LogLine::kMostFields / 2);
}

}  // namespace

ProgramLog::ProgramLog(const char* path)
    : path_(path), file_(open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600)) {}

void ProgramLog::Start(const char* kernel, Grid grid) {
  std::ostringstream fields;
  fields << "start\t" << AsField(kernel) << '\t' << grid.blocks << '\t' << grid.cube_cores << '\t'
         << grid.vector_cores << '\t';
  Write(fields.str().c_str(), true);
}

void ProgramLog::End(int64_t nanoseconds) {
  struct stat trace{};
  stat(TracePath().c_str(), &trace);
  Write(("end\t" + std::to_string(nanoseconds) + '\t' + std::to_string(trace.st_size)).c_str(),
        false);
}

void ProgramLog::Add(const Fault& fault) {
  Write(("fault\t" + std::to_string(fault.code) + '\t' + AsField(fault.message) + '\t').c_str(),
        true);
}

void ProgramLog::AddNans(uint64_t count) {
  Write(("nans\t" + std::to_string(count)).c_str(), false);
}

void ProgramLog::Crash(int signal, const void* address) {
  char fields[64];
  std::snprintf(fields, sizeof fields, "crash\t%d\t%zu\t", signal,
                reinterpret_cast<size_t>(address));
  Write(fields, true);
}

void ProgramLog::Write(const char* fields, bool with_stack) {
  LogLine line;
  line.size = std::snprintf(line.text, LogLine::kMostFields, "%s", fields);
  if (with_stack) _Unwind_Backtrace(AddFrame, &line);
  line.text[line.size++] = '\n';
  // A program must not pass because its fault was lost.
  if (write(file_, line.text, line.size) != line.size) {
    std::perror("The emulator can't write its log");
    std::_Exit(EXIT_FAILURE);
  }
}

}  // namespace emu
