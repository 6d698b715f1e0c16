// As much of torch_npu's NPUStream as tilesweep_ops uses.
#pragma once

#include <cstdint>

namespace c10_npu {

class NPUStream {
 public:
  // Waits for the task queue to empty, as `stream(true)` does.
  void* stream() const;
  void* stream(bool need_empty) const;

  void* handle;
};

NPUStream getCurrentNPUStream(int8_t device_index = -1);

}  // namespace c10_npu
