// The Matmul object's rules. CANN checks most of them only in its CPU debug builds.
// Each function returns what is wrong, or null.
#pragma once

#include "kernel_tiling/kernel_tiling.h"
#include "lib/matmul/config.h"
#include "lib/matmul/input.h"

namespace AscendC::MatmulParts {

// The real object has these as constants too.
constexpr int64_t kL1Bytes = 512 << 10, kL0Bytes = 64 << 10;
constexpr int64_t kL0CBytes = __NPU_ARCH__ == 3510 ? 256 << 10 : 128 << 10;
constexpr int64_t kBiasTableBytes = __NPU_ARCH__ == 3510 ? 4096 : 1024;

constexpr bool IsBasicBlock(const MatmulConfig& config) {
  return config.doBasicBlock || config.doSpecialBasicBlock;
}

// L0A and L0B share their flags, so they have two buffers only if both ask for two.
inline int L0Buffers(const TCubeTiling& t) { return t.dbL0A == 2 && t.dbL0B == 2 ? 2 : 1; }

constexpr const char* UnemulatedOption(const MatmulConfig& config) {
  if (config.doSpecialMDL) return "Matmul's SpecialMDL template";
  if (config.intraBlockPartSum) return "Matmul with intraBlockPartSum";
  if (config.isNBatch) return "Matmul with isNBatch";
  if (config.enVecND2NZ) return "Matmul with enVecND2NZ";
  if (config.enableMixDualMaster) return "Matmul with enableMixDualMaster";
  if (config.enableKdimReorderLoad) return "Matmul with enableKdimReorderLoad";
  if (config.enableL1BankConflictOptimise) return "Matmul with enableL1BankConflictOptimise";
  if (config.doMTE2Preload) return "Matmul with doMTE2Preload";
  if (config.scheduleType != ScheduleType::INNER_PRODUCT) return "Matmul with OUTER_PRODUCT";
  if (config.doNorm + config.doMultiDataLoad + config.doIBShareNorm + IsBasicBlock(config) != 1) {
    return "a MatmulConfig that doesn't choose exactly one template";
  }
  const bool has_base = config.basicM || config.basicN || config.basicK;
  const bool has_shape = config.singleCoreM || config.singleCoreN || config.singleCoreK;
  if ((has_base && !IsBasicBlock(config)) || (has_shape && !config.doSpecialBasicBlock)) {
    return "Matmul with a constant tiling";
  }
  return nullptr;
}

template <class A, class B, class C, class Bias>
constexpr const char* UnemulatedOperand(const MatmulConfig& config) {
  constexpr auto kGm = TPosition::GM;
  if (A::pos != kGm || B::pos != kGm || C::pos != kGm || Bias::pos != kGm) {
    return "a Matmul operand outside global memory";
  }
  if (A::format > CubeFormat::NZ || B::format > CubeFormat::NZ) {
    return "a Matmul input in another format than ND or NZ";
  }
  if (C::format != CubeFormat::ND) return "a Matmul output in another format than ND";
  if (A::layout != LayoutMode::NONE || B::layout != LayoutMode::NONE) return "batched Matmul";
  if ((A::ibShare || B::ibShare) && !config.doIBShareNorm) {
    return "an ibShare operand outside Matmul's IBShare template";
  }
  return nullptr;
}

inline const char* BrokenRange(const TCubeTiling& t) {
  for (const int32_t value : {t.baseM, t.baseN, t.baseK}) {
    if (value <= 0 || value % kSide)
      return "baseM, baseN and baseK must be positive multiples of 16";
  }
  for (const int32_t value : {t.stepM, t.stepN, t.depthA1, t.depthB1}) {
    if (value <= 0) return "stepM, stepN, depthA1 and depthB1 must be positive";
  }
  for (const int32_t value : {t.dbL0A, t.dbL0B, t.dbL0C}) {
    if (value != 1 && value != 2) return "dbL0A, dbL0B and dbL0C must be 1 or 2";
  }
  for (const int32_t value : {t.isBias, t.iterateOrder}) {
    if (value != 0 && value != 1) return "isBias and iterateOrder must be 0 or 1";
  }
  return nullptr;
}

inline const char* BrokenSize(const TCubeTiling& t, int64_t bias_bytes) {
  // In doubles, which can't overflow.
  const double m = t.baseM, n = t.baseN, k_bytes = t.baseK * 2.0;
  if (m * k_bytes * L0Buffers(t) > kL0Bytes) return "the tiles of baseM x baseK don't fit in L0A";
  if (n * k_bytes * L0Buffers(t) > kL0Bytes) return "the tiles of baseN x baseK don't fit in L0B";
  if (m * n * 4 * t.dbL0C > kL0CBytes) return "the tiles of baseM x baseN don't fit in L0C";
  if (t.isBias * n * 4 > kBiasTableBytes) return "a bias of baseN doesn't fit in the bias table";
  if ((m * t.depthA1 + n * t.depthB1) * k_bytes + t.isBias * n * bias_bytes > kL1Bytes) {
    return "depthA1 tiles of A, depthB1 tiles of B and any bias don't fit in L1";
  }
  return nullptr;
}

inline const char* BrokenTiling(const TCubeTiling& t, const MatmulConfig& config,
                                int64_t bias_bytes) {
  if (const char* broken = BrokenRange(t)) return broken;
  if (config.doMultiDataLoad) {
    const auto is_one_or_two = [](int64_t depth, int64_t step, int64_t k_step) {
      return depth == step * k_step || depth == 2 * step * k_step;
    };
    if (!is_one_or_two(t.depthA1, t.stepM, t.stepKa)) {
      return "depthA1 must be stepM * stepKa, or twice that";
    }
    if (!is_one_or_two(t.depthB1, t.stepN, t.stepKb)) {
      return "depthB1 must be stepN * stepKb, or twice that";
    }
  }
  if (IsBasicBlock(config) &&
      (int64_t{config.basicM} != t.baseM || int64_t{config.basicN} != t.baseN ||
       int64_t{config.basicK} != t.baseK)) {
    return "baseM, baseN and baseK must equal the config's basicM, basicN and basicK";
  }
  return BrokenSize(t, bias_bytes);
}

inline const char* BrokenBasicBlock(const Input& a, const Input& b) {
  if (a.outer.size % a.outer.base)
    return "a basic block needs singleCoreM to be a multiple of basicM";
  if (b.outer.size % b.outer.base)
    return "a basic block needs singleCoreN to be a multiple of basicN";
  return nullptr;
}

inline const char* BrokenMdl(const Input& a, const Input& b) {
  const int64_t tiles = a.k.Tiles();
  if (a.outer.step > 1 && a.k.step < tiles) return "stepM must be 1 unless stepKa covers K";
  if (b.outer.step > 1 && b.k.step < tiles) return "stepN must be 1 unless stepKb covers K";
  const auto nest = [](int64_t x, int64_t y) { return x % y == 0 || y % x == 0; };
  if (!nest(CeilDiv(tiles, a.k.step), CeilDiv(tiles, b.k.step))) {
    return "one operand's number of loads along K must divide the other's";
  }
  // Nothing checks this in CANN, whose loop over K then reads past the longer load.
  if (a.k.step < tiles && b.k.step < tiles && !nest(a.k.step, b.k.step)) {
    return "one of stepKa and stepKb must divide the other, or cover K";
  }
  return nullptr;
}

inline const char* BrokenShape(const Input& a, const Input& b, const MatmulConfig& config) {
  if (a.outer.size <= 0 || b.outer.size <= 0 || a.k.size <= 0) {
    return "singleCoreM, singleCoreN and singleCoreK must be positive";
  }
  for (const Input* input : {&a, &b}) {
    if (input->full_outer <= 0 || input->full_k <= 0) return "M, N, Ka and Kb must be positive";
    if (input->nz &&
        (input->full_outer | input->full_k | input->outer.size | input->k.size) % kSide) {
      return "an NZ input's original and single-core shapes must be multiples of 16";
    }
  }
  if (IsBasicBlock(config)) return BrokenBasicBlock(a, b);
  return config.doMultiDataLoad ? BrokenMdl(a, b) : nullptr;
}

}  // namespace AscendC::MatmulParts
