#include "cpu/row_store.h"

#include <bit>

namespace fastsr::cpu {

RowStore::RowStore(std::vector<Rows> values, int number_size, Arena& arena)
    : values_(std::move(values)),
      places_(values_.size()),
      number_size_(number_size),
      arena_(arena),
      first_held_(values_.size()) {
  arena.reset();
  const size_t line = kCacheLine / number_size;
  for (const Rows& value : values_) {
    const int width = value.size[kColumns];
    auto pool = std::find_if(pools_.begin(), pools_.end(), [&](const Pool& each) {
      return each.pitch == value.pitch && each.width == width;
    });
    if (pool == pools_.end()) pool = pools_.insert(pool, {value.pitch, width, 0, {}});
    // A line to overrun, and an odd number in all, so that a column's pixels spread over the cache.
    const size_t lines = ceil_div(size_t{1} * value.columns.size() * value.pitch, line) + 1;
    pool->row_bytes = std::max(pool->row_bytes, (lines | 1) * kCacheLine);
    pool_of_.push_back(pool - pools_.begin());
  }
}

bool RowStore::place_in(int value, const View& picture) {
  const Rows& rows = values_[value];
  // Rows of smaller pixels may be overrun, which the caller has not allowed for.
  const bool fits = picture.dtype == Dtype::kFloat32 && number_size_ == sizeof(float) &&
                    picture.channels == rows.channels && picture.channel_stride == 1 &&
                    picture.column_stride == rows.channels && rows.pitch == rows.channels &&
                    rows.pitch * sizeof(float) >= kCacheLine;
  if (fits) places_[value] = &picture;
  return fits;
}

void RowStore::grow_ring(int value, Range held, int needed) {
  Rows& rows = values_[value];
  const int mask = std::bit_ceil<unsigned>(needed) - 1;
  auto** ring = static_cast<void**>(arena_.allocate((mask + 1) * sizeof(void*)));
  for (int y = held.begin; y < held.end; ++y) ring[y & mask] = rows.ring[y & rows.ring_mask];
  rows.ring = ring, rows.ring_mask = mask;
}

void RowStore::hold(int value, Range range) {
  const Rows& rows = values_[value];
  const int needed = range.end - first_held_[value];
  if (!rows.ring || needed > rows.ring_mask + 1) {
    grow_ring(value, {first_held_[value], range.begin}, needed);
  }
  if (const View* picture = places_[value]) {
    float* const left =
        static_cast<float*>(picture->data) + rows.columns.begin * picture->column_stride;
    for (int y = range.begin; y < range.end; ++y)
      rows.ring[y & rows.ring_mask] = left + y * picture->row_stride;
    return;
  }
  Pool& pool = pools_[pool_of_[value]];
  // Reused rows keep their order, so that each thread meets those that are in its own cache.
  const size_t kept = pool.free.size() - std::min<size_t>(pool.free.size(), range.size());
  size_t next = kept;
  for (int y = range.begin; y < range.end; ++y) {
    rows.ring[y & rows.ring_mask] =
        next < pool.free.size() ? pool.free[next++] : arena_.allocate(pool.row_bytes);
  }
  pool.free.resize(kept);
}

void RowStore::release(int value, Range range) {
  const Rows& rows = values_[value];
  for (int y = range.begin; y < range.end && !places_[value]; ++y) {
    pools_[pool_of_[value]].free.push_back(rows.ring[y & rows.ring_mask]);
  }
  first_held_[value] = range.end;
}

}  // namespace fastsr::cpu
