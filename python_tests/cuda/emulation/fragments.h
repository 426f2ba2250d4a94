// Which lane holds which element, as the PTX manual gives it for `mma` (m16n8k16 on 16-bit types,
// m16n8k8 on TF32) and `ldmatrix`. fragments_test.cpp holds these against CuTe's.
#pragma once

namespace emulation {

struct Position {
  int row, column;
};

// `element` counts through a lane's registers, the low half of each first.
constexpr Position position_in_a(int element_bits, int lane, int element) {
  const int group = lane >> 2, member = lane % 4;
  if (element_bits == 32) return {group + 8 * (element % 2), member + (element < 2 ? 0 : 4)};
  const bool upper = element < 2 || (element >= 4 && element < 6);
  return {upper ? group : group + 8, member * 2 + (element & 1) + (element < 4 ? 0 : 8)};
}

constexpr Position position_in_b(int element_bits, int lane, int element) {
  const int group = lane >> 2, member = lane % 4;
  if (element_bits == 32) return {member + 4 * element, group};
  return {member * 2 + (element & 1) + (element < 2 ? 0 : 8), group};
}

constexpr Position position_in_sums(int lane, int element) {
  return {(lane >> 2) + (element < 2 ? 0 : 8), lane % 4 * 2 + (element & 1)};
}

// The lane whose address names the row, and the 32-bit word in that row.
constexpr Position ldmatrix_source(int lane, int matrix) {
  return {matrix * 8 + lane / 4, lane % 4};
}

}  // namespace emulation
