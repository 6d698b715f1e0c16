// Converts runs of elements to and from float.
#pragma once

#include <cstdint>

#include "emulator/elements.h"

namespace emu {

// Rounds `count` floats to nearest, ties to even, and stores them at `dst`, aligned or not. For the
// 32-bit types it copies their bits. It takes no other integer type.
void StoreAs(Element type, const float* values, uint64_t count, uint8_t* dst);
// Takes every type but fp8 and fp4. Elements of kInt4 start in the low half of `src[0]`.
void LoadAs(Element type, const uint8_t* src, uint64_t count, float* values);

// The value of each bit pattern of an fp8 or fp4 type.
const float* MinifloatTable(Element type);
// The value of an e8m0.
float DecodeScale(uint8_t bits);

// Element `index` of an integer type. One of kUint64 keeps its bits.
int64_t LoadInteger(Element type, const uint8_t* src, uint64_t index);
// Stores the low bits of `value` as element `index`.
void StoreInteger(Element type, int64_t value, uint8_t* dst, uint64_t index);

}  // namespace emu
