// The stages without weights: copy, pixel shuffle, max-pool and resize.
#pragma once

#include "cpu/kernels/span_kernel.h"
#include "cpu/kernels/strided_copy.h"
#include "engine/resampling.h"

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
        with_constant<4>(tap_count(stage_.resampling),
                         [&](auto taps) { resize<taps>(source, own, y, columns, scratch); });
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
    for (int i = 0; i < size; ++i) {
      const Real* in = source.at<Real>(y * stride + i, columns.begin * stride);
      for (int k = 0; k < count; k += kLanes) {
        store(line + k, i ? larger(load(line + k), load(in + k)) : load(in + k));
      }
    }
    Real* out = own.at<Real>(y, columns.begin);
    for (int x = 0; x < columns.size(); ++x, line += stride * pitch, out += pitch) {
      for (int c = 0; c < pitch; c += kLanes) {
        Floats best = load(line + c);
        for (int j = 1; j < size; ++j) best = larger(best, load(line + j * pitch + c));
        store(out + c, best);
      }
    }
  }

  template <int kTaps>
  FASTSR_INLINE static void blend(const Taps& taps, auto start_of, Real* out, int count) {
    const Real* in[kTaps];
    unrolled<kTaps>([&](auto i) FASTSR_INLINE { in[i] = start_of(taps.index[i]); });
    for (int k = 0; k < count; k += kLanes) {
      Floats sum = {};
      unrolled<kTaps>([&](auto i)
                          FASTSR_INLINE { sum += splat<Real>(taps.weight[i]) * load(in[i] + k); });
      store(out + k, sum);
    }
  }

  // Down the columns, then along the row.
  template <int kTaps>
  void resize(const Rows& source, const Rows& own, int y, Range columns, Buffer& scratch) const {
    constexpr Resampling kResampling = kTaps == 1   ? Resampling::kNearest
                                       : kTaps == 2 ? Resampling::kBilinear
                                                    : Resampling::kBicubic;
    const int pitch = own.pitch, width = source.size[kColumns], resized = own.size[kColumns];
    const Range read = resized_from(kResampling, columns, width, resized);
    Real* line = scratch.reserve<Real>(size_t{1} * read.size() * pitch);
    blend<kTaps>(
        taps_at(kResampling, y, source.size[kRows], own.size[kRows]),
        [&](int row) { return source.at<Real>(row, read.begin); }, line, read.size() * pitch);
    Real* out = own.at<Real>(y, columns.begin);
    for (int x = columns.begin; x < columns.end; ++x, out += pitch) {
      blend<kTaps>(
          taps_at(kResampling, x, width, resized),
          [&](int column) { return line + (column - read.begin) * pitch; }, out, pitch);
    }
  }

  const Stage& stage_;
  Steps steps_;
};

}  // namespace fastsr::cpu::FASTSR_ISA
