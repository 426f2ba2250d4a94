// Winograd's last phase: from slots to rows of pixels, through the epilogue.
#pragma once

#include "cpu/kernels/steps.h"
#include "cpu/kernels/tiles.h"
#include "cpu/kernels/toom_cook.h"

namespace fastsr::cpu::FASTSR_ISA {

// It goes along the rows and then down the columns.
template <class Arithmetic>
class TileOutputs {
 public:
  static void transform(const Job& job, const Block& block, const Epilogue& epilogue,
                        Slots<Arithmetic> slots, Arithmetic arithmetic) {
    constexpr std::array kVariants{transform_block<false, false>, transform_block<false, true>,
                                   transform_block<true, false>, transform_block<true, true>};
    kVariants[2 * epilogue.is_leaky + (epilogue.addend != kNone)](job, block, epilogue, slots,
                                                                  arithmetic);
  }

 private:
  static constexpr int kTile = Arithmetic::kTile, kSide = kTile + 2;
  static constexpr ptrdiff_t kSlot = Slots<Arithmetic>::kSlot;

  template <bool kLeaky, bool kAdds>
  [[gnu::noinline]] static void transform_block(const Job& job, const Block block,
                                                const Epilogue& epilogue,
                                                const Slots<Arithmetic> slots,
                                                const Arithmetic arithmetic) {
    const ptrdiff_t pitch = job.own.pitch;
    const Real *const bias = epilogue.bias.data(), *const slope = epilogue.slope.data();
    // Rows past the end fall on the last, whose own results are stored after theirs.
    char* out[kTile];
    const char* addend[kTile];
    unrolled<kTile>([&](int i) FASTSR_INLINE {
      const int y = std::min(block.rows.begin + i, block.rows.end - 1), x = block.columns.begin;
      out[i] = reinterpret_cast<char*>(job.own.at<Real>(y, x));
      if (kAdds) addend[i] = reinterpret_cast<char*>(job.values[epilogue.addend].at<Real>(y, x));
    });
    for (int tile = block.tiles.begin, x = 0; tile < block.tiles.end; ++tile, x += kTile) {
      const int width = std::min(kTile, block.columns.size() - x);
      const auto* products = slots.products(tile);
      for (ptrdiff_t c = 0; c < pitch; products += slots.past(c), c += kLanes) {
        Floats half[kTile][kSide];
        Real* const columns = opaque(reinterpret_cast<Real*>(half));
        const Floats biases = load(bias + c), slopes = load(slope + c);
        constexpr bool kBiasOnce = ToomCook<kTile>::kHasOne;
        transform_rows(arithmetic, opaque(products), tile, c, columns);
        const Real* column = columns;
        size_t bytes = (x * pitch + c) * sizeof(Real);
        const auto next = [&](int) FASTSR_INLINE {
          Floats operands[kSide], pixels[kTile];
          load_next(column, operands);
          if (kBiasOnce) operands[1] += biases;
          ToomCook<kTile>::transform_output([&](int i) FASTSR_INLINE { return operands[i]; },
                                            [&](int i, Floats y) FASTSR_INLINE {
                                              if (!kBiasOnce) y += biases;
                                              pixels[i] = kLeaky ? leaky(y, slopes) : y;
                                            });
          unrolled<kTile>([&](int k) FASTSR_INLINE {
            const int i = kTile - 1 - k;
            store(out[i] + bytes, kAdds ? pixels[i] + load(addend[i] + bytes) : pixels[i]);
          });
          bytes = opaque(bytes + pitch * sizeof(Real));
        };
        if (kNarrowVectors && width == kTile) {
          unrolled<kTile>(next);
        } else {
          for (int j = 0; j < width; ++j) next(j);
        }
      }
      const int left = block.columns.begin + x;
      epilogue.rest.apply(job, block.rows, {left, left + width});
    }
  }

  // Into [column][row].
  FASTSR_INLINE static void transform_rows(const Arithmetic& arithmetic, const auto* products,
                                           int tile, int channel, Real* half) {
    repeated<kSide / kAdjacent, kNarrowVectors>([&](int turn) FASTSR_INLINE {
      const int first = turn * kAdjacent;
      Floats rows[kTile][kAdjacent];
      unrolled<kAdjacent>([&](int i) FASTSR_INLINE {
        ToomCook<kTile>::transform_output(
            [&](int j) FASTSR_INLINE {
              const ptrdiff_t position = ptrdiff_t{first + i} * kSide + j;
              return arithmetic.load_products(products + position * kSlot, tile, position, channel);
            },
            [&](int j, Floats y) FASTSR_INLINE { rows[j][i] = y; });
      });
      unrolled<kTile * kAdjacent>([&](int k) FASTSR_INLINE {
        const int j = k / kAdjacent, i = k % kAdjacent;
        store(half + (j * kSide + first + i) * kLanes, rows[j][i]);
      });
    });
  }
};

}  // namespace fastsr::cpu::FASTSR_ISA
