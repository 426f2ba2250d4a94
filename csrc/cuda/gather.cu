// Copy, concatenation, pixel shuffle, max-pool and resize: a thread makes one quad of one pixel.
#include "cuda/steps.cuh"
#include "engine/resampling.h"

namespace fastsr::cuda {
namespace {

constexpr int kThreads = 256;

struct Arguments {
  Gather gather;
  Tiling tiling;
  int quad_shift;  // Neighbouring threads take 2 to this power quads of one pixel.
};
static_assert(sizeof(Arguments) <= 4096);

// Channels `first`, `first + step` and so on; zero for those that the source lacks.
template <class Element>
__device__ void pick(const Tensor& source, Pixel pixel, int first, int step, Quad& quad) {
  if (source.sliced() && step == 1 && first % kQuad == 0 && first < source.stored_channels()) {
    return load_quad<Element>(source.at(pixel, first), quad);
  }
  const char* address = source.data + source.pixel_offset(pixel);
#pragma unroll
  for (int i = 0; i < kQuad; ++i) {
    const int channel = first + i * step;
    const bool held = holds({0, source.channels}, channel);
    quad[i] = held ? load_element(address + source.channel_offset(channel), source.dtype) : 0;
  }
}

template <class Element>
__device__ void pool(const Gather& gather, Pixel pixel, int channel, Quad& quad) {
  const Window& window = gather.window;
  const char* corner = gather.source.at(
      {pixel.image, pixel.row * window.stride, pixel.column * window.stride}, channel);
  load_quad<Element>(corner, quad);
#pragma unroll 1
  for (int row = 0; row < window.size; ++row, corner += gather.source.row_stride) {
#pragma unroll 4
    for (int column = 0; column < window.size; ++column) {
      Quad next;
      load_quad<Element>(corner + column * gather.source.column_stride, next);
#pragma unroll
      for (int i = 0; i < kQuad; ++i) {
        if (next[i] > quad[i] || next[i] != next[i]) quad[i] = next[i];  // NaN wins, as in torch.
      }
    }
  }
}

template <class Element, Resampling kResampling>
__device__ void resize(const Gather& gather, Pixel pixel, int channel, Quad& quad) {
  constexpr int kTaps = tap_count(kResampling);
  const Taps rows = taps_at(kResampling, pixel.row, gather.height, gather.resized_height);
  const Taps columns = taps_at(kResampling, pixel.column, gather.width, gather.resized_width);
#pragma unroll
  for (int tap = 0; tap < kTaps * kTaps; ++tap) {
    const int row = tap / kTaps, column = tap % kTaps;
    Quad next;
    load_quad<Element>(
        gather.source.at({pixel.image, rows.index[row], columns.index[column]}, channel), next);
    const float weight = rows.weight[row] * columns.weight[column];
#pragma unroll
    for (int i = 0; i < kQuad; ++i) quad[i] = (tap ? quad[i] : 0) + weight * next[i];
  }
}

template <class Element>
__device__ void read(const Gather& gather, Pixel pixel, int channel, Quad& quad) {
  if (gather.head == Stage::kMaxPool) return pool<Element>(gather, pixel, channel, quad);
  if (gather.head == Stage::kResize) {
    switch (gather.resampling) {
      case Resampling::kNearest:
        return resize<Element, Resampling::kNearest>(gather, pixel, channel, quad);
      case Resampling::kBilinear:
        return resize<Element, Resampling::kBilinear>(gather, pixel, channel, quad);
      case Resampling::kBicubic:
        return resize<Element, Resampling::kBicubic>(gather, pixel, channel, quad);
    }
  }
  // A copy is a shuffle by 1.
  const int scale = gather.scale.value;
  const int y = mirror_index(pixel.row, gather.height * scale);
  const int x = mirror_index(pixel.column, gather.width * scale);
  const int row = gather.scale.quotient(y), column = gather.scale.quotient(x);
  const int first = (channel * scale + y - row * scale) * scale + x - column * scale;
  pick<Element>(gather.source, {pixel.image, row, column}, first, scale * scale, quad);
}

// Asking for four blocks allows 64 registers. Left to choose, the assembler spills to fit in more.
template <class Element>
__global__ void __launch_bounds__(kThreads, 4)
    gather_quads(const __grid_constant__ Arguments arguments) {
  const Gather& gather = arguments.gather;
  const Tensor& target = gather.epilogue.target;
  const int place = threadIdx.x >> arguments.quad_shift;
  const int nth_quad =
      (blockIdx.y << arguments.quad_shift) + threadIdx.x - (place << arguments.quad_shift);
  const int channel = (gather.channels.begin / kQuad + nth_quad) * kQuad;
  Pixel pixel = arguments.tiling.corner(blockIdx.x);
  pixel.row += place / kTileColumns, pixel.column += place % kTileColumns;
  if (!arguments.tiling.covers(pixel) || channel >= gather.channels.end) return;

  Results<Element, 1, 1> results(arguments.tiling, pixel, channel);
  Quad& quad = results.quads[0][0];
  read<Element>(gather, pixel, channel - gather.channels.begin, quad);
  results.apply(gather.epilogue);
  if (target.sliced() && gather.channels.covers({channel, channel + kQuad})) {
    return results.store(gather.epilogue);
  }
  char* address = target.data + target.pixel_offset(pixel);
#pragma unroll
  for (int i = 0; i < kQuad; ++i) {
    if (!holds(gather.channels, channel + i)) continue;
    const float finite = fminf(fmaxf(quad[i], -kLargestHalf), kLargestHalf);
    store_element(address + target.channel_offset(channel + i), target.dtype,
                  gather.epilogue.saturate ? finite : quad[i]);
  }
}

}  // namespace

void launch(const Context& context, const Gather& gather, int batch) {
  const Tensor& target = gather.epilogue.target;
  // A warp writes consecutive bytes: whole slices of a sliced tensor, or else along a row.
  const int quad_shift = target.sliced() ? target.slice_shift - 2 : 0;
  const int quads = ceil_div(gather.channels.end, kQuad) - gather.channels.begin / kQuad;
  const Tiling tiling = make_tiling(target.region, batch, kThreads / kTileColumns >> quad_shift);
  const auto kernel = with_element(context.arithmetic,
                                   [](auto element) { return &gather_quads<decltype(element)>; });
  check(launch_kernel(kernel, dim3(tiling.count, ceil_div(quads, 1 << quad_shift)), kThreads, 0,
                      context.stream, Arguments{gather, tiling, quad_shift}));
}

}  // namespace fastsr::cuda
