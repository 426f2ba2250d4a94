// A 3x3 convolution's weights as one packed matrix for each position of a Winograd tile.
#pragma once

#include <cmath>
#include <span>

#include "cpu/kernels/multiply.h"
#include "cpu/kernels/toom_cook.h"

namespace fastsr::cpu::FASTSR_ISA {

template <int kTile, class Arithmetic>
class WinogradWeights {
 public:
  using Word = typename Arithmetic::Word;
  static constexpr int kSide = kTile + 2, kPositions = kSide * kSide;
  static constexpr bool kScaled = Arithmetic::kChannelsPerWord > 1;

  // Packs into `packed` unless another stage has already.
  WinogradWeights(const Filters& filters, int channels, Buffer& packed)
      : depth_(ceil_div(filters.inputs(), Arithmetic::kChannelsPerWord)),
        pitch_(round_up(channels, kLanes)) {
    const bool ready = packed.size();
    words_ = packed.reserve<Word>(size_t{kPositions} * (depth_ + kScaled) * pitch_);
    if (ready) return;
    for_each_packed_vector(pitch_, depth_, [&](int first, size_t offset, size_t stride) {
      pack_vector(filters.gather(first), first, offset, stride);
    });
  }

  int depth() const { return depth_; }
  size_t bytes() const { return sizeof(Word) * kPositions * depth_ * pitch_; }

  const Word* matrix(int position) const {
    return words_ + size_t{1} * position * (depth_ + kScaled) * pitch_;
  }

  // What one step of a scaled weight is worth, for each output channel.
  const Word* units(int position) const { return matrix(position) + depth_ * pitch_; }

 private:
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
    const int inputs = taps.size() / 9;
    const auto put = [&](int position, int step, auto words) {
      store(const_cast<Word*>(matrix(position)) + offset + step * stride, words);
    };
    if constexpr (!kScaled) {
      for (int input = 0; input < inputs; ++input) {
        transform(&taps[9 * input], [&](int position, Floats x) { put(position, input, x); });
      }
    } else {
      const size_t length = depth_ * Arithmetic::kChannelsPerWord;
      std::vector<Floats> all(kPositions * length);
      for (int input = 0; input < inputs; ++input) {
        transform(&taps[9 * input],
                  [&](int position, Floats x) { all[position * length + input] = x; });
      }
      for (int position = 0; position < kPositions; ++position) {
        const std::span<Floats> filter(&all[position * length], length);
        const Floats unit = unit_of(filter);
        store(const_cast<Word*>(units(position)) + first, unit);
        for (Floats& weight : filter) weight /= unit;
        for (int step = 0; step < depth_; ++step) {
          put(position, step,
              Arithmetic::encode_weights(&filter[step * Arithmetic::kChannelsPerWord]));
        }
      }
    }
  }

  static Floats unit_of(std::span<const Floats> filter) {
    Floats squares = {}, largest = splat<Real>(1e-30f);
    for (Floats weight : filter) largest = at_least(largest, at_least(weight, -weight));
    for (Floats weight : filter) squares += (weight / largest) * (weight / largest);
    for (int lane = 0; lane < kLanes; ++lane) squares[lane] = std::sqrt(float{squares[lane]});
    return largest *
           at_least(squares / Arithmetic::kFilterNorm, splat(1 / Arithmetic::kLargestWeight));
  }

  int depth_, pitch_;
  Word* words_;
};

}  // namespace fastsr::cpu::FASTSR_ISA
