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

// The stage behind a value that only one other reads.
Stage* private_stage(Plan& plan, int value) {
  int mentions = 0;
  for_each_mention(plan, [&](int other) { mentions += other == value; });
  return value > 0 && mentions == 1 ? &plan.stages[value - 1] : nullptr;
}

// The first of a chain of 1x1 convolutions' values, which all have its size.
int size_origin(const Plan& plan, int value) {
  while (value > 0 && plan.stages[value - 1].head == Stage::kConv &&
         plan.stages[value - 1].window == std::array<Window, 2>{}) {
    value = plan.stages[value - 1].sources[0];
  }
  return value;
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
  plan.weights.push_back(std::move(product));
  return plan.weights.size() - 1;
}

// Wider layers would take longer to multiply out than a small picture takes to run.
constexpr int kMaxFoldedChannels = 128;

// Returns whether `outer` matched, and so the stage before it is gone.
bool fold(Plan& plan, Stage& outer) {
  if (!is_projection(outer)) return false;
  const int sum = outer.sources[0];
  const Stage* const inner = private_stage(plan, sum);
  if (!inner || !is_projection(*inner) || inner->channels > kMaxFoldedChannels ||
      plan.channels(inner->sources[0]) > inner->channels || inner->steps.size() != 1 ||
      inner->steps[0].kind != Step::kAdd) {
    return false;
  }
  const int context = inner->steps[0].operand;
  Stage* const resize = private_stage(plan, context);
  if (!resize || resize->head != Stage::kResize || resize->resampling != Resampling::kBilinear ||
      !resize->steps.empty() || size_origin(plan, resize->size_like) != size_origin(plan, sum)) {
    return false;
  }

  // A resize keeps constants, so the outer bias can go with the context.
  Stage projection;
  projection.head = Stage::kConv, projection.channels = outer.channels;
  projection.sources = resize->sources;
  projection.weight = outer.weight, projection.bias = outer.bias;
  if (inner->bias != kNone) {
    projection.steps.push_back(
        {Step::kAffine, kNone, int(plan.weights.size()), int(plan.weights.size() + 1)});
    plan.weights.push_back({"", {1}, {1}});
    append_product(plan, outer.weight, inner->bias);
  }
  *resize = projection;
  outer.weight = append_product(plan, outer.weight, inner->weight);
  outer.bias = kNone, outer.sources = inner->sources, outer.context = context;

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
