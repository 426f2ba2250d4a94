// The contract between the executor and the kernels of one instruction set.
#pragma once

#include <map>
#include <memory>
#include <span>

#include "engine/geometry.h"
#include "engine/memory.h"
#include "engine/resampling.h"

namespace fastsr::cpu {

constexpr int kColumnStep = 48;  // A multiple of every tile's side and every vector's lanes.

using Bytes = std::span<const std::byte>;

// The rows of one value that are held at the moment, addressed as in the whole picture.
//
// A pixel is `pitch` numbers: its channels, then finite padding up to a whole number of vectors.
// Only an input of less than a vector, which nothing but direct convolutions read, goes without the
// padding. Rows of pixels smaller than a cache line may be overrun by one vector.
struct Rows {
  void** ring = nullptr;
  int ring_mask = 0;
  Size size{};
  Range columns;
  int channels = 0, pitch = 0;
  const Taps* taps = nullptr;  // For each of `columns`, if its stage resizes something.

  template <class T>
  T* at(int y, int x) const {
    return static_cast<T*>(ring[y & ring_mask]) + static_cast<ptrdiff_t>(x - columns.begin) * pitch;
  }
};

// Part of one value. It starts a multiple of kColumnStep from the first column that is held.
struct Job {
  const Rows* values;
  const Rows& own;
  Range rows, columns;
  const View* picture = nullptr;  // To load from or store to.
  Bytes next_weights;             // Those of a later job, to fetch meanwhile.
};

// Kernels are immutable; callers own memory and threads.
class Kernel {
 public:
  virtual ~Kernel() = default;

  // A job's rows start at a multiple of this.
  virtual int row_step() const { return 1; }

  // Those that are worth fetching before its turn.
  virtual Bytes weights() const { return {}; }

  // The job is done when run() has seen each task below this count, in any order, on any thread.
  virtual int task_count(const Job& job) const = 0;
  virtual void run(const Job& job, int task, int task_count, Buffer& scratch) const = 0;
};

// Thrown by kernels that compute in float16 when a result is not finite.
struct Overflow {};

// How a stage is computed.
struct Method {
  int tile = 0;       // The side of a Winograd output tile; 0 for anything else.
  bool fast = false;  // 16-bit products.

  auto operator<=>(const Method&) const = default;
};

// By weight, groups and method, so that a recursive convolution keeps one copy.
using PackedWeights = std::map<std::tuple<int, int, Method>, Buffer>;

struct Isa {
  int lanes;
  int number_size;  // In bytes, of what the rows hold.
  bool has_fast_kernels;
  // The cheapest method for a result of this size.
  Method (*choose_method)(const Plan& plan, int value, Size size, bool allow_fast);
  std::unique_ptr<Kernel> (*make_stage)(const Plan& plan, int value, Method method,
                                        PackedWeights& packed);
  std::unique_ptr<Kernel> (*make_load)(const Plan& plan);
  std::unique_ptr<Kernel> (*make_store)(const Plan& plan);
};

}  // namespace fastsr::cpu
