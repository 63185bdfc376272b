#include "client/python/arguments.h"

#include <nanobind/stl/string.h>

#include <cmath>
#include <cstring>

#include "client/python/errors.h"
#include "client/python/python_side.h"

namespace cubinet::python {
namespace {

namespace nb = nanobind;

Sort SortOf(nb::handle value) {
  return static_cast<Sort>(nb::cast<int>(PythonSide::Get().sorts[value.type()]));
}

bool IsFramework(Sort sort) { return sort == Sort::kTorch || sort == Sort::kCupy; }

bool IsTrue(const nb::object& value) { return value.ptr() == Py_True; }

}  // namespace

ParameterRule::ParameterRule(nb::handle parameter)
    : type{nb::cast<uint32_t>(parameter.attr("size")),
           nb::cast<uint32_t>(parameter.attr("alignment")),
           nb::cast<uint32_t>(parameter.attr("kind"))},
      description(nb::cast<std::string>(parameter.attr("description"))),
      takes_address(nb::cast<bool>(parameter.attr("takes_address"))),
      lowest(nb::cast<int64_t>(parameter.attr("lowest"))),
      highest(nb::cast<uint64_t>(parameter.attr("highest"))),
      multiple(nb::cast<uint64_t>(parameter.attr("multiple"))),
      accepted_dtypes(nb::cast<nb::dict>(parameter.attr("accepted_dtypes"))) {}

bool Arguments::Read(const nb::tuple& given) {
  if (given.size() != values.size()) {
    Raise("InputError",
          std::string("kernel ") + kernel_ + " takes " + std::to_string(values.size()) +
              " arguments after the grid and the block, not " + std::to_string(given.size()));
  }
  for (index_ = 0; index_ < values.size(); ++index_) {
    if (!ReadOne(given[index_])) return false;
  }
  return true;
}

void Arguments::Refuse(const std::string& why) const {
  Raise("InputError",
        std::string("kernel ") + kernel_ + ", argument " + std::to_string(index_) + ": " + why);
}

void Arguments::RefusePlainNumber() const {
  const std::string size = std::to_string(rule().type.size);
  // A plain cubin gives neither kinds nor alignments.
  if (rule().type.alignment == 0)
    Refuse("the file does not say which type its " + size +
           " bytes have; pass a NumPy scalar such as numpy.int32(5) or numpy.float32(2), or load "
           "the kernel from a bundle");
  Refuse("a plain number does not say how to fill " + size +
         " bytes of a struct or another type; pass a NumPy scalar such as numpy.float16(2), a "
         "dataclass or a named tuple");
}

// Both hosts are little-endian, so a narrower integer is the start of a wider one.
template <typename T>
void Arguments::Set(T value, cubinet_kind kind, uint32_t size) {
  std::memcpy(&slots_[index_], &value, sizeof value);
  values[index_] = &slots_[index_];
  types[index_] = {size, 0, kind};
}

bool Arguments::ReadOne(nb::handle value) {
  if (PyLong_CheckExact(value.ptr()) || PyBool_Check(value.ptr())) {
    ReadInteger(value);
  } else if (PyFloat_CheckExact(value.ptr())) {
    ReadFloat(PyFloat_AsDouble(value.ptr()));
  } else if (value.is_none()) {
    if (!rule().takes_address)
      Refuse("None is a null pointer, and the parameter is " + rule().description);
    Set(uint64_t{0}, CUBINET_POINTER);
  } else if (PyBytes_CheckExact(value.ptr())) {
    const auto bytes = nb::borrow<nb::bytes>(value);
    values[index_] = bytes.data();
    types[index_] = {static_cast<uint32_t>(std::min<size_t>(bytes.size(), UINT32_MAX)), 0,
                     CUBINET_BYTES};
  } else {
    return ReadObject(value);
  }
  return true;
}

bool Arguments::ReadObject(nb::handle value) {
  const Sort sort = SortOf(value);
  if (IsFramework(sort)) return HasAcceptedDtype(value) && ReadArray(value, sort);
  if (sort == Sort::kReinterpreted) {
    const nb::object array = value.attr(PythonSide::Get().value);
    const Sort framework = SortOf(array);
    if (framework == Sort::kTorch && IsTrue(array.attr(PythonSide::Get().is_conj)())) return false;
    return IsFramework(framework) && ReadArray(array, framework);
  }
  // A NumPy number takes the type of its parameter. Where that has none, it keeps its own.
  if (sort == Sort::kOther || rule().type.kind == CUBINET_BYTES) return false;
  if (sort == Sort::kNumpyInteger) ReadInteger(nb::int_(value));
  if (sort == Sort::kNumpyFloat) ReadFloat(nb::cast<double>(nb::float_(value)));
  return true;
}

void Arguments::ReadFloat(double value) {
  const cubinet_type& type = rule().type;
  if (type.kind == CUBINET_BYTES) RefusePlainNumber();
  if (type.kind != CUBINET_FLOAT)
    Refuse("it is a float, and the parameter is " + rule().description);
  if (type.size == sizeof(double)) return Set(value, CUBINET_FLOAT);
  if (type.size != sizeof(float))
    Refuse("a float does not say how to fill " + std::to_string(type.size) +
           " bytes; pass a NumPy scalar");
  if (std::isfinite(value) && !std::isfinite(static_cast<float>(value)))
    Refuse("the number does not fit a float");
  Set(static_cast<float>(value), CUBINET_FLOAT);
}

void Arguments::ReadInteger(nb::handle value) {
  const cubinet_type& type = rule().type;
  if (type.kind == CUBINET_FLOAT) {
    double converted = 0;
    if (!nb::try_cast(value, converted)) Refuse("the number does not fit a float");
    return ReadFloat(converted);
  }
  // A bool is the one plain number that has a width of its own.
  if (type.size > sizeof(uint64_t) ||
      (type.kind == CUBINET_BYTES && (type.size != 1 || !PyBool_Check(value.ptr()))))
    RefusePlainNumber();

  int overflow = 0;
  const int64_t whole = PyLong_AsLongLongAndOverflow(value.ptr(), &overflow);
  uint64_t bits = whole;
  const bool is_negative = overflow == 0 && whole < 0;
  // A number from 2**63 on overflows int64_t, and is read again as unsigned.
  bool has_64_bits = overflow == 0;
  if (!has_64_bits) has_64_bits = nb::try_cast(value, bits);
  const bool fits = is_negative ? whole >= rule().lowest : has_64_bits && bits <= rule().highest;
  if (!fits) {
    Refuse(nb::repr(value).c_str() + (" does not fit " + rule().description) + ", which holds " +
           std::to_string(rule().lowest) + " to " + std::to_string(rule().highest));
  }
  if (bits % rule().multiple != 0) {
    Refuse(nb::repr(value).c_str() + (" is no multiple of " + std::to_string(rule().multiple)) +
           ", as " + rule().description + " needs");
  }
  Set(bits, CUBINET_INTEGER, type.size);
}

bool Arguments::HasAcceptedDtype(nb::handle array) const {
  const PythonSide& side = PythonSide::Get();
  const nb::object dtype = array.attr(side.dtype);
  // _arguments.py enters a dtype here once it has checked an array of it for this parameter.
  const PyObject* may_be_conjugated = PyDict_GetItem(rule().accepted_dtypes.ptr(), dtype.ptr());
  if (may_be_conjugated == nullptr) return false;
  return may_be_conjugated == Py_False || !IsTrue(array.attr(side.is_conj)());
}

bool Arguments::HasAcceptedLayout(nb::handle array, Sort framework) const {
  const PythonSide& side = PythonSide::Get();
  if (framework == Sort::kCupy) return strided_ || IsTrue(array.attr(side.c_contiguous));
  // PyTorch negates `z.conj().imag` only when it reads it.
  if (IsTrue(array.attr(side.is_neg)())) return false;
  return strided_ || IsTrue(array.attr(side.is_contiguous)());
}

bool Arguments::ReadArray(nb::handle array, Sort framework) {
  if (!rule().takes_address || !HasAcceptedLayout(array, framework)) return false;
  const PythonSide& side = PythonSide::Get();
  int place = -1;
  uint64_t address = 0;
  if (framework == Sort::kTorch) {
    place = nb::cast<int>(array.attr(side.get_device)());
    address = nb::cast<uint64_t>(array.attr(side.data_ptr)());
  } else {
    const nb::object memory = array.attr(side.data);
    place = nb::cast<int>(memory.attr(side.device_id));
    address = nb::cast<uint64_t>(memory.attr(side.ptr));
  }
  const bool is_on_the_device = place >= 0 && (device < 0 || place == device);
  if (!is_on_the_device || address % rule().multiple != 0) return false;

  device = place;
  if (frameworks[0] == Sort::kOther) frameworks[0] = framework;
  if (frameworks[0] != framework) frameworks[1] = framework;
  Set(address, CUBINET_POINTER);
  return true;
}

}  // namespace cubinet::python
