#pragma once

#include <nanobind/nanobind.h>

#include <memory>
#include <vector>

#include "client/python/arguments.h"
#include "cubinet/runtime_c.h"

namespace cubinet::python {

// _native.pyi has the contract.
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
  // The Parameter objects of _parameters.py, and what Arguments needs of them.
  nanobind::object parameters_;
  std::vector<ParameterRule> rules_;
  // Whether its tags say that it takes strides.
  bool strided_ = false;
};

}  // namespace cubinet::python
