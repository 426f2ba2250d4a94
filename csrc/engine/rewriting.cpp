#include "engine/rewriting.h"

namespace fastsr {
namespace {

// Calls visit(value, by reference) wherever a stage names one.
void for_each_mention(auto& plan, auto visit) {
  for (auto& stage : plan.stages) {
    for (auto& source : stage.sources) visit(source);
    for (auto& step : stage.steps) visit(step.operand);
    visit(stage.size_like), visit(stage.context);
  }
}

// Goes back through 1x1 convolutions, which keep the size.
int size_origin(const Plan& plan, int value) {
  while (value > 0 && plan.stages[value - 1].head == Stage::kConv &&
         plan.stages[value - 1].window == std::array<Window, 2>{}) {
    value = plan.stages[value - 1].sources[0];
  }
  return value;
}

}  // namespace

bool is_projection(const Stage& stage) {
  return stage.head == Stage::kConv && stage.window == std::array<Window, 2>{} &&
         stage.sources.size() == 1 && stage.groups == 1 && stage.context == kNone;
}

bool is_read_once(const Plan& plan, int value) {
  int mentions = 0;
  for_each_mention(plan, [&](int other) { mentions += other == value; });
  return mentions == 1;
}

int enlarged_addend(const Plan& plan, int value) {
  const Stage& stage = plan.stages[value - 1];
  if (!is_projection(stage) || stage.steps.empty()) return kNone;
  const Step& step = stage.steps[0];
  if (step.kind != Step::kAdd || step.operand == 0) return kNone;
  const Stage& resize = plan.stages[step.operand - 1];
  const bool plain = resize.head == Stage::kResize && resize.resampling == Resampling::kBilinear &&
                     resize.steps.empty();
  return plain && size_origin(plan, resize.size_like) == size_origin(plan, value) &&
                 is_read_once(plan, step.operand)
             ? step.operand
             : kNone;
}

void erase_stage(Plan& plan, int value) {
  plan.stages.erase(plan.stages.begin() + value - 1);
  for_each_mention(plan, [&](int& other) { other -= other > value; });
}

}  // namespace fastsr
