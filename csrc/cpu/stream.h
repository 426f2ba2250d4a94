// Takes pictures of one size through a plan, in bounded memory.
#pragma once

#include <functional>

#include "cpu/kernel.h"
#include "cpu/workspace.h"

namespace fastsr::cpu {

// Who does the work: one member of a workspace's team, alone or leading the rest.
struct Crew {
  Workspace& workspace;
  int member;
  bool with_team;
};

// Bands of rows advance through the stages. A picture too wide for that goes in strips of columns,
// each of which recomputes the halo that it depends on.
class Stream {
 public:
  // A kernel for each value, the first of which loads, and then one that stores.
  Stream(const Isa& isa, const Plan& plan, const std::vector<Size>& sizes,
         std::vector<const Kernel*> kernels, int threads);

  void run(const View& source, const View& target, const Crew& crew,
           const std::function<void(double)>& progress) const;

 private:
  int band_height(int width, int threads) const;
  int count_strips() const;

  const Isa& isa_;
  const Plan& plan_;
  const std::vector<Size>& sizes_;
  std::vector<const Kernel*> kernels_;
  std::vector<int> pitches_, row_steps_;
  std::vector<Bytes> next_weights_;
  int strips_, band_;
};

}  // namespace fastsr::cpu
