// As much of torch_npu's OpCommand as tilesweep_ops uses.
#pragma once

#include <functional>
#include <string>

namespace at_npu::native {

class OpCommand {
 public:
  static void RunOpApi(const std::string& op_name, std::function<int()> func, bool sync = false);
};

}  // namespace at_npu::native
