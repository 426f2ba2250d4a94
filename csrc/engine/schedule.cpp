#include "engine/schedule.h"

namespace fastsr {

Schedule::Schedule(const Plan& plan, const std::vector<Size>& sizes,
                   const std::vector<int>& row_steps, int band)
    : plan_(plan),
      sizes_(sizes),
      row_steps_(row_steps),
      band_(band),
      computed_(sizes.size()),
      released_(sizes.size()),
      reads_(sizes.size()),
      readers_(sizes.size()) {
  for (int value = 1; value <= plan.last_value(); ++value) {
    for_each_read(plan, sizes, value, kRows, {0, 1}, [&](int read, Range) {
      if (!readers_[read].empty() && readers_[read].back() == value) return;
      readers_[read].push_back(value), reads_[value].push_back(read);
    });
  }
}

Range Schedule::next_rows(int value) const {
  const int begin = computed_[value], height = sizes_[value][kRows], step = row_steps_[value];
  const auto after = [&](int steps) {
    return Range{begin, std::min(begin + steps * step, height)};
  };
  const auto possible = [&](int steps) {
    bool ready = true;
    for_each_read(plan_, sizes_, value, kRows, after(steps),
                  [&](int read, Range rows) { ready &= rows.end <= computed_[read]; });
    return ready;
  };
  // No more than the band's share, even when the end of the picture makes all the rest possible.
  const int64_t share = ceil_div(int64_t{band_} * height, sizes_[0][kRows]);
  int low = 0, high = ceil_div(std::min<int64_t>(share, height - begin), step);
  for (int steps = high; low < high; steps = (low + high + 1) / 2) {
    possible(steps) ? low = steps : high = steps - 1;
  }
  return after(low);
}

int Schedule::first_row_to_keep(int value) const {
  int first = computed_[value];
  for (int reader : readers_[value]) {
    const Range left{computed_[reader], sizes_[reader][kRows]};
    if (left.empty()) continue;
    for_each_read(plan_, sizes_, reader, kRows, left, [&](int read, Range rows) {
      if (read == value) first = std::min(first, rows.begin);
    });
  }
  return first;
}

}  // namespace fastsr
