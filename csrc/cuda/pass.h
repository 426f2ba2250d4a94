// One run of a program: a launch for each stage, over the part of it that the result needs.
#pragma once

#include "cuda/program.h"

namespace fastsr::cuda {

class Pass {
 public:
  struct Options {
    bool sliced_source = false;
    bool direct_target = false;  // The last stage stores to it. See before_shuffle.
    bool saturate = false;       // See Epilogue.
  };

  // `part` is of the plan's last value, before any shuffle. Keeps references to the first two.
  Pass(const Program& program, const std::vector<Size>& sizes, Region part, int batch,
       Options options);

  Region source_region() const { return regions_[0]; }
  Region target_region() const;
  int64_t workspace_bytes() const { return workspace_bytes_; }

  void run(const Context& context, const Tensor& source, const Tensor& target,
           const char* parameters, char* workspace) const;

 private:
  class Launcher;

  bool reads_in_place() const { return options_.sliced_source || plan_.stages.empty(); }
  bool writes_in_place() const { return options_.direct_target; }
  Region padded_region(int value) const;
  void lay_out_workspace();

  const Program& program_;
  const Plan& plan_;
  const std::vector<Size>& sizes_;
  int batch_;
  Options options_;
  std::vector<Region> regions_;
  // In the workspace, for each value: itself, and the mirrored copy of its source if it has one.
  std::vector<int64_t> places_, padded_places_;
  int64_t workspace_bytes_ = 0;
};

}  // namespace fastsr::cuda
