#include "cpu/folding.h"

#include <algorithm>

#include "engine/rewriting.h"

namespace fastsr::cpu {
namespace {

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
  const int context = enlarged_addend(plan, sum);
  if (context == kNone || inner.steps.size() != 1 || !is_read_once(plan, sum) ||
      std::max(inner.channels, outer.channels) > kMaxFoldedChannels ||
      plan.channels(inner.sources[0]) > inner.channels) {
    return false;
  }
  Stage& resize = plan.stages[context - 1];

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

  erase_stage(plan, sum);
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
