#include "backend/cpu/simd/gemm.h"

namespace triga::cpu::simd::TRIGA_SIMD {
namespace {

struct FloatArithmetic {
  using Sum = F32;
  static constexpr int kRightBytes = kVectorBytes;

  static TRIGA_INLINE F32 left(I32 bits) { return bit_cast<F32>(bits); }
  static TRIGA_INLINE F32 right(const std::byte* from) { return load(from); }

  static TRIGA_INLINE F32 add(F32 sum, F32 a, F32 b) { return fma(a, b, sum); }

  template <typename Tile>
  static TRIGA_INLINE void correct(Tile& /*x*/, const Gemm&, const GemmRun&, int, int) {}
};

}  // namespace

// A core that issues two multiply-adds a cycle, each of latency 4, would take 0.5 at best.
constinit const ProductKernel kFloatProduct = {
    .run = gemm<BroadcastTiles<FloatArithmetic>>,
    .tile_pixels = kTilePixels,
    .tile_vectors = kTileVectors,
    .group = 1,
    .max_depth_split = kMaxDepthSplit,
    .cycles_per_step = 0.58,
    .load_bound_penalty = 1.3,
    .latency_cycles = 4,
};

}  // namespace triga::cpu::simd::TRIGA_SIMD
