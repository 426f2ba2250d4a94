// A graph after fusion. Every back end runs this form.
#pragma once

#include "engine/graph.h"

namespace fastsr {

// A pointwise operation on a stage's result x.
struct Step {
  enum Kind {
    kLeaky,  // x < 0 ? x * first : x
    kSigmoid,
    kSilu,
    kTanh,
    kGelu,
    kClamp,     // between first and second
    kAffine,    // x * first + second
    kAdd,       // x + operand
    kMultiply,  // x * operand
    kGate,      // (x + operand) * (sigmoid(x) + first)
  };
  Kind kind;
  int operand = kNone;  // A value of the stage's own shape.
  // Weights. Channel c of the stage's n takes element c * count / n, which covers one constant,
  // one for each channel, and one for each channel of a pixel shuffle that is yet to come.
  int first = kNone, second = kNone;
};

// One pass over memory: a head that gathers pixels, then steps while they are at hand.
struct Stage {
  enum Head {
    kConv,  // Only a 1x1 convolution has several sources, which stand for their concatenation.
    kCopy,  // The concatenation of the sources.
    kMaxPool,
    kResize,
    kShuffle,
  };
  Head head = kCopy;
  int channels = 0;
  std::vector<int> sources;
  std::vector<Step> steps;

  std::array<Window, 2> window;  // By Axis.
  int weight = kNone, bias = kNone, groups = 1;
  bool mirrored = false;  // Pads by mirror_index, not with zeros.
  // A value that a 1x1 convolution resizes bilinearly and takes for its bias. Only on the CPU.
  int context = kNone;

  int scale = 0;                                 // Of a shuffle or a resize, unless
  int size_like = kNone;                         // a resize takes the size of this value.
  Resampling resampling = Resampling::kNearest;  // Of a resize, or of the context.

  int resized() const { return head == kResize ? sources[0] : context; }
};

// Value 0 is the input and stage i yields value i + 1. The result is the last value, pixel-shuffled
// by `shuffle` as it is stored; there may be no stage at all.
struct Plan {
  int input_channels = 0;
  std::vector<Stage> stages;
  int shuffle = 1;
  // The graph's weights, then constants of the plan's own, which always have their values.
  std::vector<Weight> weights;

  int last_value() const { return stages.size(); }
  int channels(int value) const { return value ? stages[value - 1].channels : input_channels; }
  int output_channels() const { return channels(last_value()) / (shuffle * shuffle); }
};

// Validates and fuses. It reads the weights' shapes, never their values.
Plan make_plan(Graph graph);

}  // namespace fastsr
