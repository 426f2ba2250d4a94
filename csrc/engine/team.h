// The thread pool.
#pragma once

#include <atomic>
#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "engine/memory.h"

namespace fastsr {

// Calls function(data) on up to `threads` threads, the caller's among them, and waits for them.
// This is OpenMP's GOMP_parallel, which the GNU, LLVM and Intel runtimes all have.
using ThreadLender = void (*)(void (*function)(void*), void* data, unsigned threads,
                              unsigned flags);

// Threads that share the tasks of one caller at a time. The caller is member 0.
//
// Each member starts on its own stretch of the tasks, where its cache holds what the last job left,
// and then takes from the far end of the others'. A job ends when its tasks do, so a member that
// is asleep or descheduled delays nobody.
//
// On a little core, a member stops once the big cores could finish the rest in the time of its next
// task. Threads are not pinned, so each job asks anew which members those are.
class Team {
 public:
  // With a lender the team has no threads of its own. Under torch they would compete with
  // OpenMP's, which spin for milliseconds after each of its ops.
  explicit Team(int size, ThreadLender lender = nullptr);
  ~Team();

  int size() const { return stretches_.size(); }
  ThreadLender lender() const { return lender_; }

  // Calls `jobs` with the members at hand. Borrowed threads take part in run() only within this.
  void assemble(const std::function<void()>& jobs);

  // Calls task(index, member) for every index below `count`. The first failure is rethrown, and
  // the tasks that have not begun by then are skipped.
  template <class Task>
  void run(int count, const Task& task) {
    share(count, &task, [](const void* task, int index, int member) {
      (*static_cast<const Task*>(task))(index, member);
    });
  }

 private:
  using Call = void (*)(const void* task, int index, int member);

  // The unclaimed tasks [begin, end), packed so that one compare-and-swap claims one.
  struct alignas(2 * kCacheLine) Stretch {
    std::atomic<uint64_t> bounds{0};
    std::atomic<float> big_speed{0};  // Of its member's core, or 0 for a little one.
    int claim(bool from_front);
  };

  void share(int count, const void* task, Call call);
  int tasks_to_leave(int member);
  int unclaimed() const;
  void work(int member);
  void serve(int member);
  void announce();

  std::vector<Stretch> stretches_;
  ThreadLender lender_;
  std::vector<std::thread> threads_;

  // Read only after a claim, which proves that their job is still running.
  const void* task_ = nullptr;
  Call call_ = nullptr;
  std::atomic<bool> failed_{false};

  alignas(2 * kCacheLine) std::atomic<int> unfinished_{0};
  alignas(2 * kCacheLine) std::atomic<uint32_t> jobs_{0};
  std::atomic<int> sleepers_{0};
  std::atomic<bool> closing_{false};
  std::mutex mutex_;
  std::condition_variable wake_;
  std::exception_ptr failure_;
};

}  // namespace fastsr
