// A job as Winograd tiles, and reading the pixels around them.
#pragma once

#include "cpu/kernels/toom_cook.h"

namespace fastsr::cpu::FASTSR_ISA {

// How many tiles alternate, vector by vector, at each position. A register tile of narrow vectors
// then moves several rows with one instruction.
constexpr int kInterleaved = kNarrowVectors ? kTileRows : 1;

// Where a tile's first vector is, among those of a batch.
constexpr ptrdiff_t place_in_slot(int tile, ptrdiff_t pitch) {
  return tile / kInterleaved * kInterleaved * pitch + tile % kInterleaved * kLanes;
}

// Tiles that lie side by side: their pixels, and their places in a batch.
struct Block {
  Range rows, columns, tiles;
};

// Numbered row by row. Those at the right and the bottom may be partly outside.
template <int kTile>
class Tiles {
 public:
  explicit Tiles(const Job& job)
      : rows_(job.rows), columns_(job.columns), across_(ceil_div(columns_.size(), kTile)) {}

  int count() const { return across_ * ceil_div(rows_.size(), kTile); }

  void for_each_block(Range batch, auto visit) const {
    const int end = std::min(batch.end, count());
    for (int tile = batch.begin, length; tile < end; tile += length) {
      length = std::min(end - tile, across_ - tile % across_);
      const int y = rows_.begin + tile / across_ * kTile,
                x = columns_.begin + tile % across_ * kTile;
      visit(Block{{y, std::min(y + kTile, rows_.end)},
                  {x, std::min(x + length * kTile, columns_.end)},
                  {tile - batch.begin, tile - batch.begin + length}});
    }
  }

 private:
  Range rows_, columns_;
  int across_;
};

// The inputs of one tile after another along a block. Pixels that are not held count as zeros: they
// are the padding, or only feed outputs past the end of the strip.
template <int kTile>
class InputWindow {
 public:
  static constexpr int kSide = kTile + 2;

  // `zeros` stands in for kSide pixels of a row.
  FASTSR_INLINE InputWindow(const Rows& source, const Block& block, const Real* zeros)
      : pitch_(source.pitch),
        held_{source.columns.begin - block.columns.begin + 1,
              source.columns.end - block.columns.begin + 1} {
    unrolled<kSide>([&](int i) FASTSR_INLINE {
      const int y = block.rows.begin - 1 + i;
      starts_[i] =
          0 <= y && y < source.size[kRows] ? source.at<Real>(y, source.columns.begin) : nullptr;
    });
    zeros_ = zeros;
  }

  void advance() { held_ = {held_.begin - kTile, held_.end - kTile}; }

  // The first pass, into `half` as [vector][column][row].
  FASTSR_INLINE void transform_columns(Real* half) const {
    const ptrdiff_t pitch = pitch_;
    const Range held{std::max(held_.begin, 0), std::min(held_.end, kSide)};
    const auto column = [&](int j, ptrdiff_t c) {
      return [to = half + c * kSide * kSide + j * kSide * kLanes](int i, Floats x)
                 FASTSR_INLINE { store(to + i * kLanes, x); };
    };
    if (held.size() < kSide) [[unlikely]] {
      for (int j = 0; j < kSide; ++j) {
        for (ptrdiff_t c = 0; c < pitch && (j < held.begin || j >= held.end); c += kLanes) {
          unrolled<kSide>([&](int i) FASTSR_INLINE { column(j, c)(i, Floats{}); });
        }
      }
    }
    const Real* rows[kSide];
    find_rows(held.begin, rows);
    for (ptrdiff_t j = held.begin, k = 0; j < held.end; ++j) {
      for (ptrdiff_t c = 0; c < pitch; c += kLanes, k += kLanes) {
        ToomCook<kTile>::transform_input([&](int i) FASTSR_INLINE { return load(rows[i] + k); },
                                         column(j, c));
      }
    }
  }

  // The second pass, to a pixel for each position, `stride` apart.
  FASTSR_INLINE void transform_rows(const Real* half, Real* positions, ptrdiff_t stride) const {
    for (int i = 0; i < kSide; ++i) {
      for (ptrdiff_t c = 0; c < pitch_; c += kLanes) {
        const Real* const row = half + c * kSide * kSide + i * kLanes;
        Real* out = positions + i * kSide * stride + c * kInterleaved;
        ToomCook<kTile>::transform_input(
            [&](int j) FASTSR_INLINE { return load(row + j * kSide * kLanes); },
            [&](int, Floats x) FASTSR_INLINE { store(std::exchange(out, out + stride), x); });
      }
    }
  }

  bool has_every_column() const { return held_.covers({0, kSide}); }

  // Both passes, a vector at a time and through registers. It needs every column.
  FASTSR_INLINE void transform_unrolled(Real* positions, ptrdiff_t stride) const {
    const ptrdiff_t pitch = pitch_;
    const Real* rows[kSide];
    find_rows(0, rows);
    for (ptrdiff_t c = 0; c < pitch; c += kLanes) {
      Floats half[kSide][kSide];
      size_t bytes = c * sizeof(Real);
      unrolled<kSide>([&](int j) FASTSR_INLINE {
        ToomCook<kTile>::transform_input(
            [&](int i)
                FASTSR_INLINE { return load(reinterpret_cast<const char*>(rows[i]) + bytes); },
            [&](int i, Floats x) FASTSR_INLINE { half[i][j] = x; });
        bytes = opaque(bytes + pitch * sizeof(Real));
      });
      Real* out = opaque(positions + c * kInterleaved);
      unrolled<kSide>([&](int i) FASTSR_INLINE {
        ToomCook<kTile>::transform_input([&](int j) FASTSR_INLINE { return half[i][j]; },
                                         [&](int j, Floats x)
                                             FASTSR_INLINE { store(out + j * stride, x); });
        out = opaque(out + kSide * stride);
      });
    }
  }

 private:
  FASTSR_INLINE void find_rows(int column, const Real* (&rows)[kSide]) const {
    unrolled<kSide>([&](int i) FASTSR_INLINE {
      rows[i] = starts_[i] ? starts_[i] + (column - held_.begin) * pitch_ : zeros_;
    });
  }

  ptrdiff_t pitch_;
  Range held_;  // The source's columns, counted from the window's first.
  const Real *starts_[kSide], *zeros_;
};

}  // namespace fastsr::cpu::FASTSR_ISA
