// A stage's pointwise steps, as passes over pixels that are still in the first-level cache.
#pragma once

#include <span>

#include "cpu/kernels/activations.h"

namespace fastsr::cpu::FASTSR_ISA {

// A weight spread over a stage's channels, then `fill` to a whole number of vectors.
inline std::vector<Real> per_channel(const Plan& plan, int weight, int channels, Real fill = 0) {
  std::vector<Real> values(round_up(channels, kLanes), fill);
  if (weight == kNone) return values;
  const std::vector<float>& given = plan.weights[weight].values;
  for (int c = 0; c < channels; ++c) values[c] = given[c * given.size() / channels];
  return values;
}

class Steps {
 public:
  Steps() = default;
  Steps(const Plan& plan, std::span<const Step> steps, int channels) {
    for (const Step& step : steps) {
      steps_.push_back({step.kind, step.operand, per_channel(plan, step.first, channels),
                        per_channel(plan, step.second, channels)});
    }
  }

  void apply(const Job& job, Range rows, Range columns) const {
    for (const Packed& step : steps_) apply(step, job, rows, columns);
  }

 private:
  using V = Floats;

  struct Packed {
    Step::Kind kind;
    int operand;
    std::vector<Real> first, second;
  };

  // Replaces each x by function(x, operand, first, second). Unused arguments cost nothing.
  static void map(const Packed& step, const Job& job, Range rows, Range columns, auto function) {
    const Rows& operand = step.operand == kNone ? job.own : job.values[step.operand];
    const int pitch = job.own.pitch, count = columns.size() * pitch;
    const Real *first = step.first.data(), *second = step.second.data();

    for (int y = rows.begin; y < rows.end; ++y) {
      Real* own = job.own.at<Real>(y, columns.begin);
      const Real* other = operand.at<Real>(y, columns.begin);
#pragma GCC unroll 2
      for (int i = 0, c = 0; i < count; i += kLanes, c = c + kLanes < pitch ? c + kLanes : 0) {
        store(own + i, function(load(own + i), load(other + i), load(first + c), load(second + c)));
      }
    }
  }

  static void apply(const Packed& step, const Job& job, Range rows, Range columns) {
    const auto each = [&](auto function) { map(step, job, rows, columns, function); };
    switch (step.kind) {
      case Step::kLeaky:
        return each([](V x, V, V slope, V) { return leaky(x, slope); });
      case Step::kSigmoid:
        return each([](V x, V, V, V) { return sigmoid(x); });
      case Step::kSilu:
        return each([](V x, V, V, V) { return silu(x); });
      case Step::kTanh:
        return each([](V x, V, V, V) { return tanh(x); });
      case Step::kGelu:
        return each([](V x, V, V, V) { return gelu(x); });
      case Step::kClamp:
        return each([](V x, V, V low, V high) { return at_most(at_least(x, low), high); });
      case Step::kAffine:
        return each([](V x, V, V scale, V shift) { return x * scale + shift; });
      case Step::kAdd:
        return each([](V x, V other, V, V) { return x + other; });
      case Step::kMultiply:
        return each([](V x, V other, V, V) { return x * other; });
      case Step::kGate:
        return each([](V x, V other, V shift, V) { return (x + other) * (sigmoid(x) + shift); });
    }
  }

  std::vector<Packed> steps_;
};

// What a convolution does to its sums. While they are in registers: the bias, a leaky step, the
// addition of another value and, if it `can_attend`, a sigmoid that multiplies a third, as far as
// its steps begin that way. Then the rest.
struct Epilogue {
  Epilogue(const Plan& plan, const Stage& stage, bool can_attend = false) {
    std::span<const Step> steps = stage.steps;
    for (const Step& step : steps) {
      if (step.operand != kNone) operands.push_back(step.operand);
    }
    const auto take = [&](Step::Kind kind) {
      if (steps.empty() || steps[0].kind != kind) return Step{kind};
      return std::exchange(steps, steps.subspan(1))[0];
    };
    const int slopes = take(Step::kLeaky).first;
    is_leaky = slopes != kNone;
    bias = per_channel(plan, stage.bias, stage.channels);
    slope = per_channel(plan, slopes, stage.channels, 1);
    addend = take(Step::kAdd).operand;
    if (can_attend && steps.size() > 1 && steps[0].kind == Step::kSigmoid &&
        steps[1].kind == Step::kMultiply) {
      attended = steps[1].operand, steps = steps.subspan(2);
    }
    rest = Steps(plan, steps, stage.channels);
  }

  std::vector<Real> bias, slope;
  bool is_leaky;
  int addend, attended = kNone;
  Steps rest;
  std::vector<int> operands;  // Of all the steps.
};

}  // namespace fastsr::cpu::FASTSR_ISA
