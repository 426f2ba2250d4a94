#include "cuda/program.h"

#include <climits>
#include <utility>

#include "engine/errors.h"

namespace fastsr::cuda {
namespace {

// A kernel's arguments hold only so many sources and steps. The excess goes into copies.
Plan split_long_stages(Plan plan) {
  std::vector<Stage> whole = std::exchange(plan.stages, {});
  std::vector<int> renumbered{0};
  const auto renumber = [&](int& value) { value = value == kNone ? kNone : renumbered[value]; };
  const auto append_copy = [&](std::vector<int> sources) {
    Stage& copy = plan.stages.emplace_back();
    copy.sources = std::move(sources);
    for (int source : copy.sources) copy.channels += plan.channels(source);
  };
  for (Stage& stage : whole) {
    for (int& source : stage.sources) renumber(source);
    renumber(stage.size_like);
    if (stage.head == Stage::kConv && stage.sources.size() > Convolution::kMaxSources) {
      append_copy(stage.sources);
      stage.sources = {plan.last_value()};
    }
    const std::vector<Step> steps = std::exchange(stage.steps, {});
    plan.stages.push_back(stage);
    for (Step step : steps) {
      if (plan.stages.back().steps.size() == Epilogue::kMaxSteps) append_copy({plan.last_value()});
      renumber(step.operand);
      plan.stages.back().steps.push_back(step);
    }
    renumbered.push_back(plan.last_value());
  }
  return plan;
}

// Patches of 3 × 3 need adjacent taps, and pay unless they are mostly padding.
Chunks chunks_of(const Plan& plan, const Stage& stage, Dtype storage) {
  const auto& [rows, columns] = stage.window;
  const bool dense = std::max({rows.stride, rows.dilation, columns.stride, columns.dilation}) == 1;
  const int padded_taps = round_up(rows.size, 3) * round_up(columns.size, 3);
  const int patch = dense && padded_taps <= 2 * rows.size * columns.size ? 3 : 1;
  Chunks chunks{patch, ceil_div(rows.size, patch), ceil_div(columns.size, patch), 0};
  for (int source : stage.sources) chunks.count += chunks.over(plan.channels(source), storage);
  return chunks;
}

}  // namespace

Program::Program(Plan plan, Arithmetic arithmetic)
    : plan_(split_long_stages(std::move(plan))), arithmetic_(arithmetic) {
  for (const Weight& weight : plan_.weights) {
    host_starts_.push_back(host_values_.size());
    // A lone value travels in its packing job.
    if (weight.values.size() == 1) continue;
    host_values_.insert(host_values_.end(), weight.values.begin(), weight.values.end());
  }
  bytes_ = round_up<int64_t>(host_values_.size() * sizeof(float), kAlignment);

  for (const Stage& stage : plan_.stages) {
    Places& places = places_.emplace_back();
    if (stage.head == Stage::kConv) {
      places.chunks = chunks_of(plan_, stage, storage_of(arithmetic));
      places.kernel = place_kernel(stage, places.chunks);
      places.bias = place_row(stage.bias, stage.channels);
    }
    const auto place = [&](int row) { return row == kNone ? 0 : place_row(row, stage.channels); };
    for (const Step& step : stage.steps) {
      places.steps.push_back({place(step.first), place(step.second)});
    }
  }
}

std::pair<bool, int64_t> Program::find_or_reserve(std::vector<int> key, int64_t bytes) {
  const auto [entry, added] = placed_.try_emplace(std::move(key), bytes_);
  if (added) bytes_ += round_up(bytes, kAlignment);
  require(bytes_ <= INT_MAX, "the packed weights would be over the CUDA kernels' limit of 2 GiB");
  return {!added, entry->second};
}

// No weight stands for zeros.
int64_t Program::place_row(int weight, int channels) {
  PackingJob job{};
  job.outputs = channels, job.count = round_up(channels, kBundle);
  job.length = weight == kNone ? 1 : plan_.weights[weight].count();
  const auto [found, place] = find_or_reserve({weight, channels}, job.count * sizeof(float));
  job.target = place;
  if (!found) jobs_.push_back({weight, job});
  return place;
}

int64_t Program::place_kernel(const Stage& stage, const Chunks& chunks) {
  const Dtype storage = storage_of(arithmetic_);
  const int64_t chunk_bytes = ceil_div(stage.channels, kBundle) * chunks.bytes();
  std::vector<int> key{stage.weight, stage.groups, chunks.patch};
  for (int source : stage.sources) key.push_back(plan_.channels(source));
  const auto [found, place] = find_or_reserve(key, chunks.count * chunk_bytes);
  if (found) return place;

  PackingJob job{};
  job.target = place, job.outputs = stage.channels, job.chunks = chunks;
  job.height = stage.window[kRows].size, job.width = stage.window[kColumns].size;
  job.group_inputs = plan_.weights[stage.weight].shape[1];
  job.group_outputs = stage.channels / stage.groups;
  for (int source : stage.sources) {
    const int count = chunks.over(plan_.channels(source), storage);
    job.inputs = {job.inputs.end, job.inputs.end + plan_.channels(source)};
    job.count = count * chunk_bytes / size_of(storage);
    jobs_.push_back({stage.weight, job});
    job.first_chunk += count;
  }
  return place;
}

void Program::pack(const Context& context, std::span<const DeviceWeight> weights,
                   char* parameters) const {
  float* const uploaded = reinterpret_cast<float*>(parameters);
  for (size_t start = 0; start < host_values_.size(); start += Upload::kMaxValues) {
    const int count = std::min<size_t>(Upload::kMaxValues, host_values_.size() - start);
    Upload upload{uploaded + start, count, {}};
    std::copy_n(&host_values_[start], count, upload.values);
    launch(context, upload);
  }

  const auto bind = [&](PackingJob& job, int index) {
    const Weight& weight = plan_.weights[index];
    if (weight.values.size() == 1) {
      job.constant = weight.values[0];
    } else if (weight.values.empty()) {
      const DeviceWeight& held = weights[index];
      job.source = held.data, job.dtype = held.dtype;
      std::ranges::copy(held.strides, job.strides);
      require(!job.length || weight.shape.size() <= 1, weight.name, " must be a row of values");
    } else {
      job.source = reinterpret_cast<char*>(uploaded + host_starts_[index]);
      job.dtype = Dtype::kFloat32;
      const int taps = job.height * job.width;
      const int64_t dense[] = {job.length ? 1 : job.group_inputs * taps, taps, job.width, 1};
      std::ranges::copy(dense, job.strides);
    }
  };
  Packing packing{parameters, 0, {}};
  for (const Job& job : jobs_) {
    PackingJob& bound = packing.jobs[packing.job_count++] = job.packing;
    if (job.weight != kNone) bind(bound, job.weight);
    if (packing.job_count == Packing::kMaxJobs || &job == &jobs_.back()) {
      launch(context, packing);
      packing.job_count = 0;
    }
  }
}

}  // namespace fastsr::cuda
