// Loads and stores. Between them every value is a float.
#pragma once

#include <cstring>

#include "cuda/primitives.cuh"
#include "cuda/tensor.h"

namespace fastsr::cuda {

using Quad = float[kQuad];

constexpr float kLargestHalf = 65504;

// std::bit_cast refuses the 16-bit pairs, which are not trivially copyable.
template <class To, class From>
__device__ To cast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(static_cast<void*>(&to), &from, sizeof to);
  return to;
}

// Calls `function` with a value of the type that `arithmetic` stores.
template <class Function>
auto with_element(Arithmetic arithmetic, Function function) {
  if (arithmetic == Arithmetic::kFloat16) return function(__half{});
  return arithmetic == Arithmetic::kBfloat16 ? function(__nv_bfloat16{}) : function(float{});
}

__device__ inline float load_element(const char* address, Dtype dtype) {
  if (dtype == Dtype::kFloat16) return *reinterpret_cast<const __half*>(address);
  if (dtype == Dtype::kFloat32) return *reinterpret_cast<const float*>(address);
  if (dtype == Dtype::kBfloat16) return *reinterpret_cast<const __nv_bfloat16*>(address);
  if (dtype == Dtype::kUint8) return *reinterpret_cast<const uint8_t*>(address) * (1.0f / 255);
  return *reinterpret_cast<const uint16_t*>(address) * (1.0f / 65535);
}

__device__ inline void store_element(char* address, Dtype dtype, float value) {
  const auto level = [&](float top) { return rintf(fminf(fmaxf(value, 0.0f), 1.0f) * top); };
  if (dtype == Dtype::kFloat16) {
    *reinterpret_cast<__half*>(address) = value;
  } else if (dtype == Dtype::kFloat32) {
    *reinterpret_cast<float*>(address) = value;
  } else if (dtype == Dtype::kBfloat16) {
    *reinterpret_cast<__nv_bfloat16*>(address) = value;
  } else if (dtype == Dtype::kUint8) {
    *reinterpret_cast<uint8_t*>(address) = level(255);
  } else {
    *reinterpret_cast<uint16_t*>(address) = level(65535);
  }
}

// A quad as it lies in a sliced tensor, moved by one instruction.
template <class Element>
struct StoredQuad;

template <>
struct StoredQuad<float> {
  using Bits = float4;

  __device__ static void decode(Bits bits, Quad& quad) {
    quad[0] = bits.x, quad[1] = bits.y, quad[2] = bits.z, quad[3] = bits.w;
  }
  __device__ static Bits encode(const Quad& quad, bool) {
    return {quad[0], quad[1], quad[2], quad[3]};
  }
};

template <class Element>
struct StoredQuad {
  using Bits = uint2;
  static constexpr bool kHalf = std::is_same_v<Element, __half>;
  using Pair = std::conditional_t<kHalf, __half2, __nv_bfloat162>;

  __device__ static void decode(Bits bits, Quad& quad) {
    const Pair low = cast<Pair>(bits.x), high = cast<Pair>(bits.y);
    quad[0] = low.x, quad[1] = low.y, quad[2] = high.x, quad[3] = high.y;
  }
  __device__ static Bits encode(const Quad& quad, bool saturate) {
    return {encode_pair(quad[0], quad[1], saturate), encode_pair(quad[2], quad[3], saturate)};
  }

 private:
  __device__ static uint32_t encode_pair(float low, float high, bool saturate) {
    if constexpr (kHalf) {
      const Pair pair = __floats2half2_rn(low, high), largest = __float2half2_rn(kLargestHalf);
      return cast<uint32_t>(saturate ? __hmin2(__hmax2(pair, -largest), largest) : pair);
    } else {
      return cast<uint32_t>(__floats2bfloat162_rn(low, high));
    }
  }
};

template <class Element>
__device__ void load_quad(const void* address, Quad& quad) {
  using Stored = StoredQuad<Element>;
  Stored::decode(*static_cast<const typename Stored::Bits*>(address), quad);
}

template <class Element>
__device__ void store_quad(void* address, const Quad& quad, bool saturate) {
  using Stored = StoredQuad<Element>;
  *static_cast<typename Stored::Bits*>(address) = Stored::encode(quad, saturate);
}

}  // namespace fastsr::cuda
