// A or B on its way from global memory, through L1, to L0A or L0B.
#pragma once

#include "ascendc/copy.h"
#include "ascendc/load.h"
#include "lib/matmul/ring.h"
#include "lib/matmul/walk.h"

namespace AscendC::MatmulParts {

constexpr int64_t kMaxStride = 65535;

// A and B differ only in their outer axis, which is M or N, and in whether their rows run along K.
// They move as `half`, whichever 16-bit type they have.
class Input {
 public:
  GlobalTensor<half> matrix;
  bool k_major = false, nz = false, splits_long_rows = false;
  // The original shape, which gives the strides.
  int64_t full_outer = 0, full_k = 0;
  Axis outer, k;

  // MDL has one or two buffers, and fills each with one copy of all the steps.
  void InitMdl(const LocalTensor<half>& l1, int64_t depth, int first_event) {
    mdl_ = true;
    l1_ = l1;
    ring_ = {first_event, int(depth / (outer.step * k.step))};
  }

  // Norm copies one base tile at a time. It keeps the first ones, and unless it can keep them all,
  // passes the others through up to two buffers.
  void InitNorm(const LocalTensor<half>& l1, int64_t depth, int first_event) {
    l1_ = l1;
    const bool keeps_all = depth >= outer.step * k.Tiles() && !(depth == 2 && k.Tiles() == 1);
    ring_ = {first_event, keeps_all ? 0 : int(Least(depth, 2))};
    keeper_ = {first_event + 2, 1};
    room_ = depth - ring_.Buffers();
  }

  // Frees the buffer in use, unless it has this tile too.
  void MoveTo(int64_t tile, int64_t k_tile, emu::Site site) {
    tile_ = tile;
    k_tile_ = k_tile;
    const bool stays =
        mdl_ && tile - tile % outer.step == first_ && k_tile - k_tile % k.step == first_k_;
    if (!stays) ring_.Release(site);
  }

  // Brings the tile into L1, unless it is there. Norm keeps `kept_tiles` along the outer axis.
  void Fetch(int64_t kept_tiles, emu::Site site) {
    if (mdl_) {
      if (ring_.Held()) return;
      Select(outer.step, k.step);
      return CopyThroughRing(0, outer.step * k.step, site);
    }
    Select(1, 1);
    const int64_t index = tile_ % kept_tiles * k.Tiles() + k_tile_;
    if (index >= room_) return CopyThroughRing(room_, 1, site);
    current_ = l1_[index * outer.base * k.base];
    if (index < kept_) return;
    if (kept_++ == 0) keeper_.Acquire(site);
    CopyIn(site);
    keeper_.HandOver(site);
  }

  void LoadInto(const LocalTensor<half>& l0, emu::Site site) const {
    const uint64_t outers = CeilDiv(outer.Length(tile_), kSide);
    const uint64_t ks = CeilDiv(k.Length(k_tile_), kSide);
    const uint64_t height = CeilDiv(rows_, kSide);
    emu::LoadFractals load{l0.Place(), current_.Place(), outers, ks, {1, outers}, {1, height}, 0};
    if (__NPU_ARCH__ == 2201 && load.dst.buffer == emu::Buffer::kL0A) load.dst_strides = {ks, 1};
    if (!k_major) {
      load.src_strides = {height, 1};
      load.transposed_bits = 16;
    }
    const uint64_t skipped = (tile_ - first_) * outer.base * load.src_strides.outer +
                             (k_tile_ - first_k_) * k.base * load.src_strides.inner;
    // The real object needs one instruction, except on A2 and A3 for a transposed B whose copy is
    // wider than the tile. That takes one for each fractal of its shorter side.
    const bool to_b = load.dst.buffer == emu::Buffer::kL0B, by_k = outers >= ks;
    const bool in_runs = __NPU_ARCH__ == 2201 && to_b && k_major && height != outers;
    const uint64_t runs = in_runs ? Least(outers, ks) : 1;
    (by_k ? load.inner : load.outer) /= runs;
    for (uint64_t run = 0; run < runs; ++run) {
      IssueLoad(load, skipped / kSide + run * (by_k ? height : 1), site);
      load.dst.offset += (by_k ? outers : 1) * emu::kFractalBytes;
    }
  }

  void Forget(emu::Site site) {
    ring_.Release(site);
    keeper_.Release(site);
    kept_ = 0;
  }

  void Drain(emu::Site site) {
    Forget(site);
    ring_.Drain(site);
    keeper_.Drain(site);
  }

 private:
  // Picks the part of the matrix that one copy moves.
  void Select(int64_t tiles, int64_t k_tiles) {
    first_ = tile_ - tile_ % tiles;
    first_k_ = k_tile_ - k_tile_ % k_tiles;
    const int64_t across = outer.Length(first_, tiles), along = k.Length(first_k_, k_tiles);
    rows_ = k_major ? across : along;
    columns_ = k_major ? along : across;
  }

  void CopyThroughRing(int64_t first_tile, int64_t tiles, emu::Site site) {
    if (ring_.Buffers() == 0) {
      return emu::Misuse("Matmul laid out L1 for the tiling's singleCoreK, and K is larger", site);
    }
    ring_.Acquire(site);
    current_ = l1_[(first_tile + ring_.Current() * tiles) * outer.base * k.base];
    CopyIn(site);
    ring_.HandOver(site);
  }

  void CopyIn(emu::Site site) const {
    const int64_t across = first_ * outer.base, along = first_k_ * k.base;
    const int64_t row = k_major ? across : along, column = k_major ? along : across;
    nz ? CopyNz(row, column, site) : CopyNd(row, column, site);
  }

  void CopyNd(int64_t row, int64_t column, emu::Site site) const {
    const int64_t stride = k_major ? full_k : full_outer;
    const bool by_rows = __NPU_ARCH__ == 2201 && splits_long_rows && stride >= kMaxStride;
    if (stride < columns_) {
      return emu::Misuse("Matmul's original shape is narrower than the part that it copies", site);
    }
    if (__NPU_ARCH__ == 2201 && stride > kMaxStride && !by_rows) {
      return emu::Misuse("Matmul needs intrinsicsCheck for rows of over 65535 elements", site);
    }
    if (by_rows && (rows_ - 1) * stride > INT32_MAX) {
      return emu::Misuse("Matmul's 32-bit offset overflows in a copy of long rows", site);
    }
    Nd2NzParams params;
    params.ndNum = 1;
    params.nValue = by_rows ? 1 : rows_;
    params.dValue = columns_;
    params.srcDValue = by_rows ? columns_ : stride;
    params.dstNzC0Stride = CeilDiv(rows_, kSide) * kSide;
    params.dstNzNStride = 1;
    for (int64_t done = 0; done < rows_; done += params.nValue) {
      DataCopy(current_[done * kSide], matrix[(row + done) * stride + column], params, site);
    }
  }

  // A row of a column of fractals is one block.
  void CopyNz(int64_t row, int64_t column, emu::Site site) const {
    const int64_t height = k_major ? full_outer : full_k, gap = height - rows_;
    if (gap < 0) {
      return emu::Misuse("Matmul's original shape is shorter than the part that it copies", site);
    }
    const bool by_columns = gap >= kMaxStride;
    const DataCopyParams params(by_columns ? 1 : columns_ / kSide, rows_, by_columns ? 0 : gap);
    for (int64_t done = 0; done < columns_; done += params.blockCount * kSide) {
      DataCopy(current_[done * rows_], matrix[(column + done) * height + row * kSide], params,
               site);
    }
  }

  bool mdl_ = false;
  LocalTensor<half> l1_;
  L1Ring ring_;
  // Norm's kept tiles are freed together.
  L1Ring keeper_;
  int64_t room_ = 0, kept_ = 0;

  // The tile in use, and the copy that it is part of.
  int64_t tile_ = 0, k_tile_ = 0;
  LocalTensor<half> current_;
  int64_t first_ = 0, first_k_ = 0, rows_ = 0, columns_ = 0;
};

}  // namespace AscendC::MatmulParts
