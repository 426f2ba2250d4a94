// A stage's pointwise steps, on values that are still in registers.
#pragma once

#include "cuda/elements.cuh"
#include "cuda/kernels.h"

namespace fastsr::cuda {

// A thread's share of the result: the same quad of up to `kBundles` bundles, at pixels that are a
// fixed pattern of `kRows` rows and `kColumns` columns, eight apart.
template <class Element, int kBundles, int kRows, int kColumns>
struct Results {
  static constexpr int kColumnStep = 8;

  Pixel first;
  int channel, bundles;
  int rows, columns;  // How far the picture goes on from `first`.
  Quad quads[kBundles][kRows][kColumns]{};

  __device__ Results(const Tiling& tiling, Pixel first, int channel, int bundles)
      : first(first),
        channel(channel),
        bundles(bundles),
        rows(tiling.region.rows.end - first.row),
        columns(tiling.region.columns.end - first.column) {}

  // The first pixel must be in the picture.
  template <Resampling kResampling>
  __device__ void add_resized(const Source& source) {
    constexpr int kTaps = tap_count(kResampling);
    const Tensor& tensor = source.tensor;
    const char* const origin = tensor.at({first.image, 0, 0}, channel);
    Taps down[kRows], across[kColumns];
    for_each_pixel([&](int row, int column) {
      const int y = first.row + std::min(row, rows - 1);
      const int x = first.column + std::min(column * kColumnStep, columns - 1);
      down[row] = taps_at(kResampling, y, source.rows);
      across[column] = taps_at(kResampling, x, source.columns);
    });
    for_each_bundle([&](int bundle) {
      for_each_pixel([&](int row, int column) {
#pragma unroll
        for (int tap = 0; tap < kTaps * kTaps; ++tap) {
          const int y = tap / kTaps, x = tap % kTaps;
          Quad next;
          load_quad<Element>(origin + bundle * tensor.bundle_stride() +
                                 down[row].index[y] * tensor.row_stride +
                                 across[column].index[x] * tensor.column_stride,
                             next);
          const float weight = down[row].weight[y] * across[column].weight[x];
#pragma unroll
          for (int i = 0; i < kQuad; ++i) quads[bundle][row][column][i] += weight * next[i];
        }
      });
    });
  }

  // The choice of step is made once for all of a thread's values, and alike in every thread.
  __device__ void apply(const Epilogue& epilogue) {
#pragma unroll 1
    for (int index = 0; index < epilogue.step_count; ++index) {
      const BoundStep& step = epilogue.steps[index];
      if (step.kind == Step::kLeaky) {
        map([](float x, float slope, float) { return x < 0 ? x * slope : x; }, step.first);
      } else if (step.operand.data) {
#pragma unroll
        for (int column = 0; column < kColumns; ++column) combine(step, column);
      } else if (step.kind == Step::kSigmoid) {
        map([](float x, float, float) { return sigmoid(x); });
      } else if (step.kind == Step::kSilu) {
        map([](float x, float, float) { return x * sigmoid(x); });
      } else if (step.kind == Step::kTanh) {
        map([](float x, float, float) { return 2 * sigmoid(2 * x) - 1; });
      } else if (step.kind == Step::kGelu) {
        map([](float x, float, float) { return 0.5f * x * (1 + erff(x * 0.70710678f)); });
      } else if (step.kind == Step::kClamp) {
        // As torch's: NaN passes, and the upper bound wins.
        map([](float x, float low, float) { return x < low ? low : x; }, step.first);
        map([](float x, float high, float) { return x > high ? high : x; }, step.second);
      } else {
        map([](float x, float scale, float shift) { return x * scale + shift; }, step.first,
            step.second);
      }
    }
  }

  __device__ void store(const Epilogue& epilogue) {
    if (kBundles > 1 && epilogue.target.interleaved) interleave();
    const auto store_all = [&](bool saturate) {
#pragma unroll
      for (int column = 0; column < kColumns; ++column) {
        for_each_in(epilogue.target, column, [&](char* address, int bundle, int row) {
          store_quad<Element>(address, quads[bundle][row][column], saturate);
        });
      }
    };
    std::is_same_v<Element, __half>&& epilogue.saturate ? store_all(true) : store_all(false);
  }

 private:
  // From a quad for each colour to the colours of each pixel.
  __device__ void interleave() {
    for_each_pixel([&](int row, int column) {
      float mixed[kBundles * kQuad];
#pragma unroll
      for (int i = 0; i < kBundles * kQuad; ++i) {
        mixed[i] = quads[i % kBundles][row][column][i / kBundles];
      }
#pragma unroll
      for (int i = 0; i < kBundles * kQuad; ++i)
        quads[i / kQuad][row][column][i % kQuad] = mixed[i];
    });
  }

  template <class Function>
  __device__ void for_each_bundle(Function function) const {
#pragma unroll
    for (int bundle = 0; bundle < kBundles; ++bundle) {
      if (bundle > 0 && bundle >= bundles) break;
      function(bundle);
    }
  }

  template <class Function>
  __device__ static void for_each_pixel(Function function) {
#pragma unroll
    for (int i = 0; i < kRows * kColumns; ++i) function(i / kColumns, i % kColumns);
  }

  // Calls function(address, bundle, row) down a column, as far as it is in the picture.
  template <class Function>
  __device__ void for_each_in(const Tensor& tensor, int column, Function function) const {
    if (column * kColumnStep >= columns) return;
    char* start = tensor.at(first, channel) + column * kColumnStep * tensor.column_stride;
    for_each_bundle([&](int bundle) {
      char* address = start + bundle * tensor.bundle_stride();
#pragma unroll
      for (int row = 0; row < kRows; ++row, address += tensor.row_stride) {
        if (row < rows) function(address, bundle, row);
      }
    });
  }

  // Of a row of values, or zeros for none.
  __device__ void load_row(const float* values, Quad (&into)[kBundles]) const {
    if (!values) return;
    for_each_bundle(
        [&](int bundle) { load_quad<float>(values + channel + bundle * kBundle, into[bundle]); });
  }

  // x = function(x, first, second), with one element of each row of values for each channel.
  template <class Function>
  __device__ void map(Function function, const float* first = nullptr,
                      const float* second = nullptr) {
    Quad firsts[kBundles]{}, seconds[kBundles]{};
    load_row(first, firsts), load_row(second, seconds);
    for_each_bundle([&](int bundle) {
      for_each_pixel([&](int row, int column) {
        Quad& quad = quads[bundle][row][column];
#pragma unroll
        for (int i = 0; i < kQuad; ++i) {
          quad[i] = function(quad[i], firsts[bundle][i], seconds[bundle][i]);
        }
      });
    });
  }

  // A column's loads are all in flight before the first is used. The registers hold no more.
  __device__ void combine(const BoundStep& step, int column) {
    using Stored = StoredQuad<Element>;
    typename Stored::Bits operands[kBundles][kRows]{};
    for_each_in(step.operand, column, [&](const char* address, int bundle, int row) {
      operands[bundle][row] = *reinterpret_cast<const typename Stored::Bits*>(address);
    });
    const auto zip = [&](auto function, const float* values = nullptr) {
      Quad firsts[kBundles]{};
      load_row(values, firsts);
      for_each_bundle([&](int bundle) {
#pragma unroll
        for (int row = 0; row < kRows; ++row) {
          Quad operand, &quad = quads[bundle][row][column];
          Stored::decode(operands[bundle][row], operand);
#pragma unroll
          for (int i = 0; i < kQuad; ++i)
            quad[i] = function(quad[i], operand[i], firsts[bundle][i]);
        }
      });
    };
    if (step.kind == Step::kAdd) {
      zip([](float x, float y, float) { return x + y; });
    } else if (step.kind == Step::kMultiply) {
      zip([](float x, float y, float) { return x * y; });
    } else {
      zip([](float x, float y, float shift) { return (x + y) * (sigmoid(x) + shift); }, step.first);
    }
  }
};

}  // namespace fastsr::cuda
