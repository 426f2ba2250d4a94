// 3x3 convolution by Winograd's F(m x m, 3 x 3): 36 products for 16 outputs or 64 for 36, where the
// definition takes 9 for each.
//
// A task takes a few tiles through all three phases in its own scratch: transform the inputs,
// multiply at each position, transform the products back.
#pragma once

#include "cpu/kernels/span_kernel.h"
#include "cpu/kernels/winograd_weights.h"

namespace fastsr::cpu::FASTSR_ISA {

inline const int GROUPS = getenv("GROUPS_") ? atoi(getenv("GROUPS_")) : 0;
inline const int PF = getenv("PF") ? atoi(getenv("PF")) : 0;

template <int kTile, class Arithmetic>
class WinogradConv : public Kernel {
 public:
  WinogradConv(const Plan& plan, const Stage& stage, Buffer& packed)
      : source_(stage.sources[0]),
        in_pitch_(round_up(plan.channels(source_), kLanes)),
        out_pitch_(round_up(stage.channels, kLanes)),
        weights_({plan, stage}, stage.channels, packed),
        epilogue_(plan, stage),
        batch_(kTileRows * (GROUPS                       ? GROUPS
                            : weights_.bytes() > 700'000 ? 2
                                                         : 1)),
        slot_((batch_ * std::max(in_pitch_, out_pitch_)) | (kCacheLine / sizeof(float))) {}

  int row_step() const override { return kTile; }

  int task_count(const Job& job, int) const override {
    const int batches = ceil_div(tile_count(job), batch_);
    const double cycles = 1.0 * batch_ * weights_.bytes() / sizeof(Floats) / 2;
    return std::clamp<double>(batches * cycles / kTaskCycles, 1, batches);
  }

  void run(const Job& job, int task, int task_count, Buffer& buffer) const override {
    const int tiles = tile_count(job);
    const Range groups = split({0, ceil_div(tiles, kTileRows)}, task, task_count);
    const Scratch scratch = carve(buffer);
    const int end = std::min(groups.end * kTileRows, tiles);
    for (int first = groups.begin * kTileRows; first < end; first += batch_) {
      const int count = std::min(batch_, end - first);
      // Spare rows of the register tile repeat the last tile, so that they hold tame numbers.
      for (int i = 0; i < round_up(count, kTileRows); ++i) {
        transform_input(job.values[source_], corner(job, first + std::min(i, count - 1)), scratch,
                        i);
      }
      for_positions(scratch, count);
      for (int i = 0; i < count; ++i) transform_output(job, corner(job, first + i), scratch, i);
    }
  }

 private:
  using Transforms = ToomCook<kTile>;
  using Weights = WinogradWeights<kTile, Arithmetic>;
  using Word = typename Arithmetic::Word;
  static constexpr int kSide = Weights::kSide, kPositions = Weights::kPositions;

  // Slot p + 1 holds the batch's inputs at position p. Their products go into slot p, whose own
  // inputs have just been used and are still in cache.
  struct Scratch {
    float *slots, *patch, *half, *line, *units;
  };

  struct Corner {
    int y, x;
  };

  Scratch carve(Buffer& buffer) const {
    const size_t slots = (kPositions + 1) * slot_, patch = kPositions * in_pitch_;
    const size_t line = kSide * in_pitch_;
    float* start = buffer.reserve<float>(slots + 2 * patch + line + batch_ * kPositions);
    float* half = start + slots + patch;
    return {start, start + slots, half, half + patch, half + patch + line};
  }

  static int tiles_across(const Job& job) { return ceil_div(job.own.columns.size(), kTile); }

  static int tile_count(const Job& job) {
    return tiles_across(job) * ceil_div(job.rows.size(), kTile);
  }

  static Corner corner(const Job& job, int tile) {
    const int across = tiles_across(job);
    return {job.rows.begin + tile / across * kTile, job.own.columns.begin + tile % across * kTile};
  }

  // The rows of a tile's inputs: in place, or copied into `patch` with zeros for what is not held.
  // That is the padding, or pixels that only feed outputs past the end of the strip.
  FASTSR_INLINE static void find_patch(const Rows& source, Corner corner, float* patch,
                                       const float* (&rows)[kSide]) {
    const Range columns{corner.x - 1, corner.x - 1 + kSide};
    const Range held{std::max(columns.begin, source.columns.begin),
                     std::min(columns.end, source.columns.end)};
    const int pitch = source.pitch;
    for (int i = 0; i < kSide; ++i, patch += kSide * pitch) {
      const int y = corner.y - 1 + i;
      const bool has_row = 0 <= y && y < source.size[kRows];
      if (has_row && held.size() == kSide) {
        rows[i] = source.at(y, columns.begin);
        continue;
      }
      const int begin = (held.begin - columns.begin) * pitch;
      const int end = has_row ? begin + held.size() * pitch : 0;
      const float* in = has_row ? source.at(y, held.begin) : nullptr;
      for (int k = 0; k < kSide * pitch; k += kLanes) {
        store(patch + k, begin <= k && k < end ? load(in + k - begin) : Floats{});
      }
      rows[i] = patch;
    }
  }

  [[gnu::noinline]] void transform_input(const Rows& source, Corner corner, const Scratch scratch,
                                         int tile) const {
    const float* rows[kSide];
    find_patch(source, corner, scratch.patch, rows);
    const ptrdiff_t pitch = in_pitch_, slot = slot_;
    // Down the columns. A column's results lie together, which keeps their addresses constant.
    for (ptrdiff_t k = 0; k < kSide * pitch; k += kLanes) {
      Transforms::transform_input(
          [&](int i) FASTSR_INLINE { return load(rows[i] + k); },
          [&](int i, Floats x) FASTSR_INLINE { store(scratch.half + k * kSide + i * kLanes, x); });
    }
    for (int i = 0; i < kSide; ++i) {
      float* const encoded =
          scratch.slots + (i * kSide + 1) * slot + tile * pitch / Arithmetic::kChannelsPerWord;
      float* const out = Weights::kScaled ? scratch.line : encoded;
      const ptrdiff_t stride = Weights::kScaled ? pitch : slot;
      for (ptrdiff_t c = 0; c < pitch; c += kLanes) {
        const float* in = scratch.half + c * kSide + i * kLanes;
        Transforms::transform_input(
            [&](int j) FASTSR_INLINE { return load(in + j * pitch * kSide); },
            [&](int j, Floats x) FASTSR_INLINE { store(out + j * stride + c, x); });
      }
      if constexpr (Weights::kScaled) {
        Arithmetic::template encode_pixels<kSide>(out, pitch, reinterpret_cast<Word*>(encoded),
                                                  slot,
                                                  scratch.units + tile * kPositions + i * kSide);
      }
    }
  }

  [[gnu::noinline]] void for_positions(const Scratch scratch, int tiles) const {
    const ptrdiff_t in_stride = in_pitch_ / Arithmetic::kChannelsPerWord, out_stride = out_pitch_;
    const int depth = weights_.depth();
    for (int position = 0; position < kPositions; ++position) {
      float* const products = scratch.slots + position * slot_;
      const Word* const inputs = reinterpret_cast<const Word*>(products + slot_);
      for_each_panel(out_pitch_, [&](int first, auto vectors) FASTSR_INLINE {
        for (int tile = 0; tile < tiles; tile += kTileRows) {
          RegisterTile<Arithmetic, kTileRows, vectors> sums{};
          const Word* weights = weights_.matrix(position) + first * depth;
          sums.add(inputs + tile * in_stride, in_stride, weights, depth);
          float* const out = products + tile * out_stride + first;
          const float* const units = scratch.units + tile * kPositions + position;
          const Word* const weight_units = weights_.units(position) + first;
          sums.for_each([&](auto sum, int row, int c) FASTSR_INLINE {
            if constexpr (Weights::kScaled) {
              store(out + row * out_stride + c,
                    Arithmetic::decode(sum) * units[row * kPositions] * load(weight_units + c));
            } else {
              store(out + row * out_stride + c, sum);
            }
          });
        }
      });
    }
  }

  [[gnu::noinline]] void transform_output(const Job& job, Corner corner, const Scratch scratch,
                                          int tile) const {
    const Range rows{corner.y, std::min(corner.y + kTile, job.rows.end)};
    const Range columns{corner.x, std::min(corner.x + kTile, job.own.columns.end)};
    const ptrdiff_t pitch = out_pitch_, slot = slot_;
    const int width = columns.size();
    float* out[kTile];
    for (int i = 0; i < rows.size(); ++i) out[i] = job.own.at(rows.begin + i, columns.begin);
    for (ptrdiff_t c = 0; c < pitch; c += kLanes) {
      Floats half[kTile][kSide];
      for (int j = 0; j < kSide; ++j) {
        const float* in = scratch.slots + j * slot + tile * pitch + c;
        Transforms::transform_output([&](int i)
                                         FASTSR_INLINE { return load(in + i * kSide * slot); },
                                     [&](int i, Floats x) FASTSR_INLINE { half[i][j] = x; });
      }
      const Floats bias = load(&epilogue_.bias[c]), slope = load(&epilogue_.slope[c]);
      for (int i = 0; i < rows.size(); ++i) {
        Transforms::transform_output([&](int j) FASTSR_INLINE { return half[i][j]; },
                                     [&](int j, Floats x) FASTSR_INLINE {
                                       if (j < width)
                                         store(out[i] + j * pitch + c, leaky(x + bias, slope));
                                     });
      }
    }
    epilogue_.rest.apply(job, rows, columns);
  }

  int source_, in_pitch_, out_pitch_;
  Weights weights_;
  Epilogue epilogue_;
  int batch_;
  ptrdiff_t slot_;  // An odd number of cache lines, so that the slots spread over the cache.
};

}  // namespace fastsr::cpu::FASTSR_ISA
