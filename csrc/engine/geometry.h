// Sizes of a plan's values, and which pixels of one another they need. Everything is in the
// coordinates of the whole picture, so a part computes what the whole would.
#pragma once

#include <algorithm>

#include "engine/plan.h"
#include "engine/view.h"

namespace fastsr {

template <class T>
constexpr T ceil_div(T a, std::type_identity_t<T> b) {
  return (a + b - 1) / b;
}

template <class T>
constexpr T round_up(T a, std::type_identity_t<T> b) {
  return ceil_div(a, b) * b;
}

struct Range {
  int begin = 0, end = 0;

  constexpr int size() const { return end - begin; }
  constexpr bool empty() const { return end <= begin; }
  constexpr bool covers(Range other) const { return begin <= other.begin && other.end <= end; }
};

// Piece `index` of `count` nearly equal ones.
constexpr Range split(Range whole, int index, int count) {
  const int64_t size = whole.size();
  return {whole.begin + static_cast<int>(size * index / count),
          whole.begin + static_cast<int>(size * (index + 1) / count)};
}

using Size = std::array<int, 2>;  // By Axis.

// The size of every value. Throws std::invalid_argument if a layer cannot take its input.
std::vector<Size> value_sizes(const Plan& plan, int64_t height, int64_t width);

// The same, having checked that the views are the plan's input and result.
std::vector<Size> value_sizes(const Plan& plan, const View& source, const View& target);

// The pixels that `part` of an axis is made from, when `size` is resized to `resized`.
Range resized_from(Resampling resampling, Range part, int size, int resized);

// The part of its sources, within the picture, that `part` of a stage's result reads.
Range source_range(const Plan& plan, const std::vector<Size>& sizes, int value, Axis axis,
                   Range part);

// Calls visit(read value, its range) for everything that `part` of `value` is computed from.
template <class Visit>
void for_each_read(const Plan& plan, const std::vector<Size>& sizes, int value, Axis axis,
                   Range part, Visit visit) {
  if (value == 0) return;
  const Stage& stage = plan.stages[value - 1];
  const Range gathered = source_range(plan, sizes, value, axis, part);
  for (int source : stage.sources) visit(source, gathered);
  for (const Step& step : stage.steps) {
    if (step.operand != kNone) visit(step.operand, part);
  }
  if (stage.context != kNone) {
    visit(stage.context,
          resized_from(stage.resampling, part, sizes[stage.context][axis], sizes[value][axis]));
  }
}

// The range of every value that `part` of the last one depends on; empty for an unused value.
std::vector<Range> needed_ranges(const Plan& plan, const std::vector<Size>& sizes, Axis axis,
                                 Range part);

}  // namespace fastsr
