// The extension module _fastsr_cuda. stubs/_fastsr_cuda.pyi documents it.
#include <climits>

#include "bindings/convert.h"
#include "bindings/progress.h"
#include "cuda/host_network.h"

namespace fastsr::cuda {
namespace {

Arithmetic to_arithmetic(std::string_view name) {
  return enum_named<Arithmetic>(name, "arithmetic", {"float16", "bfloat16", "tf32", "float32"});
}

View to_batch(const ViewFields& fields) {
  const View view = to_view(fields);
  require(0 <= view.batch && view.batch <= INT_MAX / 2, "a batch of ", view.batch, " is too large");
  return view;
}

// A network whose weights, input and result are all the caller's, on the device.
class StreamNetwork {
 public:
  StreamNetwork(const py::object& channels, const py::list& nodes, const py::dict& weights,
                std::string_view arithmetic, int device)
      : device_(Device::open(device)),
        program_(make_plan(to_graph(channels, nodes, describe(weights))),
                 to_arithmetic(arithmetic)) {}

  std::array<int, 3> output_shape(int64_t height, int64_t width) const {
    const Plan& plan = program_.plan();
    const auto [rows, columns] = value_sizes(plan, height, width).back();
    return {plan.output_channels(), rows * plan.shuffle, columns * plan.shuffle};
  }

  void run(const ViewFields& source_fields, const ViewFields& target_fields,
           const std::vector<uintptr_t>& addresses, uintptr_t stream,
           const py::function& allocate) const {
    require(addresses.size() == weights_.size(), "expected ", weights_.size(), " weights");
    const View from = to_batch(source_fields), to = to_batch(target_fields);
    const std::vector<Size> sizes = value_sizes(program_.plan(), from, to);
    if (from.batch == 0) return;

    const Dtype storage = storage_of(program_.arithmetic());
    const Plan& plan = program_.plan();
    const auto direct =
        plan.stages.empty() ? std::nullopt : before_shuffle(to, plan.shuffle, storage);
    const Tensor source = tensor_of(from, storage),
                 target = direct.value_or(tensor_of(to, storage));
    const Region whole{{0, sizes.back()[kRows]}, {0, sizes.back()[kColumns]}};
    const Pass pass(program_, sizes, whole, from.batch, {source.sliced(), direct.has_value()});
    const py::object memory = allocate(program_.parameter_bytes() + pass.workspace_bytes());
    char* parameters = reinterpret_cast<char*>(memory.attr("data_ptr")().cast<uintptr_t>());

    const py::gil_scoped_release released;
    const DeviceScope scope(device_.index);
    const Context context{device_, reinterpret_cast<cudaStream_t>(stream), program_.arithmetic()};
    std::vector<DeviceWeight> weights = weights_;
    for (size_t i = 0; i < addresses.size(); ++i) {
      weights[i].data = reinterpret_cast<const char*>(addresses[i]);
    }
    program_.pack(context, weights, parameters);
    pass.run(context, source, target, parameters, parameters + program_.parameter_bytes());
  }

 private:
  // Notes how the weights lie in memory, and returns them as the plan sees them.
  std::vector<Weight> describe(const py::dict& layouts) {
    using Layout = std::tuple<std::string, std::vector<int64_t>, std::vector<int64_t>>;
    std::vector<Weight> weights;
    for (const auto& [name, layout] : layouts) {
      const auto [dtype, shape, strides] = layout.cast<Layout>();
      weights.push_back({name.cast<std::string>(), shape, {}});
      DeviceWeight& held =
          weights_.emplace_back(DeviceWeight{nullptr, storage_of(to_arithmetic(dtype)), {}});
      std::copy_n(strides.begin(), std::min(strides.size(), held.strides.size()),
                  held.strides.begin());
    }
    return weights;
  }

  const Device& device_;
  std::vector<DeviceWeight> weights_;
  Program program_;
};

std::unique_ptr<HostNetwork> make_host_network(const py::object& channels, const py::list& nodes,
                                               const py::dict& weights, std::string_view arithmetic,
                                               int device) {
  return std::make_unique<HostNetwork>(make_plan(to_graph(channels, nodes, to_weights(weights))),
                                       to_arithmetic(arithmetic), device);
}

void run_on_host(HostNetwork& network, const ViewFields& source_fields,
                 const ViewFields& target_fields, int threads, const py::object& progress) {
  const View source = to_batch(source_fields), target = to_batch(target_fields);
  {
    const py::gil_scoped_release released;
    network.run(source, target, threads, python_progress(progress));
  }
  if (!progress.is_none()) progress(1.0);
}

}  // namespace

PYBIND11_MODULE(_fastsr_cuda, module) {
  py::register_exception<Error>(module, "Error", PyExc_OSError);
  module.def("require_usable", require_usable);
  module.def("multiprocessors", [](int device) { return Device::open(device).multiprocessors; });
  py::class_<StreamNetwork>(module, "StreamNetwork")
      .def(py::init<py::object, py::list, py::dict, std::string_view, int>())
      .def("output_shape", &StreamNetwork::output_shape)
      .def("run", &StreamNetwork::run);
  py::class_<HostNetwork>(module, "HostNetwork")
      .def(py::init(&make_host_network))
      .def("run", run_on_host);
}

}  // namespace fastsr::cuda
