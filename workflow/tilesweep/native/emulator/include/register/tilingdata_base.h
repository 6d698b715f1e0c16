// For host code: the macros that define an operator's tiling data, here as a plain struct.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#define BEGIN_TILING_DATA_DEF(Name)                                             \
  class Name {                                                                  \
   public:                                                                      \
    size_t GetDataSize() const { return sizeof *this; }                         \
    void SaveToBuffer(void* buffer, size_t capacity) const {                    \
      if (capacity < sizeof *this) {                                            \
        std::fputs("SaveToBuffer: " #Name " doesn't fit its buffer\n", stderr); \
        std::abort();                                                           \
      }                                                                         \
      std::memcpy(buffer, this, sizeof *this);                                  \
    }

#define TILING_DATA_FIELD_DEF(Type, name)          \
  void set_##name(Type value) { name##_ = value; } \
  Type get_##name() const { return name##_; }      \
  Type name##_ {}

#define TILING_DATA_FIELD_DEF_STRUCT(Type, name) \
  Type name {}

#define END_TILING_DATA_DEF }

// Only CANN's operator framework looks a class up by its operator.
#define REGISTER_TILING_DATA_CLASS(Operator, Name)
