#include "backend/cpu/simd/multiplier.h"
#include "backend/cpu/simd/tables.h"

// The table of kernels, which is compiled once for each variant. A name means the variant's own
// kernel if it has one, and else its instruction set's.
namespace triga::cpu::simd::TRIGA_SIMD::TRIGA_VARIANT {
namespace {

void quantize_operand(const QuantizeRows& job) { quantize_rows(job, Multiplier::kOperand); }

}  // namespace

constinit const Kernels kKernels = {
    .lanes = kLanes,
    .operand = Multiplier::kOperand,
    .gemm_float = kFloatProduct,
    .gemm_integer = kIntegerProduct,
    .gemm_outliers = TRIGA_HAS_OUTLIER_PRODUCT ? &kOutlierProduct : nullptr,
    .integer_winograd = TRIGA_HAS_INTEGER_WINOGRAD ? &kIntegerWinograd : nullptr,
    .gemm_blocks = gemm_blocks,
    .gemm_sparse = gemm_sparse,
    .depthwise = depthwise,
    .depthwise_bytes = TRIGA_HAS_DOT_PRODUCT ? depthwise_bytes : nullptr,
    .map = map,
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

}  // namespace triga::cpu::simd::TRIGA_SIMD::TRIGA_VARIANT
