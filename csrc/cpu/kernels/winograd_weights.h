// A 3x3 convolution's weights as one packed matrix for each position of a Winograd tile.
#pragma once

#include <span>

#include "cpu/kernels/filters.h"
#include "cpu/kernels/multiply.h"
#include "cpu/kernels/toom_cook.h"

namespace fastsr::cpu::FASTSR_ISA {

template <int kTile, class Arithmetic>
class WinogradWeights {
 public:
  using Word = typename Arithmetic::Word;

  // Packs into `packed` unless another stage has already.
  WinogradWeights(const Filters& filters, int channels, Buffer& packed)
      : depth_(ceil_div(filters.inputs(), Arithmetic::kChannelsPerWord)),
        pitch_(round_up(channels, kLanes)),
        matrix_size_(size_t{1} * (depth_ + Arithmetic::kExtraRows) * pitch_) {
    const bool ready = packed.size();
    words_ = packed.reserve<Word>(kPositions * matrix_size_);
    if (ready) return;
    for_each_packed_vector(pitch_, depth_, [&](int first, size_t offset, size_t stride) {
      pack_vector(filters.gather(first), first, offset, stride);
    });
  }

  int depth() const { return depth_; }
  int pitch() const { return pitch_; }
  size_t bytes() const { return sizeof(Word) * kPositions * matrix_size_; }
  const Word* matrix(int position) const { return words_ + position * matrix_size_; }

 private:
  static constexpr int kSide = kTile + 2, kPositions = kSide * kSide;

  static void transform(const Vector<float>* taps, auto out) {
    Vector<float> half[kSide][3];
    for (int j = 0; j < 3; ++j) {
      ToomCook<kTile>::transform_kernel([&](int i) { return taps[3 * i + j]; },
                                        [&](int i, auto value) { half[i][j] = value; });
    }
    for (int i = 0; i < kSide; ++i) {
      ToomCook<kTile>::transform_kernel(
          [&](int j) { return half[i][j]; },
          [&](int j, auto value) { out(i * kSide + j, convert<Real>(value)); });
    }
  }

  void pack_vector(const std::vector<Vector<float>>& taps, int first, size_t offset,
                   size_t stride) {
    const size_t length = depth_ * Arithmetic::kChannelsPerWord;
    std::vector<Floats> filters(kPositions * length);
    for (size_t input = 0; input < taps.size() / 9; ++input) {
      transform(&taps[9 * input],
                [&](int position, Floats x) { filters[position * length + input] = x; });
    }
    for (int position = 0; position < kPositions; ++position) {
      Word* const matrix = words_ + position * matrix_size_;
      Arithmetic::pack(
          {&filters[position * length], length},
          [&](size_t step, auto words) { store(matrix + offset + step * stride, words); },
          matrix + size_t{1} * depth_ * pitch_ + first);
    }
  }

  int depth_, pitch_;
  size_t matrix_size_;
  Word* words_;
};

}  // namespace fastsr::cpu::FASTSR_ISA
