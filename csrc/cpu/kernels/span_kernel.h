#pragma once

#include <numeric>

#include "cpu/kernels/steps.h"

namespace fastsr::cpu::FASTSR_ISA {

// Long enough to hide the cost of claiming a task, short enough to leave no thread waiting long.
constexpr double kTaskCycles = 6'000;

// A kernel that computes each row in spans short enough for the first-level cache.
class SpanKernel : public Kernel {
 public:
  static constexpr int kCachedNumbers = 3072;

  int task_count(const Job& job) const override {
    const double cycles = cycles_per_pixel_ * job.rows.size() * job.columns.size();
    return std::clamp<double>(cycles / kTaskCycles, 1, job.rows.size() * spans_per_row(job));
  }

  void run(const Job& job, int task, int task_count, Buffer& scratch) const override {
    const int per_row = spans_per_row(job);
    const Range spans = split({0, job.rows.size() * per_row}, task, task_count);
    for (int span = spans.begin; span < spans.end; ++span) {
      const int begin = job.columns.begin + span % per_row * span_width_;
      compute(job, job.rows.begin + span / per_row,
              {begin, std::min(begin + span_width_, job.columns.end)}, scratch);
    }
  }

 protected:
  // Spans are whole vectors and whole register tiles of pixels, but for the last of a row.
  SpanKernel(int channels, double cycles_per_pixel)
      : span_width_(round_up(ceil_div(kCachedNumbers, round_up(channels, kLanes)),
                             std::lcm(kLanes, kTileRows))),
        cycles_per_pixel_(cycles_per_pixel) {}

  virtual void compute(const Job& job, int y, Range columns, Buffer& scratch) const = 0;

 private:
  int spans_per_row(const Job& job) const { return ceil_div(job.columns.size(), span_width_); }

  int span_width_;
  double cycles_per_pixel_;
};

}  // namespace fastsr::cpu::FASTSR_ISA
