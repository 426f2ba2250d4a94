#pragma once

#include <cstdint>

namespace fastsr {

// Integers span [0, 1].
enum class Dtype { kUint8, kUint16, kFloat16, kBfloat16, kFloat32 };

constexpr int size_of(Dtype dtype) {
  return dtype == Dtype::kUint8 ? 1 : dtype == Dtype::kFloat32 ? 4 : 2;
}

// A caller's batch of pictures. Strides count elements and may be zero or negative.
struct View {
  void* data;
  Dtype dtype;
  int64_t batch, channels, height, width;
  int64_t batch_stride, channel_stride, row_stride, column_stride;

  View picture(int64_t index) const {
    View one = *this;
    one.data = static_cast<char*>(data) + index * batch_stride * size_of(dtype);
    one.batch = 1;
    return one;
  }
};

}  // namespace fastsr
