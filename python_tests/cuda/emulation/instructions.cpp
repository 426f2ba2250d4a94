#include "instructions.h"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <bit>
#include <cmath>
#include <cstring>
#include <deque>
#include <vector>

#include "fragments.h"
#include "threads.h"

namespace emulation {
namespace {

constexpr int kVector = 16, kPoison = 0xff;

struct Copy {
  char* to;
  const void* from;  // Null for zeros.
  int group;
};

struct Copies {
  std::deque<Copy> pending;
  int committed = 0;
};

std::vector<char> shared;
Copies copies[kMaxThreads];

char* vector_at(uint32_t address) {
  require(address % kVector == 0, "a 16-byte access to shared memory is aligned");
  require(address >= kSharedStart && address - kSharedStart + kVector <= shared.size(),
          "an access stays within the block's shared memory");
  return &shared[address - kSharedStart];
}

struct MatrixLoad {
  uint32_t row, result[4];
};

void execute_ldmatrix(void* const (&operands)[kLanes]) {
  const auto at = [&](int lane) { return static_cast<MatrixLoad*>(operands[lane]); };
  const char* rows[kLanes];
  uint32_t banks = 0;  // Eight sets of four, for each matrix.
  for (int lane = 0; lane < kLanes; ++lane) {
    rows[lane] = vector_at(at(lane)->row);
    banks |= 1u << (lane / 8 * 8 + at(lane)->row / kVector % 8);
  }
  require(banks == ~0u, "the rows of a matrix lie in different banks");
  for (int lane = 0; lane < kLanes; ++lane) {
    for (int matrix = 0; matrix < 4; ++matrix) {
      const auto [source, word] = ldmatrix_source(lane, matrix);
      std::memcpy(&at(lane)->result[matrix], rows[source] + 4 * word, 4);
    }
  }
}

struct Product {
  float* sums;
  uint4 a;
  uint2 b;
};

template <class Element>
float element_of(const void* registers, int index) {
  std::conditional_t<sizeof(Element) == 4, uint32_t, uint16_t> bits;
  std::memcpy(&bits, static_cast<const Element*>(registers) + index, sizeof bits);
  if constexpr (sizeof(Element) == 4) {
    return std::bit_cast<float>(bits & ~0x1fffu);  // TF32 ignores the last 13 bits.
  } else {
    static const std::vector<float> values = [] {
      std::vector<float> all;
      for (uint16_t pattern = 0; all.size() < 1 << 16; ++pattern) {
        Element value;
        std::memcpy(static_cast<void*>(&value), &pattern, 2);
        all.push_back(value);
      }
      return all;
    }();
    return values[bits];
  }
}

float toward_zero(double sum) {
  const float nearest = sum;
  const bool too_far = std::abs(nearest) > std::abs(sum);
  return std::bit_cast<float>(std::bit_cast<uint32_t>(nearest) - too_far);
}

template <class Element>
void execute_mma(void* const (&operands)[kLanes]) {
  constexpr int kBits = 8 * sizeof(Element), kDepth = 256 / kBits;
  double a[16][kDepth], b[kDepth][8], products[16][8]{};
  for (int lane = 0; lane < kLanes; ++lane) {
    const Product& product = *static_cast<Product*>(operands[lane]);
    for (int i = 0; i < kDepth / 2; ++i) {
      const auto [row, column] = position_in_a(kBits, lane, i);
      a[row][column] = element_of<Element>(&product.a, i);
    }
    for (int i = 0; i < kDepth / 4; ++i) {
      const auto [row, column] = position_in_b(kBits, lane, i);
      b[row][column] = element_of<Element>(&product.b, i);
    }
  }
  for (int m = 0; m < 16; ++m) {
    for (int k = 0; k < kDepth; ++k) {
      for (int n = 0; n < 8; ++n) products[m][n] += a[m][k] * b[k][n];
    }
  }
  for (int lane = 0; lane < kLanes; ++lane) {
    float* sums = static_cast<Product*>(operands[lane])->sums;
    for (int i = 0; i < 4; ++i) {
      const auto [row, column] = position_in_sums(lane, i);
      sums[i] = toward_zero(sums[i] + products[row][column]);
    }
  }
}

}  // namespace

void begin_block(int shared_bytes) {
  shared.assign(shared_bytes, kPoison);
  for (const Copies& own : copies) require(own.pending.empty(), "a block waits for all its copies");
}

void copy_async(uint32_t to, const void* from, bool read) {
  require(reinterpret_cast<uintptr_t>(from) % kVector == 0, "an asynchronous copy is aligned");
  Copies& own = copies[current_thread()];
  own.pending.push_back({vector_at(to), read ? from : nullptr, own.committed});
  std::memset(vector_at(to), kPoison, kVector);
}

void commit_copies() { ++copies[current_thread()].committed; }

void await_copies(int pending_groups) {
  auto& [pending, committed] = copies[current_thread()];
  for (; !pending.empty() && pending[0].group < committed - pending_groups; pending.pop_front()) {
    // A size that the compiler cannot see makes this a call, which AddressSanitizer checks.
    const volatile size_t size = kVector;
    const Copy& copy = pending[0];
    copy.from ? std::memcpy(copy.to, copy.from, size) : std::memset(copy.to, 0, size);
  }
}

uint4 load_shared(uint32_t address) {
  uint4 result;
  std::memcpy(&result, vector_at(address), kVector);
  return result;
}

uint4 load_matrices(uint32_t row) {
  MatrixLoad load{row, {}};
  converge(execute_ldmatrix, &load);
  return {load.result[0], load.result[1], load.result[2], load.result[3]};
}

template <class Element>
void mma(float (&sums)[4], uint4 a, uint2 b) {
  Product product{sums, a, b};
  converge(execute_mma<Element>, &product);
}
template void mma<__half>(float (&)[4], uint4, uint2);
template void mma<__nv_bfloat16>(float (&)[4], uint4, uint2);
template void mma<float>(float (&)[4], uint4, uint2);

// To the nearest, ties away from zero.
uint32_t round_to_tf32(uint32_t bits) {
  return std::isfinite(std::bit_cast<float>(bits)) ? (bits + 0x1000) & ~0x1fffu : bits;
}

}  // namespace emulation
