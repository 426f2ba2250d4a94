// 3x3 convolution by Winograd's F(m x m, 3 x 3): 36 products for 16 outputs or 64 for 36, where the
// definition takes 9 for each.
//
// A task takes a batch of tiles through all three phases in its own scratch: transform the inputs,
// multiply at each position, transform the products back.
#pragma once

#include "cpu/kernels/lookahead.h"
#include "cpu/kernels/span_kernel.h"
#include "cpu/kernels/tiles.h"
#include "cpu/kernels/winograd_weights.h"
#include "engine/cores.h"

namespace fastsr::cpu::FASTSR_ISA {

template <int kTile, class Arithmetic>
class WinogradConv : public Kernel {
 public:
  WinogradConv(const Plan& plan, const Stage& stage, Buffer& packed)
      : source_(stage.sources[0]),
        in_pitch_(round_up(plan.channels(source_), kLanes)),
        out_pitch_(round_up(stage.channels, kLanes)),
        weights_({plan, stage}, stage.channels, packed),
        epilogue_(plan, stage),
        zeros_(kSide * in_pitch_),
        batch_(choose_batch()),
        slot_((batch_ * std::max(in_pitch_, out_pitch_)) | (kCacheLine / sizeof(Real))) {}

  int row_step() const override { return kTile; }

  int task_count(const Job& job) const override {
    const int batches = ceil_div(Tiles<kTile>(job).count(), batch_);
    const double cycles = batch_ * (weights_.bytes() / sizeof(Floats) / 2 + 8.0 * kPositions);
    return std::clamp<double>(batches * cycles / kTaskCycles, 1, batches);
  }

  void run(const Job& job, int task, int task_count, Buffer& buffer) const override {
    const Tiles<kTile> tiles(job);
    const Range groups = split({0, ceil_div(tiles.count(), kTileRows)}, task, task_count);
    const Scratch scratch = carve(buffer);
    const int end = std::min(groups.end * kTileRows, tiles.count());
    for (int first = groups.begin * kTileRows; first < end; first += batch_) {
      const Range batch{first, std::min(first + batch_, end)};
      tiles.for_each_block(batch, [&](const Block& block) {
        transform_inputs(job.values[source_], block, scratch);
      });
      if constexpr (!kNarrowVectors) {
        clear_spare_rows(scratch, batch.size());
        look_ahead(job, tiles, batch, scratch);
      }
      multiply(scratch, batch.size());
      tiles.for_each_block(batch,
                           [&](const Block& block) { transform_outputs(job, block, scratch); });
    }
  }

 private:
  using Transforms = ToomCook<kTile>;
  using Weights = WinogradWeights<kTile, Arithmetic>;
  using Word = typename Arithmetic::Word;
  static constexpr int kSide = Weights::kSide, kPositions = Weights::kPositions;
  static constexpr int kUnitsPitch = round_up(kPositions, kLanes);

  // One register tile keeps the slots smallest. It takes more to repay the setting up of a narrow
  // layer or of narrow vectors, or the fetching of weights that do not stay in the core's own
  // cache.
  int choose_batch() const {
    if (kNarrowVectors || weights_.bytes() > private_cache_bytes() * 2 / 3)
      return round_up(16, kTileRows);
    return std::max(in_pitch_, out_pitch_) <= 16 ? 2 * kTileRows : kTileRows;
  }

  struct Scratch {
    // Slot p + 1 holds the batch's inputs at position p. Their products go into slot p, whose own
    // inputs have just been used and are still in cache.
    Real* slots;
    Real* half;   // One tile between its passes, as [vector][column][row].
    Real* units;  // What a step of a scaled input is worth, as [tile][position].
    Prefetcher* prefetchers;
  };

  Scratch carve(Buffer& buffer) const {
    const size_t half = (kPositions + 1) * slot_, units = half + kPositions * in_pitch_;
    const size_t end = units + batch_ * kUnitsPitch;
    Real* start =
        buffer.reserve<Real>(end + loop_count(batch_) * sizeof(Prefetcher) / sizeof(Real));
    return {start, start + half, start + units, reinterpret_cast<Prefetcher*>(start + end)};
  }

  size_t loop_count(int tiles) const {
    return kPositions * ceil_div(out_pitch_, kTileVectors * kLanes) * ceil_div(tiles, kTileRows);
  }

  [[gnu::noinline]] void transform_inputs(const Rows& source, const Block block,
                                          const Scratch scratch) const {
    const ptrdiff_t pitch = in_pitch_, stride = pitch / Arithmetic::kChannelsPerWord;
    InputWindow<kTile> window(source, block, zeros_.data());
    for (int tile = block.tiles.begin; tile < block.tiles.end; ++tile, window.advance()) {
      Real* const first = scratch.slots + slot_ + place_in_slot(tile, stride);
      if (kNarrowVectors && window.has_every_column()) {
        window.transform_unrolled(first, slot_);
        continue;
      }
      window.transform_columns(scratch.half);
      if constexpr (Weights::kScaled) {
        transform_and_scale_rows(scratch.half, first, scratch.units + tile * kUnitsPitch);
      } else {
        window.transform_rows(scratch.half, first, slot_);
      }
    }
  }

  FASTSR_INLINE void transform_and_scale_rows(Real* half, Real* first, Real* units) const {
    const ptrdiff_t pitch = in_pitch_, slot = slot_;
    Real scales[kPositions + kLanes];
    store(scales + kPositions, Floats{});
    for (int i = 0; i < kSide; ++i) {
      Floats squares[kSide] = {};
      for (ptrdiff_t c = 0; c < pitch; c += kLanes) {
        Real* const row = half + c * kPositions + i * kLanes;
        Transforms::transform_input([&](int j)
                                        FASTSR_INLINE { return load(row + j * kSide * kLanes); },
                                    [&](int j, Floats x) FASTSR_INLINE {
                                      store(row + j * kSide * kLanes, x);
                                      squares[j] += x * x;
                                    });
      }
      store(scales + i * kSide, lane_sums(squares));
    }
    for (int p = 0; p < kPositions; p += kLanes) {
      const Floats scale = Arithmetic::scale_for(load(scales + p));
      store(scales + p, scale);
      store(units + p, 1.0f / scale);
    }
    for (int i = 0; i < kSide; ++i) {
      for (size_t c = 0; c < size_t(pitch); c += kLanes) {
        const Real* const row = opaque(half + c * kPositions + i * kLanes);
        Real* out = opaque(first + i * kSide * slot + c / Arithmetic::kChannelsPerWord);
        unrolled<kSide>([&](int j) FASTSR_INLINE {
          store(out, Arithmetic::encode(load(row + j * kSide * kLanes), scales[i * kSide + j]));
          out += slot;
        });
      }
    }
  }

  // Their products are never read, but stale bits could be subnormal, which is slow on some CPUs.
  void clear_spare_rows(const Scratch& scratch, int tiles) const {
    const int spare = round_up(tiles, kTileRows) - tiles,
              stride = in_pitch_ / Arithmetic::kChannelsPerWord;
    if (!spare) return;
    for (int slot = 1; slot <= kPositions; ++slot) {
      std::fill_n(scratch.slots + slot * slot_ + tiles * stride, spare * stride, 0.0f);
    }
    std::fill_n(scratch.units + tiles * kUnitsPitch, spare * kUnitsPitch, 0.0f);
  }

  // What the batch's outputs will touch, and then the inputs of the next batch.
  void look_ahead(const Job& job, const Tiles<kTile>& tiles, Range batch,
                  const Scratch& scratch) const {
    Lookahead lookahead;
    const size_t bytes = sizeof(Real) * in_pitch_ * job.own.size[kRows] * job.own.size[kColumns];
    if (bytes > private_cache_bytes() / 3) {
      tiles.for_each_block(batch, [&](const Block& block) {
        lookahead.add(job.own, block.rows, block.columns);
        for (int operand : epilogue_.operands)
          lookahead.add(job.values[operand], block.rows, block.columns);
      });
      const Rows& source = job.values[source_];
      tiles.for_each_block({batch.end, batch.end + batch_}, [&](const Block& block) {
        const Range rows{std::max(block.rows.begin - 1, 0),
                         std::min(block.rows.end + 1, source.size[kRows])};
        lookahead.add(source, rows, {block.columns.begin, block.columns.end + 1});
      });
    }
    lookahead.deal({scratch.prefetchers, loop_count(batch.size())},
                   weights_.depth() * Arithmetic::kChannelsPerWord);
  }

  [[gnu::noinline]] void multiply(const Scratch scratch, int tiles) const {
    const ptrdiff_t in_stride = in_pitch_ / Arithmetic::kChannelsPerWord, out_stride = out_pitch_;
    const ptrdiff_t slot = slot_, matrix_size = weights_.matrix(1) - weights_.matrix(0);
    const int depth = weights_.depth();
    const Prefetcher* prefetcher = scratch.prefetchers;
    const Word* matrix = weights_.matrix(0);
    Real* products = scratch.slots;
    for (int position = 0; position < kPositions;
         ++position, matrix += matrix_size, products += slot) {
      const Word* const inputs = reinterpret_cast<const Word*>(products + slot);
      for_each_panel(out_stride, [&](int first, auto vectors) FASTSR_INLINE {
        for (int tile = 0; tile < tiles; tile += kTileRows) {
          RegisterTile<Arithmetic, kTileRows, vectors> sums{};
          const Word* weights = matrix + first * depth;
          const Word* const pixels = opaque(inputs + tile * in_stride);
          Real* const out = products + tile * out_stride + first * kInterleaved;
          if constexpr (kNarrowVectors) {
            sums.multiply_interleaved(pixels, weights, depth);
            Real* const to = opaque(out);
            unrolled<vectors * kTileRows>([&](int i) FASTSR_INLINE {
              store(to + i * kLanes, sums.sums[i % kTileRows][i / kTileRows]);
            });
            continue;
          }
          sums.add(pixels, in_stride, weights, depth, *prefetcher++);
          if constexpr (Weights::kScaled) {
            Real* const to = opaque(out);
            const Real* const units = scratch.units + tile * kUnitsPitch + position;
            Floats weight_units[vectors];
            unrolled<vectors>([&](int v) FASTSR_INLINE {
              weight_units[v] = load(matrix + depth * out_stride + first + v * kLanes);
            });
            sums.for_each([&](auto sum, int row, int c) FASTSR_INLINE {
              store(to + row * out_stride + c,
                    Arithmetic::decode(sum) * units[row * kUnitsPitch] * weight_units[c / kLanes]);
            });
          } else {
            sums.store_rows(out, out_stride);
          }
        }
      });
    }
  }

  [[gnu::noinline]] void transform_outputs(const Job& job, const Block block,
                                           const Scratch scratch) const {
    const ptrdiff_t pitch = out_pitch_, slot = slot_;
    const int height = block.rows.size();
    const bool has_addend = epilogue_.addend != kNone;
    const Rows& addends = has_addend ? job.values[epilogue_.addend] : job.own;
    Real* out[kTile];
    const Real* addend[kTile];
    for (int i = 0; i < height; ++i) {
      out[i] = job.own.at<Real>(block.rows.begin + i, block.columns.begin);
      addend[i] = addends.at<Real>(block.rows.begin + i, block.columns.begin);
    }
    for (int tile = block.tiles.begin, x = 0; tile < block.tiles.end; ++tile, x += kTile) {
      const int width = std::min(kTile, block.columns.size() - x);
      // A whole tile may be unrolled, and then it passes through registers.
      const auto transform = [&](auto whole) FASTSR_INLINE {
        for (ptrdiff_t c = 0; c < pitch; c += kLanes) {
          Floats half[kTile][kSide];
          const Real* in = opaque(scratch.slots + place_in_slot(tile, pitch) + c * kInterleaved);
          repeated<kSide, whole>([&](int j) FASTSR_INLINE {
            Transforms::transform_output([&](int i)
                                             FASTSR_INLINE { return load(in + i * kSide * slot); },
                                         [&](int i, Floats y) FASTSR_INLINE { half[i][j] = y; });
            in = opaque(in + slot);
          });
          const Floats bias = load(&epilogue_.bias[c]), slope = load(&epilogue_.slope[c]);
          repeated<kTile, whole>([&](int i) FASTSR_INLINE {
            if (!whole && i >= height) return;
            Floats row[kTile];
            Transforms::transform_output([&](int j) FASTSR_INLINE { return half[i][j]; },
                                         [&](int j, Floats y)
                                             FASTSR_INLINE { row[j] = leaky(y + bias, slope); });
            const auto along = [&](auto* start, auto visit) FASTSR_INLINE {
              start = opaque(start + x * pitch + c);
              unrolled<kTile>([&](int j) FASTSR_INLINE {
                if (whole || j < width) [[likely]]
                  visit(start + j * pitch, row[j]);
              });
            };
            if (has_addend) along(addend[i], [](const Real* from, Floats& y) { y += load(from); });
            along(out[i], [](Real* to, Floats y) { store(to, y); });
          });
        }
      };
      if (kNarrowVectors && width == kTile && height == kTile) {
        transform(std::bool_constant<kNarrowVectors>{});
      } else {
        transform(std::false_type{});
      }
      const int left = block.columns.begin + x;
      epilogue_.rest.apply(job, block.rows, {left, left + width});
    }
  }

  int source_, in_pitch_, out_pitch_;
  Weights weights_;
  Epilogue epilogue_;
  std::vector<Real> zeros_;
  int batch_;
  ptrdiff_t slot_;  // An odd number of cache lines, so that the slots spread over the cache.
};

}  // namespace fastsr::cpu::FASTSR_ISA
