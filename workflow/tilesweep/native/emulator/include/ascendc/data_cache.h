// The caches between the scalar unit and global memory.
#pragma once

#include "ascendc/tensor.h"
#include "emulator/scalar_unit.h"

namespace AscendC {

enum class CacheLine : uint64_t { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum class DcciDst : uint64_t { CACHELINE_ALL, CACHELINE_UB, CACHELINE_OUT, CACHELINE_ATOMIC };

template <class T, CacheLine kLines, DcciDst kDst = DcciDst::CACHELINE_OUT>
void DataCacheCleanAndInvalid(const GlobalTensor<T>& tensor, emu::Site site = emu::Site::Here()) {
  if (kDst == DcciDst::CACHELINE_UB || kDst == DcciDst::CACHELINE_ATOMIC) {
    emu::Unsupported("DataCacheCleanAndInvalid for UB or for atomic stores", site);
  }
  if (kLines == CacheLine::ENTIRE_DATA_CACHE) return emu::CleanDataCache(nullptr, site);
  if (tensor.GetPhyAddr()) emu::CleanDataCache(tensor.GetPhyAddr(), site);
}

template <class T>
T ReadGmByPassDCache(T* address, emu::Site site = emu::Site::Here()) {
  emu::ReachGlobal({address, sizeof(T), StoredAs<T>(), emu::GlobalElement::Use::kRead, false},
                   site);
  return *address;
}

template <class T>
void WriteGmByPassDCache(T* address, T value, emu::Site site = emu::Site::Here()) {
  emu::ReachGlobal({address, sizeof(T), StoredAs<T>(), emu::GlobalElement::Use::kWrite, false},
                   site);
  *address = value;
}

// The scalar unit's accesses finish in order here, so there is nothing to wait for.
enum class MemDsbT : uint8_t { ALL, DDR, UB, SEQ };

template <MemDsbT>
void DataSyncBarrier() {}

// Only hints. The emulator has no instruction cache.
inline void ICachePreLoad(int64_t /*length*/) {}
inline int64_t GetICachePreloadStatus() { return 0; }

}  // namespace AscendC

inline void icache_preload(int64_t /*length*/) {}
