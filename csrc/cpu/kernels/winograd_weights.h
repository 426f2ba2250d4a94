// A 3x3 convolution's weights as one packed matrix for each position of a Winograd tile.
#pragma once

#include <cmath>
#include <span>

#include "cpu/kernels/filters.h"
#include "cpu/kernels/multiply.h"
#include "cpu/kernels/tiles.h"
#include "cpu/kernels/toom_cook.h"

namespace fastsr::cpu::FASTSR_ISA {

template <class Arithmetic>
class WinogradWeights {
 public:
  using Word = typename Arithmetic::Word;

  // Packs into `packed` unless another stage has already.
  WinogradWeights(const Filters& filters, int channels, Buffer& packed)
      : depth_(ceil_div(filters.inputs(), kChannelsPerWord<Arithmetic>)),
        pitch_(round_up(channels, kLanes)),
        matrix_size_(size_t{1} * depth_ * pitch_),
        scales_size_(Arithmetic::kIsScaled *
                     (kPositions * pitch_ + round_up(filters.inputs(), kLanes))) {
    const bool ready = packed.size();
    words_ = packed.reserve<Word>(kPositions * matrix_size_ + scales_size_);
    if (ready) return;
    if (Arithmetic::kIsScaled) choose_balance(filters);
    for_each_packed_vector(pitch_, depth_, [&](int first, size_t offset, size_t stride) {
      pack_vector(filters.gather(first), first, offset, stride);
    });
  }

  int depth() const { return depth_; }
  int pitch() const { return pitch_; }
  size_t bytes() const { return sizeof(Word) * (kPositions * matrix_size_ + scales_size_); }
  const Word* matrices() const { return words_; }
  WeightScales scales() const { return {balance(), units(0, 0)}; }

 private:
  static constexpr int kTile = Arithmetic::kTile, kSide = kTile + 2, kPositions = kSide * kSide;

  // Both follow the matrices.
  Real* units(int first, int position) const {
    const int offset = Arithmetic::kIsScaled * (first * kPositions + position * kLanes);
    return reinterpret_cast<Real*>(words_ + kPositions * matrix_size_) + offset;
  }
  Real* balance() const { return units(pitch_, 0); }

  // A tile's channels share a scale, as a filter's do, and networks such as SPAN have large
  // activations where they have small weights. Meeting half way spares both.
  void choose_balance(const Filters& filters) {
    std::fill_n(balance(), round_up(filters.inputs(), kLanes), Real{});
    std::ranges::transform(filters.input_shares(), balance(),
                           [](double share) { return std::pow(share + 1e-24, 0.25); });
  }

  static void transform(const Vector<float>* taps, auto out) {
    Vector<float> half[kSide][3];
    for (int j = 0; j < 3; ++j) {
      ToomCook<kTile>::transform_kernel([&](int i) { return taps[3 * i + j]; },
                                        [&](int i, auto value) { half[i][j] = value; });
    }
    for (int i = 0; i < kSide; ++i) {
      ToomCook<kTile>::transform_kernel([&](int j) { return half[i][j]; },
                                        [&](int j, auto value) { out(i * kSide + j, value); });
    }
  }

  void pack_vector(const std::vector<Vector<float>>& taps, int first, size_t offset,
                   size_t stride) {
    const size_t length = depth_ * kChannelsPerWord<Arithmetic>;
    std::vector<Floats> filters(kPositions * length);
    for (size_t input = 0; input < taps.size() / 9; ++input) {
      const float factor = Arithmetic::kIsScaled ? 1 / balance()[input] : 1;
      transform(&taps[9 * input], [&](int position, Vector<float> x) {
        filters[position * length + input] = convert<Real>(x * factor);
      });
    }
    for (int position = 0; position < kPositions; ++position) {
      Word* const matrix = words_ + position * matrix_size_;
      Arithmetic::pack(
          {&filters[position * length], length},
          [&](size_t step, auto words) { store(matrix + offset + step * stride, words); },
          units(first, position));
    }
  }

  int depth_, pitch_;
  size_t matrix_size_, scales_size_;
  Word* words_;
};

}  // namespace fastsr::cpu::FASTSR_ISA
