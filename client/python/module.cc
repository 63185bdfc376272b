// cubinet._native: the runtime's C API for Python. _native.pyi has the contracts.

#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "client/python/errors.h"
#include "client/python/fetcher.h"
#include "client/python/kernel.h"
#include "client/python/streams.h"

namespace cubinet::python {
namespace {

namespace nb = nanobind;
using Tags = std::map<std::string, std::string>;
// The id, the tags, and why it does not suit.
using Candidate = std::tuple<std::string, Tags, std::string>;

// Checks the status only once the GIL is held again, since raising an error needs it.
template <typename Call>
void WithoutGil(Call call) {
  cubinet_status status = CUBINET_OK;
  {
    const nb::gil_scoped_release released;
    status = call();
  }
  RaiseErrorOfFetch();
  Check(status);
}

class Loader {
 public:
  Loader(bool allow_ptx, const std::optional<std::string>& mirrors) {
    const cubinet_fetcher fetcher = mirrors ? CreateFetcher(*mirrors) : cubinet_fetcher{};
    const cubinet_loader_options options{.struct_size = sizeof options,
                                         .allow_ptx = allow_ptx ? 1 : 0,
                                         .fetcher = mirrors ? &fetcher : nullptr};
    Check(cubinet_loader_create(&options, &loader_));
  }
  ~Loader() { cubinet_loader_release(loader_); }
  Loader(const Loader&) = delete;
  Loader& operator=(const Loader&) = delete;

  void Trust(const std::string& keys) { Check(cubinet_loader_trust(loader_, keys.c_str())); }
  void AddFile(const nb::bytes& path) {
    WithoutGil([&, text = path.c_str()] { return cubinet_loader_add_file(loader_, text); });
  }
  void AddBytes(const nb::bytes& bytes) {
    WithoutGil([&, data = bytes.data(), size = bytes.size()] {
      return cubinet_loader_add_bytes(loader_, data, size);
    });
  }

  void AddRelease(const std::string& name) {
    WithoutGil([&] { return cubinet_loader_add_release(loader_, name.c_str()); });
  }

  Kernel Get(const std::string& id) {
    cubinet_kernel* kernel = nullptr;
    WithoutGil([&] { return cubinet_loader_get(loader_, id.c_str(), &kernel); });
    return Kernel(kernel);
  }

  std::vector<Candidate> Discover(const Tags& tags, int capability) {
    std::vector<cubinet_tag> wanted;
    for (const auto& [name, value] : tags) wanted.push_back({name.c_str(), value.c_str()});
    const auto visit = [](void* list, const cubinet_candidate* candidate) {
      Tags own;
      for (size_t i = 0; i < candidate->tag_count; ++i)
        own[candidate->tags[i].name] = candidate->tags[i].value;
      static_cast<std::vector<Candidate>*>(list)->emplace_back(
          candidate->id, std::move(own),
          candidate->rejection == nullptr ? "" : candidate->rejection);
    };
    const cubinet_device device{capability, 0};
    std::vector<Candidate> found;
    WithoutGil([&] {
      return cubinet_loader_discover(loader_, wanted.data(), wanted.size(),
                                     capability == 0 ? nullptr : &device, visit, &found);
    });
    return found;
  }

 private:
  cubinet_loader* loader_ = nullptr;
};

int CurrentCapability() {
  cubinet_device device{};
  WithoutGil([&] { return cubinet_device_current(&device); });
  return device.capability;
}

std::vector<std::string> ParameterTypes(const Kernel& kernel) {
  const cubinet_kernel_info& info = kernel.info();
  return {info.param_types, info.param_types + info.param_count};
}

// The capsule is only looked at, and so still frees its tensor.
nb::tuple ReadCapsule(nb::handle capsule) {
  // The capsule holds a DLManagedTensor, whose first member is the DLTensor.
  const auto* tensor =
      static_cast<const nb::dlpack::dltensor*>(PyCapsule_GetPointer(capsule.ptr(), "dltensor"));
  if (tensor == nullptr) throw nb::python_error();
  const auto axes = [&](const int64_t* values) {
    return std::vector(values, values + (values == nullptr ? 0 : tensor->ndim));
  };
  return nb::make_tuple(reinterpret_cast<uintptr_t>(tensor->data) + tensor->byte_offset,
                        tensor->dtype.code, tensor->dtype.bits, tensor->dtype.lanes,
                        axes(tensor->shape), axes(tensor->strides));
}

nb::bytes TensorMap(int device, nb::handle address, uint32_t element,
                    const std::vector<uint64_t>& shape, const std::vector<uint64_t>& strides,
                    const std::vector<uint32_t>& box, uint32_t swizzle_bytes) {
  cubinet_tensor_layout layout{.struct_size = sizeof layout,
                               .address = PyLong_AsVoidPtr(address.ptr()),
                               .element = element,
                               .rank = static_cast<uint32_t>(shape.size()),
                               .swizzle_bytes = swizzle_bytes};
  if (shape.size() > std::size(layout.shape) || box.size() != shape.size() ||
      strides.size() != shape.size())
    Raise("InputError", "a tensor map has up to 5 axes, and its box as many as its array");
  std::ranges::copy(shape, layout.shape);
  std::ranges::copy(strides, layout.strides);
  std::ranges::copy(box, layout.box);
  cubinet_tensor_map map;
  void* previous = nullptr;
  if (device >= 0) Check(cubinet_device_enter(device, &previous));
  const cubinet_status status = cubinet_tensor_map_create(&layout, &map);
  cubinet_device_leave(previous);
  Check(status);
  return nb::bytes(&map, sizeof map);
}

}  // namespace

NB_MODULE(_native, module) {  // NOLINT
  // A kernel in a framework's registry outlives the interpreter, which is no leak.
  nb::set_leak_warnings(false);
  module.def("version", cubinet_version);
  module.def("current_capability", CurrentCapability);
  module.def("read_capsule", ReadCapsule);
  module.def("tensor_map", TensorMap);
  module.def("device_of_address", DeviceOfAddress);
  module.def("ignore_captures", IgnoreCaptures);
  nb::class_<Event>(module, "Event").def("has_fired", &Event::HasFired);
  nb::class_<Kernel>(module, "Kernel")
      .def("launch", &Kernel::Launch, nb::arg("grid"), nb::arg("block").none(),
           nb::arg("arguments"), nb::arg("options"))
      .def_prop_ro("name", [](const Kernel& kernel) { return kernel.info().name; })
      .def_prop_ro("target", [](const Kernel& kernel) { return kernel.info().target; })
      .def_prop_ro("registers", [](const Kernel& kernel) { return kernel.info().registers; })
      .def_prop_ro("max_threads", [](const Kernel& kernel) { return kernel.info().max_threads; })
      .def_prop_ro("parameter_types", ParameterTypes)
      .def_prop_ro("grid_counts_clusters",
                   [](const Kernel& kernel) { return kernel.info().grid_counts_clusters != 0; })
      .def_prop_ro("dynamic_shared_bytes",
                   [](const Kernel& kernel) { return kernel.info().dynamic_shared_bytes; });
  nb::class_<Loader>(module, "Loader")
      .def(nb::init<bool, std::optional<std::string>>(), nb::arg(), nb::arg().none())
      .def("trust", &Loader::Trust)
      .def("add_file", &Loader::AddFile)
      .def("add_bytes", &Loader::AddBytes)
      .def("add_release", &Loader::AddRelease)
      .def("get", &Loader::Get)
      .def("discover", &Loader::Discover);
}

}  // namespace cubinet::python
