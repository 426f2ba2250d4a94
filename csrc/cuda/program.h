// A plan made ready for the kernels: all that does not depend on the input's size.
#pragma once

#include <map>
#include <span>

#include "cuda/kernels.h"

namespace fastsr::cuda {

// One of the graph's weights, kept by the caller on the device. Strides count elements.
struct DeviceWeight {
  const char* data;
  Dtype dtype;
  std::array<int64_t, 4> strides;
};

class Program {
 public:
  // Where a stage finds its packed weights, in bytes from the start of the parameters.
  struct Places {
    Chunks chunks;
    int64_t kernel, bias;
    std::vector<std::array<int64_t, 2>> steps;  // Each step's `first` and `second`.
  };

  Program(Plan plan, Arithmetic arithmetic);

  const Plan& plan() const { return plan_; }
  Arithmetic arithmetic() const { return arithmetic_; }
  const Places& places(int value) const { return places_[value - 1]; }
  int64_t parameter_bytes() const { return bytes_; }

  // Fills `parameters` on the stream. `weights` stands for those of the plan's that lack values.
  void pack(const Context& context, std::span<const DeviceWeight> weights, char* parameters) const;

 private:
  struct Job {
    int weight;
    PackingJob packing;
  };

  int64_t place_row(int weight, int channels);
  int64_t place_kernel(const Stage& stage, const Chunks& chunks);
  // Whether an earlier stage has placed what `key` describes; either way, where it lies.
  std::pair<bool, int64_t> find_or_reserve(std::vector<int> key, int64_t bytes);

  Plan plan_;
  Arithmetic arithmetic_;
  std::vector<Places> places_;
  std::vector<Job> jobs_;
  std::map<std::vector<int>, int64_t> placed_;
  std::vector<float> host_values_;    // They open the parameters.
  std::vector<int64_t> host_starts_;  // In those, for each weight.
  int64_t bytes_ = 0;
};

}  // namespace fastsr::cuda
