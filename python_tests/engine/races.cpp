// Every way that threads meet in the engine, for ThreadSanitizer. .ci/sanitizers builds it with the
// portable kernels alone, so it stands in for the dispatcher too.
#include <cmath>
#include <cstdio>
#include <future>

#include "cpu/dispatch.h"
#include "cpu/network.h"

namespace fastsr::cpu {
namespace portable {
extern const Isa kIsa;
}
const Isa& isa() { return portable::kIsa; }
const Isa* half_isa() { return nullptr; }
}  // namespace fastsr::cpu

namespace {

using namespace fastsr;

constexpr int kChannels = 6;

std::vector<float> wave(size_t count) {
  std::vector<float> values(count);
  for (size_t i = 0; i < count; ++i) values[i] = 0.2f * std::sin(i);
  return values;
}

// Two convolutions, gated by a pooled map.
Graph attention() {
  Graph graph{kChannels, {}, {{"", {kChannels, kChannels, 3, 3}, wave(kChannels * kChannels * 9)}}};
  const auto add = [&](Op op, std::vector<int> inputs, Window window = {}) {
    Node& node = graph.nodes.emplace_back();
    node.op = op, node.inputs = inputs, node.weight = 0, node.window = {window, window};
  };
  add(Op::kConv, {0}, {3, 1, 1, 1});
  add(Op::kConv, {1}, {3, 1, 1, 1});
  add(Op::kMaxPool, {2}, {3, 2, 0, 1});
  add(Op::kResize, {3, 0});
  add(Op::kMultiply, {1, 4});
  return graph;
}

void lend_new_threads(void (*function)(void*), void* data, unsigned threads, unsigned) {
  std::vector<std::future<void>> others;
  for (unsigned i = 1; i < threads; ++i)
    others.push_back(std::async(std::launch::async, function, data));
  function(data);
}

std::vector<float> run(const cpu::Network& network, int batch, int height, int width,
                       const cpu::RunOptions& options) {
  std::vector<float> in = wave(batch * kChannels * height * width), out(in.size());
  const auto view = [&](std::vector<float>& pixels) {
    const int plane = height * width;
    return View{pixels.data(), Dtype::kFloat32,   batch, kChannels, height,
                width,         kChannels * plane, plane, width,     1};
  };
  network.run(view(in), view(out), options);
  return out;
}

bool agrees_with_one_thread(const cpu::Network& network, int threads, ThreadLender lender) {
  try {
    run(network, 1, 30, 30, {threads, false, [](double) { throw std::exception(); }, lender});
    return false;
  } catch (const std::exception&) {
    // The team must be fit for the next run.
  }
  bool agrees = true;
  for (const auto& [batch, height, width] : {std::array{1, 25, 500}, {7, 20, 21}, {1, 50, 50}}) {
    agrees &= run(network, batch, height, width, {threads, false, {}, lender}) ==
              run(network, batch, height, width, {});
  }
  return agrees;
}

}  // namespace

int main() {
  const cpu::Network network(attention());
  std::vector<std::future<bool>> callers;
  for (int threads : {2, 3, 3, 5}) {
    for (ThreadLender lender : {ThreadLender{}, &lend_new_threads}) {
      callers.push_back(std::async(std::launch::async, agrees_with_one_thread, std::cref(network),
                                   threads, lender));
    }
  }
  int failed = 0;
  for (auto& caller : callers) failed += !caller.get();
  std::printf("%zu passed, %d failed\n", callers.size() - failed, failed);
  return failed;
}
