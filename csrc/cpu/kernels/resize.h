// The two passes of a resize: down the columns into a line, then along that line.
#pragma once

#include "cpu/kernels/vector.h"

namespace fastsr::cpu::FASTSR_ISA {

// Columns of one row of `own`, made from `source`.
template <Resampling kResampling>
class ResizedSpan {
 public:
  ResizedSpan(const Rows& source, const Rows& own, int y, Range columns, Real* line)
      : pixel_bytes_(source.pitch * sizeof(Real)),
        taps_(own.taps + (columns.begin - own.columns.begin)) {
    const Range read = columns_read(source, own, columns);
    const Taps down = taps_at(kResampling, y, source.size[kRows], own.size[kRows]);
    const auto row =
        blend(down, [&](int y) FASTSR_INLINE { return source.at<Real>(y, read.begin); });
    const ptrdiff_t count = ptrdiff_t{read.size()} * source.pitch;
#pragma GCC unroll 4
    for (ptrdiff_t k = 0; k < count; k += kLanes) store(line + k, row(k));
    origin_ = reinterpret_cast<uintptr_t>(line) - read.begin * pixel_bytes_;
  }

  static size_t line_size(const Rows& source, const Rows& own, Range columns) {
    return size_t{1} * columns_read(source, own, columns).size() * source.pitch;
  }

  // The same span, less its first pixels and channels.
  FASTSR_INLINE ResizedSpan from(int x, int channel) const {
    ResizedSpan rest = *this;
    rest.taps_ = opaque(taps_ + x), rest.origin_ += channel * sizeof(Real);
    return rest;
  }

  // Pixel `x`, as a function from a channel to the vector that starts there.
  FASTSR_INLINE auto at(int x) const {
    return blend(taps_[x], [&](ptrdiff_t column) FASTSR_INLINE {
      return reinterpret_cast<const Real*>(origin_ + column * pixel_bytes_);
    });
  }

 private:
  static constexpr int kTaps = tap_count(kResampling);

  static Range columns_read(const Rows& source, const Rows& own, Range columns) {
    return resized_from(kResampling, columns, source.size[kColumns], own.size[kColumns]);
  }

  // From where each tap's numbers start to a function of the offset from there.
  FASTSR_INLINE static auto blend(const Taps& taps, auto start_of) {
    std::array<const Real*, kTaps> starts;
    std::array<Floats, kTaps> weights;
    unrolled<kTaps>([&](int i) FASTSR_INLINE {
      starts[i] = opaque(start_of(taps.index[i])), weights[i] = splat<Real>(taps.weight[i]);
    });
    return [=](ptrdiff_t offset) FASTSR_INLINE {
      Floats sum = weights[0] * load(starts[0] + offset);
      unrolled<kTaps - 1>(
          [&](int i) FASTSR_INLINE { sum += weights[i + 1] * load(starts[i + 1] + offset); });
      return sum;
    };
  }

  uintptr_t origin_;  // Where the line would have its column 0.
  ptrdiff_t pixel_bytes_;
  const Taps* taps_;
};

}  // namespace fastsr::cpu::FASTSR_ISA
