// A job as Winograd tiles, and where a batch of them waits between the phases.
#pragma once

#include "cpu/kernels/vector.h"

namespace fastsr::cpu::FASTSR_ISA {

// Narrow vectors go to and from memory in pairs, so their transforms go two at a time.
constexpr int kAdjacent = kNarrowVectors ? 2 : 1;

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

  // Whether this tile and all after it lack their last row of pixels.
  bool are_short_from(int tile) const { return (tile / across_ + 1) * kTile > rows_.size(); }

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

// Tiles go in groups of a register tile's rows, each as [slice of channels][slot][tile][channel],
// so that nearly every address is a constant offset.
//
// Slot p + 1 holds the inputs at position p. Their products go into slot p, whose own inputs have
// just been used and are still in cache.
template <class Arithmetic>
struct Slots {
  using Element = typename Arithmetic::Element;
  static constexpr int kSide = Arithmetic::kTile + 2, kPositions = kSide * kSide;
  static constexpr ptrdiff_t kFilled = kTileRows * kSlice * sizeof(Element);
  // Never a multiple of four cache lines, so that a tile's positions spread over the cache.
  static constexpr ptrdiff_t kSlot =
      (kFilled + (kFilled % (4 * kCacheLine) ? 0 : sizeof(Floats))) / sizeof(Element);
  static constexpr ptrdiff_t kPlane = (kPositions + 1) * kSlot;

  // From the vector that begins with `channel` to the next.
  static constexpr ptrdiff_t past(size_t channel) {
    return kSliceVectors > 1 && (channel + kLanes) % kSlice ? kLanes : kPlane - kSlice + kLanes;
  }

  Element* start;
  ptrdiff_t group_size;

  Element* products(unsigned tile) const {
    return start + tile / kTileRows * group_size + tile % kTileRows * kSlice;
  }
  Element* inputs(unsigned tile) const { return products(tile) + kSlot; }
};

template <class Arithmetic>
constexpr int kChannelsPerWord =
    sizeof(typename Arithmetic::Word) / sizeof(typename Arithmetic::Element);

// What weights in fixed point lack.
struct WeightScales {
  const Real* balance;  // For each input channel, a factor that was taken out of its weights.
  const Real* units;    // What 1 in a product is worth, as [vector of channels][position].
};

// An arithmetic's estimated cycles at one position of a tile.
struct Costs {
  double product;        // For an input channel times a vector of outputs.
  double input, output;  // For a vector to go into its slot, or into it and out again.
};

}  // namespace fastsr::cpu::FASTSR_ISA
