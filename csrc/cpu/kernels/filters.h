#pragma once

#include <cmath>

#include "cpu/kernels/vector.h"

namespace fastsr::cpu::FASTSR_ISA {

// A convolution's weights for one vector of output channels: dense even if it has groups, and zero
// past the last channel.
class Filters {
 public:
  Filters(const Plan& plan, const Stage& stage)
      : values_(plan.weights[stage.weight].values.data()),
        outputs_(stage.channels),
        groups_(stage.groups),
        group_inputs_(plan.weights[stage.weight].shape[1]),
        taps_(stage.window[kRows].size * stage.window[kColumns].size) {}

  int inputs() const { return group_inputs_ * groups_; }
  int taps() const { return taps_; }

  // Element input * taps() + tap is for the output channels from `first`.
  std::vector<Vector<float>> gather(int first) const {
    std::vector<Vector<float>> vectors(size_t{1} * inputs() * taps_);
    const size_t count = size_t{1} * group_inputs_ * taps_;
    for (int output = first; output < std::min(first + kLanes, outputs_); ++output) {
      Vector<float>* own = &vectors[output / (outputs_ / groups_) * count];
      for (size_t i = 0; i < count; ++i) own[i][output - first] = values_[output * count + i];
    }
    return vectors;
  }

  // How much the outputs depend on each input: the sum of its shares of their squared weights.
  std::vector<double> input_shares() const {
    std::vector<double> shares(inputs());
    const int count = group_inputs_ * taps_;
    for (int output = 0; output < outputs_; ++output) {
      const float* const filter = values_ + size_t{1} * output * count;
      const auto square = [&](int i) { return double{filter[i]} * filter[i]; };
      double whole = 1e-99, *const own = &shares[output / (outputs_ / groups_) * group_inputs_];
      for (int i = 0; i < count; ++i) whole += square(i);
      if (!std::isfinite(whole)) continue;  // It spoils its own output alone.
      for (int i = 0; i < count; ++i) own[i / taps_] += square(i) / whole;
    }
    return shares;
  }

 private:
  const float* values_;
  int outputs_, groups_, group_inputs_, taps_;
};

}  // namespace fastsr::cpu::FASTSR_ISA
