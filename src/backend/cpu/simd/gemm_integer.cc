#include "backend/cpu/simd/gemm.h"
#include "backend/cpu/simd/multiplier.h"

namespace triga::cpu::simd::TRIGA_SIMD::TRIGA_VARIANT {
namespace {

struct IntegerArithmetic : Multiplier {
  using Sum = I32;

  static constexpr int kRightBytes = kGroup * kLanes;

  template <int M, int V>
  static TRIGA_INLINE void correct(F32 (&x)[M][V], const Gemm& job, const GemmRun& run, int first,
                                   int column) {
    correct_sums(x, job, run, first, column);
  }
};

}  // namespace

// A dot product costs as much as a float step. A product of 16-bit pairs takes two operations.
constinit const ProductKernel kIntegerProduct = {
    .run = gemm<BroadcastTiles<IntegerArithmetic>>,
    .tile_pixels = kTilePixels,
    .tile_vectors = kTileVectors,
    .group = Multiplier::kGroup,
    .max_depth_split = kMaxDepthSplit,
    .cycles_per_step = TRIGA_HAS_DOT_PRODUCT ? 0.58 : 1.15,
    .load_bound_penalty = 1.3,
    .latency_cycles = 4,
    .takes_remainders = Multiplier::kOperand == Encoding::kU8,
};

}  // namespace triga::cpu::simd::TRIGA_SIMD::TRIGA_VARIANT
