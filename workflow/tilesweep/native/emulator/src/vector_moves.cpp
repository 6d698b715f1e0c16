// The instructions that move elements within UB, and don't change them.
#include <string.h>

#include "vector_run.h"

namespace emu {

void Run(const GatherByOffsets& gather, VectorAccess& ub) {
  ub.CheckAligned(gather.dst.place);
  ub.CheckAligned(gather.offsets);
  const uint64_t size = gather.element_bytes;
  RepeatData data;
  for (uint64_t repeat = 0; repeat < gather.repeats.count; ++repeat) {
    const LaneSet lanes = ActiveLanes(gather.repeats, repeat);
    for (uint64_t lane = 0; lane < gather.repeats.lanes; ++lane) {
      if (!(lanes >> lane & 1)) continue;
      uint32_t offset;
      const uint64_t at = (repeat * gather.repeats.lanes + lane) * sizeof offset;
      memcpy(&offset, ub.Read(gather.offsets, at, sizeof offset), sizeof offset);
      if ((gather.src.offset + offset) % size) ub.Misuse("a gathered element is not aligned");
      memcpy(data.bytes + lane * size, ub.Read(gather.src, offset, size), size);
    }
    ub.Write(gather.dst, 8 * size, repeat, lanes, data);
  }
}

void Run(const GatherByBits& gather, VectorAccess& ub) {
  ub.CheckAligned(gather.dst);
  ub.CheckAligned(gather.src.place);
  ub.CheckAligned(gather.bits.place);
  const uint64_t size = gather.element_bytes, block_elements = kBlockBytes / size;
  uint64_t kept = 0;
  for (uint64_t repeat = 0; repeat < gather.repeats; ++repeat) {
    for (uint64_t first = 0; first < gather.elements; first += block_elements) {
      const uint64_t left = gather.elements - first;
      const uint64_t count = left < block_elements ? left : block_elements;
      uint16_t bits = gather.fixed_bits * 0x1111;
      if (!gather.fixed_bits) {
        const uint64_t at = repeat * gather.bits.repeat_stride + first / 8, bytes = (count + 7) / 8;
        memcpy(&bits, ub.Read(gather.bits.place, at, bytes), bytes);
      }
      const uint64_t offset =
          repeat * gather.src.repeat_stride + first / block_elements * gather.src.block_stride;
      const uint8_t* src = ub.Read(gather.src.place, offset, count * size);
      for (uint64_t i = 0; i < count; ++i) {
        if (bits >> i & 1) memmove(ub.Write(gather.dst, kept++ * size, size), src + i * size, size);
      }
    }
  }
  gather.registers->gathered_count = {true, kept};
}

void Run(const Broadcast& broadcast, VectorAccess& ub) {
  ub.CheckAligned(broadcast.dst.place);
  ub.CheckAligned(broadcast.src);
  if (broadcast.dst.place.offset == broadcast.src.offset) ub.Misuse("Brcb can't work in place");
  const uint64_t size = broadcast.element_bytes;
  RepeatData data;
  for (uint64_t repeat = 0; repeat < broadcast.repeats; ++repeat) {
    const uint8_t* src = ub.Read(broadcast.src, repeat * 8 * size, 8 * size);
    for (uint64_t at = 0; at < sizeof data.bytes; at += size) {
      memcpy(data.bytes + at, src + at / kBlockBytes * size, size);
    }
    ub.Write(broadcast.dst, 8 * kBlockBytes, repeat, FirstLanes(8), data);
  }
}

void Run(const TransposeBlocks& transpose, VectorAccess& ub) {
  const uint64_t size = transpose.element_bytes, row_bytes = size == 1 ? kSide : kBlockBytes;
  const uint64_t src_half = size == 1 && transpose.src_high_half ? kSide : 0;
  const uint64_t dst_half = size == 1 && transpose.dst_high_half ? kSide : 0;
  for (uint64_t repeat = 0; repeat < transpose.repeats; ++repeat) {
    // A lone repeat starts one stride on, as the reference says.
    const uint64_t strides = transpose.repeats == 1 ? 1 : repeat;
    const auto block = [&](uint64_t address) {
      const Local place = ub.From(address);
      ub.CheckAligned(place);
      return place;
    };
    uint8_t columns[kFractalBytes];
    for (uint64_t row = 0; row < kSide; ++row) {
      const uint8_t* src =
          ub.Read(block(transpose.src[row] + strides * transpose.src_stride), src_half, row_bytes);
      for (uint64_t at = 0; at < row_bytes; at += size) {
        memcpy(columns + at * kSide + row * size, src + at, size);
      }
    }
    for (uint64_t row = 0; row < kSide; ++row) {
      memcpy(
          ub.Write(block(transpose.dst[row] + strides * transpose.dst_stride), dst_half, row_bytes),
          columns + row * row_bytes, row_bytes);
    }
  }
}

void Run(const Rearrange& rearrange, VectorAccess& ub) {
  ub.CheckAligned(rearrange.dst);
  ub.CheckAligned(rearrange.src);
  const uint64_t size = rearrange.element_bytes;
  const uint32_t *sizes = rearrange.sizes, *strides = rearrange.src_strides;
  uint64_t dst_elements = 1, src_elements = 1;
  for (int axis = 0; axis < 3; ++axis) {
    dst_elements *= sizes[axis];
    src_elements += (sizes[axis] - uint64_t{1}) * strides[axis];
  }
  // In this order, any overlap of the two is reported.
  uint8_t* dst = ub.Write(rearrange.dst, 0, dst_elements * size);
  const uint8_t* src = ub.Read(rearrange.src, 0, src_elements * size);
  for (uint64_t i = 0; i < sizes[0]; ++i) {
    for (uint64_t j = 0; j < sizes[1]; ++j) {
      for (uint64_t k = 0; k < sizes[2]; ++k, dst += size) {
        memcpy(dst, src + (i * strides[0] + j * strides[1] + k * strides[2]) * size, size);
      }
    }
  }
}

void Run(const SpoilScratch& spoil, VectorAccess& ub) {
  ub.CheckAligned(spoil.place);
  ub.Spoil(spoil.place, spoil.place.end - spoil.place.offset);
}

}  // namespace emu
