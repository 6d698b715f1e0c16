// Names that CATLASS's headers mention in code that no emulated kernel runs. They are declared so
// that those headers parse, and have no bodies, so a kernel that does call one fails to link.
#pragma once

#include "ascendc/tensor.h"

namespace AscendC {

using TEventID = int8_t;

struct int4b_t {
  uint8_t bits;
};

struct DataCopyParams {
  DataCopyParams(uint16_t count = 1, uint16_t length = 0, uint16_t src_gap = 0,
                 uint16_t dst_gap = 0);
};

template <class T>
struct LoadData3DParamsV2;

template <class T>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const DataCopyParams& params);

void CrossCoreWaitFlag(uint16_t id);
int64_t GetSubBlockNum();

}  // namespace AscendC
