#include "client/python/errors.h"

#include <nanobind/nanobind.h>

namespace cubinet::python {

void Raise(const char* name, const std::string& message) {
  // A message may quote a path or a name that is not UTF-8.
  const nanobind::object text =
      nanobind::bytes(message.data(), message.size()).attr("decode")("utf-8", "replace");
  const nanobind::object type = nanobind::module_::import_("cubinet._errors").attr(name);
  PyErr_SetObject(type.ptr(), text.ptr());
  throw nanobind::python_error();
}

void Check(cubinet_status status) {
  if (status == CUBINET_OK) return;
  if (status == CUBINET_NOT_FOUND) Raise("NotFoundError", cubinet_last_error());
  if (status == CUBINET_UNAVAILABLE) Raise("ServiceError", cubinet_last_error());
  if (status == CUBINET_INCOMPATIBLE || status == CUBINET_DRIVER_ERROR)
    Raise("DeviceError", cubinet_last_error());
  if (status == CUBINET_INTERNAL_ERROR) Raise("Error", cubinet_last_error());
  Raise("InputError", cubinet_last_error());
}

}  // namespace cubinet::python
