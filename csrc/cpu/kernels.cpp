// Compiled once for each instruction set, into a namespace of its own.
#include "cpu/kernels/direct.h"
#include "cpu/kernels/gathers.h"
#include "cpu/kernels/plain.h"
#include "cpu/kernels/transfer.h"
#include "cpu/kernels/winograd.h"

#ifdef FASTSR_HAS_INT16_PAIRS
#include "cpu/kernels/int16.h"
#endif

namespace fastsr::cpu::FASTSR_ISA {
namespace {

#ifdef FASTSR_HAS_INT16_PAIRS
template <int kTile>
using Fast = Int16<kTile>;
#else
template <int kTile>
using Fast = Plain<kTile>;
#endif
constexpr bool kHasFast = !std::is_same_v<Fast<4>, Plain<4>>;

// In float16 the larger tile leaves photographs under 50 dB.
constexpr int kLargestTile = kIsHalf ? 4 : 6;

// By estimated cycles, at two vector multiply-adds a cycle.
Method choose_method(const Plan& plan, int value, Size size, bool allow_fast) {
  const Stage& stage = plan.stages[value - 1];
  constexpr Window kPadded3{3, 1, 1, 1};
  if (stage.head != Stage::kConv || stage.mirrored ||
      stage.window != std::array{kPadded3, kPadded3}) {
    return {};
  }
  const Filters filters(plan, stage);
  const double in_vectors = ceil_div(filters.inputs(), kLanes);
  const double out_vectors = ceil_div(stage.channels, kLanes);
  Method best;
  double least = DirectConv::cycles_per_pixel(filters, stage.channels) * size[0] * size[1];
  for (const Method method : {Method{4, false}, {6, false}, {4, true}, {6, true}}) {
    if (method.fast && !(allow_fast && kHasFast)) continue;
    if (method.tile > kLargestTile) continue;

    const int64_t tiles = int64_t{ceil_div(size[0], method.tile)} * ceil_div(size[1], method.tile);
    const Costs costs = method.fast ? Fast<4>::kCosts : Plain<4>::kCosts;
    const double multiply = costs.product * filters.inputs() * out_vectors;
    const double transform = costs.input * in_vectors + costs.output * out_vectors;
    constexpr int kTilesToFetchWeights = 6;
    const double cycles =
        (method.tile + 2) * (method.tile + 2) *
        (round_up(tiles, kTileRows) * (multiply + transform) + kTilesToFetchWeights * multiply);
    if (cycles < least) best = method, least = cycles;
  }
  return best;
}

template <template <int> class Arithmetic>
std::unique_ptr<Kernel> make_winograd(const Plan& plan, const Stage& stage, int tile,
                                      Buffer& packed) {
  if (tile == 4) return std::make_unique<WinogradConv<Arithmetic<4>>>(plan, stage, packed);
  return std::make_unique<WinogradConv<Arithmetic<kLargestTile>>>(plan, stage, packed);
}

std::unique_ptr<Kernel> make_stage(const Plan& plan, int value, Method method, PackedWeights& all) {
  const Stage& stage = plan.stages[value - 1];
  if (stage.head != Stage::kConv) return std::make_unique<Gather>(plan, stage);
  Buffer& packed = all[{stage.weight, stage.groups, method}];
  if (!method.tile) return std::make_unique<DirectConv>(plan, stage, packed);
  return (method.fast ? make_winograd<Fast> : make_winograd<Plain>)(plan, stage, method.tile,
                                                                    packed);
}

std::unique_ptr<Kernel> make_load(const Plan& plan) {
  return std::make_unique<Load>(plan.input_channels);
}

std::unique_ptr<Kernel> make_store(const Plan& plan) {
  return std::make_unique<Store>(plan.channels(plan.last_value()), plan.shuffle);
}

}  // namespace

// Constant, so that no code of this instruction set runs when the library loads.
extern constinit const Isa kIsa{kLanes,     sizeof(Real), kHasFast,  choose_method,
                                make_stage, make_load,    make_store};

}  // namespace fastsr::cpu::FASTSR_ISA
