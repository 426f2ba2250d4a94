// Convolution as it is defined, for any window.
#pragma once

#include "cpu/kernels/lookahead.h"
#include "cpu/kernels/multiply.h"
#include "cpu/kernels/span_kernel.h"
#include "engine/resampling.h"

namespace fastsr::cpu::FASTSR_ISA {

class DirectConv : public SpanKernel {
 public:
  static double cycles_per_pixel(const Filters& filters, int channels) {
    return (0.5 * filters.inputs() * filters.taps() + 2) * ceil_div(channels, kLanes);
  }

  DirectConv(const Plan& plan, const Stage& stage, Buffer& packed)
      : SpanKernel(stage.channels, cycles_per_pixel({plan, stage}, stage.channels)),
        stage_(stage),
        epilogue_(plan, stage) {
    const Filters filters(plan, stage);
    depth_ = filters.inputs() * filters.taps();
    if (!packed.size()) packed = pack(filters);
    weights_ = packed.as<Real>();
  }

 private:
  // Consecutive floats of the first output pixel's window, and the distance to the next pixel's.
  struct Run {
    const Real* start;
    ptrdiff_t stride;
    int length;
  };

  // Steps go tap by tap, and within a tap by input channel.
  Buffer pack(const Filters& filters) const {
    Buffer packed;
    const int pitch = epilogue_.bias.size(), inputs = filters.inputs(), taps = filters.taps();
    Real* matrix = packed.reserve<Real>(size_t{1} * pitch * depth_);
    for_each_packed_vector(pitch, depth_, [&](int first, size_t offset, size_t stride) {
      const auto vectors = filters.gather(first);
      for (int step = 0; step < depth_; ++step) {
        store(matrix + offset + step * stride,
              convert<Real>(vectors[step % inputs * taps + step / inputs]));
      }
    });
    return packed;
  }

  // Pixels `columns` of row y: in place if the picture has them all, else padded into `spare`.
  const Real* padded_row(const Rows& source, int y, Range columns, Real* spare) const {
    const auto [height, width] = source.size;
    if (stage_.mirrored) y = mirror_index(y, height);
    const bool has_row = 0 <= y && y < height;
    if (has_row && Range{0, width}.covers(columns)) return source.at<Real>(y, columns.begin);
    const auto copy = [&](int to, int from, int count) {
      std::copy_n(source.at<Real>(y, from), count * source.pitch,
                  spare + (to - columns.begin) * source.pitch);
    };
    std::fill_n(spare, columns.size() * source.pitch, Real{});
    const Range inside{std::max(columns.begin, 0), std::min(columns.end, width)};
    if (has_row && !inside.empty()) copy(inside.begin, inside.begin, inside.size());
    if (stage_.mirrored) {
      for (int x = columns.begin; x < 0; ++x) copy(x, mirror_index(x, width), 1);
      for (int x = width; x < columns.end; ++x) copy(x, mirror_index(x, width), 1);
    }
    return spare;
  }

  std::span<const Run> find_runs(const Job& job, int y, Range columns, Buffer& scratch) const {
    const auto& [down, across] = stage_.window;
    const Range read{columns.begin * across.stride - across.padding,
                     (columns.end - 1) * across.stride - across.padding + across.reach()};
    const size_t most = stage_.sources.size() * down.size * across.size;
    const size_t row_floats = size_t{1} * read.size() * job.values[stage_.sources[0]].pitch;
    const size_t run_bytes = round_up(most * sizeof(Run), kCacheLine);
    char* memory = scratch.reserve<char>(run_bytes + down.size * row_floats * sizeof(Real));
    Run* runs = reinterpret_cast<Run*>(memory);
    Real* spare = reinterpret_cast<Real*>(memory + run_bytes);
    size_t count = 0;
    for (int index : stage_.sources) {
      const Rows& source = job.values[index];
      const int joined = source.pitch == source.channels && across.dilation == 1 ? across.size : 1;
      for (int i = 0; i < down.size; ++i) {
        const Real* row = padded_row(source, y * down.stride - down.padding + i * down.dilation,
                                     read, spare + i * row_floats);
        for (int j = 0; j < across.size; j += joined) {
          runs[count++] = {row + j * across.dilation * source.pitch, across.stride * source.pitch,
                           joined * source.channels};
        }
      }
    }
    return {runs, count};
  }

  template <int kRows, int kVectors>
  [[gnu::noinline]] void multiply(std::span<const Run> runs, int pixels, int first_channel,
                                  Real* out, const Real* addend, const Real* operand,
                                  ptrdiff_t pitch) const {
    const Real *bias = &epilogue_.bias[first_channel], *slope = &epilogue_.slope[first_channel];
    for (int next = 0; next < pixels; next += kRows) {
      const int x = std::min(next, pixels - kRows);  // The last tile overlaps the one before.
      RegisterTile<Plain, kRows, kVectors> tile;
      tile.for_each([&](Floats& sum, int, int c) FASTSR_INLINE { sum = load(bias + c); });
      const Real* weights = weights_ + size_t{1} * first_channel * depth_;
      if (first_channel == 0 && operand) prefetch(operand, (x + kRows) * pitch, kRows * pitch);
      for (const Run& run : runs) {
        if (first_channel == 0 && run.stride >= kLanes) {
          prefetch(run.start, (x + 2 * kRows) * run.stride,
                   kRows * std::min<ptrdiff_t>(run.stride, run.length));
        }
        const Real* const start = run.start + x * run.stride;
        if constexpr (kNarrowVectors) {
          tile.add_by_lane(start, run.stride, weights, run.length);
        } else {
          tile.add(start, run.stride, weights, run.length, [] {});
        }
      }
      if (epilogue_.is_leaky) {
        tile.for_each([&](Floats& sum, int, int c)
                          FASTSR_INLINE { sum = leaky(sum, load(slope + c)); });
      }
      const ptrdiff_t corner = x * pitch + first_channel;
      if (addend) {
        const Real* const from = opaque(addend + corner);
        tile.for_each([&](Floats& sum, int row, int c)
                          FASTSR_INLINE { sum += load(from + row * pitch + c); });
      }
      tile.store_rows(out + corner, pitch);
    }
  }

  void compute(const Job& job, int y, Range columns, Buffer& scratch) const override {
    const std::span<const Run> runs = find_runs(job, y, columns, scratch);
    Real* out = job.own.at<Real>(y, columns.begin);
    const Real* addend = epilogue_.addend == kNone
                             ? nullptr
                             : job.values[epilogue_.addend].at<Real>(y, columns.begin);
    const Real* operand = epilogue_.operands.empty()
                              ? nullptr
                              : job.values[epilogue_.operands[0]].at<Real>(y, columns.begin);
    for_each_panel(job.own.pitch, [&](int first, auto vectors) {
      if (columns.size() >= kTileRows) {
        multiply<kTileRows, vectors>(runs, columns.size(), first, out, addend, operand,
                                     job.own.pitch);
      } else {
        multiply<1, vectors>(runs, columns.size(), first, out, addend, operand, job.own.pitch);
      }
    });
    epilogue_.rest.apply(job, {y, y + 1}, columns);
  }

  const Stage& stage_;
  Epilogue epilogue_;
  int depth_;
  const Real* weights_;
};

}  // namespace fastsr::cpu::FASTSR_ISA
