#include "cpu/stream.h"

#include "cpu/row_store.h"
#include "engine/schedule.h"

namespace fastsr::cpu {
namespace {

// What the rows alive at one time may take before the picture is cut into strips.
constexpr double kRowMemory = 144 << 20;
constexpr int kMinStripWidth = 256;

// A thread's share of one band of the widest value: large enough to repay fetching a layer's
// weights, small enough that the next layer finds it in cache.
constexpr int64_t kMinBandBytes = 3 << 18, kMaxBandBytes = 3 << 20, kBandToWeights = 12;
constexpr int kMaxBandThreads = 8;
constexpr int kMaxSlabs = 16, kMinSlabSteps = 3;
constexpr size_t kWeightBytesToPrefetch = 100'000;  // Fewer arrive soon enough.
constexpr int kBandStep = 12;                       // A multiple of every tile's side.

bool input_needs_padding(const Plan& plan, const std::vector<int>& row_steps) {
  for (int value = 1; value <= plan.last_value(); ++value) {
    const Stage& stage = plan.stages[value - 1];
    const bool direct = stage.head == Stage::kConv && row_steps[value] == 1;
    if (!direct && std::count(stage.sources.begin(), stage.sources.end(), 0)) return true;
    for (const Step& step : stage.steps) {
      if (step.operand == 0) return true;
    }
  }
  return false;
}

// Every row of a resize has the same.
std::vector<Taps> column_taps(const Stage& stage, const std::vector<Size>& sizes, int value,
                              Range columns) {
  if (stage.resized() == kNone) return {};
  const int width = sizes[stage.resized()][kColumns];
  std::vector<Taps> taps(columns.size());
  for (int x = columns.begin; x < columns.end; ++x) {
    taps[x - columns.begin] = taps_at(stage.resampling, x, width, sizes[value][kColumns]);
  }
  return taps;
}

// Tasks are numbered slab by slab from the left, so a thread stays with the same columns from stage
// to stage. Its share of the rows would move, as each stage lags behind the last.
void run_job(const Kernel& kernel, const Job& job, const Crew& crew) {
  if (job.columns.empty()) return;
  Workspace& workspace = crew.workspace;
  const int steps = ceil_div(job.columns.size(), kColumnStep);
  const int slabs = std::clamp(steps / kMinSlabSteps, 1,
                               crew.with_team ? std::min(workspace.team.size(), kMaxSlabs) : 1);
  const auto slab = [&](int index) {
    const Range own = split({0, steps}, index, slabs);
    Job part = job;
    part.columns = {job.columns.begin + own.begin * kColumnStep,
                    std::min(job.columns.begin + own.end * kColumnStep, job.columns.end)};
    return part;
  };
  int first_task[kMaxSlabs + 1] = {};
  for (int i = 0; i < slabs; ++i) first_task[i + 1] = first_task[i] + kernel.task_count(slab(i));
  const auto task = [&](int index, int member) {
    const int i = std::upper_bound(first_task, first_task + slabs, index) - first_task - 1;
    kernel.run(slab(i), index - first_task[i], first_task[i + 1] - first_task[i],
               workspace.scratch[member]);
  };
  if (crew.with_team) return workspace.team.run(first_task[slabs], task);
  for (int index = 0; index < first_task[slabs]; ++index) task(index, crew.member);
}

}  // namespace

Stream::Stream(const Isa& isa, const Plan& plan, const std::vector<Size>& sizes,
               std::vector<const Kernel*> kernels, int threads)
    : isa_(isa), plan_(plan), sizes_(sizes), kernels_(std::move(kernels)) {
  for (int value = 0; value <= plan.last_value(); ++value) {
    pitches_.push_back(round_up(plan.channels(value), isa.lanes));
    row_steps_.push_back(kernels_[value]->row_step());
  }
  if (plan.input_channels < isa.lanes && !input_needs_padding(plan, row_steps_)) {
    pitches_[0] = plan.input_channels;
  }
  next_weights_.resize(row_steps_.size());
  for (int value = plan.last_value(); value > 0; --value) {
    const auto weights = kernels_[value]->weights();
    next_weights_[value - 1] =
        weights.size() < kWeightBytesToPrefetch ? next_weights_[value] : weights;
  }
  strips_ = count_strips();
  band_ = band_height(ceil_div(sizes[0][kColumns], strips_), threads);
}

int Stream::band_height(int width, int threads) const {
  double widest = 0;  // In numbers for each pixel of the input: layers may follow an enlargement.
  for (size_t value = 0; value < pitches_.size(); ++value) {
    const auto [rows, columns] = sizes_[value];
    widest = std::max(
        widest, 1.0 * pitches_[value] * rows * columns / sizes_[0][kRows] / sizes_[0][kColumns]);
  }
  const int64_t row_bytes = widest * width * isa_.number_size;
  size_t weights = 0;
  for (const Kernel* kernel : kernels_) weights = std::max(weights, kernel->weights().size());
  const auto share = std::clamp<int64_t>(kBandToWeights * weights, kMinBandBytes, kMaxBandBytes);
  const int height =
      round_up(ceil_div(share * std::min(threads, kMaxBandThreads), row_bytes), kBandStep);
  return round_up(ceil_div(sizes_[0][kRows], ceil_div(sizes_[0][kRows], height)), kBandStep);
}

// The seams move the rounding of tiles, so this must not depend on the number of threads.
int Stream::count_strips() const {
  const auto bytes = [&](int value, int rows) {
    return 1.0 * rows * sizes_[value][kColumns] * pitches_[value] * isa_.number_size;
  };
  double whole = 0, alive = 0, peak = 0;
  for (int value = 0; value <= plan_.last_value(); ++value) {
    whole += bytes(value, sizes_[value][kRows]);
  }
  const int most = sizes_[0][kColumns] / kMinStripWidth;
  if (whole <= kRowMemory || most <= 1) return 1;
  for (Schedule rehearsal(plan_, sizes_, row_steps_, kBandStep); !rehearsal.finished();) {
    rehearsal.sweep(
        [&](int value, Range rows) { peak = std::max(peak, alive += bytes(value, rows.size())); },
        [&](int value, Range rows) { alive -= bytes(value, rows.size()); });
  }
  return std::min<double>(most, peak / kRowMemory + 1);
}

void Stream::run(const View& source, const View& target, const Crew& crew,
                 const std::function<void(double)>& progress) const {
  const int last = plan_.last_value();
  for (int strip = 0; strip < strips_; ++strip) {
    const std::vector<Range> columns =
        needed_ranges(plan_, sizes_, kColumns, split({0, sizes_[last][kColumns]}, strip, strips_));
    std::vector<Rows> layout;
    layout.reserve(last + 1);
    std::vector<std::vector<Taps>> taps(last + 1);
    for (int value = 0; value <= last; ++value) {
      if (value) taps[value] = column_taps(plan_.stages[value - 1], sizes_, value, columns[value]);
      layout.push_back({nullptr, 0, sizes_[value], columns[value], plan_.channels(value),
                        pitches_[value], taps[value].data()});
    }
    RowStore store(std::move(layout), isa_.number_size, crew.workspace.arenas[crew.member]);
    const Rows* values = store.values();
    const bool loads = !store.place_in(0, source), stores = !last || !store.place_in(last, target);
    int64_t rows_done = 0, rows_in_all = 0;
    for (const Size& size : sizes_) rows_in_all += size[kRows];

    const auto compute = [&](int value, Range rows) {
      store.hold(value, rows);
      if (value || loads)
        run_job(*kernels_[value],
                {values, values[value], rows, columns[value], &source, next_weights_[value]}, crew);
      if (value == last && stores)
        run_job(*kernels_.back(), {values, values[last], rows, columns[last], &target, {}}, crew);
      rows_done += rows.size();
    };
    for (Schedule schedule(plan_, sizes_, row_steps_, band_); !schedule.finished();) {
      schedule.sweep(compute, [&](int value, Range rows) { store.release(value, rows); });
      progress((strip + 1.0 * rows_done / rows_in_all) / strips_);
    }
  }
}

}  // namespace fastsr::cpu
