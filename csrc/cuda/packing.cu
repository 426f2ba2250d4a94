// Lays out weights for the other kernels: a thread writes one element.
#include "cuda/elements.cuh"
#include "cuda/kernels.h"

namespace fastsr::cuda {
namespace {

constexpr int kThreads = 256;
static_assert(sizeof(Packing) <= 4096 && sizeof(Upload) <= 4096);

__device__ inline float weight_at(const PackingJob& job, int64_t index) {
  return job.source ? load_element(job.source + index * size_of(job.dtype), job.dtype)
                    : job.constant;
}

// Takes the fastest-changing digit, in base `base`, off `index`.
__device__ inline int take(int& index, int base) {
  const int digit = index % base;
  index /= base;
  return digit;
}

// Grouped kernels become block-diagonal, and all are padded with zeros to whole chunks and bundles.
template <class Element>
__device__ void pack_kernel(const PackingJob& job, int index, Element* packed) {
  constexpr int kSlice = kSliceBytes / sizeof(Element), kPerRegister = 4 / sizeof(Element);
  const Chunks& chunks = job.chunks;
  const int chunk_elements = chunks.bytes() / sizeof(Element), in_chunk = index % chunk_elements;

  // A lane's four registers are the B operands of two `mma`, one for each half of the bundle.
  const int in_register = take(index, kPerRegister), half_slice = take(index, 2);
  const int half_bundle = take(index, 2), member = take(index, 4), mma_column = take(index, 8);
  int row = take(index, chunks.patch), column = take(index, chunks.patch);
  const int patch_column = take(index, chunks.across), patch_row = take(index, chunks.down);
  const int slice = take(index, ceil_div(job.inputs.size(), kSlice)), bundle = index;

  row += patch_row * chunks.patch, column += patch_column * chunks.patch;
  const int output = bundle * kBundle + mma_column / 2 * kQuad + half_bundle * 2 + mma_column % 2;
  const int input = job.inputs.begin + slice * kSlice + half_slice * (kSlice / 2) +
                    member * kPerRegister + in_register;
  const int in_group = input - output / job.group_outputs * job.group_inputs;
  const bool held = output < job.outputs && input < job.inputs.end &&
                    holds({0, job.group_inputs}, in_group) && row < job.height &&
                    column < job.width;
  const int chunk =
      job.first_chunk + (slice * chunks.down + patch_row) * chunks.across + patch_column;
  packed[(bundle * chunks.count + chunk) * chunk_elements + in_chunk] =
      held ? weight_at(job, output * job.strides[0] + in_group * job.strides[1] +
                                row * job.strides[2] + column * job.strides[3])
           : 0.0f;
}

template <class Element>
__global__ void __launch_bounds__(kThreads) pack(const __grid_constant__ Packing packing) {
  const PackingJob& job = packing.jobs[blockIdx.y];
  const int index = blockIdx.x * kThreads + threadIdx.x;
  if (index >= job.count) return;
  char* target = packing.parameters + job.target;
  if (!job.length) return pack_kernel(job, index, reinterpret_cast<Element*>(target));
  reinterpret_cast<float*>(target)[index] =
      index < job.outputs ? weight_at(job, index * job.length / job.outputs * job.strides[0]) : 0;
}

__global__ void __launch_bounds__(kThreads) copy_values(const __grid_constant__ Upload upload) {
  for (int i = threadIdx.x; i < upload.count; i += kThreads) upload.target[i] = upload.values[i];
}

}  // namespace

void launch(const Context& context, const Packing& packing) {
  int longest = 0;
  for (int i = 0; i < packing.job_count; ++i) longest = std::max(longest, packing.jobs[i].count);
  const auto kernel =
      with_element(context.arithmetic, [](auto element) { return &pack<decltype(element)>; });
  check(launch_kernel(kernel, dim3(ceil_div(longest, kThreads), packing.job_count), kThreads, 0,
                      context.stream, packing));
}

void launch(const Context& context, const Upload& upload) {
  check(launch_kernel(copy_values, dim3(1), kThreads, 0, context.stream, upload));
}

}  // namespace fastsr::cuda
