#pragma once

#include <nanobind/nanobind.h>

#include <memory>
#include <string>
#include <vector>

#include "cubinet/runtime_c.h"

namespace cubinet::python {

// _native.pyi has the contract. Numbers, bytes, and PyTorch's and CuPy's arrays are read here, and
// all else by _arguments.py.
class Kernel {
 public:
  // Takes ownership.
  explicit Kernel(cubinet_kernel* kernel);

  void Launch(nanobind::handle grid, nanobind::handle block, const nanobind::args& arguments,
              const nanobind::kwargs& options) const;
  const cubinet_kernel_info& info() const { return *info_; }

 private:
  std::unique_ptr<cubinet_kernel, void (*)(cubinet_kernel*)> kernel_;
  const cubinet_kernel_info* info_ = nullptr;
  // As _arguments.py takes them.
  nanobind::list parameters_;
};

}  // namespace cubinet::python
