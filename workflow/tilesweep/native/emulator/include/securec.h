// The bounds-checked memory functions of the library that CANN ships as c_sec.
#pragma once

#include <errno.h>
#include <string.h>

using errno_t = int;

#define EOK 0

inline errno_t memmove_s(void* dst, size_t dst_bytes, const void* src, size_t bytes) {
  if (dst_bytes == 0 || bytes > dst_bytes) return ERANGE;
  if (!dst || !src) return EINVAL;
  memmove(dst, src, bytes);
  return EOK;
}

inline errno_t memcpy_s(void* dst, size_t dst_bytes, const void* src, size_t bytes) {
  return memmove_s(dst, dst_bytes, src, bytes);
}

inline errno_t memset_s(void* dst, size_t dst_bytes, int value, size_t bytes) {
  if (dst_bytes == 0) return ERANGE;
  if (!dst) return EINVAL;
  memset(dst, value, bytes < dst_bytes ? bytes : dst_bytes);
  return bytes > dst_bytes ? ERANGE : EOK;
}
