// Convolution as an implicit GEMM on tensor cores: pixels × (taps · input channels) × outputs.
//
// A block of four warps stays on its multiprocessor and takes one 16 × 16 tile after another, for
// up to three bundles of outputs. Chunks stream through a ring of shared memory, ahead of the
// arithmetic and on into the next tile. The weights stay there if they fit.
#include "cuda/follower.cuh"
#include "cuda/loader.cuh"
#include "cuda/products.cuh"

namespace fastsr::cuda {
namespace {

// As many as the registers allow. Blocks drift apart, so one stores while others multiply.
constexpr int max_blocks(Arithmetic arithmetic) {
  return storage_of(arithmetic) == Dtype::kFloat32 ? 2 : 3;
}

// Packing orders a bundle's outputs so that the columns which `mma` gives a lane are one quad.
__device__ inline int first_channel(Range bundles) {
  return bundles.begin * kBundle + threadIdx.x % 4 * kQuad;
}

// Calls visit(sum, its bundle, row and column, and its place in the quad).
template <class Visit>
__device__ void for_each_sum(Sums& sums, Visit visit) {
#pragma unroll
  for (int i = 0; i < kWarpRows * 2 * kMaxBundles * 4; ++i) {
    const int row = i / 4 % kWarpRows, half = i / 4 / kWarpRows, element = i % 4;
    visit(sums[row][half][element], half / 2, row, element / 2, half % 2 * 2 + element % 2);
  }
}

// The first pixel of a thread's sums.
__device__ inline Pixel first_pixel(const Work& work, int tile) {
  Pixel pixel = work.corner(tile);
  pixel.row += threadIdx.x / kLanes * kWarpRows, pixel.column += threadIdx.x % kLanes / 4;
  return pixel;
}

template <class Element, int kPatch>
__device__ void start_tile(const Work& work, Sums& sums, Range bundles, int tile) {
  const Convolution& convolution = work.convolution;
  const Pixel first = first_pixel(work, tile);
  Results<Element, 1, kWarpRows, 2> context(work.tiling, first, first_channel(bundles), 1);
  const bool has_context = kPatch == 1 && convolution.context.tensor.data;
  if (has_context && work.tiling.covers(first)) {
    context.template add_resized<Resampling::kBilinear>(convolution.context);
  }
  Quad biases[kMaxBundles]{};
#pragma unroll
  for (int bundle = 0; bundle < kMaxBundles; ++bundle) {
    if (bundle >= bundles.size()) break;
    load_quad<float>(convolution.bias + first_channel(bundles) + bundle * kBundle, biases[bundle]);
  }
  for_each_sum(sums, [&](float& sum, int bundle, int row, int column, int i) {
    sum = biases[bundle][i];
    if (kPatch == 1 && bundle == 0) sum += context.quads[0][row][column][i];
  });
}

template <class Element>
__device__ void finish_tile(const Work& work, Sums& sums, Range bundles, int tile) {
  const Convolution& convolution = work.convolution;
  const Pixel first = first_pixel(work, tile);
  TileResults<Element> results(work.tiling, first, first_channel(bundles), bundles.size());
  for_each_sum(sums, [&](float sum, int bundle, int row, int column, int i) {
    results.quads[bundle][row][column][i] = sum;
  });
  // A loop keeps the steps' code to one copy.
#pragma unroll 1
  for (bool following = false;; following = true) {
    const Epilogue& epilogue = following ? convolution.follower.epilogue : convolution.epilogue;
    results.apply(epilogue);
    if (epilogue.target.data) results.store(epilogue);
    if constexpr (sizeof(Element) == 2) {
      if (following || !convolution.follower.weights) return;
      follow(results, convolution.follower);
    } else {
      return;
    }
  }
}

template <class Element, Arithmetic kArithmetic, int kPatch>
__global__ void __launch_bounds__(kThreads, max_blocks(kArithmetic))
    convolve(const __grid_constant__ Work work) {
  constexpr int kRing = ring_slots(kPatch);
  const int first_bundle = blockIdx.y * work.block_bundles;
  const Range bundles{first_bundle, std::min(first_bundle + work.block_bundles, work.bundles)};
  const Shared<kPatch> shared{work};
  Loader<Element, kPatch> loader(work, bundles);
  loader.load_resident_weights();
  await_earlier_kernel();
#pragma unroll 1
  for (int slot = 0; slot < kRing - 1; ++slot) loader.load_next(slot);

  int slot = 0;
  for (int tile = blockIdx.x; tile < work.tiling.count; tile += gridDim.x) {
    Sums sums;
    start_tile<Element, kPatch>(work, sums, bundles, tile);
    int chunk = 0;
#pragma unroll 1
    do {
      await_copies<kRing - 2>();
      if (!work.resident || (chunk == 0 && tile == static_cast<int>(blockIdx.x))) publish_copies();
      // Every thread's copies for this slot have landed, and every warp has left the one before.
      __syncthreads();
      loader.load_next(slot ? slot - 1 : kRing - 1);
      multiply_chunk<Element, kArithmetic, kPatch>(sums, bundles.size(), shared.input(slot),
                                                   shared.weights(slot, chunk));
      slot = slot == kRing - 1 ? 0 : slot + 1;
    } while (++chunk < work.convolution.chunks.count);
    finish_tile<Element>(work, sums, bundles, tile);
  }
}

using Kernel = void (*)(Work);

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

bool runs_hopper_code() {
  cudaFuncAttributes attributes;
  check(cudaFuncGetAttributes(&attributes, reinterpret_cast<const void*>(kKernels[0][0])));
  return attributes.ptxVersion == 90;
}

void launch(const Context& context, const Convolution& convolution, int batch) {
  const Chunks& chunks = convolution.chunks;
  const int bundles = ceil_div(convolution.channels, kBundle),
            shares = ceil_div(bundles, kMaxBundles);
  const int block_bundles = ceil_div(bundles, shares), ring = ring_slots(chunks.patch);

  const auto shared_bytes = [&](int held_chunks) {
    return ring * input_bytes(chunks.patch) + int64_t{held_chunks} * block_bundles * chunks.bytes();
  };
  const auto blocks = [&](int held_chunks) {
    return std::min(context.device.blocks_that_fit(shared_bytes(held_chunks)),
                    max_blocks(context.arithmetic));
  };
  // Resident weights are worth the third block on a multiprocessor, but not the second.
  const bool resident = blocks(chunks.count) >= std::min(blocks(ring), 2);
  const int held_chunks = resident ? chunks.count : ring;

  const Tiling tiling = make_tiling(convolution.region, batch, kTileRows);
  const int room = context.device.multiprocessors * blocks(held_chunks) / shares;
  check(launch_kernel(kKernels[static_cast<int>(context.arithmetic)][chunks.patch == 3],
                      dim3(std::clamp(room, 1, tiling.count), shares), kThreads,
                      shared_bytes(held_chunks), context.stream, context.early,
                      Work{convolution, tiling, bundles, block_bundles, resident}));
}

}  // namespace fastsr::cuda
