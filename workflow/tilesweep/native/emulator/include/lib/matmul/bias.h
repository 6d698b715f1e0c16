// A tile's bias on its way from global memory, through L1, to the bias table.
#pragma once

#include "ascendc/copy.h"
#include "lib/matmul/ring.h"
#include "lib/matmul/walk.h"

namespace AscendC::MatmulParts {

// It has one buffer in each, and is copied again for every tile of C.
template <class T>
struct BiasRow {
  GlobalTensor<T> values;
  LocalTensor<T> l1;
  LocalTensor<float> table;
  L1Ring l1_ring{6, 1};
  L0Ring table_ring{2, 1};

  void Load(int64_t first, int64_t count, emu::Site site) {
    Nd2NzParams row;
    row.ndNum = row.nValue = row.dstNzC0Stride = row.dstNzNStride = 1;
    row.srcDValue = row.dValue = count;
    l1_ring.Acquire(site);
    DataCopy(l1, values[first], row, site);
    l1_ring.HandOver(site);

    const int64_t bytes = CeilDiv(count, kSide) * kSide * sizeof(T);
    table_ring.Acquire(site);
    DataCopy(table, l1, DataCopyParams(1, CeilDiv(bytes, __NPU_ARCH__ == 3510 ? 32 : 64)), site);
    table_ring.HandOver(site);
    l1_ring.Release(site);
  }

  void Drain(emu::Site site) {
    l1_ring.Drain(site);
    table_ring.Drain(site);
  }
};

}  // namespace AscendC::MatmulParts
