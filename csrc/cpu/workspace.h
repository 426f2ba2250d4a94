// Threads and memory for one run at a time, kept for the next run of any network.
#pragma once

#include <chrono>

#include "engine/team.h"

namespace fastsr::cpu {

constexpr int kMaxThreads = 1024;

struct Workspace {
  Workspace(int threads, ThreadLender lender)
      : team(threads, lender), scratch(threads), arenas(threads) {}

  Team team;
  std::vector<Buffer> scratch;  // One of each for every member of the team.
  std::vector<Arena> arenas;
  std::chrono::steady_clock::time_point last_used;
};

// Borrows an idle workspace, or makes one: concurrent callers never wait for each other.
class WorkspaceLease {
 public:
  explicit WorkspaceLease(int threads, ThreadLender lender = nullptr);
  ~WorkspaceLease();

  Workspace& operator*() const { return *workspace_; }

 private:
  std::unique_ptr<Workspace> workspace_;
};

}  // namespace fastsr::cpu
