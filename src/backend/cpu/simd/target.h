#pragma once

#include "backend/cpu/simd/kernels.h"
#include "base/simd.h"

// The sources of this folder are compiled once per instruction set: see base/simd.h.
//
// A set has variants, with and without a dot-product extension. Only the few sources that it
// changes are compiled again (CMakeLists.txt lists them), and their code is in the inner namespace
// TRIGA_VARIANT.

namespace triga::cpu::simd::TRIGA_SIMD {

using triga::TRIGA_SIMD::bit_cast, triga::TRIGA_SIMD::load, triga::TRIGA_SIMD::store;
using triga::TRIGA_SIMD::F32, triga::TRIGA_SIMD::kLineBytes, triga::TRIGA_SIMD::kVectorBytes;

inline constexpr int kLanes = kVectorBytes / sizeof(float);

#if defined(__AVX512VNNI__) || defined(__AVXVNNI__) || defined(__ARM_FEATURE_DOTPROD)
#define TRIGA_HAS_DOT_PRODUCT 1
#else
#define TRIGA_HAS_DOT_PRODUCT 0
#endif

// What x86 does for 8-bit products while it has no dot product.
#if defined(__x86_64__) && !TRIGA_HAS_DOT_PRODUCT
#define TRIGA_HAS_INTEGER_WINOGRAD 1
#else
#define TRIGA_HAS_INTEGER_WINOGRAD 0
#endif
#if defined(__AVX2__) && !defined(__AVX512F__) && !TRIGA_HAS_DOT_PRODUCT
#define TRIGA_HAS_OUTLIER_PRODUCT 1
#else
#define TRIGA_HAS_OUTLIER_PRODUCT 0
#endif

// The largest tile whose sums, weights and one broadcast fit in 32 or in 16 registers.
#if defined(__AVX512F__) || defined(__aarch64__)
inline constexpr int kTilePixels = 8;
inline constexpr int kTileVectors = 3;
#else
inline constexpr int kTilePixels = 6;
inline constexpr int kTileVectors = 2;
#endif

// Only vectors of 16 lanes are often left half empty.
inline constexpr int kMaxDepthSplit = kLanes == 16 ? 4 : 1;

/// An integer known at compile time, to hand to a generic lambda.
template <int N>
struct Int {
  constexpr operator int() const { return N; }
};

/// Calls `body(Int<value>{})`, for a value in [1, Max].
template <int Max, typename Body>
TRIGA_INLINE void with_constant(int value, const Body& body) {
  if constexpr (Max > 1) {
    if (value < Max) return with_constant<Max - 1>(value, body);
  }
  body(Int<Max>{});
}

/// Calls `body(Int<0>{})` to `body(Int<Count - 1>{})`, for an index that must be a constant.
template <int Count, typename Body>
TRIGA_INLINE void for_constants(const Body& body) {
  if constexpr (Count > 0) {
    for_constants<Count - 1>(body);
    body(Int<Count - 1>{});
  }
}

constexpr int smaller(int a, int b) { return a < b ? a : b; }
constexpr int larger(int a, int b) { return a > b ? a : b; }

void gemm_sparse(const SparseGemm& job);
void depthwise(const Depthwise& job);
void map(const Map& job);
/// False for a job that it has no loop for.
bool map_floats(const Map& job);
void lookup(const Lookup& job);
/// Takes one instruction for each 128 entries on a processor that has VBMI.
void lookup_with_vbmi(const Lookup& job);
void recode(const std::byte* from, Format from_format, std::byte* to, Format to_format, int count);
extern const AttentionKernels kAttention;
void normalize(const Normalize& job);
void rotate(const Rotate& job);
void pool(const Pool& job);
void pool_with_taps(const IndexedPool& job);
bool unpool(const IndexedPool& job);
void fourier(const Fourier& job);
void integer_lstm_step(const IntegerLstmStep& job);
void wide_dots(const WideDots& job);
void magnitudes(const float* complex, float* to, int count);
void resize(const Resize& job);
void reduce_channels(const Reduce& job);
void reduce_pixels(const Reduce& job);
void softmax(const Softmax& job);
Rounding choose_rounding(const std::byte* floats, int count, bool asymmetric);
void quantize_rows(const QuantizeRows& job, Encoding encoding);
template <Encoding E>
void narrow_rows(const NarrowRows& job);
template <Encoding E>
void narrow_columns(const NarrowColumns& job);
template <>
void narrow_columns<Encoding::kF16>(const NarrowColumns& job);
extern const ArrayKernels kArrays;
extern const Winograd kWinograd[];
extern const IntegerWinogradKernel kIntegerWinograd;
extern const ProductKernel kOutlierProduct;
extern const ProductKernel kFloatProduct;

template <Encoding E>
constexpr NarrowKernel narrow_kernel(const ProductKernel& product) {
  return {product, E, narrow_rows<E>, narrow_columns<E>};
}

namespace TRIGA_VARIANT {
extern const ProductKernel kIntegerProduct;
extern const NarrowKernel kInt16Product;
extern const NarrowKernel kBFloat16Product;
void gemm_blocks(const BlockGemm& job);
void depthwise_bytes(const ByteDepthwise& job);
}  // namespace TRIGA_VARIANT

}  // namespace triga::cpu::simd::TRIGA_SIMD
