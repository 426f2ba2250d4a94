#include "cpu/network.h"

#include <pthread.h>

#include <cstring>
#include <shared_mutex>

#include "cpu/dispatch.h"
#include "cpu/folding.h"
#include "cpu/stream.h"
#include "engine/errors.h"

namespace fastsr::cpu {
namespace {

// One thread compares this many in the time that it takes to wake another.
constexpr size_t kWeightsToShare = 100'000;

// Up to this size, threads do better on a picture each than on shares of every layer.
constexpr int64_t kSmallPicturePixels = 128 * 128;

// A fork waits for this, or the child would find a network locked and half packed.
std::shared_mutex* packing = [] {
  pthread_atfork([] { packing->lock(); }, [] { packing->unlock(); },
                 [] { packing = new std::shared_mutex; });
  return new std::shared_mutex;
}();

void prepare_pages(const View& target) {
  const int64_t count = target.batch * target.channels * target.height * target.width;
  const int64_t last =
      (target.batch - 1) * target.batch_stride + (target.channels - 1) * target.channel_stride +
      (target.height - 1) * target.row_stride + (target.width - 1) * target.column_stride;
  if (last + 1 == count) prefer_huge_pages(target.data, count * size_of(target.dtype));
}

void run_batch(const Stream& stream, const View& source, const View& target, Workspace& workspace,
               const RunOptions& options) {
  const int threads = options.threads;
  const auto report = [&](double pictures) {
    if (options.progress) options.progress(pictures / source.batch);
  };

  int64_t done = 0;
  while (source.height * source.width <= kSmallPicturePixels && source.batch - done >= threads &&
         threads > 1) {
    const int count = std::min<int64_t>((source.batch - done) / threads, 32) * threads;
    std::atomic<int> finished = 0;
    workspace.team.run(count, [&](int index, int member) {
      stream.run(source.picture(done + index), target.picture(done + index),
                 {workspace, member, /*with_team=*/false}, [&](double) {
                   if (member == 0) report(done + finished);
                 });
      ++finished;
    });
    report(done += count);
  }
  for (; done < source.batch; ++done) {
    stream.run(source.picture(done), target.picture(done), {workspace, 0, /*with_team=*/true},
               [&](double share) { report(done + share); });
  }
}

}  // namespace

Network::Network(Graph graph) : plan_(fold_projections(make_plan(std::move(graph)))) {}

std::vector<const Kernel*> Network::kernels_for(const Isa& isa, const std::vector<Size>& sizes,
                                                bool fast) const {
  const std::shared_lock no_fork(*packing);
  const std::lock_guard lock(mutex_);
  Kernels& made = kernels_[&isa];
  if (!made.store) made.load = isa.make_load(plan_), made.store = isa.make_store(plan_);
  std::vector<const Kernel*> kernels{made.load.get()};
  kernels.reserve(sizes.size() + 1);
  for (int value = 1; value <= plan_.last_value(); ++value) {
    const Method method = isa.choose_method(plan_, value, sizes[value], fast);
    auto& kernel = made.stages[{value, method}];
    if (!kernel) kernel = isa.make_stage(plan_, value, method, made.packed);
    kernels.push_back(kernel.get());
  }
  kernels.push_back(made.store.get());
  return kernels;
}

bool Network::holds(std::span<const uintptr_t> addresses, int threads, ThreadLender lender) const {
  require(addresses.size() <= plan_.weights.size(), "more addresses than weights");
  std::atomic<bool> equal = true;
  const auto compare = [&](int index, int /*member*/) {
    const std::vector<float>& kept = plan_.weights[index].values;
    const void* const live = reinterpret_cast<const void*>(addresses[index]);
    if (std::memcmp(live, kept.data(), kept.size() * sizeof(float))) equal = false;
  };
  size_t count = 0;
  for (size_t i = 0; i < addresses.size(); ++i) count += plan_.weights[i].values.size();
  if (count < kWeightsToShare) {
    for (size_t i = 0; i < addresses.size(); ++i) compare(i, 0);
  } else {
    const WorkspaceLease lease(threads, lender);
    (*lease).team.assemble([&] { (*lease).team.run(addresses.size(), compare); });
  }
  return equal;
}

void Network::run(const View& source, const View& target, const RunOptions& options) const {
  if (options.fast && half_isa()) {
    try {
      return run_on(*half_isa(), source, target, options);
    } catch (const Overflow&) {
      // This picture needs float32's range.
    }
  }
  run_on(isa(), source, target, options);
}

void Network::run_on(const Isa& isa, const View& source, const View& target,
                     const RunOptions& options) const {
  const int threads = options.threads;
  const std::vector<Size> sizes = value_sizes(plan_, source, target);
  const WorkspaceLease lease(threads, options.lender);
  if (source.batch == 0) return;
  prepare_pages(target);
  const Stream stream(isa, plan_, sizes, kernels_for(isa, sizes, options.fast), threads);
  (*lease).team.assemble([&] { run_batch(stream, source, target, *lease, options); });
}

}  // namespace fastsr::cpu
