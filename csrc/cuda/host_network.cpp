#include "cuda/host_network.h"

#include <cstring>

namespace fastsr::cuda {
namespace {

// For each lane. Larger tiles would save little halo, and overlap less.
constexpr int64_t kMaxPinnedBytes = 96 << 20, kMaxDeviceBytes = int64_t{2} << 30;
constexpr double kShareOfFreeMemory = 0.4;

// A piece of a caller's batch, and its dense twin on the way to or from the device.
class Staged {
 public:
  Staged(const View& whole, Range images, Region region)
      : host_(whole.picture(images.begin)), region_(region) {
    host_.batch = images.size();
    host_.height = region.empty() ? 0 : region.rows.size(), host_.width = region.columns.size();
  }

  int64_t bytes() const {
    return round_up(host_.batch * host_.channels * region_.area() * size_of(host_.dtype),
                    kAlignment);
  }

  Tensor tensor(char* data) const { return unsliced_tensor(dense(data), region_); }

  void gather(char* data) const { copy(cropped(), dense(data)); }
  void scatter(char* data) const { copy(dense(data), cropped()); }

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

  void copy(const View& from, const View& to) const {
    const int size = size_of(host_.dtype), runs = interleaved() ? 1 : host_.channels;
    const bool adjacent = interleaved() || host_.column_stride == 1;
    const Tensor source = unsliced_tensor(from, {}), target = unsliced_tensor(to, {});
    const auto copy_run = [&]<class Element>(Element, const char* in, char* out) {
      for (int64_t x = 0; x < from.width; ++x) {
        std::memcpy(out + x * target.column_stride, in + x * source.column_stride, sizeof(Element));
      }
    };
    for (Pixel pixel{}; pixel.image < host_.batch; ++pixel.image) {
      for (pixel.row = 0; pixel.row < host_.height; ++pixel.row) {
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

void start(const Tile& tile, const Context& context, const char* parameters, char* pinned,
           char* memory) {
  const int64_t output = tile.input.bytes();
  tile.input.gather(pinned);
  check(cudaMemcpyAsync(memory, pinned, output, cudaMemcpyHostToDevice, context.stream));
  tile.pass.run(context, tile.input.tensor(memory), tile.output.tensor(memory + output), parameters,
                memory + tile.pinned_bytes());
  check(cudaMemcpyAsync(pinned + output, memory + output, tile.output.bytes(),
                        cudaMemcpyDeviceToHost, context.stream));
}

}  // namespace

char* Buffer::reserve(int64_t bytes) {
  if (bytes > bytes_) {
    data_.reset(), bytes_ = 0;
    void* data = nullptr;
    check(place_ == kDevice ? cudaMalloc(&data, bytes) : cudaMallocHost(&data, bytes));
    data_.reset(data), bytes_ = bytes;
  }
  return data();
}

HostNetwork::HostNetwork(Plan plan, Arithmetic arithmetic, int device)
    : device_(Device::open(device)), program_(std::move(plan), arithmetic) {
  const DeviceScope scope(device);
  for (Lane& lane : lanes_) {
    cudaStream_t stream = nullptr;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    lane.stream.reset(stream);
  }
  const Context context{device_, lanes_[0].stream.get(), arithmetic};
  program_.pack(context, {}, parameters_.reserve(program_.parameter_bytes()));
  check(cudaStreamSynchronize(context.stream));
}

void HostNetwork::run(const View& source, const View& target,
                      const std::function<void(double)>& progress) {
  const std::lock_guard lock(mutex_);
  const DeviceScope scope(device_.index);
  size_t room = 0, total = 0;
  check(cudaMemGetInfo(&room, &total));
  for (const Lane& lane : lanes_) room += lane.memory.bytes();
  const Tiles tiles(program_, source, target,
                    std::min<int64_t>(kMaxDeviceBytes, room * kShareOfFreeMemory));

  // The device never touches the caller's memory, so an exception may leave tiles in flight.
  const int64_t count = tiles.count(), lag = lanes_.size();
  for (int64_t index = 0; index < count + lag; ++index) {
    Lane& lane = lanes_[index % lag];
    check(cudaStreamSynchronize(lane.stream.get()));
    if (index >= lag) {
      const Tile done = tiles[index - lag];
      done.output.scatter(lane.pinned.data() + done.input.bytes());
    }
    if (index < count) {
      const Tile tile = tiles[index];
      start(tile, {device_, lane.stream.get(), program_.arithmetic()}, parameters_.data(),
            lane.pinned.reserve(tile.pinned_bytes()), lane.memory.reserve(tile.device_bytes()));
    }
    if (index >= lag) progress(static_cast<double>(index - lag + 1) / count);
  }
}

}  // namespace fastsr::cuda
