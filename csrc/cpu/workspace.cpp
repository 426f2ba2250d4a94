#include "cpu/workspace.h"

#include <pthread.h>

#include <algorithm>

#include "engine/errors.h"

namespace fastsr::cpu {
namespace {

constexpr size_t kMaxIdle = 4;
constexpr std::chrono::seconds kLongestIdle{2};

struct Shelf {
  bool forked = false;
  std::mutex mutex;
  std::vector<std::unique_ptr<Workspace>> idle;  // The most recently used is last.
};

// Never destroyed: at exit other threads may still be running, and a forked child has none of the
// teams' threads to join, so it starts with a new shelf.
Shelf* shelf = [] {
  pthread_atfork(nullptr, nullptr, [] {
    shelf = new Shelf;
    shelf->forked = true;
  });
  return new Shelf;
}();

}  // namespace

WorkspaceLease::WorkspaceLease(int threads, ThreadLender lender) {
  require(1 <= threads && threads <= kMaxThreads, "threads must be from 1 to ", kMaxThreads,
          ", not ", threads);
  if (shelf->forked) lender = nullptr;  // GNU OpenMP would wait for its parent's threads.
  const std::lock_guard lock(shelf->mutex);
  auto& idle = shelf->idle;
  const auto fit = std::find_if(idle.rbegin(), idle.rend(), [&](const auto& each) {
    return each->team.size() == threads && each->team.lender() == lender;
  });
  if (fit == idle.rend()) {
    workspace_ = std::make_unique<Workspace>(threads, lender);
  } else {
    workspace_ = std::move(*fit);
    idle.erase(std::next(fit).base());
  }
}

WorkspaceLease::~WorkspaceLease() {
  const std::lock_guard lock(shelf->mutex);
  const auto now = workspace_->last_used = std::chrono::steady_clock::now();
  std::erase_if(shelf->idle,
                [&](const auto& each) { return now - each->last_used > kLongestIdle; });
  if (shelf->idle.size() == kMaxIdle) shelf->idle.erase(shelf->idle.begin());
  shelf->idle.push_back(std::move(workspace_));
}

}  // namespace fastsr::cpu
