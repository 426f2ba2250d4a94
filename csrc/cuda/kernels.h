// The kernels' arguments. They travel by value, so a launch needs no copy to the device and
// can be captured in a CUDA graph.
#pragma once

#include "cuda/device.h"
#include "cuda/tensor.h"

namespace fastsr::cuda {

// A Step, bound to memory.
struct BoundStep {
  Step::Kind kind;
  const float *first, *second;  // One for each channel, in whole bundles.
  Tensor operand;               // Sliced.
};

// What becomes of a kernel's results.
struct Epilogue {
  static constexpr int kMaxSteps = 4;

  int step_count;
  BoundStep steps[kMaxSteps];
  bool saturate;  // For float16: store the largest finite value instead of infinity.
  Tensor target;
};

// A convolution is summed in chunks: one slice of one source under one square patch of the kernel.
// Its packed weights are ordered [bundle][chunk][tap of the patch][lane], 16 bytes for each lane.
struct Chunks {
  static constexpr int kTapBytes = kBundle * kSliceBytes;

  int patch;                // The side: 3, whose taps share one copy of the input, or 1.
  int down, across, count;  // Patches over the kernel, and chunks over all the sources.

  constexpr int bytes() const { return patch * patch * kTapBytes; }  // For one bundle.
  constexpr int over(int channels, Dtype storage) const {
    return ceil_div(channels, slice_channels(storage)) * down * across;
  }
};

struct Convolution {
  static constexpr int kMaxSources = 12;

  int source_count;
  Tensor sources[kMaxSources];  // Sliced, like the target. Outside its region each reads as zero.
  Window rows, columns;
  Chunks chunks;
  const char* weights;
  const float* bias;
  Epilogue epilogue;
};

// Every head but the convolution. A copy mirrors the source past its edges.
struct Gather {
  Stage::Head head;
  Tensor source;      // Sliced, for a pool or a resize.
  int height, width;  // Of the source's whole picture.
  Range channels;     // Those of the target to write; the first is the source's channel 0.
  Window window;
  Divisor scale;
  Resampling resampling;
  int resized_height, resized_width;
  Epilogue epilogue;
};

// From a sliced tensor to a caller's pictures, whose region is `scale` times the source's.
struct Shuffle {
  static constexpr int kMaxChannels = 4;  // With more, a gather's quads are full and it does well.

  Tensor source, target;
  Divisor scale;
};

// Lays out one weight as the other kernels read it.
struct PackingJob {
  const char* source;  // If null, every element is `constant`.
  float constant;
  Dtype dtype;
  int64_t strides[4];  // In elements. A row of values uses the first alone.
  int64_t target;      // In bytes from Packing::parameters.
  int count;           // Of elements to write.
  int outputs;

  int length;  // Of a row of values, which is spread over `outputs` channels. Zero for a kernel.

  // The part of a kernel that applies to one source.
  Chunks chunks;
  int first_chunk, height, width, group_inputs, group_outputs;
  Range inputs;
};

struct Packing {
  static constexpr int kMaxJobs = 32;

  char* parameters;
  int job_count;
  PackingJob jobs[kMaxJobs];
};

// Carries the host's values to the device as a kernel's arguments.
struct Upload {
  static constexpr int kMaxValues = 1000;

  float* target;
  int count;
  float values[kMaxValues];
};

// Where and how kernels run.
struct Context {
  const Device& device;
  cudaStream_t stream;
  Arithmetic arithmetic;
};

void launch(const Context& context, const Convolution& convolution, int batch);
void launch(const Context& context, const Gather& gather, int batch);
void launch(const Context& context, const Shuffle& shuffle, int batch);
void launch(const Context& context, const Packing& packing);
void launch(const Context& context, const Upload& upload);

// Lets the convolution kernels use all of the current device's shared memory.
void allow_shared_memory(int bytes);

}  // namespace fastsr::cuda
