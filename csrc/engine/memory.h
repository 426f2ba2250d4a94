// Working memory that outlives a run, so that the next one pays no page faults.
#pragma once

#include <cstddef>
#include <cstdlib>
#include <memory>
#include <vector>

namespace fastsr {

constexpr size_t kCacheLine = 64;

// Asks for huge pages wherever whole ones fit: one fault and one TLB entry in place of 512.
void prefer_huge_pages(void* data, size_t bytes);

// Uninitialised bytes, aligned to a cache line.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(size_t bytes);

  size_t size() const { return bytes_; }

  template <class T>
  T* as() const {
    return static_cast<T*>(data_.get());
  }

  // Room for `count` elements. Growing drops the contents.
  template <class T>
  T* reserve(size_t count) {
    if (count * sizeof(T) > bytes_) *this = Buffer(count * sizeof(T));
    return as<T>();
  }

 private:
  struct Free {
    void operator()(void* data) const { std::free(data); }
  };
  std::unique_ptr<void, Free> data_;
  size_t bytes_ = 0;
};

// Hands out memory that is taken back all at once.
class Arena {
 public:
  void* allocate(size_t bytes);
  void reset();

 private:
  std::vector<Buffer> blocks_;
  size_t block_ = 0, used_ = 0;
};

}  // namespace fastsr
