// The cube unit, and the way from L0C to global memory.
#pragma once

#include "ascendc/tensor.h"
#include "emulator/runtime.h"

// clang-format off
enum QuantMode_t {
  NoQuant, F322F16, F322BF16, DEQF16, VDEQF16, QF322B8_PRE, VQF322B8_PRE, REQ8, VREQ8,
  QF322F16_PRE, VQF322F16_PRE, QF322BF16_PRE, VQF322BF16_PRE, QS322BF16_PRE, VQS322BF16_PRE,
  QF322F32_PRE, VQF322F32_PRE
};
// clang-format on

namespace AscendC {

struct MmadParams {
  uint16_t m = 0;
  uint16_t n = 0;
  uint16_t k = 0;
  uint8_t unitFlag = 0;
  bool cmatrixSource = false;
  bool cmatrixInitVal = true;
  bool kDirectionAlign = false;  // Matters for float inputs only.
  bool disableGemv = false;      // Matters on the 950 only.
};

template <class T>
using Accumulator = std::conditional_t<std::is_same_v<T, int8_t>, int32_t, float>;

template <class T>
emu::Mmad DescribeMmad(const LocalTensor<Accumulator<T>>& c, const LocalTensor<T>& a,
                       const LocalTensor<T>& b, const MmadParams& params, emu::Site site) {
  static_assert(!std::is_same_v<T, int32_t>, "Mmad doesn't multiply int32_t");
  if (params.m > 4095 || params.n > 4095 || params.k > 4095) {
    emu::Misuse("Mmad takes m, n and k up to 4095", site);
  }
  using Order = emu::Mmad::Order;
  constexpr bool k950 = __NPU_ARCH__ == 3510;
  const Order order = params.m == 1 && !(k950 && params.disableGemv) ? Order::kVector
                      : k950                                         ? Order::kAlongM
                      : params.kDirectionAlign                       ? Order::kAlongPaddedK
                                                                     : Order::kAlongK;
  return {c.Place(), a.Place(), b.Place(), ElementOf<T>(),         params.m,
          params.n,  params.k,  order,     !params.cmatrixInitVal, params.unitFlag};
}

template <class T>
void Mmad(const LocalTensor<Accumulator<T>>& c, const LocalTensor<T>& a, const LocalTensor<T>& b,
          const MmadParams& params, emu::Site site = emu::Site::Here()) {
  if (params.cmatrixSource) emu::Unsupported("Mmad with a bias that is not an argument", site);
  emu::Issue(DescribeMmad(c, a, b, params, site), site);
}

// As in AscendC, cmatrixSource is ignored, and cmatrixInitVal starts C at zero even with a bias.
template <class T>
void Mmad(const LocalTensor<Accumulator<T>>& c, const LocalTensor<T>& a, const LocalTensor<T>& b,
          const LocalTensor<Accumulator<T>>& bias, const MmadParams& params,
          emu::Site site = emu::Site::Here()) {
  if (bias.Place().buffer == emu::Buffer::kL0C) emu::Unsupported("Mmad with a bias in L0C", site);
  emu::Mmad mmad = DescribeMmad(c, a, b, params, site);
  mmad.biased = !params.cmatrixInitVal;
  mmad.bias = bias.Place();
  emu::Issue(mmad, site);
}

inline void SetHF32Mode(bool on, emu::Site site = emu::Site::Here()) {
  if (on) emu::Unsupported("HF32", site);
}

// It sets the order in which Mmad produces its fractals, which changes no result.
inline void SetMMLayoutTransform(bool) {}

enum class CO2Layout : uint8_t { NZ, ROW_MAJOR };

struct FixpipeConfig {
  CO2Layout format;
  bool isToUB = false;
};

inline constexpr FixpipeConfig CFG_NZ{CO2Layout::NZ};
inline constexpr FixpipeConfig CFG_ROW_MAJOR{CO2Layout::ROW_MAJOR};

struct FixpipeFields {
  uint16_t nSize = 0;
  uint16_t mSize = 0;
  uint16_t srcStride = 0;
  uint32_t dstStride = 0;
  QuantMode_t quantPre = NoQuant;
  uint8_t unitFlag = 0;
};

template <class T, class U>
void IssueFixpipe(const GlobalTensor<T>& dst, const LocalTensor<U>& src,
                  const FixpipeFields& params, bool relu, emu::Site site) {
  static_assert(std::is_same_v<T, U> || (std::is_same_v<U, float> && sizeof(T) == 2),
                "The emulator's Fixpipe casts float to 16 bits, and doesn't quantise");
  constexpr QuantMode_t kCast = std::is_same_v<T, half>         ? F322F16
                                : std::is_same_v<T, bfloat16_t> ? F322BF16
                                                                : NoQuant;
  if (params.quantPre != kCast) emu::Misuse("Fixpipe's quantPre must fit the output type", site);
  if (params.nSize > 4095 || params.mSize > 8192) {
    emu::Misuse("Fixpipe takes nSize up to 4095 and mSize up to 8192", site);
  }
  if (relu && !std::is_same_v<U, float>) emu::Unsupported("ReLU of integers", site);
  emu::Issue(emu::Fixpipe{dst.GetPhyAddr(), src.Place(), ElementOf<T>(), params.mSize, params.nSize,
                          params.dstStride * sizeof(T), params.srcStride * emu::kSide * sizeof(U),
                          relu, params.unitFlag},
             site);
}

struct FixpipeParamsV220 : FixpipeFields {
  uint16_t ndNum = 1;
  bool reluEn = false;
};

template <class T, class U, const FixpipeConfig& kConfig = CFG_ROW_MAJOR>
void Fixpipe(const GlobalTensor<T>& dst, const LocalTensor<U>& src, const FixpipeParamsV220& params,
             emu::Site site = emu::Site::Here()) {
  static_assert(kConfig.format == CO2Layout::ROW_MAJOR, "The emulator writes row-major only");
  if (params.ndNum != 1) emu::Unsupported("Fixpipe with ndNum other than 1", site);
  IssueFixpipe(dst, src, params, params.reluEn, site);
}

struct DataCopyCO12DstParams : FixpipeFields {
  uint8_t reluPre = 0;
  bool nz2ndEn = false;
};

inline void SetFixpipeNz2ndFlag(uint16_t matrices, uint16_t /*src stride*/,
                                uint32_t /*dst stride*/) {
  emu::CoreRegisters().nz2nd_matrices = matrices;
}

template <class T, class U>
void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<U>& src,
              const DataCopyCO12DstParams& params, emu::Site site = emu::Site::Here()) {
  if (!params.nz2ndEn || emu::CoreRegisters().nz2nd_matrices != 1 || params.reluPre > 1) {
    emu::Unsupported("DataCopy from L0C, except with nz2ndEn and SetFixpipeNz2ndFlag(1, ...)",
                     site);
  }
  IssueFixpipe(dst, src, params, params.reluPre, site);
}

}  // namespace AscendC
