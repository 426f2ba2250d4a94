#include "cpu/folding.h"

#include <algorithm>

namespace fastsr::cpu {
namespace {

// Calls visit(value, by reference) wherever a stage names one.
void for_each_mention(Plan& plan, auto visit) {
  for (Stage& stage : plan.stages) {
    for (int& source : stage.sources) visit(source);
    for (Step& step : stage.steps) visit(step.operand);
    visit(stage.size_like), visit(stage.context);
  }
}

bool is_projection(const Stage& stage) {
  return stage.head == Stage::kConv && stage.window == std::array<Window, 2>{} &&
         stage.sources.size() == 1 && stage.groups == 1 && stage.context == kNone;
}

bool is_read_once(Plan& plan, int value) {
  int mentions = 0;
  for_each_mention(plan, [&](int other) { mentions += other == value; });
  return mentions == 1;
}

// Goes back through 1x1 convolutions, which keep the size.
int size_origin(const Plan& plan, int value) {
  while (value > 0 && plan.stages[value - 1].head == Stage::kConv &&
         plan.stages[value - 1].window == std::array<Window, 2>{}) {
    value = plan.stages[value - 1].sources[0];
  }
  return value;
}

int append(Plan& plan, Weight weight) {
  plan.weights.push_back(std::move(weight));
  return plan.weights.size() - 1;
}

// Appends a 1x1 convolution's weights times a matrix, or times a bias as one column.
int append_product(Plan& plan, int left, int right) {
  const Weight &a = plan.weights[left], &b = plan.weights[right];
  const int64_t rows = a.shape[0], depth = a.shape[1], columns = b.count() / depth;
  Weight product{"", b.shape, std::vector<float>(rows * columns)};
  product.shape[0] = rows;
  for (int64_t i = 0; i < rows * columns; ++i) {
    double sum = 0;
    for (int64_t k = 0; k < depth; ++k) {
      sum += double{a.values[i / columns * depth + k]} * b.values[k * columns + i % columns];
    }
    product.values[i] = sum;
  }
  return append(plan, std::move(product));
}

// Wider layers would take longer to multiply out than a small picture takes to run.
constexpr int kMaxFoldedChannels = 128;

// Returns whether `outer` matched, and so an earlier stage is gone.
bool fold(Plan& plan, Stage& outer) {
  const int sum = outer.sources[0];
  if (!is_projection(outer) || sum == 0) return false;
  const Stage& inner = plan.stages[sum - 1];
  if (!is_projection(inner) || std::max(inner.channels, outer.channels) > kMaxFoldedChannels ||
      plan.channels(inner.sources[0]) > inner.channels || inner.steps.size() != 1 ||
      inner.steps[0].kind != Step::kAdd || inner.steps[0].operand == 0) {
    return false;
  }
  const int context = inner.steps[0].operand;
  Stage& resize = plan.stages[context - 1];
  if (resize.head != Stage::kResize || resize.resampling != Resampling::kBilinear ||
      !resize.steps.empty() || size_origin(plan, resize.size_like) != size_origin(plan, sum) ||
      !is_read_once(plan, sum) || !is_read_once(plan, context)) {
    return false;
  }

  // A resize keeps constants, so the biases can go with the context.
  Stage projection;
  projection.head = Stage::kConv, projection.channels = outer.channels;
  projection.sources = resize.sources;
  projection.weight = outer.weight, projection.bias = outer.bias;
  if (inner.bias != kNone) {
    const int one = append(plan, {"", {1}, {1}});
    const int shift = append_product(plan, outer.weight, inner.bias);
    projection.steps.push_back({Step::kAffine, kNone, one, shift});
  }
  resize = projection;
  outer.weight = append_product(plan, outer.weight, inner.weight);
  outer.bias = kNone, outer.sources = inner.sources, outer.context = context;
  outer.resampling = Resampling::kBilinear;

  plan.stages.erase(plan.stages.begin() + sum - 1);
  for_each_mention(plan, [&](int& value) { value -= value > sum; });
  return true;
}

}  // namespace

Plan fold_projections(Plan plan) {
  for (size_t index = 0; index < plan.stages.size(); ++index) {
    index -= fold(plan, plan.stages[index]);
  }
  return plan;
}

}  // namespace fastsr::cpu
