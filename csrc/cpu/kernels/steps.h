// A stage's pointwise steps, as passes over pixels that are still in the first-level cache.
#pragma once

#include <span>

#include "cpu/kernels/activations.h"

namespace fastsr::cpu::FASTSR_ISA {

// A weight spread over a stage's channels, then `fill` to a whole number of vectors.
inline std::vector<float> per_channel(const Plan& plan, int weight, int channels, float fill = 0) {
  std::vector<float> values(round_up(channels, kLanes), fill);
  if (weight == kNone) return values;
  const std::vector<float>& given = plan.weights[weight].values;
  for (int c = 0; c < channels; ++c) values[c] = given[c * given.size() / channels];
  return values;
}

class Steps {
 public:
  Steps(const Plan& plan, std::span<const Step> steps, int channels) {
    for (const Step& step : steps) {
      steps_.push_back({step.kind, step.operand, per_channel(plan, step.first, channels),
                        per_channel(plan, step.second, channels)});
    }
  }

  void apply(const Job& job, Range rows, Range columns) const {
    for (const Packed& step : steps_) apply(step, job, rows, columns);
  }

  // Asks for the operands early, as they were written long ago.
  template <class Visit>
  void for_each_operand(Visit visit) const {
    for (const Packed& step : steps_) {
      if (step.operand != kNone) visit(step.operand);
    }
  }

 private:
  struct Packed {
    Step::Kind kind;
    int operand;
    std::vector<float> first, second;
  };

  static void apply(const Packed& step, const Job& job, Range rows, Range columns) {
    const Rows& operand = step.operand == kNone ? job.own : job.values[step.operand];
    const int pitch = job.own.pitch, count = columns.size() * pitch;
    const float *first = step.first.data(), *second = step.second.data();
    // Unused arguments cost nothing once this is inlined.
    const auto map = [&](auto function) FASTSR_INLINE {
      for (int y = rows.begin; y < rows.end; ++y) {
        float* own = job.own.at(y, columns.begin);
        const float* other = operand.at(y, columns.begin);
#pragma GCC unroll 2
        for (int i = 0, c = 0; i < count; i += kLanes, c = c + kLanes < pitch ? c + kLanes : 0) {
          store(own + i,
                function(load(own + i), load(other + i), load(first + c), load(second + c)));
        }
      }
    };
    using V = Floats;
    switch (step.kind) {
      case Step::kLeaky:
        return map([](V x, V, V slope, V) { return leaky(x, slope); });
      case Step::kSigmoid:
        return map([](V x, V, V, V) { return sigmoid(x); });
      case Step::kSilu:
        return map([](V x, V, V, V) { return silu(x); });
      case Step::kTanh:
        return map([](V x, V, V, V) { return tanh(x); });
      case Step::kGelu:
        return map([](V x, V, V, V) { return gelu(x); });
      case Step::kClamp:
        return map([](V x, V, V low, V high) { return at_most(at_least(x, low), high); });
      case Step::kAffine:
        return map([](V x, V, V scale, V shift) { return x * scale + shift; });
      case Step::kAdd:
        return map([](V x, V other, V, V) { return x + other; });
      case Step::kMultiply:
        return map([](V x, V other, V, V) { return x * other; });
      case Step::kGate:
        return map([](V x, V other, V shift, V) { return (x + other) * (sigmoid(x) + shift); });
    }
  }

  std::vector<Packed> steps_;
};

// What a convolution does to its sums: the bias and a leading leaky step while they are in
// registers, then the other steps.
struct Epilogue {
  Epilogue(const Plan& plan, const Stage& stage)
      : is_leaky(!stage.steps.empty() && stage.steps[0].kind == Step::kLeaky),
        bias(per_channel(plan, stage.bias, stage.channels)),
        slope(per_channel(plan, is_leaky ? stage.steps[0].first : kNone, stage.channels, 1)),
        rest(plan, std::span(stage.steps).subspan(is_leaky), stage.channels) {}

  bool is_leaky;
  std::vector<float> bias, slope;
  Steps rest;
};

}  // namespace fastsr::cpu::FASTSR_ISA
