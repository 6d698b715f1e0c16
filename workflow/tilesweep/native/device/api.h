// What the libraries in this folder share.
#pragma once

#define TS_API extern "C" __attribute__((visibility("default")))

#define TS_TRY(call)              \
  do {                            \
    const int error = (call);     \
    if (error != 0) return error; \
  } while (false)
