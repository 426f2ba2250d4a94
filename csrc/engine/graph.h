// A network as primitives, mirroring fastsr/runtime/graph.py.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace fastsr {

constexpr int kNone = -1;

enum class Op {
  kConv,
  kLeakyRelu,
  kPRelu,
  kSigmoid,
  kSilu,
  kTanh,
  kGelu,
  kClamp,
  kAffine,
  kAdd,
  kMultiply,
  kConcat,
  kMaxPool,
  kResize,
  kPixelShuffle,
};

enum class Resampling { kNearest, kBilinear, kBicubic };

enum Axis { kRows, kColumns };

// How a convolution or a pool slides along one axis.
struct Window {
  int size = 1, stride = 1, padding = 0, dilation = 1;

  int reach() const { return (size - 1) * dilation + 1; }
  bool operator==(const Window&) const = default;
};

struct Weight {
  std::string name;
  std::vector<int64_t> shape;
  std::vector<float> values;  // Empty where the caller keeps them on a device.

  int64_t count() const;
};

struct Node {
  Op op = Op::kConv;
  std::vector<int> inputs;
  int weight = kNone, bias = kNone;  // Indices into Graph::weights.
  std::array<Window, 2> window;      // By Axis. A convolution's sizes are its weight's.
  int groups = 1;
  int scale = 0;  // Zero for a resize to the size of its second input.
  Resampling resampling = Resampling::kNearest;
  std::vector<float> first, second;  // slope; low and high; scale and shift.
};

// Value 0 is the input, node i yields value i + 1, and the last value is the result.
struct Graph {
  int channels = 0;
  std::vector<Node> nodes;
  std::vector<Weight> weights;
};

// Returns the channels of every value. Graphs come from untrusted files: one that passes is safe
// to plan and run, and any other throws std::invalid_argument.
std::vector<int> validate(const Graph& graph);

}  // namespace fastsr
