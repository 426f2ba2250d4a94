#include "engine/memory.h"

#include <sys/mman.h>

#include "engine/geometry.h"

namespace fastsr {
namespace {

constexpr size_t kHugePage = 2 << 20;

#ifdef __SANITIZE_ADDRESS__
constexpr bool kSeparateAllocations = true;  // So that the sanitizer sees the end of each.
#else
constexpr bool kSeparateAllocations = false;
#endif

}  // namespace

void prefer_huge_pages([[maybe_unused]] void* data, [[maybe_unused]] size_t bytes) {
#ifdef MADV_HUGEPAGE
  const auto address = reinterpret_cast<uintptr_t>(data);
  const uintptr_t begin = round_up(address, kHugePage);
  const uintptr_t end = (address + bytes) / kHugePage * kHugePage;
  if (begin < end) madvise(reinterpret_cast<void*>(begin), end - begin, MADV_HUGEPAGE);
#endif
}

Buffer::Buffer(size_t bytes) : bytes_(bytes) {
  void* data = nullptr;
  if (posix_memalign(&data, bytes < kHugePage ? kCacheLine : kHugePage, bytes)) {
    throw std::bad_alloc();
  }
  data_.reset(data);
  prefer_huge_pages(data, bytes);
}

void* Arena::allocate(size_t bytes) {
  bytes = round_up(bytes, kCacheLine);
  while (block_ < blocks_.size() && used_ + bytes > blocks_[block_].size()) ++block_, used_ = 0;
  if (block_ == blocks_.size()) {
    blocks_.emplace_back(kSeparateAllocations ? bytes : round_up(4 * bytes, 2 * kHugePage));
  }
  used_ += bytes;
  return blocks_[block_].as<char>() + used_ - bytes;
}

void Arena::reset() {
  // Blocks that the last job had no use for go back, so one large picture is not paid for forever.
  blocks_.resize(kSeparateAllocations ? 0 : std::min(blocks_.size(), block_ + 8));
  block_ = used_ = 0;
}

}  // namespace fastsr
