#include "engine/geometry.h"

#include "engine/errors.h"
#include "engine/resampling.h"

namespace fastsr {
namespace {

// Leaves room in an int for any scale and window.
constexpr int64_t kMaxSide = 1 << 25;

int64_t stage_extent(const Stage& stage, const std::vector<Size>& sizes, Axis axis) {
  const int64_t source = sizes[stage.sources[0]][axis];
  if (stage.size_like != kNone) return sizes[stage.size_like][axis];
  if (stage.scale) return source * stage.scale;
  const Window& window = stage.window[axis];
  const int64_t slack = source + 2 * window.padding - window.reach();
  return slack < 0 ? 0 : slack / window.stride + 1;
}

}  // namespace

std::vector<Size> value_sizes(const Plan& plan, int64_t height, int64_t width) {
  std::vector<Size> sizes;
  sizes.reserve(plan.stages.size() + 1);
  const auto append = [&](int64_t rows, int64_t columns) {
    require(rows > 0 && columns > 0, "an input of height ", height, " and width ", width,
            " is too small for this network");
    require(rows <= kMaxSide && columns <= kMaxSide, "an input of height ", height, " and width ",
            width, " gives a side over the limit of ", kMaxSide);
    sizes.push_back({static_cast<int>(rows), static_cast<int>(columns)});
  };
  const auto require_alike = [&](Size a, Size b) {
    require(a == b, "the network combines maps of ", a[0], "x", a[1], " and ", b[0], "x", b[1]);
  };
  append(height, width);
  for (const Stage& stage : plan.stages) {
    append(stage_extent(stage, sizes, kRows), stage_extent(stage, sizes, kColumns));
    for (int source : stage.sources) require_alike(sizes[source], sizes[stage.sources[0]]);
    for (const Step& step : stage.steps) {
      if (step.operand != kNone) require_alike(sizes[step.operand], sizes.back());
    }
  }
  return sizes;
}

std::vector<Size> value_sizes(const Plan& plan, const View& source, const View& target) {
  require(source.channels == plan.input_channels, "the network takes ", plan.input_channels,
          " channels, not ", source.channels);
  std::vector<Size> sizes = value_sizes(plan, source.height, source.width);
  const int height = sizes.back()[kRows] * plan.shuffle;
  const int width = sizes.back()[kColumns] * plan.shuffle;
  require(target.batch == source.batch && target.channels == plan.output_channels() &&
              target.height == height && target.width == width,
          "the result needs the shape (", source.batch, ", ", plan.output_channels(), ", ", height,
          ", ", width, ")");
  return sizes;
}

Range resized_from(Resampling resampling, Range part, int size, int resized) {
  const int count = tap_count(resampling);
  const Taps low = taps_at(resampling, part.begin, size, resized);
  const Taps high = taps_at(resampling, part.end - 1, size, resized);
  return {*std::min_element(low.index, low.index + count),
          *std::max_element(high.index, high.index + count) + 1};
}

Range source_range(const Plan& plan, const std::vector<Size>& sizes, int value, Axis axis,
                   Range part) {
  const Stage& stage = plan.stages[value - 1];
  const int size = sizes[stage.sources[0]][axis], last = part.end - 1;
  if (stage.head == Stage::kShuffle) return {part.begin / stage.scale, last / stage.scale + 1};
  if (stage.head == Stage::kResize) {
    return resized_from(stage.resampling, part, size, sizes[value][axis]);
  }
  const Window& window = stage.window[axis];
  return {std::clamp(part.begin * window.stride - window.padding, 0, size),
          std::clamp(last * window.stride - window.padding + window.reach(), 0, size)};
}

std::vector<Range> needed_ranges(const Plan& plan, const std::vector<Size>& sizes, Axis axis,
                                 Range part) {
  std::vector<Range> needed(sizes.size());
  needed.back() = part;
  for (int value = plan.last_value(); value > 0; --value) {
    if (needed[value].empty()) continue;
    for_each_read(plan, sizes, value, axis, needed[value], [&](int read, Range range) {
      Range& all = needed[read];
      if (range.empty()) return;
      all = all.empty() ? range
                        : Range{std::min(all.begin, range.begin), std::max(all.end, range.end)};
    });
  }
  return needed;
}

}  // namespace fastsr
