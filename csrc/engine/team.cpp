#include "engine/team.h"

#include <chrono>
#include <utility>

#include "engine/cores.h"
#include "engine/geometry.h"

namespace fastsr {
namespace {

// Bridges the gaps between the jobs of a run, and between calls in a row. Any longer would take
// cores from the caller's other libraries.
constexpr std::chrono::microseconds kSpinTime{150};

// A Cortex-A55 rates about 0.4 beside an A76. Ratings come from integer code, which flatters little
// cores, so their tasks are expected to take longer by a margin.
constexpr float kLittleSpeed = 0.6f, kLittleMargin = 1.5f;

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// Returns whether `done` came true in time.
template <class Condition>
bool spin_until(Condition done) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  do {
    for (int i = 0; i < 32; ++i, relax()) {
      if (done()) return true;
    }
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

uint64_t pack(uint64_t begin, uint64_t end) { return begin << 32 | end; }

}  // namespace

int Team::Stretch::claim(bool from_front) {
  uint64_t seen = bounds.load(std::memory_order_relaxed);
  for (;;) {
    const uint32_t begin = seen >> 32, end = seen;
    if (begin == end) return kNone;
    const uint64_t rest = from_front ? pack(begin + 1, end) : pack(begin, end - 1);
    if (bounds.compare_exchange_weak(seen, rest)) return from_front ? begin : end - 1;
  }
}

Team::Team(int size, ThreadLender lender) : stretches_(size), lender_(lender) {}

Team::~Team() {
  closing_ = true;
  announce();
  for (std::thread& thread : threads_) thread.join();
}

void Team::assemble(const std::function<void()>& jobs) {
  if (!lender_ || size() == 1) return jobs();
  std::atomic<int> members = 1;
  std::exception_ptr failure;
  auto join = [&, leader = std::this_thread::get_id()] {
    if (std::this_thread::get_id() != leader) return serve(members++);
    try {
      jobs();
    } catch (...) {
      failure = std::current_exception();
    }
    closing_ = true;
    announce();
  };
  closing_ = false;
  for (Stretch& stretch : stretches_) stretch.big_speed = 0;  // Fewer may be lent this time.
  lender_([](void* data) { (*static_cast<decltype(join)*>(data))(); }, &join, size(), 0);
  if (failure) std::rethrow_exception(failure);
}

void Team::announce() {
  ++jobs_;
  if (sleepers_ == 0) return;
  // A sleeper checks `jobs_` under the lock, so after this it has either seen it or is waiting.
  mutex_.lock(), mutex_.unlock();
  wake_.notify_all();
}

void Team::share(int count, const void* task, Call call) {
  if (count == 1 || size() == 1) {
    for (int index = 0; index < count; ++index) call(task, index, 0);
    return;
  }
  for (int member = threads_.size() + 1; member < size() && !lender_; ++member) {
    threads_.emplace_back(&Team::serve, this, member);
  }
  task_ = task, call_ = call, failed_ = false;
  unfinished_ = count;
  for (int member = 0; member < size(); ++member) {
    const Range own = split({0, count}, member, size());
    stretches_[member].bounds = pack(own.begin, own.end);
  }
  announce();
  work(0);
  while (!spin_until([&] { return unfinished_ == 0; })) std::this_thread::yield();
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

// What is left gets done: each member renews its speed before it reads the others', and one on a
// big core leaves nothing.
int Team::tasks_to_leave(int member) {
  const float speed = core_speed();
  const bool little = speed < kLittleSpeed;
  stretches_[member].big_speed = little ? 0 : speed;
  if (!little) return 0;
  float big_speeds = 0;
  for (const Stretch& stretch : stretches_) big_speeds += stretch.big_speed;
  return kLittleMargin * big_speeds / speed;
}

int Team::unclaimed() const {
  int count = 0;
  for (const Stretch& stretch : stretches_) {
    const uint64_t bounds = stretch.bounds.load(std::memory_order_relaxed);
    count += uint32_t(bounds) - (bounds >> 32);
  }
  return count;
}

void Team::work(int member) {
  const int leave = tasks_to_leave(member);
  const auto claim = [&](int offset) {
    if (leave && unclaimed() <= leave) return kNone;
    return stretches_[(member + offset) % size()].claim(offset == 0);
  };
  int finished = 0;
  for (int offset = 0; offset < size(); ++offset) {
    for (int index; (index = claim(offset)) != kNone; ++finished) {
      try {
        if (!failed_) call_(task_, index, member);
      } catch (...) {
        if (!failed_.exchange(true)) failure_ = std::current_exception();
      }
    }
  }
  if (finished) unfinished_ -= finished;
}

void Team::serve(int member) {
  for (uint32_t seen = jobs_; !closing_; seen = jobs_) {
    work(member);
    const auto called = [&] { return jobs_ != seen; };
    if (spin_until(called)) continue;
    std::unique_lock lock(mutex_);
    ++sleepers_;
    wake_.wait(lock, called);
    --sleepers_;
  }
}

}  // namespace fastsr
