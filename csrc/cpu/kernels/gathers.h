// The stages without weights: copy, pixel shuffle, max-pool and resize.
#pragma once

#include "cpu/kernels/resize.h"
#include "cpu/kernels/span_kernel.h"
#include "cpu/kernels/strided_copy.h"

namespace fastsr::cpu::FASTSR_ISA {

class Gather : public SpanKernel {
 public:
  Gather(const Plan& plan, const Stage& stage)
      : SpanKernel(stage.channels, (8.0 + stage.window[kRows].size * stage.window[kColumns].size) *
                                       ceil_div(stage.channels, kLanes)),
        stage_(stage),
        steps_(plan, stage.steps, stage.channels) {}

 private:
  void compute(const Job& job, int y, Range columns, Buffer& scratch) const override {
    const Rows &source = job.values[stage_.sources[0]], &own = job.own;
    switch (stage_.head) {
      case Stage::kShuffle:
        shuffle(source, own, y, columns);
        break;
      case Stage::kMaxPool:
        max_pool(source, own, y, columns, scratch);
        break;
      case Stage::kResize:
        with_constant<3>(int(stage_.resampling) + 1, [&](auto kind) {
          resize<Resampling(kind - 1)>(source, own, y, columns, scratch);
        });
        break;
      default:
        concatenate(job, y, columns);
    }
    steps_.apply(job, {y, y + 1}, columns);
  }

  static Real* with_padding_cleared(const Rows& own, int y, Range columns) {
    Real* out = own.at<Real>(y, columns.begin);
    if (own.channels < own.pitch) std::fill_n(out, columns.size() * own.pitch, Real{});
    return out;
  }

  void concatenate(const Job& job, int y, Range columns) const {
    Real* out = with_padding_cleared(job.own, y, columns);
    for (int index : stage_.sources) {
      const Rows& source = job.values[index];
      strided_copy<Real>({source.at<Real>(y, columns.begin), source.pitch, 1},
                         {out, job.own.pitch, 1}, columns.size(), source.channels);
      out += source.channels;
    }
  }

  void shuffle(const Rows& source, const Rows& own, int y, Range columns) const {
    Real* out = with_padding_cleared(own, y, columns);
    const int scale = stage_.scale;
    for (int x = columns.begin; x < std::min(columns.begin + scale, columns.end); ++x) {
      const Real* in = source.at<Real>(y / scale, x / scale) + y % scale * scale + x % scale;
      strided_copy<Real>({in, source.pitch, scale * scale},
                         {out + (x - columns.begin) * own.pitch, scale * own.pitch, 1},
                         ceil_div(columns.end - x, scale), own.channels);
    }
  }

  // Down the columns, then along the row.
  void max_pool(const Rows& source, const Rows& own, int y, Range columns, Buffer& scratch) const {
    const int size = stage_.window[kRows].size, stride = stage_.window[kRows].stride;
    const int pitch = own.pitch, count = ((columns.size() - 1) * stride + size) * pitch;
    Real* line = scratch.reserve<Real>(count);
    const Real* best = source.at<Real>(y * stride, columns.begin * stride);
    for (int i = 1; i < size; ++i, best = line) {
      const Real* in = source.at<Real>(y * stride + i, columns.begin * stride);
#pragma GCC unroll 4
      for (int k = 0; k < count; k += kLanes) store(line + k, larger(load(best + k), load(in + k)));
    }
    Real* out = own.at<Real>(y, columns.begin);
    for (int x = 0; x < columns.size(); ++x, best += stride * pitch, out += pitch) {
      for (int c = 0; c < pitch; c += kLanes) {
        Floats largest = load(best + c);
        for (int j = 1; j < size; ++j) largest = larger(largest, load(best + j * pitch + c));
        store(out + c, largest);
      }
    }
  }

  template <Resampling kResampling>
  static void resize(const Rows& source, const Rows& own, int y, Range columns, Buffer& scratch) {
    using Span = ResizedSpan<kResampling>;
    const Span span(source, own, y, columns,
                    scratch.reserve<Real>(Span::line_size(source, own, columns)));
    Real* out = own.at<Real>(y, columns.begin);
    for (int x = 0, pitch = own.pitch; x < columns.size(); ++x, out += pitch) {
      const auto pixel = span.at(x);
      for (int c = 0; c < pitch; c += kLanes) store(out + c, pixel(c));
    }
  }

  const Stage& stage_;
  Steps steps_;
};

}  // namespace fastsr::cpu::FASTSR_ISA
