#pragma once

#include <nanobind/nanobind.h>

namespace cubinet::python {

// What the extension uses of the package's Python code, and the attribute names that a launch looks
// up, each made once.
struct PythonSide {
  static const PythonSide& Get();

  static nanobind::object Import(const char* module, const char* name);
  static nanobind::object Interned(const char* text);

  nanobind::object sorts = Import("cubinet._arrays", "SORTS");
  nanobind::object current_streams = Import("cubinet._arrays", "CURRENT_STREAMS");
  nanobind::object stream_handle = Import("cubinet._arrays", "stream_handle");
  nanobind::object lower = Import("cubinet._arguments", "lower");
  nanobind::object parameters_of = Import("cubinet._parameters", "parameters_of");
  nanobind::object keep_until = Import("cubinet._in_flight", "keep_until");

  nanobind::object c_contiguous = Interned("_c_contiguous");
  nanobind::object data = Interned("data");
  nanobind::object data_ptr = Interned("data_ptr");
  nanobind::object device_id = Interned("device_id");
  nanobind::object dtype = Interned("dtype");
  nanobind::object get_device = Interned("get_device");
  nanobind::object is_conj = Interned("is_conj");
  nanobind::object is_contiguous = Interned("is_contiguous");
  nanobind::object is_neg = Interned("is_neg");
  nanobind::object ptr = Interned("ptr");
  nanobind::object value = Interned("value");
};

}  // namespace cubinet::python
