#pragma once

#include "backend/cpu/simd/target.h"

// The kernels that only NEON has. The products that are scheduled for in-order cores take the same
// packed weights as kFloatProduct and kIntegerProduct, and give the same bits.
//
// The costs of products are estimates from a pipeline model of each core (docs/arm.md), not
// measurements. They count a cycle for every two vector instructions, like the costs of all other
// kernels, though only the Cortex-A76 issues that many.
namespace triga::cpu::simd::TRIGA_SIMD {

extern const ProductKernel kFloatProductOnA53;
extern const ProductKernel kFloatProductOnA55;
void depthwise_on_neon(const Depthwise& job);
void map_on_neon(const Map& job);
void depthwise_paired(const PairedDepthwise& job);

namespace TRIGA_VARIANT {
extern const ProductKernel kInOrderIntegerProduct;
extern const ProductKernel kI8mmProduct;
extern const NarrowKernel kFloat16Product;
extern const NarrowKernel kInOrderFloat16Product;
void depthwise_float16(const Depthwise& job);
void activate_float16(const Map& job);
void depthwise_row_pairs(const PairedDepthwise& job);
}  // namespace TRIGA_VARIANT

}  // namespace triga::cpu::simd::TRIGA_SIMD
