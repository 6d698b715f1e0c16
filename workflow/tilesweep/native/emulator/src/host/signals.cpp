#include "signals.h"

#include <signal.h>

#include <cstdio>
#include <vector>

namespace emu {
namespace {

ProgramLog* crash_log = nullptr;
thread_local bool in_kernel = false;

#if defined(__x86_64__) && defined(__linux__)
// Steps over the `div` or `idiv` that trapped. Its quotient is 0 and its remainder is the dividend,
// as on Arm, where nothing traps. Returns false if it is another instruction.
bool SkipDivision(void* context) {
  greg_t* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  const auto* code = reinterpret_cast<const uint8_t*>(registers[REG_RIP]);
  while (*code == 0x66 || *code == 0x67 || *code == 0x64 || *code >> 4 == 4) ++code;  // Prefixes.
  const uint8_t opcode = *code++;
  if (opcode != 0xF6 && opcode != 0xF7) return false;
  const int mode = *code >> 6, operand = *code & 7;
  ++code;
  if (mode != 3) {
    const int base = operand == 4 ? *code++ & 7 : operand;
    code += mode == 1 ? 1 : mode == 2 || base == 5 ? 4 : 0;  // The displacement.
  }
  registers[REG_RIP] = reinterpret_cast<greg_t>(code);
  if (opcode == 0xF6) {
    registers[REG_RAX] = (registers[REG_RAX] & 0xFF) << 8;
  } else {
    registers[REG_RDX] = registers[REG_RAX];
    registers[REG_RAX] = 0;
  }
  return true;
}
#else
bool SkipDivision(void*) { return false; }
#endif

void OnSignal(int number, siginfo_t* info, void* context) {
  if (number == SIGFPE && in_kernel && SkipDivision(context)) return;
  signal(number, SIG_DFL);
  crash_log->Crash(number, info->si_addr);
  raise(number);
}

// So that the handler can run after a stack has overflowed.
void GiveThreadASignalStack() {
  thread_local std::vector<char> memory;
  if (!memory.empty()) return;
  memory.resize(1 << 17);
  stack_t stack{};
  stack.ss_sp = memory.data();
  stack.ss_size = memory.size();
  sigaltstack(&stack, nullptr);
}

}  // namespace

void WatchSignals(ProgramLog& log) {
  crash_log = &log;
  GiveThreadASignalStack();
  struct sigaction action{};
  action.sa_sigaction = OnSignal;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  for (const int number : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT}) {
    sigaction(number, &action, nullptr);
  }
}

KernelScope::KernelScope() {
  GiveThreadASignalStack();
  // What the program has printed must not be lost if the kernel crashes or hangs.
  std::fflush(stdout);
  in_kernel = true;
}

KernelScope::~KernelScope() { in_kernel = false; }

}  // namespace emu
