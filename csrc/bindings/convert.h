// From Python's descriptions of graphs and arrays to the engine's.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <string_view>

#include "engine/errors.h"
#include "engine/graph.h"
#include "engine/view.h"

namespace fastsr {

namespace py = pybind11;

// `names` are in the order of the enumeration.
template <class Enum>
Enum enum_named(std::string_view name, const char* what,
                std::initializer_list<std::string_view> names) {
  const auto found = std::find(names.begin(), names.end(), name);
  require(found != names.end(), "unsupported ", what, ": ", name);
  return static_cast<Enum>(found - names.begin());
}

using ViewFields =
    std::tuple<uintptr_t, std::string_view, std::vector<int64_t>, std::vector<int64_t>>;

inline View to_view(const ViewFields& fields) {
  const auto& [address, name, shape, strides] = fields;
  require(shape.size() == 4 && strides.size() == 4, "expected 4 dimensions (NCHW), not ",
          shape.size());
  const auto dtype =
      enum_named<Dtype>(name, "dtype", {"uint8", "uint16", "float16", "bfloat16", "float32"});
  return {reinterpret_cast<void*>(address),
          dtype,
          shape[0],
          shape[1],
          shape[2],
          shape[3],
          strides[0],
          strides[1],
          strides[2],
          strides[3]};
}

inline Node to_node(const py::dict& record, const std::vector<Weight>& weights) {
  const auto weight_index = [&](const char* role) -> int {
    if (record[role].is_none()) return kNone;
    const auto name = record[role].cast<std::string>();
    const auto found = std::find_if(weights.begin(), weights.end(),
                                    [&](const Weight& weight) { return weight.name == name; });
    require(found != weights.end(), "the weight ", name, " is missing");
    return found - weights.begin();
  };
  Node node;
  node.op =
      enum_named<Op>(record["op"].cast<std::string>(), "layer",
                     {"Conv", "LeakyRelu", "PRelu", "Sigmoid", "Silu", "Tanh", "Gelu", "Clamp",
                      "Affine", "Add", "Multiply", "Concat", "MaxPool", "Resize", "PixelShuffle"});
  node.inputs = record["inputs"].cast<std::vector<int>>();
  switch (node.op) {
    case Op::kConv:
      node.weight = weight_index("weight"), node.bias = weight_index("bias");
      node.groups = record["groups"].cast<int>();
      for (Axis axis : {kRows, kColumns}) {
        const auto along = [&](const char* key) {
          return record[key].cast<std::array<int, 2>>()[axis];
        };
        node.window[axis] = {1, along("stride"), along("padding"), along("dilation")};
      }
      break;
    case Op::kPRelu:
      node.weight = weight_index("weight");
      break;
    case Op::kLeakyRelu:
      node.first = {record["slope"].cast<float>()};
      break;
    case Op::kClamp:
      node.first = {record["low"].cast<float>()}, node.second = {record["high"].cast<float>()};
      break;
    case Op::kAffine:
      node.first = record["scale"].cast<std::vector<float>>();
      node.second = record["shift"].cast<std::vector<float>>();
      break;
    case Op::kMaxPool:
      node.window.fill({record["size"].cast<int>(), record["stride"].cast<int>(), 0, 1});
      break;
    case Op::kResize:
      node.resampling = enum_named<Resampling>(record["mode"].cast<std::string>(), "resampling",
                                               {"nearest", "bilinear", "bicubic"});
      [[fallthrough]];
    case Op::kPixelShuffle:
      node.scale = record["scale"].cast<std::optional<int>>().value_or(0);
      break;
    default:
      break;
  }
  return node;
}

using FloatArray = py::array_t<float, py::array::c_style | py::array::forcecast>;

inline std::vector<Weight> to_weights(const py::dict& arrays) {
  std::vector<Weight> weights;
  for (const auto& [name, value] : arrays) {
    const auto array = value.cast<FloatArray>();
    weights.push_back({name.cast<std::string>(),
                       {array.shape(), array.shape() + array.ndim()},
                       {array.data(), array.data() + array.size()}});
  }
  return weights;
}

// `records` are Graph.records() in Python.
inline Graph to_graph(const py::object& channels, const py::list& records,
                      std::vector<Weight> weights) {
  Graph graph{0, {}, std::move(weights)};
  try {
    graph.channels = channels.cast<int>();
    for (py::handle record : records) {
      graph.nodes.push_back(to_node(record.cast<py::dict>(), graph.weights));
    }
  } catch (const py::cast_error&) {
    require(false, "malformed graph: a field of the wrong type, by layer ", graph.nodes.size());
  }
  return graph;
}

}  // namespace fastsr
