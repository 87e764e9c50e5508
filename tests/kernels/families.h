#pragma once

#include "kernels/harness/checker.h"

// The suite's cases. Each function is called once for float32, int8, uint8 and int16.
namespace triga::testing {

using Id = Net::Id;
using ir::Activation;
using ir::OpKind;

void convolution_cases(Cases& cases);
void depthwise_cases(Cases& cases);
void transpose_conv_cases(Cases& cases);
void product_cases(Cases& cases);
void pool_cases(Cases& cases);
void resize_cases(Cases& cases);
void elementwise_cases(Cases& cases);
void reduction_cases(Cases& cases);
void movement_cases(Cases& cases);
void edge_cases(Cases& cases);
void audio_cases(Cases& cases);
void block_cases(Cases& cases);
void transformer_cases(Cases& cases);
/// The transformer cases in float32 whose operators the passes make.
void fused_cases(Cases& cases);
void chain_cases(Cases& cases);
/// Only in float32.
void narrow_cases(Cases& cases);
/// A part of those.
void narrow_attention_cases(Cases& cases, Precision precision);

/// A number of channels below, at or above the width of some vector or tile.
inline int any_channels(Net& net) {
  return net.one_of({1, 2, 3, 4, 5, 7, 8, 9, 12, 15, 16, 17, 24, 31, 32, 33, 40, 48, 63, 64, 65});
}

/// A small image, now and then in a batch.
inline Id any_image(Net& net, int channels, int least = 1, int most = 12) {
  return net.input(
      {net.one_of({1, 1, 1, 2, 3}), net.between(least, most), net.between(least, most), channels});
}

inline Padding any_padding(Net& net) { return net.one_of({Padding::kSame, Padding::kValid}); }

}  // namespace triga::testing
