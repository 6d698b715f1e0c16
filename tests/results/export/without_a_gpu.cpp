// A user's program, on a machine with no GPU. Each line of its input is the batch, m, n and k of an
// fp16 `rr` product. It answers with the index of the tuned problem that stands in, the status and
// the message of making a plan, and what a launch of the kernel says.
#include <iostream>

#include "tilesweep_dispatch.h"

int main() {
  tilesweep_problem p{TILESWEEP_GEMM, TILESWEEP_FP16, TILESWEEP_FP16, TILESWEEP_RR};
  while (std::cin >> p.batch >> p.m >> p.n >> p.k) {
    const tilesweep::Choice choice = tilesweep::Select(p, TILESWEEP_NEAREST);
    tilesweep_plan* plan;
    const int status = tilesweep_plan_create(&p, TILESWEEP_NEAREST, 0, &plan);
    const char* failure = nullptr;
    if (choice.kernel) {
      alignas(16) uint8_t memory[16];
      uint8_t* const operands[] = {memory, memory, memory};
      const auto shape = tilesweep::ShapeOf(p, choice.tuned);
      failure = choice.kernel->launch(shape.data(), operands, memory, 108, nullptr);
    }
    std::cout << (choice.tuned ? choice.tuned - tilesweep::kTuned.data() : -1) << '|' << status
              << '|' << tilesweep_last_message() << '|' << (failure ? failure : "") << '\n';
  }
}
