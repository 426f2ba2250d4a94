// A stage's pointwise steps, on values that are still in registers.
#pragma once

#include "cuda/elements.cuh"
#include "cuda/kernels.h"

namespace fastsr::cuda {

// A thread's share of the result: one quad of channels, at pixels that are a fixed pattern of
// `kRows` rows and `kColumns` columns, eight apart.
template <class Element, int kRows, int kColumns>
struct Results {
  static constexpr int kColumnStep = 8;

  Pixel first;
  int channel;
  int rows, columns;  // How far the picture goes on from `first`.
  Quad quads[kRows][kColumns];

  __device__ Results(const Tiling& tiling, Pixel first, int channel)
      : first(first),
        channel(channel),
        rows(tiling.region.rows.end - first.row),
        columns(tiling.region.columns.end - first.column) {}

  // x = function(x, first, second), with one element of each row of values for each channel.
  template <class Function>
  __device__ void map(Function function, const float* first = nullptr,
                      const float* second = nullptr) {
    Quad firsts{}, seconds{};
    if (first) load_quad<float>(first + channel, firsts);
    if (second) load_quad<float>(second + channel, seconds);
    for_each([&](Quad& quad, int, int) {
#pragma unroll
      for (int i = 0; i < kQuad; ++i) quad[i] = function(quad[i], firsts[i], seconds[i]);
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
        combine(step);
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
    for_each_in(epilogue.target, [&](char* address, int row, int column) {
      store_quad<Element>(address, quads[row][column], epilogue.saturate);
    });
  }

 private:
  template <class Function>
  __device__ void for_each(Function function) {
#pragma unroll
    for (int i = 0; i < kRows * kColumns; ++i) {
      function(quads[i / kColumns][i % kColumns], i / kColumns, i % kColumns);
    }
  }

  template <class Function>
  __device__ void for_each_in(const Tensor& tensor, Function function) {
    char* const address = tensor.at(first, channel);
    for_each([&](Quad&, int row, int column) {
      if (row >= rows || column * kColumnStep >= columns) return;
      function(address + row * tensor.row_stride + column * kColumnStep * tensor.column_stride, row,
               column);
    });
  }

  __device__ void combine(const BoundStep& step) {
    // All the loads are in flight before the first is used.
    using Stored = StoredQuad<Element>;
    typename Stored::Bits operands[kRows][kColumns]{};
    for_each_in(step.operand, [&](const char* address, int row, int column) {
      operands[row][column] = *reinterpret_cast<const typename Stored::Bits*>(address);
    });
    const auto zip = [&](auto function) {
      for_each([&](Quad& quad, int row, int column) {
        Quad operand;
        Stored::decode(operands[row][column], operand);
#pragma unroll
        for (int i = 0; i < kQuad; ++i) quad[i] = function(quad[i], operand[i], i);
      });
    };
    if (step.kind == Step::kAdd) {
      zip([](float x, float y, int) { return x + y; });
    } else if (step.kind == Step::kMultiply) {
      zip([](float x, float y, int) { return x * y; });
    } else {
      Quad shift;
      load_quad<float>(step.first + channel, shift);
      zip([&](float x, float y, int i) { return (x + y) * (sigmoid(x) + shift[i]); });
    }
  }
};

}  // namespace fastsr::cuda
