// Printing, assertions and timers in kernels.
#pragma once

#include <assert.h>

#include "ascendc/tensor.h"

namespace AscendC {

template <class T>
auto Printable(T value) {
  if constexpr (std::is_class_v<T>) {
    return float(value);
  } else {
    return value;
  }
}

template <class... Values>
int printf(const char* format, Values... values) {
  return __builtin_printf(format, Printable(values)...);
}

template <class... Values>
void PRINTF(const char* format, Values... values) {
  AscendC::printf(format, values...);
}

// The counter runs at 50 MHz, or at 1 GHz on the 950. Here it starts at 0 with each launch.
inline int64_t GetSystemCycle() {
  return emu::ElapsedMicroseconds() * (__NPU_ARCH__ == 3510 ? 1000 : 50);
}

inline void Trap(emu::Site site = emu::Site::Here()) { emu::Abort("Trap", site); }

inline void FailAssertion(const char* what, emu::Site site) { emu::Abort(what, site); }

template <class... Values>
void FailAssertion(const char* what, emu::Site site, const char* format, Values... values) {
  AscendC::printf(format, values...);
  emu::Abort(what, site);
}

// As in AscendC, it first waits for every pipe.
template <class Read>
void DumpValues(const char* position, uint32_t label, uint32_t count, Read read) {
  emu::DrainPipes();
  AscendC::printf("DumpTensor: desc=%u, position=%s, core=%u\n[", label, position,
                  emu::CurrentCore().number);
  for (uint32_t i = 0; i < count; ++i)
    AscendC::printf(i ? ", %.9g" : "%.9g", double(Printable(read(i))));
  AscendC::printf("]\n");
}

template <class T>
void DumpTensor(const LocalTensor<T>& tensor, uint32_t label, uint32_t count,
                emu::Site site = emu::Site::Here()) {
  if (tensor.Place().buffer != emu::Buffer::kUb) {
    emu::DrainPipes();
    AscendC::printf("DumpTensor: desc=%u: the emulator shows only UB and global memory\n", label);
    return;
  }
  DumpValues("UB", label, count, [&](uint32_t i) { return tensor.GetValue(i, site); });
}

template <class T>
void DumpTensor(const GlobalTensor<T>& tensor, uint32_t label, uint32_t count,
                emu::Site site = emu::Site::Here()) {
  DumpValues("GM", label, count, [&](uint32_t i) {
    emu::ReachGlobal(
        {tensor.GetPhyAddr(i), sizeof(T), StoredAs<T>(), emu::GlobalElement::Use::kRead, false},
        site);
    return *tensor.GetPhyAddr(i);
  });
}

}  // namespace AscendC

#define ascendc_assert(holds, ...)                                 \
  ((holds) ? void()                                                \
           : ::AscendC::FailAssertion("assertion failed: " #holds, \
                                      ::emu::Site::Here(), ##__VA_ARGS__))

// AscendC's assert also takes a message.
#ifndef NDEBUG
#undef assert
#define assert(...) ascendc_assert(__VA_ARGS__)
#endif

// The NPU compiles these two to nothing. AscendC checks them when it runs on a CPU, as here.
#define ASSERT(holds) ascendc_assert(holds)
#define ASCENDC_ASSERT(holds, ...) ascendc_assert(holds)
