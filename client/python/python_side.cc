#include "client/python/python_side.h"

namespace cubinet::python {

const PythonSide& PythonSide::Get() {
  // An import may let other threads run, so this must not be a guarded static. It is never
  // destroyed, since the interpreter may be gone by then.
  static const PythonSide* side = nullptr;
  if (side == nullptr) side = new PythonSide;
  return *side;
}

nanobind::object PythonSide::Import(const char* module, const char* name) {
  return nanobind::module_::import_(module).attr(name);
}

nanobind::object PythonSide::Interned(const char* text) {
  return nanobind::steal(PyUnicode_InternFromString(text));
}

}  // namespace cubinet::python
