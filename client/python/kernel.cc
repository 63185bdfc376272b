#include "client/python/kernel.h"

#include <span>
#include <string>

#include "client/python/errors.h"
#include "client/python/python_side.h"
#include "client/python/streams.h"

namespace cubinet::python {
namespace {

namespace nb = nanobind;

void ReadShape(const char* what, nb::handle given, uint32_t* shape) {
  const bool is_sequence = nb::isinstance<nb::tuple>(given) || nb::isinstance<nb::list>(given);
  const size_t rank = is_sequence ? nb::len(given) : 1;
  bool good = rank >= 1 && rank <= 3;
  for (size_t axis = 0; good && axis < 3; ++axis) {
    shape[axis] = 1;
    if (axis >= rank) continue;
    const nb::object extent = is_sequence ? nb::object(given[axis]) : nb::borrow(given);
    good = nb::try_cast(extent, shape[axis]);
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

// The options that a cubinet_launch_config has no field for.
struct OtherOptions {
  // A handle as an int, or None.
  nb::object stream = nb::none();
  bool strided = false;
};

[[noreturn]] void RefuseOption(std::string_view name, nb::handle value) {
  const std::string message =
      "launch() cannot take " + std::string(name) + "=" + nb::repr(value).c_str() +
      "; it takes stream, strided, dynamic_shared_bytes, cluster, cooperative, programmatic "
      "and without_wait";
  throw nb::type_error(message.c_str());
}

OtherOptions ReadOptions(const nb::kwargs& options, cubinet_launch_config& config) {
  OtherOptions other;
  for (const auto [key, value] : options) {
    const std::string_view name = nb::borrow<nb::str>(key).c_str();
    if (name == "stream") {
      other.stream = nb::isinstance<nb::int_>(value) ? nb::borrow(value)
                                                     : PythonSide::Get().stream_handle(value);
    } else if (name == "cluster") {
      if (!value.is_none()) ReadShape("cluster", value, config.cluster);
    } else if (name == "strided") {
      other.strided = static_cast<bool>(nb::bool_(value));
    } else if (const uint32_t flag = FlagOf(name); flag != 0) {
      if (nb::bool_(value)) config.flags |= flag;
    } else if (name == "dynamic_shared_bytes") {
      if (!nb::try_cast(value, config.dynamic_shared_bytes)) RefuseOption(name, value);
    } else {
      RefuseOption(name, value);
    }
  }
  return other;
}

// Null for None.
void* StreamOf(nb::handle number) {
  if (number.is_none()) return nullptr;
  void* stream = PyLong_AsVoidPtr(number.ptr());
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
  return stream;
}

void* CurrentStream(Sort framework, int device) {
  const nb::int_ number(static_cast<int>(framework));
  return StreamOf(PythonSide::Get().current_streams[number](device));
}

// For arguments that `read` has read by itself.
StreamOrder OrderOf(const Arguments& read, nb::handle given_stream) {
  const auto [first, second] = read.frameworks;
  if (first == Sort::kOther) return {StreamOf(given_stream), true};
  void* first_stream = CurrentStream(first, read.device);
  const bool is_given = !given_stream.is_none();
  StreamOrder order(is_given ? StreamOf(given_stream) : first_stream, is_given);
  order.AddStreamOfArray(first_stream);
  if (second != Sort::kOther) order.AddStreamOfArray(CurrentStream(second, read.device));
  return order;
}

// Has `read` take what _arguments.py made of the arguments.
StreamOrder ReadLowered(nb::handle lowered, nb::handle given_stream, Arguments& read) {
  read.Read(nb::cast<nb::tuple>(lowered.attr("values")));
  for (const auto [index, alignment] : nb::cast<nb::dict>(lowered.attr("alignments")))
    read.types[nb::cast<size_t>(index)].alignment = nb::cast<uint32_t>(alignment);
  read.device = nb::cast<int>(lowered.attr("device"));
  StreamOrder order(StreamOf(lowered.attr("stream")), !given_stream.is_none());
  for (const nb::handle stream : lowered.attr("streams")) order.AddStreamOfArray(StreamOf(stream));
  if (nb::cast<bool>(lowered.attr("needs_keeping"))) order.NeedEnd();
  return order;
}

// Launches on the arrays' device.
void Start(cubinet_kernel* kernel, const cubinet_launch_config& config, const Arguments& read,
           StreamOrder& order) {
  cubinet_status status = CUBINET_OK;
  std::string stream_error;
  {
    // The driver makes a launch wait while its queue is full.
    const nb::gil_scoped_release released;
    void* previous = nullptr;
    if (read.device >= 0) {
      status = cubinet_device_enter(read.device, &previous);
    } else if (order.is_needed()) {
      // Events need a context, and this gives one to a thread that has none.
      const cubinet_kernel_info* unused = nullptr;
      status = cubinet_kernel_describe(kernel, &unused);
    }
    if (status == CUBINET_OK && order.is_needed()) stream_error = order.BeforeLaunch();
    if (status == CUBINET_OK && stream_error.empty()) {
      status =
          cubinet_launch(kernel, &config, read.values.data(), read.types.data(), read.types.size());
      if (status == CUBINET_OK && order.is_needed()) stream_error = order.AfterLaunch();
    }
    cubinet_device_leave(previous);
  }
  Check(status);
  if (!stream_error.empty()) Raise("DeviceError", stream_error);
}

}  // namespace

Kernel::Kernel(cubinet_kernel* kernel) : kernel_(kernel, cubinet_kernel_release) {
  Check(cubinet_kernel_describe(kernel, &info_));
  nb::bytes signature("");
  for (const cubinet_tag& tag : std::span(info_->tags, info_->tag_count)) {
    const std::string_view name = tag.name;
    if (name == "signature") signature = nb::bytes(tag.value);
    if (name == "strided") strided_ = std::string_view(tag.value) == "true";
  }
  nb::list declared;
  for (uint32_t i = 0; i < info_->param_count; ++i) {
    const cubinet_type& type = info_->params[i];
    declared.append(
        nb::make_tuple(type.size, type.alignment, type.kind, nb::bytes(info_->param_types[i])));
  }
  parameters_ = PythonSide::Get().parameters_of(declared, signature);
  for (const nb::handle parameter : parameters_) rules_.emplace_back(parameter);
}

void Kernel::Launch(nb::handle grid, nb::handle block, const nb::args& arguments,
                    const nb::kwargs& options) const {
  cubinet_launch_config config{.struct_size = sizeof config};
  ReadShape("grid", grid, config.grid);
  if (!block.is_none()) ReadShape("block", block, config.block);
  const OtherOptions other = ReadOptions(options, config);
  const bool strided = strided_ || other.strided;

  Arguments read(info_->name, rules_, strided);
  // It holds the arrays, and the bytes that `read` points into.
  nb::object holder = arguments;
  const bool is_read = read.Read(arguments);
  if (!is_read) {
    holder = PythonSide::Get().lower(info_->name, parameters_, arguments, other.stream, strided);
  }
  StreamOrder order =
      is_read ? OrderOf(read, other.stream) : ReadLowered(holder, other.stream, read);
  config.stream = order.stream();

  Start(kernel_.get(), config, read, order);
  if (order.end()) {
    const auto stream = reinterpret_cast<uintptr_t>(config.stream);
    PythonSide::Get().keep_until(Event(*order.end()), holder, nb::make_tuple(read.device, stream));
  }
}

}  // namespace cubinet::python
