#include "vector_math.h"

#include <math.h>
#include <string.h>

#include "emulator/float16.h"
#include "number_formats.h"

namespace emu {
namespace {

using Kind = Elementwise::Kind;

double RoundToInteger(double value, Rounding rounding) {
  switch (rounding) {
    case Rounding::kFloor:
      return floor(value);
    case Rounding::kCeil:
      return ceil(value);
    case Rounding::kNearestAway:
      return round(value);
    case Rounding::kTrunc:
      return trunc(value);
    case Rounding::kOdd:
      return value == trunc(value) ? value : 2 * floor(value / 2) + 1;
    default:
      return nearbyint(value);
  }
}

// Rounds to a value that the floating-point `type` has.
float RoundToType(double value, Element type, Rounding rounding) {
  if (value == 0 || !isfinite(value)) return value;
  const int fraction_bits = type == Element::kHalf ? 10 : type == Element::kBfloat16 ? 7 : 23;
  const int most_exponent = type == Element::kHalf ? 15 : 127;
  const double step = ldexp(1, fmax(ilogb(value), 1 - most_exponent) - fraction_bits);
  const double rounded = RoundToInteger(value / step, rounding) * step;
  const double largest = ldexp(2 - ldexp(1, -fraction_bits), most_exponent);
  if (fabs(rounded) <= largest) return rounded;
  const bool inwards = rounding == Rounding::kTrunc || rounding == Rounding::kOdd ||
                       rounding == (value > 0 ? Rounding::kFloor : Rounding::kCeil);
  return copysign(inwards ? largest : INFINITY, value);
}

// Stores element `index`. An integer type saturates, and takes NaN as 0.
void StoreRounded(double value, Element type, Rounding rounding, uint8_t* dst, uint64_t index) {
  if (IsFloating(type)) {
    const float rounded = RoundToType(value, type, rounding);
    return StoreAs(type, &rounded, 1, dst + index * BytesOf(type));
  }
  const int64_t most = (uint64_t{1} << (BitsOf(type) - !IsUnsigned(type))) - 1;
  const int64_t least = IsUnsigned(type) ? 0 : -most - 1;
  const double rounded = isnan(value) ? 0 : RoundToInteger(value, rounding);
  StoreInteger(type,
               rounded >= most    ? most
               : rounded <= least ? least
                                  : int64_t(rounded),
               dst, index);
}

// Keeps a trace of the bits that a double lacks, so that rounding it to a float is still right.
double ToOddDouble(int64_t value) {
  constexpr int64_t kExact = int64_t{1} << 53, kLost = 0x7FF;
  const bool exact = (value > -kExact && value < kExact) || !(value & kLost);
  return exact ? value : (value & ~kLost) | (kLost + 1);
}

void Cast(const Elementwise& operation, uint64_t count, uint8_t* dst, const uint8_t* src) {
  const Element to = operation.dst_type, from = operation.src_type;
  const bool scales = from == Element::kInt32 && to == Element::kHalf;
  float values[kMostLanes];
  LoadAs(from, src, count, values);
  if (IsFloating(to) && to != from && !scales && operation.rounding <= Rounding::kNearestEven) {
    return StoreAs(to, values, count, dst);
  }
  const double scale = scales ? HalfFormat::Decode(operation.scalar) : 1;
  double exact[kMostLanes];
  for (uint64_t i = 0; i < count; ++i) {
    exact[i] = IsFloating(from) ? values[i] : ToOddDouble(LoadInteger(from, src, i)) * scale;
    // From float to float it rounds to an integer, and never gives -0.
    if (to == from) exact[i] = RoundToInteger(exact[i], operation.rounding) + 0.0;
  }
  for (uint64_t i = 0; i < count; ++i) StoreRounded(exact[i], to, operation.rounding, dst, i);
}

// Reciprocal and Rsqrt are estimates. They look up the middle of the interval that the leading bits
// of the fraction select, and give 9 bits. That reproduces the reference's examples.
double MiddleOfInterval(float value, int fraction_bits) {
  if (value == 0 || !isfinite(value)) return value;
  const double step = ldexp(1, ilogb(value) - fraction_bits);
  return copysign((floor(fabs(value) / step) + 0.5) * step, value);
}

float ToNineBits(double value) {
  if (value == 0 || !isfinite(value)) return value;
  const double step = ldexp(1, ilogb(value) - 8);
  return round(value / step) * step;
}

float Relu(float x) { return Larger(x, 0); }
float Swish(float x, float beta) { return x / (1 + expf(-beta * x)); }
// The approximation by tanh, written as a sigmoid.
float Gelu(float x) { return Swish(x, 1.5957691f * (1 + 0.044715f * x * x)); }

float ScalarOf(const Elementwise& operation) {
  float scalar;
  LoadAs(operation.kind == Kind::kSwiGLU ? Element::kFloat : operation.src_type,
         reinterpret_cast<const uint8_t*>(&operation.scalar), 1, &scalar);
  return scalar;
}

void ComputeFloats(const Elementwise& operation, uint64_t first, uint64_t count, uint8_t* dst,
                   const uint8_t* a, const uint8_t* b) {
  const Element to = operation.dst_type, from = operation.src_type;
  const float scalar = ScalarOf(operation);
  float x[kMostLanes], y[kMostLanes], old[kMostLanes];
  if (a) LoadAs(from, a, count, x);
  if (b) LoadAs(from, b, count, y);
  // A compound instruction rounds between its steps.
  const auto round_to = [&](Element type) {
    if (type == Element::kFloat) return;
    uint8_t rounded[kMostLanes * 2];
    StoreAs(type, x, count, rounded);
    LoadAs(type, rounded, count, x);
  };
#define EMU_EACH(value) \
  for (uint64_t i = 0; i < count; ++i) x[i] = (value)
  switch (operation.kind) {
      // clang-format off
    case Kind::kAdd: EMU_EACH(x[i] + y[i]); break;
    case Kind::kSub: EMU_EACH(x[i] - y[i]); break;
    case Kind::kMul: case Kind::kMulCast: EMU_EACH(x[i] * y[i]); break;
    case Kind::kDiv: EMU_EACH(x[i] / y[i]); break;
    case Kind::kMax: EMU_EACH(Larger(x[i], y[i])); break;
    case Kind::kMin: EMU_EACH(Smaller(x[i], y[i])); break;
    case Kind::kAddRelu: case Kind::kAddReluCast: EMU_EACH(Relu(x[i] + y[i])); break;
    case Kind::kSubRelu: case Kind::kSubReluCast: EMU_EACH(Relu(x[i] - y[i])); break;
    case Kind::kAdds: EMU_EACH(x[i] + scalar); break;
    case Kind::kMuls: EMU_EACH(x[i] * scalar); break;
    case Kind::kSubs: EMU_EACH(x[i] - scalar); break;
    case Kind::kSubsOfScalar: EMU_EACH(scalar - x[i]); break;
    case Kind::kDivs: EMU_EACH(x[i] / scalar); break;
    case Kind::kDivsOfScalar: EMU_EACH(scalar / x[i]); break;
    case Kind::kMaxs: EMU_EACH(Larger(x[i], scalar)); break;
    case Kind::kMins: EMU_EACH(Smaller(x[i], scalar)); break;
    case Kind::kLeakyRelu: EMU_EACH(x[i] < 0 ? x[i] * scalar : x[i]); break;
    case Kind::kRelu: EMU_EACH(Relu(x[i])); break;
    case Kind::kAbs: EMU_EACH(fabsf(x[i])); break;
    case Kind::kExp: EMU_EACH(expf(x[i])); break;
    case Kind::kLn: EMU_EACH(logf(x[i])); break;
    case Kind::kSqrt: EMU_EACH(sqrtf(x[i])); break;
    case Kind::kRsqrt: EMU_EACH(ToNineBits(1 / sqrt(MiddleOfInterval(x[i], 7)))); break;
    case Kind::kReciprocal: EMU_EACH(ToNineBits(1 / MiddleOfInterval(x[i], 8))); break;
    case Kind::kCreateVecIndex: EMU_EACH(scalar + (first + i)); break;
    case Kind::kSigmoid: EMU_EACH(1 / (1 + expf(-x[i]))); break;
    case Kind::kSilu: EMU_EACH(Swish(x[i], 1)); break;
    case Kind::kSwish: EMU_EACH(Swish(x[i], scalar)); break;
    case Kind::kSwiGLU: EMU_EACH(x[i] * Swish(y[i], scalar)); break;
    case Kind::kGelu: EMU_EACH(Gelu(x[i])); break;
    case Kind::kFasterGelu: EMU_EACH(Swish(x[i], 1.702f)); break;
    case Kind::kGeGLU: EMU_EACH(x[i] * Gelu(y[i])); break;
    case Kind::kTanh: EMU_EACH(tanhf(x[i])); break;
    case Kind::kErf: EMU_EACH(erff(x[i])); break;
    case Kind::kSin: EMU_EACH(sinf(x[i])); break;
    case Kind::kCos: EMU_EACH(cosf(x[i])); break;
    case Kind::kFloor: EMU_EACH(floorf(x[i])); break;
    case Kind::kCeil: EMU_EACH(ceilf(x[i])); break;
    case Kind::kRound: EMU_EACH(nearbyintf(x[i])); break;
    case Kind::kTrunc: EMU_EACH(truncf(x[i])); break;
    case Kind::kSign: EMU_EACH((x[i] > 0) - (x[i] < 0)); break;
    case Kind::kPower: EMU_EACH(powf(x[i], y[i])); break;
    case Kind::kPowerByScalar: EMU_EACH(powf(x[i], scalar)); break;
    case Kind::kPowerOfScalar: EMU_EACH(powf(scalar, x[i])); break;
    // clang-format on
    case Kind::kAxpy:
    case Kind::kMulAddDst:
      LoadAs(to, dst, count, old);
      EMU_EACH(x[i] * (b ? y[i] : scalar));
      round_to(to);
      EMU_EACH(x[i] + old[i]);
      break;
    case Kind::kFusedMulAdd:
    case Kind::kMulAddRelu:
      LoadAs(to, dst, count, old);
      EMU_EACH(x[i] * old[i]);
      round_to(to);
      EMU_EACH(x[i] + y[i]);
      if (operation.kind == Kind::kMulAddRelu) EMU_EACH(Relu(x[i]));
      break;
    default:
      __builtin_trap();  // The intrinsics refuse floating-point types for the other kinds.
  }
#undef EMU_EACH
  if (IsFloating(to)) return StoreAs(to, x, count, dst);
  round_to(from);
  for (uint64_t i = 0; i < count; ++i) StoreRounded(x[i], to, Rounding::kNearestEven, dst, i);
}

// The result wraps around when it is stored. `y` is the scalar for the kinds that have one.
int64_t IntegerResult(const Elementwise& operation, int64_t x, int64_t y) {
  const auto clamp = [](int64_t value, int64_t most) {
    return value < 0 ? 0 : value > most ? most : value;
  };
  const uint64_t sign =
      IsUnsigned(operation.src_type) ? 0 : uint64_t{1} << (BitsOf(operation.src_type) - 1);
  switch (operation.kind) {
      // clang-format off
    case Kind::kAdd: case Kind::kAdds: case Kind::kCreateVecIndex: return x + y;
    case Kind::kSub: return x - y;
    case Kind::kMul: case Kind::kMuls: return x * y;
    case Kind::kMax: case Kind::kMaxs: return x > y ? x : y;
    case Kind::kMin: case Kind::kMins: return x < y ? x : y;
    case Kind::kAnd: return x & y;
    case Kind::kOr: return x | y;
    case Kind::kNot: return ~x;
    case Kind::kRelu: return x > 0 ? x : 0;
    case Kind::kAddRelu: return clamp(int16_t(x + y), INT16_MAX);
    case Kind::kSubRelu: return clamp(int16_t(x - y), INT16_MAX);
    case Kind::kAddReluCast: return clamp(x + y, INT8_MAX);
    case Kind::kSubReluCast: return clamp(x - y, INT8_MAX);
    // clang-format on
    case Kind::kShiftLeft:  // A signed element keeps its sign bit.
      return (uint64_t(x) << y & ~sign) | (x & sign);
    case Kind::kShiftRight:
      return (x >> y) + (operation.rounding != Rounding::kNone && y ? x >> (y - 1) & 1 : 0);
    default:
      __builtin_trap();  // The intrinsics refuse integer types for the other kinds.
  }
}

void ComputeIntegers(const Elementwise& operation, uint64_t first, uint64_t count, uint8_t* dst,
                     const uint8_t* a, const uint8_t* b) {
  const Element from = operation.src_type;
  // Split-K kernels add whole tiles of these, so they have a loop of their own.
  if (operation.kind == Kind::kAdd && from == Element::kInt32) {
    for (uint64_t at = 0; at < count * sizeof(uint32_t); at += sizeof(uint32_t)) {
      uint32_t x, y;
      memcpy(&x, a + at, sizeof x);
      memcpy(&y, b + at, sizeof y);
      x += y;
      memcpy(dst + at, &x, sizeof x);
    }
    return;
  }
  const int64_t scalar = LoadInteger(from, reinterpret_cast<const uint8_t*>(&operation.scalar), 0);
  for (uint64_t i = 0; i < count; ++i) {
    const int64_t x = a ? LoadInteger(from, a, i) : first + i;
    const int64_t y = b ? LoadInteger(from, b, i) : scalar;
    StoreInteger(operation.dst_type, IntegerResult(operation, x, y), dst, i);
  }
}

}  // namespace

void Compute(const Elementwise& operation, uint64_t first, uint64_t count, uint8_t* dst,
             const uint8_t* a, const uint8_t* b) {
  const uint64_t size = BytesOf(operation.dst_type);
  if (operation.kind == Kind::kCopy) {
    memmove(dst, a, count * size);
  } else if (operation.kind == Kind::kDuplicate) {
    const uint32_t word = size == 2 ? operation.scalar * 0x10001 : operation.scalar;
    uint32_t words[kMostLanes / 2];
    for (uint32_t& each : words) each = word;
    memcpy(dst, words, count * size);
  } else if (operation.kind == Kind::kCast) {
    Cast(operation, count, dst, a);
  } else if (IsFloating(operation.src_type)) {
    ComputeFloats(operation, first, count, dst, a, b);
  } else {
    ComputeIntegers(operation, first, count, dst, a, b);
  }
}

uint64_t ConvertScalar(float value, Element type, Rounding rounding) {
  uint64_t bits = 0;
  StoreRounded(value, type, rounding, reinterpret_cast<uint8_t*>(&bits), 0);
  return bits;
}

}  // namespace emu
