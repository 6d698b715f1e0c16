// What a kernel declares about a Matmul object at compile time.
#pragma once

#include <cstdint>

#include "ascendc/tensor.h"

enum class CubeFormat { ND, NZ, ZN, ZZ, NN, ND_ALIGN, SCALAR, VECTOR, COLUMN_MAJOR };
enum class LayoutMode { NONE, BSNGD, SBNGD, BNGS1S2, NORMAL };
enum class BatchMode { NONE, BATCH_LESS_THAN_L1, BATCH_LARGE_THAN_L1, SINGLE_LARGE_THAN_L1 };
enum class IterateOrder { ORDER_M, ORDER_N, UNDEF };
enum class ScheduleType { INNER_PRODUCT, OUTER_PRODUCT };

// Naming one of the real struct's other fields is a compile error.
struct MatmulConfig {
  bool doNorm = false, doMultiDataLoad = false, doIBShareNorm = false;
  bool doBasicBlock = false, doSpecialBasicBlock = false;
  uint32_t basicM = 0, basicN = 0, basicK = 0;
  uint32_t singleCoreM = 0, singleCoreN = 0, singleCoreK = 0, stepM = 0, stepN = 0;
  bool intrinsicsCheck = false, enUnitFlag = false, enableSetBias = true;
  IterateOrder iterateOrder = IterateOrder::UNDEF;

  // Init refuses these.
  bool doSpecialMDL = false, intraBlockPartSum = false, isNBatch = false, enVecND2NZ = false;
  bool enableMixDualMaster = false, enableKdimReorderLoad = false;
  bool enableL1BankConflictOptimise = false;
  uint32_t doMTE2Preload = 0;
  ScheduleType scheduleType = ScheduleType::INNER_PRODUCT;
};

// The unnamed parameters matter only for batches, quantised weights, clients or older chips.

constexpr MatmulConfig GetNormalConfig(bool long_rows = false, bool batches = false,
                                       bool vector_nd2nz = false,
                                       BatchMode = BatchMode::BATCH_LESS_THAN_L1, bool = true,
                                       IterateOrder order = IterateOrder::UNDEF,
                                       ScheduleType schedule = ScheduleType::INNER_PRODUCT,
                                       bool unit_flag = true, bool dual_master = false) {
  MatmulConfig config;
  config.doNorm = true;
  config.intrinsicsCheck = long_rows;
  config.isNBatch = batches;
  config.enVecND2NZ = vector_nd2nz;
  config.iterateOrder = order;
  config.scheduleType = schedule;
  config.enUnitFlag = unit_flag;
  config.enableMixDualMaster = dual_master;
  return config;
}

constexpr MatmulConfig GetMDLConfig(bool long_rows = false, bool batches = false,
                                    uint32_t preload = 0, bool vector_nd2nz = false, bool = false,
                                    bool = false, bool unit_flag = false, bool = true, bool = true,
                                    bool = false, bool dual_master = false, bool reorder_k = false,
                                    bool split_l1 = false) {
  MatmulConfig config;
  config.doMultiDataLoad = true;
  config.intrinsicsCheck = long_rows;
  config.isNBatch = batches;
  config.doMTE2Preload = preload;
  config.enVecND2NZ = vector_nd2nz;
  config.enUnitFlag = unit_flag;
  config.enableMixDualMaster = dual_master;
  config.enableKdimReorderLoad = reorder_k;
  config.enableL1BankConflictOptimise = split_l1;
  return config;
}

constexpr MatmulConfig GetBasicConfig(uint32_t m, uint32_t n, uint32_t k, bool long_rows = false,
                                      bool batches = false,
                                      BatchMode = BatchMode::BATCH_LESS_THAN_L1) {
  MatmulConfig config;
  config.doBasicBlock = true;
  config.basicM = m;
  config.basicN = n;
  config.basicK = k;
  config.intrinsicsCheck = long_rows;
  config.isNBatch = batches;
  return config;
}

constexpr MatmulConfig GetIBShareNormConfig(bool long_rows = false, bool batches = false,
                                            bool vector_nd2nz = false,
                                            BatchMode = BatchMode::BATCH_LESS_THAN_L1, bool = false,
                                            bool unit_flag = true) {
  MatmulConfig config = GetNormalConfig(long_rows, batches, vector_nd2nz);
  config.doNorm = false;
  config.doIBShareNorm = true;
  config.enUnitFlag = unit_flag;
  return config;
}

inline constexpr MatmulConfig CFG_NORM = GetNormalConfig();
inline constexpr MatmulConfig CFG_MDL = GetMDLConfig();
inline constexpr MatmulConfig MM_CFG_BB = GetBasicConfig(128, 128, 128);
inline constexpr MatmulConfig CFG_IBSHARE_NORM = GetIBShareNormConfig();

namespace AscendC {

template <TPosition kPosition, CubeFormat kFormat, class Element, bool kMayTranspose = false,
          LayoutMode kLayout = LayoutMode::NONE, bool kShared = false>
struct MatmulType {
  using T = Element;
  static constexpr TPosition pos = kPosition;
  static constexpr CubeFormat format = kFormat;
  static constexpr bool isTrans = kMayTranspose;
  static constexpr LayoutMode layout = kLayout;
  static constexpr bool ibShare = kShared;
};

template <TPosition kPosition, TPosition, CubeFormat kFormat, class Element, auto...>
struct MatmulTypeWithScale : MatmulType<kPosition, kFormat, Element> {
  static_assert(sizeof(Element) == 0, "Not emulated: a Matmul object with MX scales");
};

}  // namespace AscendC

namespace matmul = AscendC;
