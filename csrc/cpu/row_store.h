// The memory behind the rows of all values.
#pragma once

#include "cpu/kernel.h"

namespace fastsr::cpu {

// The row released last is handed out first, whichever value it was of: it is still in cache,
// where a ring buffer for each value would cycle through main memory.
class RowStore {
 public:
  // `values` lack only their rings.
  RowStore(std::vector<Rows> values, int number_size, Arena& arena);

  const Rows* values() const { return values_.data(); }

  // Lets a value live in the caller's picture, if that is laid out as rows of floats would be.
  bool place_in(int value, const View& picture);

  // For each value, both go from top to bottom without gaps.
  void hold(int value, Range rows);
  void release(int value, Range rows);

 private:
  struct Pool {
    int pitch, width;
    size_t row_bytes;
    std::vector<void*> free;
  };

  void grow_ring(int value, Range held, int needed);

  std::vector<Rows> values_;
  std::vector<const View*> places_;
  int number_size_;
  Arena& arena_;
  std::vector<Pool> pools_;
  std::vector<int> pool_of_, first_held_;
};

}  // namespace fastsr::cpu
