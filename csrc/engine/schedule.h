// The order in which bands of rows advance through a plan.
#pragma once

#include "engine/geometry.h"

namespace fastsr {

// Each sweep takes a band of the input and lets every stage compute the rows that have become
// possible, so a value is only held from its newest row back to the oldest that is still read.
class Schedule {
 public:
  // Value v advances in multiples of row_steps[v], which anchors its tiles to the picture.
  Schedule(const Plan& plan, const std::vector<Size>& sizes, const std::vector<int>& row_steps,
           int band);

  bool finished() const { return computed_.back() == sizes_.back()[kRows]; }

  // Calls compute(value, rows) for each value that can advance, and release(value, rows) for rows
  // that nothing will read again. The last value's rows are released right after they are computed.
  template <class Compute, class Release>
  void sweep(Compute compute, Release release) {
    const auto release_unread = [&](int value) {
      const Range unread{released_[value], first_row_to_keep(value)};
      if (unread.empty()) return;
      released_[value] = unread.end;
      release(value, unread);
    };
    for (int value = 0; value <= plan_.last_value(); ++value) {
      const Range rows = next_rows(value);
      if (rows.empty()) continue;
      compute(value, rows);
      computed_[value] = rows.end;
      for (int read : reads_[value]) release_unread(read);
      release_unread(value);
    }
  }

 private:
  Range next_rows(int value) const;
  int first_row_to_keep(int value) const;

  const Plan& plan_;
  const std::vector<Size>& sizes_;
  const std::vector<int>& row_steps_;
  int band_;
  std::vector<int> computed_, released_;
  std::vector<std::vector<int>> reads_, readers_;  // Without repeats.
};

}  // namespace fastsr
