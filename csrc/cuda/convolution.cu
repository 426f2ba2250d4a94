// Convolution as an implicit GEMM on tensor cores: pixels × (taps · input channels) × outputs.
//
// A block of four warps stays on its multiprocessor and takes one 16 × 16 tile after another, for
// up to three bundles of outputs. Chunks stream through a ring of shared memory, two ahead of the
// arithmetic and on into the next tile. Weights come along with the first tile's chunks and stay
// there if they fit.
#include "cuda/steps.cuh"

namespace fastsr::cuda {
namespace {

constexpr int kLanes = 32, kWarps = 4, kThreads = kWarps * kLanes;
constexpr int kWarpRows = 4, kTileRows = kWarps * kWarpRows;
constexpr int kMaxBundles = 3;  // 96 sums in each thread.
constexpr int kRing = 3;

constexpr int input_side(int patch) { return kTileColumns + patch - 1; }
constexpr int input_bytes(int patch) { return input_side(patch) * input_side(patch) * kSliceBytes; }
static_assert(kTileRows == kTileColumns);

// As many as the registers allow. Blocks drift apart, so one stores while others multiply.
constexpr int max_blocks(Arithmetic arithmetic) {
  return storage_of(arithmetic) == Dtype::kFloat32 ? 2 : 3;
}

struct Arguments {
  Convolution convolution;
  Tiling tiling;
  int bundles, block_bundles;
  bool resident;  // Whether shared memory has a place for the weights of every chunk.
};
static_assert(sizeof(Arguments) <= 4096);

// Swapping the halves of every other four pixels puts any eight in a row in different banks.
__device__ inline int swizzled(int column, int half) {
  return column * kSliceBytes + (half ^ (column >> 2 & 1)) * kCopyBytes;
}

// A block's shared memory: the ring of inputs, then the weights.
template <int kPatch>
struct Shared {
  static constexpr int kRowBytes = input_side(kPatch) * kSliceBytes;
  static constexpr int kBundleBytes = kPatch * kPatch * Chunks::kTapBytes;

  const Arguments& arguments;

  __device__ uint32_t input(int slot) const { return shared_memory() + slot * input_bytes(kPatch); }
  __device__ uint32_t weights(int slot, int chunk) const {
    return input(kRing) +
           (arguments.resident ? chunk : slot) * arguments.block_bundles * kBundleBytes;
  }
};

// Walks through the block's tiles and their chunks, starting the copies for each.
template <class Element, int kPatch>
class Loader {
 public:
  __device__ Loader(const Arguments& arguments, Range bundles)
      : arguments_(arguments), bundles_(bundles) {}

  // Past the last chunk it commits empty groups, so that the count to wait for never changes.
  __device__ void load_next(int slot) {
    if (tile_ < arguments_.tiling.count) {
      const Shared<kPatch> shared{arguments_};
      load_input(shared.input(slot));
      if (!arguments_.resident || tile_ == static_cast<int>(blockIdx.x)) {
        load_weights(shared.weights(slot, chunk_));
      }
      advance();
    }
    commit_copies();
  }

 private:
  // A thread keeps to one half of one column, so it checks and finds that once.
  __device__ void load_input(uint32_t to) const {
    constexpr int kSide = input_side(kPatch), kRowsAtOnce = kThreads / (2 * kSide);
    static_assert(kSide % kRowsAtOnce == 0);
    const int row = threadIdx.x / (2 * kSide), column = threadIdx.x / 2 % kSide;
    const int half = threadIdx.x % 2;
    if (row >= kRowsAtOnce) return;

    const Convolution& convolution = arguments_.convolution;
    const auto under = [](const Window& window, int output, int patch) {
      return output * window.stride + patch * kPatch * window.dilation - window.padding;
    };
    const Tensor& source = convolution.sources[source_];
    const Pixel corner = arguments_.tiling.corner(tile_);
    const Pixel first{corner.image, under(convolution.rows, corner.row + row, patch_row_),
                      under(convolution.columns, corner.column + column, patch_column_)};
    const bool column_held = holds(source.region.columns, first.column);
    const int step = kRowsAtOnce * convolution.rows.stride;
    const char* from = source.data + (source.pixel_offset(first) + slice_ * source.slice_stride +
                                      half * kCopyBytes);
    to += row * Shared<kPatch>::kRowBytes + swizzled(column, half);
#pragma unroll
    for (int i = 0; i < kSide / kRowsAtOnce; ++i, from += step * source.row_stride) {
      const bool held = column_held && holds(source.region.rows, first.row + i * step);
      copy_async(to + i * kRowsAtOnce * Shared<kPatch>::kRowBytes, held ? from : source.data, held);
    }
  }

  __device__ void load_weights(uint32_t to) const {
    constexpr int kBytes = Shared<kPatch>::kBundleBytes;
    const Convolution& convolution = arguments_.convolution;
#pragma unroll 1
    for (int bundle = bundles_.begin; bundle < bundles_.end; ++bundle, to += kBytes) {
      const char* from =
          convolution.weights + (bundle * convolution.chunks.count + chunk_) * kBytes;
      for (int at = threadIdx.x * kCopyBytes; at < kBytes; at += kThreads * kCopyBytes) {
        copy_async(to + at, from + at, true);
      }
    }
  }

  __device__ void advance() {
    const Convolution& convolution = arguments_.convolution;
    ++chunk_;
    if (++patch_column_ < convolution.chunks.across) return;
    patch_column_ = 0;
    if (++patch_row_ < convolution.chunks.down) return;
    patch_row_ = 0;
    if (++slice_ * int{kSliceBytes / sizeof(Element)} < convolution.sources[source_].channels)
      return;
    slice_ = 0;
    if (++source_ < convolution.source_count) return;
    source_ = chunk_ = 0;
    tile_ += gridDim.x;
  }

  const Arguments& arguments_;
  const Range bundles_;
  int tile_ = blockIdx.x, chunk_ = 0, source_ = 0, slice_ = 0, patch_row_ = 0, patch_column_ = 0;
};

// An operand of `mma`. Exact float32 splits it into a TF32 and a remainder.
template <Arithmetic kArithmetic>
struct Fragment {
  uint4 high, low;

  __device__ void set(uint4 bits) {
    high = bits;
    if constexpr (storage_of(kArithmetic) == Dtype::kFloat32) {
      split(high.x, low.x), split(high.y, low.y), split(high.z, low.z), split(high.w, low.w);
    }
  }

 private:
  __device__ static void split(uint32_t& high, uint32_t& low) {
    const float whole = cast<float>(high);
    high = round_to_tf32(high);
    low = cast<uint32_t>(whole - cast<float>(high));
  }
};

// The weights of a bundle are two operands of eight outputs each.
__device__ inline uint2 half_of(uint4 weights, int half) {
  return half ? uint2{weights.z, weights.w} : uint2{weights.x, weights.y};
}

// sums += the products down one column of a patch.
template <class Element, Arithmetic kArithmetic, int kPatch>
__device__ void accumulate(float (&sums)[4], const Fragment<kArithmetic>* pixels,
                           const Fragment<kArithmetic> (&weights)[kPatch], int half) {
  const auto add = [&](float (&to)[4], bool low_pixels, bool low_weights) {
#pragma unroll
    for (int tap = 0; tap < kPatch; ++tap) {
      mma<Element>(to, low_pixels ? pixels[tap].low : pixels[tap].high,
                   half_of(low_weights ? weights[tap].low : weights[tap].high, half));
    }
  };
  if constexpr (kArithmetic == Arithmetic::kFloat32) {
    // Tensor cores round their sums toward zero. Keeping those short, with the small terms first,
    // stops that bias from building up.
    float partial[4]{};
    add(partial, true, false), add(partial, false, true), add(partial, false, false);
#pragma unroll
    for (int i = 0; i < 4; ++i) sums[i] += partial[i];
  } else {
    add(sums, false, false);
  }
}

// A warp's sums for one bundle: [row][half of the bundle][as `mma` gives them].
using Sums = float[kWarpRows][2][4];

// Each row of pixels is read once for the three taps above and below it, and each weight once for
// the four rows: 15 loads from shared memory feed 72 `mma`.
template <class Element, Arithmetic kArithmetic, int kPatch>
__device__ void multiply_chunk(Sums (&sums)[kMaxBundles], int bundles, uint32_t input,
                               uint32_t packed) {
  const int lane = threadIdx.x % kLanes, warp = threadIdx.x / kLanes;
  input += warp * kWarpRows * Shared<kPatch>::kRowBytes;
  packed += lane * kCopyBytes;
#pragma unroll 1
  for (int column = 0; column < kPatch; ++column, packed += kPatch * Chunks::kTapBytes) {
    const uint32_t top = input + swizzled(column + lane % 16, lane / 16);
    Fragment<kArithmetic> pixels[kWarpRows + kPatch - 1];
#pragma unroll
    for (int row = 0; row < kWarpRows + kPatch - 1; ++row) {
      pixels[row].set(load_matrices(top + row * Shared<kPatch>::kRowBytes));
    }
#pragma unroll
    for (int bundle = 0; bundle < kMaxBundles; ++bundle) {
      if (bundle > 0 && bundle >= bundles) break;
      Fragment<kArithmetic> weights[kPatch];
#pragma unroll
      for (int tap = 0; tap < kPatch; ++tap) {
        weights[tap].set(
            load_shared(packed + bundle * Shared<kPatch>::kBundleBytes + tap * Chunks::kTapBytes));
      }
#pragma unroll
      for (int i = 0; i < 2 * kWarpRows; ++i) {
        accumulate<Element>(sums[bundle][i / 2][i % 2], pixels + i / 2, weights, i % 2);
      }
    }
  }
}

// Packing orders a bundle's outputs so that the columns which `mma` gives a lane are one quad.
template <class Element>
__device__ void finish_tile(const Arguments& arguments, Sums (&sums)[kMaxBundles], Range bundles,
                            Pixel corner) {
  const Convolution& convolution = arguments.convolution;
  const int lane = threadIdx.x % kLanes;
  corner.column += lane / 4;
#pragma unroll 1
  for (int bundle = bundles.begin; bundle < bundles.end; ++bundle) {
    Results<Element, kWarpRows, 2> results(arguments.tiling, corner,
                                           bundle * kBundle + lane % 4 * kQuad);
    // Registers cannot be indexed at run time, so the later bundles move up instead. That keeps
    // the steps' code to one copy.
#pragma unroll
    for (int i = 0; i < kWarpRows * 2 * 4; ++i) {
      const int row = i / 8, half = i / 4 % 2, element = i % 4;
      results.quads[row][element / 2][half * 2 + element % 2] = sums[0][row][half][element];
#pragma unroll
      for (int later = 1; later < kMaxBundles; ++later) {
        sums[later - 1][row][half][element] = sums[later][row][half][element];
      }
    }
    results.map([](float x, float bias, float) { return x + bias; }, convolution.bias);
    results.apply(convolution.epilogue);
    results.store(convolution.epilogue);
  }
}

template <class Element, Arithmetic kArithmetic, int kPatch>
__global__ void __launch_bounds__(kThreads, max_blocks(kArithmetic))
    convolve(const __grid_constant__ Arguments arguments) {
  const int first_bundle = blockIdx.y * arguments.block_bundles;
  const Range bundles{first_bundle,
                      std::min(first_bundle + arguments.block_bundles, arguments.bundles)};
  const Shared<kPatch> shared{arguments};
  Loader<Element, kPatch> loader(arguments, bundles);
#pragma unroll 1
  for (int slot = 0; slot < kRing - 1; ++slot) loader.load_next(slot);

  int slot = 0;
  for (int tile = blockIdx.x; tile < arguments.tiling.count; tile += gridDim.x) {
    Pixel corner = arguments.tiling.corner(tile);
    corner.row += threadIdx.x / kLanes * kWarpRows;
    const bool needed = arguments.tiling.covers(corner);
    Sums sums[kMaxBundles]{};
#pragma unroll 1
    for (int chunk = 0; chunk < arguments.convolution.chunks.count; ++chunk) {
      await_copies<kRing - 2>();
      // Every thread's copies for this slot have landed, and every warp has left the one before.
      __syncthreads();
      loader.load_next(slot ? slot - 1 : kRing - 1);
      if (needed) {
        multiply_chunk<Element, kArithmetic, kPatch>(sums, bundles.size(), shared.input(slot),
                                                     shared.weights(slot, chunk));
      }
      slot = slot == kRing - 1 ? 0 : slot + 1;
    }
    if (needed) finish_tile<Element>(arguments, sums, bundles, corner);
  }
}

using Kernel = void (*)(Arguments);

template <class Element, Arithmetic kArithmetic>
constexpr Kernel kByPatch[] = {convolve<Element, kArithmetic, 1>,
                               convolve<Element, kArithmetic, 3>};

// In the order of Arithmetic.
constexpr const Kernel* kKernels[] = {
    kByPatch<__half, Arithmetic::kFloat16>, kByPatch<__nv_bfloat16, Arithmetic::kBfloat16>,
    kByPatch<float, Arithmetic::kTf32>, kByPatch<float, Arithmetic::kFloat32>};

}  // namespace

void allow_shared_memory(int bytes) {
  for (const Kernel* kernels : kKernels) {
    for (Kernel kernel : {kernels[0], kernels[1]}) {
      check(cudaFuncSetAttribute(reinterpret_cast<const void*>(kernel),
                                 cudaFuncAttributeMaxDynamicSharedMemorySize, bytes));
    }
  }
}

void launch(const Context& context, const Convolution& convolution, int batch) {
  const Tensor& target = convolution.epilogue.target;
  const Chunks& chunks = convolution.chunks;
  const int bundles = ceil_div(target.channels, kBundle), shares = ceil_div(bundles, kMaxBundles);
  const int block_bundles = ceil_div(bundles, shares);

  const auto shared_bytes = [&](int held_chunks) {
    return kRing * input_bytes(chunks.patch) +
           int64_t{held_chunks} * block_bundles * chunks.bytes();
  };
  const auto blocks = [&](int held_chunks) {
    return std::min(context.device.blocks_that_fit(shared_bytes(held_chunks)),
                    max_blocks(context.arithmetic));
  };
  // Resident weights are worth the third block on a multiprocessor, but not the second.
  const bool resident = blocks(chunks.count) >= std::min(blocks(kRing), 2);
  const int held_chunks = resident ? chunks.count : kRing;

  const Tiling tiling = make_tiling(target.region, batch, kTileRows);
  const int room = context.device.multiprocessors * blocks(held_chunks) / shares;
  check(launch_kernel(kKernels[static_cast<int>(context.arithmetic)][chunks.patch == 3],
                      dim3(std::clamp(room, 1, tiling.count), shares), kThreads,
                      shared_bytes(held_chunks), context.stream,
                      Arguments{convolution, tiling, bundles, block_bundles, resident}));
}

}  // namespace fastsr::cuda
