#include "engine/graph.h"

#include "engine/errors.h"

namespace fastsr {
namespace {

// Far above any real network, and low enough that no product of them overflows.
constexpr int kMaxNodes = 4096, kMaxChannels = 8192, kMaxWindow = 255, kMaxScale = 32;
constexpr int64_t kMaxGroupedWeights = 1 << 24;  // The kernels fill in the zeros between groups.

void require_range(const char* what, int64_t value, int low, int high) {
  require(low <= value && value <= high, what, " must be from ", low, " to ", high, ", not ",
          value);
}

void require_per_channel(const std::string& what, int64_t count, int channels) {
  require(count == 1 || count == channels, what, " has ", count, " values for ", channels,
          " channels");
}

const Weight& weight_at(const Graph& graph, int index) {
  require(0 <= index && index < std::ssize(graph.weights), "a weight is missing");
  return graph.weights[index];
}

void check_windows(const Node& node) {
  for (const Window& window : node.window) {
    require_range("the kernel size", window.size, 1, kMaxWindow);
    require_range("the stride", window.stride, 1, kMaxWindow);
    require_range("the padding", window.padding, 0, kMaxWindow);
    require_range("the dilation", window.dilation, 1, kMaxWindow);
  }
}

int64_t conv_channels(const Graph& graph, const Node& node, int channels) {
  const Weight& weight = weight_at(graph, node.weight);
  require(weight.shape.size() == 4, weight.name, " must have 4 dimensions, not ",
          weight.shape.size());
  require_range("the kernel size", weight.shape[2], 1, kMaxWindow);
  require_range("the kernel size", weight.shape[3], 1, kMaxWindow);
  require_range("the input channels", weight.shape[1], 1, kMaxChannels);
  require_range("the number of groups", node.groups, 1, kMaxChannels);
  const int64_t outputs = weight.shape[0], inputs = weight.shape[1] * node.groups;
  require(inputs == channels, weight.name, " takes ", inputs, " channels, but its input has ",
          channels);
  require(outputs % node.groups == 0, outputs, " channels do not split into ", node.groups,
          " groups");
  const int64_t dense = outputs * inputs * weight.shape[2] * weight.shape[3];
  require(node.groups == 1 || dense <= kMaxGroupedWeights, weight.name, " would have ", dense,
          " weights without its groups, over the limit of ", kMaxGroupedWeights);
  if (node.bias != kNone) {
    const Weight& bias = weight_at(graph, node.bias);
    require(bias.shape == std::vector{outputs}, bias.name, " must be a row of ", outputs,
            " values");
  }
  return outputs;
}

size_t input_count(const Node& node) {
  if (node.op == Op::kConcat) return std::max<size_t>(node.inputs.size(), 1);
  const bool binary =
      node.op == Op::kAdd || node.op == Op::kMultiply || (node.op == Op::kResize && !node.scale);
  return binary ? 2 : 1;
}

int64_t node_channels(const Graph& graph, const Node& node, const std::vector<int>& earlier) {
  require(node.inputs.size() == input_count(node), "takes ", input_count(node), " inputs, not ",
          node.inputs.size());
  for (int input : node.inputs) require_range("an input", input, 0, earlier.size() - 1);
  check_windows(node);
  const int channels = earlier[node.inputs[0]];
  switch (node.op) {
    case Op::kConv:
      return conv_channels(graph, node, channels);
    case Op::kPRelu: {
      const Weight& slope = weight_at(graph, node.weight);
      require_per_channel(slope.name, slope.count(), channels);
      return channels;
    }
    case Op::kAffine:
    case Op::kClamp:
      require_per_channel("a constant", node.second.size(), channels);
      [[fallthrough]];
    case Op::kLeakyRelu:
      require_per_channel("a constant", node.first.size(), channels);
      return channels;
    case Op::kAdd:
    case Op::kMultiply:
      require(earlier[node.inputs[1]] == channels, "its inputs have ", channels, " and ",
              earlier[node.inputs[1]], " channels");
      return channels;
    case Op::kConcat: {
      int64_t total = 0;
      for (int input : node.inputs) total += earlier[input];
      return total;
    }
    case Op::kResize:
      require_range("the scale", node.scale, 0, kMaxScale);
      return channels;
    case Op::kPixelShuffle:
      require_range("the scale", node.scale, 1, kMaxScale);
      require(channels % (node.scale * node.scale) == 0, "a pixel shuffle by ", node.scale,
              " needs a multiple of ", node.scale * node.scale, " channels, not ", channels);
      return channels / (node.scale * node.scale);
    default:
      return channels;
  }
}

}  // namespace

int64_t Weight::count() const {
  int64_t count = 1;
  for (int64_t extent : shape) count *= extent;
  return count;
}

std::vector<int> validate(const Graph& graph) {
  require_range("the number of layers", graph.nodes.size(), 0, kMaxNodes);
  require_range("the input's channels", graph.channels, 1, kMaxChannels);
  std::vector<int> channels{graph.channels};
  for (const Node& node : graph.nodes) {
    try {
      const int64_t count = node_channels(graph, node, channels);
      require_range("the channels", count, 1, kMaxChannels);
      channels.push_back(count);
    } catch (const std::invalid_argument& error) {
      require(false, "layer ", channels.size() - 1, ": ", error.what());
    }
  }
  return channels;
}

}  // namespace fastsr
