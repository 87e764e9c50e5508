#include "backend/cpu/simd/gemm.h"
#include "backend/cpu/simd/multiplier.h"

// The products of x86 that take two 16-bit values in each lane.
#if defined(__x86_64__)
namespace triga::cpu::simd::TRIGA_SIMD::TRIGA_VARIANT {
namespace {

struct Pairs {
  static constexpr int kRightBytes = kVectorBytes;

  static TRIGA_INLINE I32 left(I32 bits) { return bits; }
  static TRIGA_INLINE I32 right(const std::byte* from) { return load<I32>(from); }
};

struct Int16Arithmetic : Pairs {
  using Sum = I32;

  static TRIGA_INLINE I32 add(I32 sum, I32 a, I32 b) {
#if defined(__AVX512VNNI__)
    asm("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
#elif defined(__AVXVNNI__)
    asm("%{vex%} vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
#else
    return Multiplier::add(sum, Multiplier::left(a), Multiplier::left(b));
#endif
  }

  template <int M, int V>
  static TRIGA_INLINE void correct(F32 (&x)[M][V], const Gemm& job, const GemmRun& run, int first,
                                   int column) {
    rescale_sums(x, job, run.terms + first, column);
  }
};

/// Layers with few columns stay in floats, so these tiles never split the depth.
template <typename Arithmetic>
struct WideTiles : BroadcastTiles<Arithmetic> {
  static constexpr int kDepthSplit = 1;
};

template <typename Arithmetic>
constexpr ProductKernel product_of(double cycles_per_step) {
  return {.run = gemm<WideTiles<Arithmetic>>,
          .tile_pixels = kTilePixels,
          .tile_vectors = kTileVectors,
          .group = 2,
          .max_depth_split = 1,
          .cycles_per_step = cycles_per_step,
          .load_bound_penalty = 1.3,
          .latency_cycles = 4};
}

#if defined(__AVX512VNNI__)
struct BFloat16Arithmetic : Pairs {
  using Sum = F32;

  static TRIGA_INLINE F32 add(F32 sum, I32 a, I32 b) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
  }

  template <typename Tile>
  static TRIGA_INLINE void correct(Tile& /*x*/, const Gemm&, const GemmRun&, int, int) {}
};
#endif

}  // namespace

// Without a dot product a step is two operations, which most cores spread over three ports.
constinit const NarrowKernel kInt16Product =
    narrow_kernel<Encoding::kI16>(product_of<Int16Arithmetic>(TRIGA_HAS_DOT_PRODUCT ? 0.58 : 0.8));

#if defined(__AVX512VNNI__)
constinit const NarrowKernel kBFloat16Product =
    narrow_kernel<Encoding::kBF16>(product_of<BFloat16Arithmetic>(0.58));
#endif

}  // namespace triga::cpu::simd::TRIGA_SIMD::TRIGA_VARIANT
#endif
