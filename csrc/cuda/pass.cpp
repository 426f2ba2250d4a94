#include "cuda/pass.h"

namespace fastsr::cuda {
namespace {

// Hands out the first gap that is large enough.
class Arena {
 public:
  int64_t take(int64_t bytes) {
    bytes = round_up(bytes + 1, kAlignment);  // Even an empty tensor has an address of its own.
    int64_t start = 0;
    for (auto next = ends_.begin(); next != ends_.end() && next->first < start + bytes; ++next) {
      start = next->second;
    }
    ends_[start] = start + bytes;
    peak_ = std::max(peak_, start + bytes);
    return start;
  }
  void release(int64_t start) { ends_.erase(start); }
  int64_t peak() const { return peak_; }

 private:
  std::map<int64_t, int64_t> ends_;
  int64_t peak_ = 0;
};

}  // namespace

Pass::Pass(const Program& program, const std::vector<Size>& sizes, Region part, int batch,
           Options options)
    : program_(program), plan_(program.plan()), sizes_(sizes), batch_(batch), options_(options) {
  const std::vector<Range> rows = needed_ranges(plan_, sizes, kRows, part.rows);
  const std::vector<Range> columns = needed_ranges(plan_, sizes, kColumns, part.columns);
  for (size_t value = 0; value < sizes.size(); ++value) {
    regions_.push_back({rows[value], columns[value]});
  }
  lay_out_workspace();
}

Region Pass::target_region() const {
  const auto scaled = [&](Range range) {
    return Range{range.begin * plan_.shuffle, range.end * plan_.shuffle};
  };
  return {scaled(regions_.back().rows), scaled(regions_.back().columns)};
}

// What a mirrored convolution reads, past the picture's edges too.
Region Pass::padded_region(int value) const {
  const auto padded = [&](Range range, Axis axis) {
    const int padding = plan_.stages[value - 1].window[axis].padding;
    return Range{range.begin - padding, range.end + padding};
  };
  return {padded(regions_[value].rows, kRows), padded(regions_[value].columns, kColumns)};
}

void Pass::lay_out_workspace() {
  const int last = plan_.last_value();
  std::vector<int> last_reader(last + 1, kNone);
  const auto for_each_input = [&](int value, auto visit) {
    for_each_read(plan_, sizes_, value, kRows, {0, 1}, [&](int read, Range) { visit(read); });
  };
  for (int value = 1; value <= last; ++value) {
    for_each_input(value, [&](int read) { last_reader[read] = value; });
  }

  Arena arena;
  const auto take = [&](Region region, int channels) {
    const Dtype storage = storage_of(program_.arithmetic());
    return arena.take(batch_ * planar_tensor(nullptr, region, channels, storage).image_stride);
  };
  places_.assign(last + 1, kNone), padded_places_.assign(last + 1, kNone);
  if (!reads_in_place()) places_[0] = take(regions_[0], plan_.input_channels);
  for (int value = 1; value <= last; ++value) {
    const Stage& stage = plan_.stages[value - 1];
    if (value < last || !writes_in_place()) places_[value] = take(regions_[value], stage.channels);
    if (stage.mirrored) {
      padded_places_[value] = take(padded_region(value), plan_.channels(stage.sources[0]));
      arena.release(padded_places_[value]);
    }
    for_each_input(value, [&](int read) {
      if (last_reader[read] == value) arena.release(places_[read]);
    });
  }
  workspace_bytes_ = arena.peak();
}

// A pass, bound to memory and a stream.
class Pass::Launcher {
 public:
  Launcher(const Pass& pass, const Context& context, const char* parameters, char* workspace)
      : pass_(pass), context_(context), parameters_(parameters), workspace_(workspace) {}

  void run(const Tensor& source, const Tensor& target) {
    const Plan& plan = pass_.plan_;
    const int last = plan.last_value();
    for (int value = 0; value <= last; ++value) {
      const int64_t place = pass_.places_[value];
      tensors_.push_back(place != kNone ? in_workspace(place, pass_.regions_[value], value)
                         : value == 0   ? source
                                        : target);
    }
    if (!pass_.reads_in_place()) copy(source, 0, tensors_[0]);
    for (int value = 1; value <= last; ++value) {
      if (pass_.regions_[value].empty()) continue;
      plan.stages[value - 1].head == Stage::kConv ? convolve(value) : gather(value);
    }
    if (!pass_.writes_in_place()) copy(tensors_[last], last, target, plan.shuffle);
  }

 private:
  Tensor in_workspace(int64_t place, Region region, int value) const {
    return planar_tensor(workspace_ + place, region, pass_.plan_.channels(value),
                         storage_of(context_.arithmetic));
  }

  const float* row_at(int64_t place) const {
    return reinterpret_cast<const float*>(parameters_ + place);
  }

  Epilogue storing_to(const Tensor& target) const {
    return {0, {}, pass_.options_.saturate, target};
  }

  Epilogue epilogue_of(int value) const {
    Epilogue epilogue = storing_to(tensors_[value]);
    for (const Step& step : pass_.plan_.stages[value - 1].steps) {
      const auto [first, second] = pass_.program_.places(value).steps[epilogue.step_count];
      epilogue.steps[epilogue.step_count++] = {
          step.kind, row_at(first), row_at(second),
          step.operand == kNone ? Tensor{} : tensors_[step.operand]};
    }
    return epilogue;
  }

  // `source` holds `value`.
  Gather copying(const Tensor& source, int value, int scale, const Epilogue& epilogue) const {
    Gather gather{};
    gather.head = Stage::kCopy, gather.source = source, gather.scale = scale;
    gather.height = pass_.sizes_[value][kRows], gather.width = pass_.sizes_[value][kColumns];
    gather.channels = {0, epilogue.target.stored_channels()};
    gather.epilogue = epilogue;
    return gather;
  }

  void copy(const Tensor& source, int value, const Tensor& target, int scale = 1) const {
    if (target.region.empty()) return;
    if (scale > 1 && source.sliced() && target.channels <= Shuffle::kMaxChannels) {
      return launch(context_, Shuffle{source, target, scale}, pass_.batch_);
    }
    launch(context_, copying(source, value, scale, storing_to(target)), pass_.batch_);
  }

  // A concatenation takes a launch for each source. The last also fills the padding.
  void gather(int value) const {
    const Stage& stage = pass_.plan_.stages[value - 1];
    const int scale = stage.head == Stage::kShuffle ? stage.scale : 1;
    int first_channel = 0;
    for (const int& source : stage.sources) {
      Gather gather = copying(tensors_[source], source, scale, epilogue_of(value));
      gather.head = stage.head, gather.window = stage.window[kRows];
      gather.resampling = stage.resampling;
      gather.resized_height = pass_.sizes_[value][kRows];
      gather.resized_width = pass_.sizes_[value][kColumns];
      gather.channels.begin = first_channel;
      first_channel += tensors_[source].channels;
      if (&source != &stage.sources.back()) gather.channels.end = first_channel;
      launch(context_, gather, pass_.batch_);
    }
  }

  void convolve(int value) const {
    const Stage& stage = pass_.plan_.stages[value - 1];
    const Program::Places& places = pass_.program_.places(value);
    Convolution convolution{0,
                            {},
                            stage.window[kRows],
                            stage.window[kColumns],
                            places.chunks,
                            parameters_ + places.kernel,
                            row_at(places.bias),
                            epilogue_of(value)};
    for (int source : stage.sources) {
      convolution.sources[convolution.source_count++] = tensors_[source];
    }
    if (stage.mirrored) {
      const int source = stage.sources[0];
      convolution.sources[0] =
          in_workspace(pass_.padded_places_[value], pass_.padded_region(value), source);
      copy(tensors_[source], source, convolution.sources[0]);
    }
    launch(context_, convolution, pass_.batch_);
  }

  const Pass& pass_;
  const Context& context_;
  const char* parameters_;
  char* workspace_;
  std::vector<Tensor> tensors_;
};

void Pass::run(const Context& context, const Tensor& source, const Tensor& target,
               const char* parameters, char* workspace) const {
  Launcher(*this, context, parameters, workspace).run(source, target);
}

}  // namespace fastsr::cuda
