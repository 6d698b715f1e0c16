// Launches one of CANN's operators as if it were an emitted kernel, so that the same code checks
// and times both. backends/ascend/cards/aclnn/ finds the operator and plans its calls beforehand,
// so a timed launch holds neither Python's time nor the planning's.
#include "api.h"

namespace {

// `Launches` in kernel.py.
struct Launches {
  int32_t (*run)(void* workspace, uint64_t workspace_bytes, void* executor, void* stream);
  uint64_t workspace_bytes;
  void* const* executors;
  uint64_t count;
  uint64_t made;
  int32_t first_error;
};

constexpr int32_t kNoExecutorLeft = -1;

}  // namespace

// In place of a shape it takes the planned launches, and makes the next one.
TS_API void aclnn_launch(const int64_t* shape, uint8_t* const*, uint8_t* workspace, uint32_t,
                         void* stream, uint64_t) {
  Launches& launches = *reinterpret_cast<Launches*>(const_cast<int64_t*>(shape));
  if (launches.first_error != 0) return;
  launches.first_error = launches.made < launches.count
                             ? launches.run(workspace, launches.workspace_bytes,
                                            launches.executors[launches.made++], stream)
                             : kNoExecutorLeft;
}
