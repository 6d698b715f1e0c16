// What the libraries in this folder share.
#pragma once

#include <cstdint>

#define TS_API extern "C" __attribute__((visibility("default")))

#define TS_TRY(call)              \
  do {                            \
    const int error = (call);     \
    if (error != 0) return error; \
  } while (false)

// A kernel's exported launch function.
using TsLaunch = void (*)(const int64_t* shape, uint8_t* const* operands, uint8_t* workspace,
                          uint32_t cores, void* stream, uint64_t sync_address);
