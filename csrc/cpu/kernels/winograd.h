// 3x3 convolution by Winograd's F(m x m, 3 x 3): 36 products for 16 outputs or 64 for 36, where the
// definition takes 9 for each.
//
// A task takes a batch of tiles through all three phases in its own scratch: transform the inputs,
// multiply at each position, transform the products back.
#pragma once

#include "cpu/kernels/span_kernel.h"
#include "cpu/kernels/tile_inputs.h"
#include "cpu/kernels/tile_outputs.h"
#include "cpu/kernels/tile_products.h"
#include "cpu/kernels/winograd_weights.h"
#include "engine/cores.h"

namespace fastsr::cpu::FASTSR_ISA {

template <class Arithmetic>
class WinogradConv : public Kernel {
 public:
  WinogradConv(const Plan& plan, const Stage& stage, Buffer& packed)
      : source_(stage.sources[0]),
        in_pitch_(round_up(plan.channels(source_), kLanes)),
        weights_({plan, stage}, stage.channels, packed),
        epilogue_(plan, stage),
        batch_size_(choose_batch()),
        zeros_((batch_size_ * kTile + 2) * in_pitch_) {}

  int row_step() const override { return kTile; }

  Bytes weights() const override {
    return {reinterpret_cast<const std::byte*>(weights_.matrices()), weights_.bytes()};
  }

  int task_count(const Job& job) const override {
    // A batch each, unless they would be too few to share out evenly.
    constexpr int kEnoughTasks = 16;
    const int tiles = Tiles<kTile>(job).count();
    const int most =
        std::clamp(kEnoughTasks, ceil_div(tiles, batch_size_), ceil_div(tiles, kTileRows));
    const double cycles = tiles * (weights_.bytes() / sizeof(Floats) / 2 + 8.0 * kPositions);
    return std::clamp<double>(cycles / kTaskCycles, 1, most);
  }

  void run(const Job& job, int task, int task_count, Buffer& buffer) const override {
    const Tiles<kTile> tiles(job);
    const Range groups = split({0, ceil_div(tiles.count(), kTileRows)}, task, task_count);
    const size_t for_inputs = TileInputs<Arithmetic>::scratch_size(in_pitch_);
    const size_t before_slots =
        round_up(for_inputs + Arithmetic::scratch_size(batch_size_, in_pitch_), kCacheLine);
    Real* const scratch = buffer.reserve<Real>(before_slots + slots_bytes() / sizeof(Real));
    const Arithmetic arithmetic(weights_.scales(), in_pitch_, scratch + for_inputs);
    const Slots<Arithmetic> slots{reinterpret_cast<Element*>(scratch + before_slots), group_size()};
    const int end = std::min(groups.end * kTileRows, tiles.count());
    for (int first = groups.begin * kTileRows; first < end; first += batch_size_) {
      const Range taken{first, std::min(first + batch_size_, end)};
      tiles.for_each_block(taken, [&](const Block& block) {
        TileInputs<Arithmetic>::transform(job.values[source_], block, zeros_.data(), scratch, slots,
                                          arithmetic);
      });
      clear_spare_tiles(slots, taken.size());
      Lookahead lookahead;
      lookahead.add(share_of(job.next_weights, taken, tiles.count()));
      if (is_worth_prefetching(job)) look_ahead(job, tiles, taken, lookahead);
      // The last row of positions only makes the last row of pixels.
      const int positions = kPositions - tiles.are_short_from(first) * Slots<Arithmetic>::kSide;
      with_depth(weights_.depth(), [&](auto depth) {
        multiply_tiles(slots, ceil_div(taken.size(), kTileRows), positions, weights_.matrices(),
                       depth, weights_.pitch(), lookahead);
      });
      tiles.for_each_block(taken, [&](const Block& block) {
        TileOutputs<Arithmetic>::transform(job, block, epilogue_, slots, arithmetic);
      });
    }
  }

 private:
  using Element = typename Arithmetic::Element;
  static constexpr int kTile = Arithmetic::kTile, kPositions = Slots<Arithmetic>::kPositions;
  static constexpr ptrdiff_t kSlot = Slots<Arithmetic>::kSlot, kPlane = Slots<Arithmetic>::kPlane;
  static_assert(kColumnStep % kTile == 0);

  // One register tile keeps the slots smallest. It takes more to repay the setting up of a narrow
  // layer or of narrow vectors, or the fetching of weights that do not stay in the core's own
  // cache.
  int choose_batch() const {
    if (kNarrowVectors || weights_.bytes() > private_cache_bytes() * 2 / 3)
      return round_up(kNarrowVectors ? 16 : 12, kTileRows);
    return std::max(in_pitch_, weights_.pitch()) <= 16 ? 4 * kTileRows : kTileRows;
  }

  ptrdiff_t group_size() const {
    return ceil_div(std::max(in_pitch_, weights_.pitch()), kSlice) * kPlane;
  }
  size_t slots_bytes() const { return batch_size_ / kTileRows * group_size() * sizeof(Element); }

  // Their products are never read, but stale bits could be subnormal, which is slow on x86.
  void clear_spare_tiles(Slots<Arithmetic> slots, int tiles) const {
    if (kNarrowVectors || std::is_integral_v<Element>) return;
    for (int tile = tiles; tile % kTileRows; ++tile) {
      Element* to = slots.inputs(tile);
      for (int c = 0; c < in_pitch_; to += slots.past(c), c += kLanes) {
        for (int p = 0; p < kPositions; ++p) store(to + p * kSlot, Floats{});
      }
    }
  }

  // The job's tiles cover them twice, so that each of two threads meets them all.
  static Bytes share_of(Bytes weights, Range taken, int tiles) {
    if (weights.empty()) return {};
    const size_t each = 2 * weights.size() / tiles, start = taken.begin * each % weights.size();
    return weights.subspan(start, std::min(each * taken.size(), weights.size() - start));
  }

  bool is_worth_prefetching(const Job& job) const {
    const size_t bytes = sizeof(Real) * in_pitch_ * job.own.size[kRows] * job.own.size[kColumns];
    return !kNarrowVectors && group_size() > kPlane && bytes > private_cache_bytes() / 3;
  }

  // What the batch's outputs will touch, and then the inputs of the next batch.
  void look_ahead(const Job& job, const Tiles<kTile>& tiles, Range taken,
                  Lookahead& lookahead) const {
    tiles.for_each_block(taken, [&](const Block& block) {
      lookahead.add(job.own, block.rows, block.columns);
      for (int operand : epilogue_.operands)
        lookahead.add(job.values[operand], block.rows, block.columns);
    });
    const Rows& source = job.values[source_];
    tiles.for_each_block({taken.end, taken.end + batch_size_}, [&](const Block& block) {
      const Range rows{std::max(block.rows.begin - 1, 0),
                       std::min(block.rows.end + 1, source.size[kRows])};
      lookahead.add(source, rows, {block.columns.begin, block.columns.end + 1});
    });
  }

  int source_, in_pitch_;
  WinogradWeights<Arithmetic> weights_;
  Epilogue epilogue_;
  int batch_size_;
  std::vector<Real> zeros_;
};

}  // namespace fastsr::cpu::FASTSR_ISA
