#include "number_formats.h"

#include <cmath>
#include <cstring>
#include <vector>

#include "emulator/float16.h"

namespace emu {
namespace {

// The value of each of the 65,536 bit patterns.
template <class Format>
const float* TableOf() {
  static const std::vector<float> table = [] {
    std::vector<float> values(1 << 16);
    for (uint32_t bits = 0; bits < values.size(); ++bits) values[bits] = Format::Decode(bits);
    return values;
  }();
  return table.data();
}

// fp4 has only finite values, and e4m3 no infinity.
float DecodeMinifloat(Element type, int bits) {
  const int fraction_bits = type == Element::kE4m3 ? 3 : type == Element::kE2m1 ? 1 : 2;
  const int bias = type == Element::kE4m3 ? 7 : type == Element::kE5m2 ? 15 : 1;
  const int sign = 1 << (BitsOf(type) - 1), rest = bits & (sign - 1), one = 1 << fraction_bits;
  const int exponent = rest / one, fraction = rest % one;
  float value = exponent ? std::ldexp(float(one + fraction), exponent - bias - fraction_bits)
                         : std::ldexp(float(fraction), 1 - bias - fraction_bits);
  if (type == Element::kE4m3 && rest == 127) value = NAN;
  if (type == Element::kE5m2 && exponent == 31) value = fraction ? NAN : INFINITY;
  return bits & sign ? -value : value;
}

template <class T>
T Load(const uint8_t* src, uint64_t index) {
  T value;
  std::memcpy(&value, src + index * sizeof value, sizeof value);
  return value;
}

template <class T>
void Store(T value, uint8_t* dst, uint64_t index) {
  std::memcpy(dst + index * sizeof value, &value, sizeof value);
}

}  // namespace

const float* MinifloatTable(Element type) {
  constexpr int kFirst = static_cast<int>(Element::kE4m3), kTypes = 4, kPatterns = 256;
  static const std::vector<float> tables = [] {
    std::vector<float> values(kTypes * kPatterns);
    for (int i = 0; i < kTypes * kPatterns; ++i) {
      values[i] = DecodeMinifloat(static_cast<Element>(kFirst + i / kPatterns), i % kPatterns);
    }
    return values;
  }();
  return tables.data() + (static_cast<int>(type) - kFirst) * kPatterns;
}

// It is the exponent of a bf16, but that 0 stands for 2^-127, and 255 for NaN.
float DecodeScale(uint8_t bits) {
  if (bits == 0 || bits == 255) return bits ? NAN : 0x1p-127f;
  return Bfloat16Format::Decode(bits << 7);
}

void StoreAs(Element type, const float* values, uint64_t count, uint8_t* dst) {
  if (BytesOf(type) == sizeof(float)) {
    std::memcpy(dst, values, count * sizeof(float));
  } else if (type == Element::kHalf) {
    for (uint64_t i = 0; i < count; ++i) Store(HalfFormat::Encode(values[i]), dst, i);
  } else {
    for (uint64_t i = 0; i < count; ++i) Store(Bfloat16Format::Encode(values[i]), dst, i);
  }
}

void LoadAs(Element type, const uint8_t* src, uint64_t count, float* values) {
  if (type == Element::kFloat) {
    std::memcpy(values, src, count * sizeof(float));
  } else if (IsFloating(type)) {
    const float* table = type == Element::kHalf ? TableOf<HalfFormat>() : TableOf<Bfloat16Format>();
    for (uint64_t i = 0; i < count; ++i) values[i] = table[Load<uint16_t>(src, i)];
  } else if (type == Element::kInt32) {
    for (uint64_t i = 0; i < count; ++i) values[i] = Load<int32_t>(src, i);
  } else if (type == Element::kUint64) {
    for (uint64_t i = 0; i < count; ++i) values[i] = Load<uint64_t>(src, i);
  } else {
    for (uint64_t i = 0; i < count; ++i) values[i] = LoadInteger(type, src, i);
  }
}

int64_t LoadInteger(Element type, const uint8_t* src, uint64_t index) {
  switch (type) {
    case Element::kInt4: {
      const int nibble = src[index / 2] >> index % 2 * 4;
      return (nibble & 7) - (nibble & 8);
    }
    case Element::kInt8:
      return Load<int8_t>(src, index);
    case Element::kUint8:
      return Load<uint8_t>(src, index);
    case Element::kInt16:
      return Load<int16_t>(src, index);
    case Element::kUint16:
      return Load<uint16_t>(src, index);
    case Element::kInt32:
      return Load<int32_t>(src, index);
    case Element::kUint32:
      return Load<uint32_t>(src, index);
    default:
      return Load<int64_t>(src, index);
  }
}

void StoreInteger(Element type, int64_t value, uint8_t* dst, uint64_t index) {
  switch (BitsOf(type)) {
    case 4: {
      const int shift = index % 2 * 4;
      dst[index / 2] = (dst[index / 2] & 0xF0 >> shift) | (value & 15) << shift;
      return;
    }
    case 8:
      return Store<uint8_t>(value, dst, index);
    case 16:
      return Store<uint16_t>(value, dst, index);
    case 32:
      return Store<uint32_t>(value, dst, index);
    default:
      return Store(value, dst, index);
  }
}

}  // namespace emu
