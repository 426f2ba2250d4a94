// Winograd's first phase: from rows of pixels to slots.
#pragma once

#include "cpu/kernels/tiles.h"
#include "cpu/kernels/toom_cook.h"

namespace fastsr::cpu::FASTSR_ISA {

// It goes down the columns and then along the rows. A tile's last two columns are the next one's
// first, so that it takes only kTile new ones.
//
// Each half of the scratch is [vector of channels][four columns][row]. In the first, two places
// take turns to hold a tile's last two columns; the second is for its middle ones. Any larger, and
// the rows and slots would push it out of the first-level cache.
template <class Arithmetic>
class TileInputs {
 public:
  static constexpr size_t scratch_size(int pitch) { return 2 * kVector * (pitch / kLanes); }

  // `zeros` stands in for a row of the block and its border.
  [[gnu::noinline]] static void transform(const Rows& source, const Block block, const Real* zeros,
                                          Real* scratch, const Slots<Arithmetic> slots,
                                          const Arithmetic arithmetic) {
    const TileInputs inputs(source, block, zeros);
    Columns columns{scratch, scratch + scratch_size(source.pitch) / 2, scratch + 2 * kColumn};
    int x = block.columns.begin + 1 - kTile;
    for (int tile = block.tiles.begin - 1; tile < block.tiles.end; ++tile, x += kTile) {
      inputs.transform_columns(x, columns, arithmetic);
      if (tile >= block.tiles.begin) {
        const auto write = [&](Real* to, ptrdiff_t step, auto past)
                               FASTSR_INLINE { inputs.transform_rows(columns, to, step, past); };
        arithmetic.store_inputs(slots, tile, write);
      }
      std::swap(columns.first, columns.last);
    }
  }

 private:
  static constexpr int kTile = Arithmetic::kTile, kSide = kTile + 2, kMiddle = kTile - 2;
  static constexpr ptrdiff_t kColumn = kSide * kLanes, kVector = 4 * kColumn;
  static_assert(kMiddle <= 4);

  struct Columns {
    Real *first, *middle, *last;

    // Counted from the first that is new.
    FASTSR_INLINE Real* at(int j) const {
      if (j < 0) return first + (j + 2) * kColumn;
      return (j < kMiddle ? middle : last - kMiddle * kColumn) + j * kColumn;
    }
  };

  FASTSR_INLINE TileInputs(const Rows& source, const Block& block, const Real* zeros)
      : vectors_(source.pitch / kLanes),
        held_{std::max(block.columns.begin - 1, source.columns.begin), source.columns.end} {
    unrolled<kSide>([&](int i) FASTSR_INLINE {
      const int y = block.rows.begin - 1 + i;
      rows_[i] = 0 <= y && y < source.size[kRows] ? source.at<Real>(y, held_.begin) : zeros;
    });
  }

  // Pixels that are not held count as zeros: they are the padding, or only feed outputs past the
  // end of the strip.
  FASTSR_INLINE void transform_columns(int x, Columns columns, const Arithmetic& arithmetic) const {
    const int begin = std::clamp(held_.begin - x, 0, kTile);
    const int end = std::clamp(held_.end - x, begin, kTile);
    if (end - begin < kTile) [[unlikely]] {
      // Of the turn before a block's first tile, only the last two columns are read.
      if (begin == kTile - 1) clear(columns.last);
      for (int j = end; j < kTile; ++j) clear(columns.at(j));
    }
    // Loads of several vectors can move their pointers on, but take no offset.
    ptrdiff_t offset = (x + begin - held_.begin) * vectors_ * kLanes;
    const Real* rows[kSide];
    unrolled<kSide>([&](int i) FASTSR_INLINE { rows[i] = rows_[i] + (kAdjacent > 1) * offset; });
    for (int j = begin; j < end; ++j) {
      Real* column = columns.at(j);
      int channel = 0;
      const auto next = [&](auto count) FASTSR_INLINE {
        Floats pixels[kSide][count];
        unrolled<kSide>([&](int i) FASTSR_INLINE {
          if constexpr (kAdjacent > 1) {
            load_next(rows[i], pixels[i]);
          } else {
            pixels[i][0] = load(rows[i] + offset);
          }
        });
        unrolled<count>([&](int v) FASTSR_INLINE {
          Floats results[kSide];
          ToomCook<kTile>::transform_input(
              [&](int i)
                  FASTSR_INLINE { return arithmetic.balance(pixels[i][v], channel + v * kLanes); },
              [&](int i, Floats y) FASTSR_INLINE { results[i] = y; });
          unrolled<kSide>(
              [&](int i) FASTSR_INLINE { store(column + v * kVector + i * kLanes, results[i]); });
        });
        offset += kLanes, column += count * kVector, channel += count * kLanes;
      };
      for (size_t left = vectors_ / kAdjacent; left; --left) next(Constant<kAdjacent>{});
      if (vectors_ % kAdjacent) next(Constant<1>{});
    }
  }

  FASTSR_INLINE void clear(Real* column) const {
    for (ptrdiff_t left = vectors_; left; --left, column += kVector) {
      unrolled<kSide>([&](int i) FASTSR_INLINE { store(column + i * kLanes, Floats{}); });
    }
  }

  // Positions are `step` apart, and past(channel) leads from a vector to the next.
  FASTSR_INLINE void transform_rows(Columns from, Real* to, ptrdiff_t step, auto past) const {
    for (ptrdiff_t left = vectors_; left; --left) {
      repeated<kSide / kAdjacent, kNarrowVectors>([&](int turn) FASTSR_INLINE {
        const int first = turn * kAdjacent;
        Floats columns[kSide][kAdjacent];
        unrolled<kSide * kAdjacent>([&](int k) FASTSR_INLINE {
          const int j = k / kAdjacent, i = k % kAdjacent;
          columns[j][i] = load(from.at(j - 2) + (first + i) * kLanes);
        });
        unrolled<kAdjacent>([&](int i) FASTSR_INLINE {
          ToomCook<kTile>::transform_input([&](int j) FASTSR_INLINE { return columns[j][i]; },
                                           [&](int j, Floats y) FASTSR_INLINE {
                                             store(to + ((first + i) * kSide + j) * step, y);
                                           });
        });
      });
      from = {opaque(from.first + kVector), opaque(from.middle + kVector),
              opaque(from.last + kVector)};
      to = opaque(to + past((vectors_ - left) * kLanes));
    }
  }

  ptrdiff_t vectors_;
  Range held_;
  const Real* rows_[kSide];  // At the first column that is held.
};

}  // namespace fastsr::cpu::FASTSR_ISA
