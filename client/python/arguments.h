#pragma once

#include <nanobind/nanobind.h>

#include <array>
#include <span>
#include <string>
#include <vector>

#include "cubinet/runtime_c.h"

namespace cubinet::python {

// What sort of argument a Python type is. _arrays.py has the same numbers.
enum class Sort : uint8_t { kOther, kTorch, kCupy, kNumpyInteger, kNumpyFloat, kReinterpreted };

// The fields of a Parameter of _parameters.py, which explains them, in a form that is quick to
// read.
struct ParameterRule {
  explicit ParameterRule(nanobind::handle parameter);

  cubinet_type type;
  std::string description;
  bool takes_address;
  int64_t lowest;
  uint64_t highest;
  uint64_t multiple;
  nanobind::dict accepted_dtypes;
};

// Reads the common arguments without running Python code: numbers, None, bytes, and those arrays of
// PyTorch and CuPy that are plainly right. All else is left to _arguments.py, which also says what
// is wrong with an array.
class Arguments {
 public:
  // `kernel` is its name. With `strided`, arrays need not be contiguous.
  Arguments(const char* kernel, std::span<const ParameterRule> rules, bool strided)
      : values(rules.size()),
        types(rules.size()),
        kernel_(kernel),
        rules_(rules),
        strided_(strided),
        slots_(rules.size()) {}

  // False if one must be left to _arguments.py. Raises InputError for a wrong number.
  bool Read(const nanobind::tuple& given);

  std::vector<const void*> values;
  std::vector<cubinet_type> types;
  // Of the arrays; -1 if there is none.
  int device = -1;
  // That of the first array, and that of a later one if it is another; else kOther.
  std::array<Sort, 2> frameworks = {Sort::kOther, Sort::kOther};

 private:
  const ParameterRule& rule() const { return rules_[index_]; }
  [[noreturn]] void Refuse(const std::string& why) const;
  [[noreturn]] void RefusePlainNumber() const;
  template <typename T>
  void Set(T value, cubinet_kind kind, uint32_t size = sizeof(T));

  bool ReadOne(nanobind::handle value);
  bool ReadObject(nanobind::handle value);
  void ReadFloat(double value);
  void ReadInteger(nanobind::handle value);
  bool ReadArray(nanobind::handle array, Sort framework);
  bool HasAcceptedDtype(nanobind::handle array) const;
  bool HasAcceptedLayout(nanobind::handle array, Sort framework) const;

  const char* kernel_;
  std::span<const ParameterRule> rules_;
  bool strided_;
  std::vector<uint64_t> slots_;
  size_t index_ = 0;
};

}  // namespace cubinet::python
