#include "backend/cpu/simd/multiplier.h"
#include "backend/cpu/simd/tables.h"

#if defined(__aarch64__)
#include "backend/cpu/simd/neon/kernels.h"
#endif

// The table of kernels, which is compiled once for each variant. A name means the variant's own
// kernel if it has one, and else its instruction set's.
namespace triga::cpu::simd::TRIGA_SIMD::TRIGA_VARIANT {
namespace {

void quantize_operand(const QuantizeRows& job) { quantize_rows(job, Multiplier::kOperand); }

template <const ProductKernel& Floats, const ProductKernel& Integers,
          const NarrowKernel* Halves = nullptr>
constexpr Kernels kTable = {
    .lanes = kLanes,
    .operand = Multiplier::kOperand,
    .gemm_float = Floats,
    .gemm_integer = Integers,
    .gemm_outliers = TRIGA_HAS_OUTLIER_PRODUCT ? &kOutlierProduct : nullptr,
#if defined(__x86_64__)
    .gemm_int16 = &kInt16Product,
#endif
#if defined(__AVX512VNNI__) || defined(__ARM_FEATURE_DOTPROD)
    .gemm_bfloat16 = &kBFloat16Product,
#endif
    .gemm_float16 = Halves,
    .integer_winograd = TRIGA_HAS_INTEGER_WINOGRAD ? &kIntegerWinograd : nullptr,
    .gemm_blocks = gemm_blocks,
    .gemm_sparse = gemm_sparse,
#if defined(__aarch64__)
    .depthwise_paired = depthwise_paired,
    .depthwise_row_pairs = TRIGA_HAS_DOT_PRODUCT ? depthwise_row_pairs : nullptr,
    .depthwise = depthwise_on_neon,
    .depthwise_float16 = TRIGA_HAS_DOT_PRODUCT ? depthwise_float16 : nullptr,
    .activate_float16 = TRIGA_HAS_DOT_PRODUCT ? activate_float16 : nullptr,
#else
    .depthwise = depthwise,
#endif
    .depthwise_bytes = TRIGA_HAS_DOT_PRODUCT ? depthwise_bytes : nullptr,
#if defined(__aarch64__)
    .adds_bytes = true,
    .map = map_on_neon,
#else
    .map = map,
#endif
    .arrays = &kArrays,
#if defined(__AVX512VNNI__)
    .lookup = lookup_with_vbmi,
#else
    .lookup = lookup,
#endif
    .recode = recode,
    .attention = kAttention,
    .normalize = normalize,
    .rotate = rotate,
    .pool = pool,
    .pool_with_taps = pool_with_taps,
    .unpool = unpool,
    .resize = resize,
    .fourier = fourier,
    .integer_lstm_step = integer_lstm_step,
    .wide_dots = wide_dots,
    .magnitudes = magnitudes,
    .reduce_channels = reduce_channels,
    .reduce_pixels = reduce_pixels,
    .softmax = softmax,
    .choose_rounding = choose_rounding,
    .quantize_rows = quantize_operand,
    .winograd = kWinograd,
};

}  // namespace

#if defined(__aarch64__) && TRIGA_HAS_DOT_PRODUCT
constinit const Kernels kKernels = kTable<kFloatProduct, kIntegerProduct, &kFloat16Product>;
constinit const Kernels kInOrderKernels =
    kTable<kFloatProductOnA55, kInOrderIntegerProduct, &kInOrderFloat16Product>;
constinit const Kernels kI8mmKernels = kTable<kFloatProduct, kI8mmProduct, &kFloat16Product>;
#else
constinit const Kernels kKernels = kTable<kFloatProduct, kIntegerProduct>;
#if defined(__aarch64__)
constinit const Kernels kInOrderKernels = kTable<kFloatProductOnA53, kInOrderIntegerProduct>;
#endif
#endif

}  // namespace triga::cpu::simd::TRIGA_SIMD::TRIGA_VARIANT
