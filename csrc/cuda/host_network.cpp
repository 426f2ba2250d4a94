#include "cuda/host_network.h"

#include <climits>
#include <cstring>

#include "engine/errors.h"
#include "engine/team.h"

namespace fastsr::cuda {
namespace {

// For each lane. Larger tiles would save little halo, and overlap less.
constexpr int64_t kMaxPinnedBytes = 96 << 20, kMaxDeviceBytes = int64_t{2} << 30;
constexpr double kShareOfFreeMemory = 0.4;
// One core copies far slower than the bus does, and a few fill the host's memory bandwidth.
constexpr int kMaxThreads = 8, kTaskBytes = 256 << 10;
// A result comes back in bands, each crossing the bus while the one before is handed to the caller.
constexpr int kBands = 4;

// Memory that grows on demand and forgets its contents when it does.
class Buffer {
 public:
  enum Place { kDevice, kPinned };

  explicit Buffer(Place place)
      : place_(place), data_(nullptr, place == kDevice ? cudaFree : cudaFreeHost) {}

  char* reserve(int64_t bytes) {
    if (bytes > bytes_) {
      data_.reset(), bytes_ = 0;
      void* data = nullptr;
      check(place_ == kDevice ? cudaMalloc(&data, bytes) : cudaMallocHost(&data, bytes));
      data_.reset(data), bytes_ = bytes;
    }
    return data();
  }
  char* data() const { return static_cast<char*>(data_.get()); }
  int64_t bytes() const { return bytes_; }

 private:
  Place place_;
  std::unique_ptr<void, cudaError_t (*)(void*)> data_;
  int64_t bytes_ = 0;
};

// A piece of a caller's batch, and its dense twin on the way to or from the device.
class Staged {
 public:
  Staged(const View& whole, Range images, Region region)
      : host_(whole.picture(images.begin)), region_(region) {
    host_.batch = images.size();
    host_.height = region.empty() ? 0 : region.rows.size(), host_.width = region.columns.size();
    require(host_.batch * host_.height <= INT_MAX, "the batch has too many rows");
  }

  // The rows of all the pictures, which follow one another in the twin.
  Range lines() const { return {0, static_cast<int>(host_.batch * host_.height)}; }
  int64_t line_bytes() const { return host_.width * host_.channels * size_of(host_.dtype); }
  int64_t bytes() const { return round_up(lines().size() * line_bytes(), kAlignment); }

  Tensor tensor(char* data) const { return unsliced_tensor(dense(data), region_); }

  void gather(char* data, Team& team) const { copy(cropped(), dense(data), lines(), team); }
  void scatter(char* data, Range part, Team& team) const {
    copy(dense(data), cropped(), part, team);
  }

 private:
  bool interleaved() const {
    return host_.channel_stride == 1 && host_.column_stride == host_.channels;
  }

  View cropped() const {
    View view = host_;
    view.data = unsliced_tensor(host_, {}).at({0, region_.rows.begin, region_.columns.begin}, 0);
    return view;
  }

  // Interleaved or planar as the caller's is, so that rows are copied whole.
  View dense(char* data) const {
    View view = host_;
    view.data = data;
    view.column_stride = interleaved() ? view.channels : 1;
    view.channel_stride = interleaved() ? 1 : view.width;
    view.row_stride = view.width * view.channels;
    view.batch_stride = view.height * view.row_stride;
    return view;
  }

  void copy(const View& from, const View& to, Range part, Team& team) const {
    const int tasks = std::max<int64_t>(1, part.size() * line_bytes() / kTaskBytes);
    team.run(tasks, [&](int task, int) { copy_lines(from, to, split(part, task, tasks)); });
  }

  void copy_lines(const View& from, const View& to, Range part) const {
    const int size = size_of(host_.dtype), runs = interleaved() ? 1 : host_.channels;
    const bool adjacent = interleaved() || host_.column_stride == 1;
    const Tensor source = unsliced_tensor(from, {}), target = unsliced_tensor(to, {});
    const auto copy_run = [&]<class Element>(Element, const char* in, char* out) {
      for (int64_t x = 0; x < from.width; ++x) {
        std::memcpy(out + x * target.column_stride, in + x * source.column_stride, sizeof(Element));
      }
    };
    const int height = host_.height;
    for (int line = part.begin; line < part.end; ++line) {
      const Pixel pixel{line / height, line % height, 0};
      for (int run = 0; run < runs; ++run) {
        char *in = source.at(pixel, run), *out = target.at(pixel, run);
        if (adjacent) {
          std::memcpy(out, in, host_.width * source.column_stride);
        } else if (size == 1) {
          copy_run(uint8_t{}, in, out);
        } else {
          size == 2 ? copy_run(uint16_t{}, in, out) : copy_run(uint32_t{}, in, out);
        }
      }
    }
  }

  View host_;
  Region region_;
};

struct Tile {
  Pass pass;
  Staged input, output;

  // Both memories hold the input and then the output; the device's goes on with the workspace.
  int64_t pinned_bytes() const { return input.bytes() + output.bytes(); }
  int64_t device_bytes() const { return pinned_bytes() + pass.workspace_bytes(); }
};

// Divides a batch into the fewest tiles that fit: first between pictures, then within them.
class Tiles {
 public:
  Tiles(const Program& program, const View& source, const View& target, int64_t device_bytes)
      : program_(program),
        source_(source),
        target_(target),
        sizes_(value_sizes(program.plan(), source, target)) {
    const auto [height, width] = sizes_.back();
    // The last group has the most pictures, and the middle tile the most halo.
    while (count() > 0) {
      const Tile middle = at(groups_ - 1, down_ / 2, across_ / 2);
      if (middle.pinned_bytes() <= kMaxPinnedBytes && middle.device_bytes() <= device_bytes) return;
      const int rows = height / down_, columns = width / across_;
      if (groups_ < source.batch) {
        groups_ = std::min<int64_t>(2 * groups_, source.batch);
      } else if (std::max(rows, columns) < kTileColumns) {
        return;  // Nearly all is halo now. The allocation will tell whether it fits.
      } else {
        int& pieces = rows >= columns ? down_ : across_;
        pieces += 1 + pieces / 8;
      }
    }
  }

  int64_t count() const { return source_.batch ? int64_t{groups_} * down_ * across_ : 0; }
  Tile operator[](int64_t index) const {
    return at(index / across_ / down_, index / across_ % down_, index % across_);
  }

 private:
  Tile at(int group, int row, int column) const {
    const Range images = split({0, static_cast<int>(source_.batch)}, group, groups_);
    const Region part{split({0, sizes_.back()[kRows]}, row, down_),
                      split({0, sizes_.back()[kColumns]}, column, across_)};
    const bool saturate = program_.arithmetic() == Arithmetic::kFloat16;
    const Pass pass(program_, sizes_, part, images.size(), {.saturate = saturate});
    return {pass, {source_, images, pass.source_region()}, {target_, images, pass.target_region()}};
  }

  const Program& program_;
  const View &source_, &target_;
  const std::vector<Size> sizes_;
  int groups_ = 1, down_ = 1, across_ = 1;
};

// A stream and its memory, which hold one tile at a time.
class Lane {
 public:
  Lane() {
    cudaStream_t stream = nullptr;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    stream_.reset(stream);
  }

  cudaStream_t stream() const { return stream_.get(); }
  int64_t device_bytes() const { return memory_.bytes(); }
  void wait() const { check(cudaStreamSynchronize(stream())); }

  void start(const Tile& tile, const Context& context, const char* parameters, Team& team) {
    wait();  // An exception may have left a tile in flight.
    char *pinned = pinned_.reserve(tile.pinned_bytes()),
         *memory = memory_.reserve(tile.device_bytes());
    tile.input.gather(pinned, team);
    check(cudaMemcpyAsync(memory, pinned, tile.input.bytes(), cudaMemcpyHostToDevice, stream()));
    tile.pass.run(context, tile.input.tensor(memory),
                  tile.output.tensor(memory + tile.input.bytes()), parameters,
                  memory + tile.pinned_bytes());
    fetch(tile, 0);
  }

  void finish(const Tile& tile, Team& team) const {
    for (int band = 0; band < kBands; ++band) {
      wait();
      if (band + 1 < kBands) fetch(tile, band + 1);
      tile.output.scatter(pinned_.data() + tile.input.bytes(), lines_of(tile, band), team);
    }
  }

 private:
  static Range lines_of(const Tile& tile, int band) {
    return split(tile.output.lines(), band, kBands);
  }

  void fetch(const Tile& tile, int band) const {
    const Range lines = lines_of(tile, band);
    if (lines.empty()) return;
    const int64_t line = tile.output.line_bytes(), at = tile.input.bytes() + lines.begin * line;
    check(cudaMemcpyAsync(pinned_.data() + at, memory_.data() + at, lines.size() * line,
                          cudaMemcpyDeviceToHost, stream()));
  }

  std::unique_ptr<CUstream_st, cudaError_t (*)(cudaStream_t)> stream_{nullptr, cudaStreamDestroy};
  Buffer pinned_{Buffer::kPinned}, memory_{Buffer::kDevice};
};

}  // namespace

struct HostNetwork::Resources {
  Buffer parameters{Buffer::kDevice};
  std::array<Lane, 2>
      lanes;  // Tiles take turns, so that one is copied while the other is computed.
  std::optional<Team> team;
};

HostNetwork::HostNetwork(Plan plan, Arithmetic arithmetic, int device)
    : device_(Device::open(device)), program_(std::move(plan), arithmetic) {
  const DeviceScope scope(device);
  auto resources = std::make_unique<Resources>();  // On a failure, it goes before the scope does.
  const Lane& lane = resources->lanes[0];
  program_.pack({device_, lane.stream(), arithmetic}, {},
                resources->parameters.reserve(program_.parameter_bytes()));
  lane.wait();
  resources_ = std::move(resources);
}

HostNetwork::~HostNetwork() {
  try {
    const DeviceScope scope(device_.index);
    resources_.reset();
  } catch (const Error&) {
    resources_.release();  // After a fork, the memory and the threads are the parent's.
  }
}

void HostNetwork::run(const View& source, const View& target, int threads,
                      const std::function<void(double)>& progress) {
  const DeviceScope scope(device_.index);
  const std::lock_guard lock(mutex_);
  require(!running_, "on a GPU, an Upscaler cannot be called from its own progress callback");
  running_ = true;
  const std::unique_ptr<bool, void (*)(bool*)> end(&running_, [](bool* flag) { *flag = false; });
  auto& [parameters, lanes, team] = *resources_;
  threads = std::clamp(threads, 1, kMaxThreads);
  if (!team || team->size() != threads) team.emplace(threads);

  size_t room = 0, total = 0;
  check(cudaMemGetInfo(&room, &total));
  for (const Lane& lane : lanes) room += lane.device_bytes();
  const Tiles tiles(program_, source, target,
                    std::min<int64_t>(kMaxDeviceBytes, room * kShareOfFreeMemory));

  // The device never touches the caller's memory, so an exception may leave tiles in flight.
  const int64_t count = tiles.count(), lag = lanes.size();
  for (int64_t index = 0; index < count + lag; ++index) {
    Lane& lane = lanes[index % lag];
    if (index >= lag) lane.finish(tiles[index - lag], *team);
    if (index < count) {
      lane.start(tiles[index], {device_, lane.stream(), program_.arithmetic()}, parameters.data(),
                 *team);
    }
    if (index >= lag) progress(static_cast<double>(index - lag + 1) / count);
  }
}

}  // namespace fastsr::cuda
