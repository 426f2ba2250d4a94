// The extension module. stubs/_fastsr.pyi documents it.
#include "bindings/convert.h"
#include "bindings/progress.h"
#include "bindings/tables.h"
#include "cpu/dispatch.h"
#include "cpu/network.h"
#include "cpu/workspace.h"
#include "engine/cores.h"

namespace fastsr {
namespace {

using cpu::Network;

std::unique_ptr<Network> make_network(const py::object& channels, const py::list& nodes,
                                      const py::dict& weights) {
  return std::make_unique<Network>(to_graph(channels, nodes, to_weights(weights)));
}

py::tuple output_shape(const Network& network, int64_t height, int64_t width) {
  const Plan& plan = network.plan();
  const Size size = value_sizes(plan, height, width).back();
  return py::make_tuple(plan.output_channels(), size[kRows] * plan.shuffle,
                        size[kColumns] * plan.shuffle);
}

bool holds(const Network& network, const std::vector<uintptr_t>& addresses, int threads,
           uintptr_t openmp) {
  return network.holds(addresses, threads, reinterpret_cast<ThreadLender>(openmp));
}

void run(const Network& network, const ViewFields& source, const ViewFields& target, int threads,
         bool fast, const py::object& progress, uintptr_t openmp) {
  const View from = to_view(source), to = to_view(target);
  {
    const py::gil_scoped_release released;
    network.run(from, to,
                {threads, fast, python_progress(progress), reinterpret_cast<ThreadLender>(openmp)});
  }
  if (!progress.is_none()) progress(1.0);
}

}  // namespace
}  // namespace fastsr

PYBIND11_MODULE(_fastsr, module) {
  using namespace fastsr;
  using namespace pybind11::literals;
  py::class_<cpu::Network>(module, "Network", py::module_local())
      .def(py::init(&make_network), "channels"_a, "nodes"_a, "weights"_a)
      .def("output_shape", &output_shape, "height"_a, "width"_a)
      .def("holds", &holds, "addresses"_a, "threads"_a = 1, "openmp"_a = 0)
      .def("run", &run, "source"_a, "target"_a, "threads"_a, "fast"_a = false,
           "progress"_a = py::none(), "openmp"_a = 0);
  module.attr("MAX_THREADS") = cpu::kMaxThreads;
  module.def("tables_hold", &tables_hold);
  module.def("isa", &cpu::isa_name);
  module.def("supported_isas", &cpu::supported_isas);
  module.def("has_fast_kernels", [] { return cpu::isa().has_fast_kernels || cpu::half_isa(); });
  module.def("available_threads", &available_threads);
}
