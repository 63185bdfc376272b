#include "client/python/kernel.h"

#include <array>
#include <cmath>
#include <cstring>
#include <span>

#include "client/python/errors.h"

namespace cubinet::python {
namespace {

namespace nb = nanobind;

// As _arguments.py numbers them.
enum Framework : uint8_t { kNoFramework, kTorch, kCupy };

// Never destroyed, since the interpreter may be gone by then.
struct Names {
  nb::module_ arguments = nb::module_::import_("cubinet._arguments");
  nb::object frameworks = arguments.attr("FRAMEWORKS");
  nb::object streams = arguments.attr("CURRENT_STREAMS");
  nb::object data_ptr = Interned("data_ptr");
  nb::object get_device = Interned("get_device");
  nb::object data = Interned("data");
  nb::object ptr = Interned("ptr");
  nb::object device_id = Interned("device_id");

  static nb::object Interned(const char* text) {
    return nb::steal(PyUnicode_InternFromString(text));
  }
};

const Names& TheNames() {
  // An import may let other threads run, so this must not be a guarded static.
  static const Names* names = nullptr;
  if (names == nullptr) names = new Names;
  return *names;
}

void ReadShape(const char* what, nb::handle given, uint32_t* shape) {
  const bool is_sequence = nb::isinstance<nb::tuple>(given) || nb::isinstance<nb::list>(given);
  const size_t rank = is_sequence ? nb::len(given) : 1;
  bool good = rank >= 1 && rank <= 3;
  for (size_t axis = 0; good && axis < 3; ++axis) {
    shape[axis] = 1;
    if (axis < rank)
      good = nb::try_cast(is_sequence ? nb::object(given[axis]) : nb::borrow(given), shape[axis]);
  }
  if (!good)
    Raise("InputError", std::string(what) + " is a whole number from 0, or up to three, not " +
                            nb::repr(given).c_str());
}

// 0 if `option` is no flag.
uint32_t FlagOf(std::string_view option) {
  if (option == "cooperative") return CUBINET_LAUNCH_COOPERATIVE;
  if (option == "programmatic") return CUBINET_LAUNCH_PROGRAMMATIC;
  return option == "without_wait" ? CUBINET_LAUNCH_WITHOUT_WAIT : 0;
}

// Gives the stream, or None.
nb::object ReadOptions(const nb::kwargs& options, cubinet_launch_config& config) {
  nb::object stream = nb::none();
  for (const auto [key, value] : options) {
    const std::string_view name = nb::borrow<nb::str>(key).c_str();
    if (name == "stream") {
      stream = nb::isinstance<nb::int_>(value) ? nb::borrow(value)
                                               : TheNames().arguments.attr("stream_handle")(value);
    } else if (name == "cluster") {
      if (!value.is_none()) ReadShape("cluster", value, config.cluster);
    } else if (const uint32_t flag = FlagOf(name); flag != 0) {
      if (nb::bool_(value)) config.flags |= flag;
    } else if (name != "dynamic_shared_bytes" ||
               !nb::try_cast(value, config.dynamic_shared_bytes)) {
      throw nb::type_error(
          ("launch() cannot take " + std::string(name) + "=" + nb::repr(value).c_str() +
           "; it takes stream, dynamic_shared_bytes, cluster, cooperative, programmatic and "
           "without_wait")
              .c_str());
    }
  }
  return stream;
}

class Arguments {
 public:
  explicit Arguments(const cubinet_kernel_info& kernel)
      : values(kernel.param_count),
        types(kernel.param_count),
        kernel_(kernel),
        slots_(kernel.param_count) {}

  // False if one is of a type that only Python code can read.
  bool Read(const nb::tuple& given) {
    if (given.size() != values.size()) {
      Raise("InputError",
            std::string("kernel ") + kernel_.name + " takes " + std::to_string(values.size()) +
                " arguments after the grid and the block, not " + std::to_string(given.size()));
    }
    for (index_ = 0; index_ < values.size(); ++index_) {
      if (!ReadOne(given[index_])) return false;
    }
    return true;
  }

  std::vector<const void*> values;
  std::vector<cubinet_type> types;
  // Of the arrays; -1 if there is none.
  int device = -1;
  Framework framework = kNoFramework;

 private:
  const cubinet_type& parameter() const { return kernel_.params[index_]; }

  [[noreturn]] void Refuse(const std::string& why) const {
    Raise("InputError", std::string("kernel ") + kernel_.name + ", argument " +
                            std::to_string(index_) + ": " + why);
  }

  // Both hosts are little-endian, so a narrower integer is the start of a wider one.
  template <typename T>
  void Set(T value, cubinet_kind kind, uint32_t size = sizeof(T)) {
    std::memcpy(&slots_[index_], &value, sizeof value);
    values[index_] = &slots_[index_];
    types[index_] = {size, 0, kind};
  }

  bool ReadOne(nb::handle value) {
    if (PyLong_CheckExact(value.ptr()) || PyBool_Check(value.ptr())) {
      ReadInteger(value);
    } else if (PyFloat_CheckExact(value.ptr())) {
      ReadFloat(PyFloat_AsDouble(value.ptr()));
    } else if (value.is_none()) {
      Set(uint64_t{0}, CUBINET_POINTER);
    } else if (PyBytes_CheckExact(value.ptr())) {
      const auto bytes = nb::borrow<nb::bytes>(value);
      values[index_] = bytes.data();
      types[index_] = {static_cast<uint32_t>(std::min<size_t>(bytes.size(), UINT32_MAX)), 0,
                       CUBINET_BYTES};
    } else {
      return ReadArray(value);
    }
    return true;
  }

  [[noreturn]] void RefusePlainNumber() const {
    const std::string size = std::to_string(parameter().size);
    // A plain cubin gives neither kinds nor alignments.
    if (parameter().alignment == 0)
      Refuse("the file does not say which type its " + size +
             " bytes have; pass a NumPy scalar such as numpy.int32(5) or numpy.float32(2), or load "
             "the kernel from a bundle");
    Refuse("a plain number does not say how to fill " + size +
           " bytes of a struct or another type; pass a NumPy scalar such as numpy.float16(2), a "
           "dataclass or a named tuple");
  }

  void ReadFloat(double value) {
    if (parameter().kind == CUBINET_BYTES) RefusePlainNumber();
    if (parameter().size == sizeof(double)) return Set(value, CUBINET_FLOAT);
    if (parameter().size != sizeof(float))
      Refuse("a float does not say how to fill " + std::to_string(parameter().size) +
             " bytes; pass an int or a NumPy scalar");
    if (std::isfinite(value) && !std::isfinite(static_cast<float>(value)))
      Refuse("the number does not fit a float");
    Set(static_cast<float>(value), CUBINET_FLOAT);
  }

  void ReadInteger(nb::handle value) {
    if (parameter().kind == CUBINET_FLOAT) return ReadFloat(nb::cast<double>(nb::float_(value)));
    const uint32_t size = parameter().size;
    // A bool is the one plain number that has a width of its own.
    if (size > sizeof(uint64_t) ||
        (parameter().kind == CUBINET_BYTES && (size != 1 || !PyBool_Check(value.ptr()))))
      RefusePlainNumber();
    int overflow = 0;
    const int64_t whole = PyLong_AsLongLongAndOverflow(value.ptr(), &overflow);
    uint64_t bits = whole;
    const bool fits = size == sizeof bits
                          ? overflow == 0 || nb::try_cast(value, bits)
                          : overflow == 0 && whole >= -(int64_t{1} << (8 * size - 1)) &&
                                whole < int64_t{1} << (8 * size);
    if (!fits)
      Refuse(nb::repr(value).c_str() + (" does not fit " + std::to_string(size) + " bytes"));
    Set(bits, CUBINET_INTEGER, size);
  }

  bool ReadArray(nb::handle array) {
    const Names& names = TheNames();
    const auto own = static_cast<Framework>(nb::cast<int>(names.frameworks[array.type()]));
    if (own == kNoFramework) return false;
    const nb::object memory =
        own == kTorch ? nb::borrow(array) : nb::object(array.attr(names.data));
    const int place = nb::cast<int>(own == kTorch ? memory.attr(names.get_device)()
                                                  : nb::object(memory.attr(names.device_id)));
    if (place < 0) Refuse("the tensor is not on a GPU; move it with .cuda()");
    if (device >= 0 && place != device)
      Refuse("it is on device " + std::to_string(place) + ", and an earlier one on device " +
             std::to_string(device));
    device = place;
    if (framework == kNoFramework) framework = own;
    Set(nb::cast<uint64_t>(own == kTorch ? memory.attr(names.data_ptr)()
                                         : nb::object(memory.attr(names.ptr))),
        CUBINET_POINTER);
    return true;
  }

  const cubinet_kernel_info& kernel_;
  std::vector<uint64_t> slots_;
  size_t index_ = 0;
};

}  // namespace

Kernel::Kernel(cubinet_kernel* kernel) : kernel_(kernel, cubinet_kernel_release) {
  Check(cubinet_kernel_describe(kernel, &info_));
  for (const cubinet_type& parameter : std::span(info_->params, info_->param_count)) {
    parameters_.append(
        nb::make_tuple(parameter.size, parameter.alignment, parameter.kind != CUBINET_BYTES));
  }
}

void Kernel::Launch(nb::handle grid, nb::handle block, const nb::args& arguments,
                    const nb::kwargs& options) const {
  cubinet_launch_config config{.struct_size = sizeof config};
  ReadShape("grid", grid, config.grid);
  if (!block.is_none()) ReadShape("block", block, config.block);
  nb::object stream = ReadOptions(options, config);

  Arguments read(*info_);
  // It holds what the arguments point into.
  nb::object lowered;
  if (!read.Read(arguments)) {
    lowered = TheNames().arguments.attr("lower")(info_->name, arguments, stream, parameters_);
    read.Read(nb::cast<nb::tuple>(lowered.attr("values")));
    for (const auto [index, alignment] : nb::cast<nb::dict>(lowered.attr("alignments")))
      read.types[nb::cast<size_t>(index)].alignment = nb::cast<uint32_t>(alignment);
    read.device = nb::cast<int>(lowered.attr("device"));
    stream = lowered.attr("stream");
  } else if (stream.is_none() && read.framework != kNoFramework) {
    stream = TheNames().streams[nb::int_(static_cast<int>(read.framework))](read.device);
  }
  if (!stream.is_none()) config.stream = PyLong_AsVoidPtr(stream.ptr());
  if (PyErr_Occurred() != nullptr) throw nb::python_error();

  cubinet_status status = CUBINET_OK;
  {
    // The driver makes a launch wait while its queue is full.
    const nb::gil_scoped_release released;
    void* previous = nullptr;
    if (read.device >= 0) status = cubinet_device_enter(read.device, &previous);
    if (status == CUBINET_OK)
      status = cubinet_launch(kernel_.get(), &config, read.values.data(), read.types.data(),
                              read.types.size());
    cubinet_device_leave(previous);
  }
  Check(status);
}

}  // namespace cubinet::python
