// The shape and the types that the host's side of the high-level API takes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace ge {

enum DataType { DT_FLOAT, DT_FLOAT16 };

class Shape {
 public:
  Shape() = default;
  explicit Shape(const std::vector<int64_t>& sizes) : sizes_(sizes) {}

  size_t GetDimNum() const { return sizes_.size(); }
  int64_t GetDim(size_t axis) const { return axis < sizes_.size() ? sizes_[axis] : 0; }
  std::vector<int64_t> GetDims() const { return sizes_; }

  int64_t GetShapeSize() const {
    int64_t elements = sizes_.empty() ? 0 : 1;
    for (const int64_t size : sizes_) elements *= size;
    return elements;
  }

 private:
  std::vector<int64_t> sizes_;
};

}  // namespace ge
