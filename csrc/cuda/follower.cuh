// A 1x1 convolution from registers to registers, for the 16-bit types.
#pragma once

#include "cuda/block.cuh"
#include "cuda/steps.cuh"

namespace fastsr::cuda {

template <class Element>
using TileResults = Results<Element, kMaxBundles, kWarpRows, 2>;

// A lane's quads are an operand of `mma` as they stand, if it takes the weights of the same quad.
template <int kInputs, int kOutputs, class Element>
__device__ void project(TileResults<Element>& results, const Follower& follower, int outputs) {
  const int lane = threadIdx.x % kLanes, inputs = results.bundles;
  const char* const own =
      follower.weights + (lane % 4 / 2 * 8 + lane / 4) * kCopyBytes + lane % 2 * sizeof(uint2);
  uint2 weights[kOutputs][kInputs][2]{};
  Quad biases[kOutputs]{};
#pragma unroll
  for (int i = 0; i < kOutputs * kInputs * 2; ++i) {
    const int output = i / 2 / kInputs, input = i / 2 % kInputs, half = i % 2;
    if (output >= outputs || input >= inputs) break;
    weights[output][input][half] = *reinterpret_cast<const uint2*>(
        own + ((output * inputs + input) * 2 + half) * Chunks::kTapBytes);
    if (input + half == 0)
      load_quad<float>(follower.bias + results.channel + output * kBundle, biases[output]);
  }

#pragma unroll
  for (int row = 0; row < kWarpRows; ++row) {
    uint4 pixels[kInputs]{};
#pragma unroll
    for (int input = 0; input < kInputs; ++input) {
      if (input >= inputs) break;
      const auto encode = [&](int column) {
        return StoredQuad<Element>::encode(results.quads[input][row][column],
                                           follower.epilogue.saturate);
      };
      const uint2 left = encode(0), right = encode(1);
      pixels[input] = {left.x, right.x, left.y, right.y};
    }
#pragma unroll
    for (int i = 0; i < kOutputs * 2; ++i) {
      const int output = i / 2, half = i % 2;
      const float* bias = biases[output] + 2 * half;
      float sums[4] = {bias[0], bias[1], bias[0], bias[1]};
#pragma unroll
      for (int input = 0; input < kInputs; ++input) {
        mma<Element>(sums, pixels[input], weights[output][input][half]);
      }
#pragma unroll
      for (int j = 0; j < 4; ++j) results.quads[output][row][j / 2][2 * half + j % 2] = sums[j];
    }
  }
  results.bundles = outputs;
}

template <class Element>
__device__ void follow(TileResults<Element>& results, const Follower& follower) {
  const int outputs = ceil_div(follower.epilogue.target.channels, kBundle);
  outputs == 1 ? project<kMaxBundles, 1>(results, follower, outputs)
               : project<1, kMaxBundles>(results, follower, outputs);
}

}  // namespace fastsr::cuda
