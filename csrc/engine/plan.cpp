#include "engine/plan.h"

#include <algorithm>
#include <optional>

#include "engine/resampling.h"

namespace fastsr {
namespace {

// Up to here, enlarging costs less as a convolution on the small picture than as a resize.
constexpr int kMaxChannelsEnlargedByConv = 4;

// A graph value in terms of plan values: the pixel shuffle of the concatenation of `parts`. Both
// are put off, since what follows can often do without them.
struct Deferred {
  std::vector<int> parts;
  int shuffle = 1;
  bool exclusive = false;  // One part, which no other graph value refers to.
};

// (x + other) * (sigmoid(x) + shift)
struct Gate {
  int x, other;
  std::vector<float> shift;
};

class Fuser {
 public:
  explicit Fuser(Graph graph)
      : channels_(validate(graph)),
        nodes_(std::move(graph.nodes)),
        uses_(channels_.size()),
        lowered_(channels_.size()) {
    plan_.input_channels = graph.channels;
    plan_.weights = std::move(graph.weights);
    lowered_[0] = Deferred{{0}};
  }

  Plan fuse() && {
    const int result = nodes_.size();
    count_uses(result);
    // Dead nodes and a gate's inner ones have no uses.
    for (int value = 1; value <= result; ++value) {
      if (uses_[value]) lowered_[value] = lower(value);
    }
    plan_.shuffle = lowered_[result].shuffle;
    const int last = joined(lowered_[result]);
    renumbered_.assign(drafts_.size() + 1, kNone);
    renumbered_[0] = 0;
    emit(last);
    return std::move(plan_);
  }

 private:
  const Node* producer(int value, Op op) const {
    return value && nodes_[value - 1].op == op ? &nodes_[value - 1] : nullptr;
  }

  std::optional<Gate> match_gate(const Node& node) const {
    if (node.op != Op::kMultiply) return {};
    for (int side : {0, 1}) {
      const Node* sum = producer(node.inputs[side], Op::kAdd);
      const Node* affine = producer(node.inputs[1 - side], Op::kAffine);
      if (!sum || !affine || affine->first != std::vector{1.0f}) continue;
      const Node* sigmoid = producer(affine->inputs[0], Op::kSigmoid);
      for (int term : {0, 1}) {
        if (sigmoid && sum->inputs[term] == sigmoid->inputs[0]) {
          return Gate{sum->inputs[term], sum->inputs[1 - term], affine->second};
        }
      }
    }
    return {};
  }

  void count_uses(int result) {
    uses_[result] = 1;
    for (int value = result; value > 0; --value) {
      if (!uses_[value]) continue;
      const Node& node = nodes_[value - 1];
      if (const auto gate = match_gate(node)) {
        ++uses_[gate->x], ++uses_[gate->other];
      } else {
        for (int input : node.inputs) ++uses_[input];
      }
    }
  }

  int constant(std::vector<float> values, std::vector<int64_t> shape = {}) {
    if (shape.empty()) shape.push_back(values.size());
    plan_.weights.push_back({"", std::move(shape), std::move(values)});
    return plan_.weights.size() - 1;
  }

  int channels_of(int part) const { return part ? drafts_[part - 1].channels : channels_[0]; }

  Deferred draft(Stage stage, int shuffle = 1) {
    drafts_.push_back(std::move(stage));
    return {{static_cast<int>(drafts_.size())}, shuffle, true};
  }

  Deferred copy_of(const Deferred& value) {
    Stage copy;
    copy.sources = value.parts;
    for (int part : value.parts) copy.channels += channels_of(part);
    return draft(copy, value.shuffle);
  }

  // Carries out the concatenation.
  int joined(Deferred& value) {
    if (value.parts.size() > 1) value = copy_of(value);
    return value.parts[0];
  }

  // Carries out the shuffle.
  Deferred& shuffled(int value) {
    Deferred& deferred = lowered_[value];
    if (deferred.shuffle > 1) {
      Stage shuffle;
      shuffle.head = Stage::kShuffle;
      shuffle.channels = channels_[value];
      shuffle.sources = {joined(deferred)};
      shuffle.scale = deferred.shuffle;
      deferred = draft(shuffle);
    }
    return deferred;
  }

  bool can_extend(int value) const { return uses_[value] == 1 && lowered_[value].exclusive; }

  Deferred with_step(int value, Step step) {
    Deferred result = can_extend(value) ? lowered_[value] : copy_of(lowered_[value]);
    drafts_[result.parts[0] - 1].steps.push_back(step);
    return result;
  }

  Deferred with_operand(int value, int other, Step step) {
    if (lowered_[value].shuffle != lowered_[other].shuffle) shuffled(value), shuffled(other);
    step.operand = joined(lowered_[other]);
    return with_step(value, step);
  }

  // The later input is the one more likely to be in cache.
  Deferred commutative(const Node& node, Step::Kind kind) {
    auto [other, value] = std::minmax({node.inputs[0], node.inputs[1]});
    if (!can_extend(value)) std::swap(value, other);
    return with_operand(value, other, {kind});
  }

  Deferred concatenation(const Node& node) {
    const int shuffle = lowered_[node.inputs[0]].shuffle;
    const bool alike = std::all_of(node.inputs.begin(), node.inputs.end(),
                                   [&](int input) { return lowered_[input].shuffle == shuffle; });
    Deferred result{{}, alike ? shuffle : 1};
    for (int input : node.inputs) {
      const auto& parts = (alike ? lowered_[input] : shuffled(input)).parts;
      result.parts.insert(result.parts.end(), parts.begin(), parts.end());
    }
    return result;
  }

  Deferred convolution(const Node& node, Stage stage) {
    stage.head = Stage::kConv;
    stage.weight = node.weight, stage.bias = node.bias, stage.groups = node.groups;
    for (Axis axis : {kRows, kColumns}) {
      stage.window[axis].size = plan_.weights[node.weight].shape[2 + axis];
    }
    Deferred& input = shuffled(node.inputs[0]);
    if (stage.window != std::array<Window, 2>{}) joined(input);
    stage.sources = input.parts;
    return draft(stage);
  }

  // Each output phase of a whole-number enlargement is a fixed filter on the small picture.
  Deferred enlargement(const Node& node, Stage stage) {
    const int scale = node.scale, channels = stage.channels, taps = tap_count(node.resampling);
    const int radius = taps / 2, size = 2 * radius + 1, filters = channels * scale * scale;
    std::vector<float> kernel(filters * size * size);
    for (int filter = 0; filter < filters; ++filter) {
      const auto phase = [&](int offset) {
        return taps_at(node.resampling, radius * scale + offset % scale, size, size * scale);
      };
      const Taps rows = phase(filter / scale), columns = phase(filter);
      for (int i = 0; i < taps; ++i) {
        for (int j = 0; j < taps; ++j) {
          kernel[(filter * size + rows.index[i]) * size + columns.index[j]] +=
              rows.weight[i] * columns.weight[j];
        }
      }
    }
    stage.head = Stage::kConv;
    stage.channels = filters, stage.groups = channels, stage.mirrored = true;
    stage.weight = constant(std::move(kernel), {filters, 1, size, size});
    stage.window.fill({size, 1, radius, 1});
    return draft(stage, scale);
  }

  Deferred resize(const Node& node, Stage stage) {
    stage.sources = {joined(shuffled(node.inputs[0]))};
    if (node.scale && stage.channels <= kMaxChannelsEnlargedByConv) return enlargement(node, stage);
    stage.head = Stage::kResize;
    stage.scale = node.scale, stage.resampling = node.resampling;
    if (!node.scale) stage.size_like = shuffled(node.inputs[1]).parts[0];
    return draft(stage);
  }

  Deferred lower(int value) {
    const Node& node = nodes_[value - 1];
    const int input = node.inputs[0];
    Stage stage;
    stage.channels = channels_[value], stage.window = node.window;
    switch (node.op) {
      case Op::kConv:
        return convolution(node, stage);
      case Op::kLeakyRelu:
        return with_step(input, {Step::kLeaky, kNone, constant(node.first)});
      case Op::kPRelu:
        return with_step(input, {Step::kLeaky, kNone, node.weight});
      case Op::kSigmoid:
        return with_step(input, {Step::kSigmoid});
      case Op::kSilu:
        return with_step(input, {Step::kSilu});
      case Op::kTanh:
        return with_step(input, {Step::kTanh});
      case Op::kGelu:
        return with_step(input, {Step::kGelu});
      case Op::kClamp:
        return with_step(input, {Step::kClamp, kNone, constant(node.first), constant(node.second)});
      case Op::kAffine:
        return with_step(input,
                         {Step::kAffine, kNone, constant(node.first), constant(node.second)});
      case Op::kAdd:
        return commutative(node, Step::kAdd);
      case Op::kMultiply:
        if (const auto gate = match_gate(node)) {
          return with_operand(gate->x, gate->other, {Step::kGate, kNone, constant(gate->shift)});
        }
        return commutative(node, Step::kMultiply);
      case Op::kConcat:
        return concatenation(node);
      case Op::kMaxPool:
        stage.head = Stage::kMaxPool;
        stage.sources = {joined(shuffled(input))};
        return draft(stage);
      case Op::kResize:
        return resize(node, stage);
      case Op::kPixelShuffle:
        break;
    }
    const Deferred& unshuffled = shuffled(input);
    return {unshuffled.parts, node.scale, can_extend(input)};
  }

  // Appends a draft after all that it reads: a step may have brought in a later draft.
  int emit(int draft) {
    if (draft == kNone) return kNone;
    if (renumbered_[draft] == kNone) {
      Stage& stage = drafts_[draft - 1];
      for (int& source : stage.sources) source = emit(source);
      for (Step& step : stage.steps) step.operand = emit(step.operand);
      stage.size_like = emit(stage.size_like);
      plan_.stages.push_back(stage);
      renumbered_[draft] = plan_.last_value();
    }
    return renumbered_[draft];
  }

  std::vector<int> channels_;
  std::vector<Node> nodes_;
  std::vector<int> uses_;
  std::vector<Deferred> lowered_;
  std::vector<Stage> drafts_;  // Numbered like the plan's, but in no particular order.
  std::vector<int> renumbered_;
  Plan plan_;
};

}  // namespace

Plan make_plan(Graph graph) { return Fuser(std::move(graph)).fuse(); }

}  // namespace fastsr
