// Which input pixels make a resized one. All constexpr, so that device code can share it.
#pragma once

#include "engine/graph.h"

namespace fastsr {

// Reflects about the picture's edges, repeating the edge pixel as MATLAB does.
constexpr int mirror_index(int index, int size) {
  while (index < 0 || index >= size) index = index < 0 ? -1 - index : 2 * size - 1 - index;
  return index;
}

constexpr int tap_count(Resampling resampling) {
  return resampling == Resampling::kNearest ? 1 : resampling == Resampling::kBilinear ? 2 : 4;
}

struct Taps {
  int index[4];
  float weight[4];
};

// Keys' kernel with a = -0.5.
constexpr float cubic(float distance) {
  const float d = distance < 0 ? -distance : distance;
  return d <= 1 ? (1.5f * d - 2.5f) * d * d + 1 : ((-0.5f * d + 2.5f) * d - 4) * d + 2;
}

// For pixel `index` of `resized` along an axis of `size`. Positions are rounded to float where
// torch rounds them, since on a long axis that shows in the result. The product is formed in
// double, where it is exact, so that every compiler finds the same taps.
constexpr Taps taps_at(Resampling resampling, int index, int size, int resized) {
  const double ratio = static_cast<float>(size) / static_cast<float>(resized);
  if (resampling == Resampling::kNearest) {
    const int nearest = static_cast<int>(static_cast<float>(index * ratio));
    return {{nearest < size ? nearest : size - 1}, {1}};
  }
  const float centre = static_cast<float>((index + 0.5) * ratio - 0.5);
  const int left = static_cast<int>(centre) - (centre < 0);
  const float offset = centre - static_cast<float>(left);
  if (resampling == Resampling::kBilinear) {
    return {{mirror_index(left, size), mirror_index(left + 1, size)}, {1 - offset, offset}};
  }
  Taps taps{};
  for (int i = 0; i < 4; ++i) {
    taps.index[i] = mirror_index(left - 1 + i, size);
    taps.weight[i] = cubic(offset + static_cast<float>(1 - i));
  }
  return taps;
}

}  // namespace fastsr
