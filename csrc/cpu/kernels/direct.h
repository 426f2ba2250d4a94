// Convolution as it is defined, for any window.
#pragma once

#include <optional>

#include "cpu/kernels/filters.h"
#include "cpu/kernels/lookahead.h"
#include "cpu/kernels/multiply.h"
#include "cpu/kernels/resize.h"
#include "cpu/kernels/span_kernel.h"

namespace fastsr::cpu::FASTSR_ISA {

class DirectConv : public SpanKernel {
 public:
  static double cycles_per_pixel(const Filters& filters, int channels) {
    return (0.5 * filters.inputs() * filters.taps() + 2) * ceil_div(channels, kLanes);
  }

  DirectConv(const Plan& plan, const Stage& stage, Buffer& packed)
      : SpanKernel(stage.channels, cycles_per_pixel({plan, stage}, stage.channels)),
        stage_(stage),
        epilogue_(plan, stage, /*can_attend=*/true) {
    const Filters filters(plan, stage);
    depth_ = filters.inputs() * filters.taps();
    if (!packed.size()) packed = pack(filters);
    weights_ = packed.as<Real>();
  }

 private:
  // Consecutive numbers of the first output pixel's window, and the distance to the next pixel's.
  struct Run {
    const Real* start;
    ptrdiff_t stride;
    int length;
  };

  using Context = ResizedSpan<Resampling::kBilinear>;

  // What some pixels of a row are made from. The pointers are to the first, or null.
  struct Span {
    std::span<const Run> runs;
    int pixels;
    ptrdiff_t pitch;
    Real* out;
    const Real *addend, *attended, *operand;
    std::optional<Context> context;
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
    const size_t row_size = size_t{1} * read.size() * job.values[stage_.sources[0]].pitch;
    const size_t run_bytes = round_up(most * sizeof(Run), kCacheLine);
    char* memory = scratch.reserve<char>(run_bytes + down.size * row_size * sizeof(Real));
    Run* runs = reinterpret_cast<Run*>(memory);
    Real* spare = reinterpret_cast<Real*>(memory + run_bytes);
    size_t count = 0;
    for (int index : stage_.sources) {
      const Rows& source = job.values[index];
      const int joined = source.pitch == source.channels && across.dilation == 1 ? across.size : 1;
      for (int i = 0; i < down.size; ++i) {
        const Real* row = padded_row(source, y * down.stride - down.padding + i * down.dilation,
                                     read, spare + i * row_size);
        for (int j = 0; j < across.size; j += joined) {
          runs[count++] = {row + j * across.dilation * source.pitch, across.stride * source.pitch,
                           joined * source.channels};
        }
      }
    }
    return {runs, count};
  }

  template <int kRows, int kVectors>
  [[gnu::noinline]] void multiply(const Span span, int first_channel) const {
    const ptrdiff_t pitch = span.pitch;
    const Real *bias = &epilogue_.bias[first_channel], *slope = &epilogue_.slope[first_channel];
    for (int next = 0; next < span.pixels; next += kRows) {
      const int x = std::min(next, span.pixels - kRows);  // The last tile overlaps the one before.
      RegisterTile<Real, kRows, kVectors> tile;
      if (span.context) {
        const Context context = span.context->from(x, first_channel);
        unrolled<kRows>([&](int row) FASTSR_INLINE {
          const auto pixel = context.at(row);
          unrolled<kVectors>([&](int v) FASTSR_INLINE { tile.sums[row][v] = pixel(v * kLanes); });
        });
      } else {
        tile.for_each([&](Floats& sum, int, int c) FASTSR_INLINE { sum = load(bias + c); });
      }
      const Real* weights = weights_ + size_t{1} * first_channel * depth_;
      if (first_channel == 0) {
        if (span.operand) prefetch(span.operand, (x + 3 * kRows) * pitch, kRows * pitch);
        prefetch(span.out, (x + 3 * kRows) * pitch, kRows * pitch);
      }
      for (const Run& run : span.runs) {
        if (first_channel == 0 && run.stride >= kLanes) {
          prefetch(run.start, (x + 4 * kRows) * run.stride,
                   kRows * std::min<ptrdiff_t>(run.stride, run.length));
        }
        tile.add(run.start + x * run.stride, run.stride, weights, run.length);
      }
      if (epilogue_.is_leaky) {
        tile.for_each([&](Floats& sum, int, int c)
                          FASTSR_INLINE { sum = leaky(sum, load(slope + c)); });
      }
      const ptrdiff_t corner = x * pitch + first_channel;
      if (span.addend) {
        tile.walk(span.addend + corner, pitch,
                  [](Floats& sum, const Real* addend) FASTSR_INLINE { sum += load(addend); });
      }
      Real* const out = span.out + corner;
      if (span.attended) {
        const ptrdiff_t apart = span.attended - span.out;
        tile.walk(out, pitch, [&](Floats sum, Real* to) FASTSR_INLINE {
          store(to, times_sigmoid(load(to + apart), sum));
        });
      } else {
        tile.walk(out, pitch, [](Floats sum, Real* to) FASTSR_INLINE { store(to, sum); });
      }
    }
  }

  void compute(const Job& job, int y, Range columns, Buffer& scratch) const override {
    const auto first_pixel = [&](int value) {
      return value == kNone ? nullptr : job.values[value].at<Real>(y, columns.begin);
    };
    Span span{{},
              columns.size(),
              job.own.pitch,
              job.own.at<Real>(y, columns.begin),
              first_pixel(epilogue_.addend),
              first_pixel(epilogue_.attended),
              first_pixel(epilogue_.operands.empty() ? kNone : epilogue_.operands[0]),
              {}};
    Run only_run;  // The context takes the scratch, where find_runs() would put it.
    if (stage_.context == kNone) {
      span.runs = find_runs(job, y, columns, scratch);
    } else {
      const Rows &source = job.values[stage_.sources[0]], &context = job.values[stage_.context];
      only_run = {first_pixel(stage_.sources[0]), source.pitch, source.channels};
      span.runs = {&only_run, 1};
      span.context.emplace(context, job.own, y, columns,
                           scratch.reserve<Real>(Context::line_size(context, job.own, columns)));
    }
    for_each_panel(job.own.pitch, [&](int first, auto vectors) {
      if (span.pixels >= kTileRows) return multiply<kTileRows, vectors>(span, first);
      // The sums of a single pixel are too few to keep the multipliers busy.
      span.pixels >= 4 ? multiply<4, vectors>(span, first) : multiply<1, vectors>(span, first);
    });
    epilogue_.rest.apply(job, {y, y + 1}, columns);
  }

  const Stage& stage_;
  Epilogue epilogue_;
  int depth_;
  const Real* weights_;
};

}  // namespace fastsr::cpu::FASTSR_ISA
