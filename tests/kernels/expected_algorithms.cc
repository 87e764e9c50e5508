#include "kernels/expected_algorithms.h"

#include <fnmatch.h>

#include <algorithm>
#include <cctype>
#include <sstream>

// A backend that offers nothing is never wrong, so a fast path could be lost unseen. This table
// says which must be there. Each test of the suite prints the algorithms that it met.
namespace triga::testing {
namespace {

struct Expected {
  /// Shell patterns.
  const char* subjects;
  const char* tests;
  /// Each is the name of an algorithm, or of one stage of a chain.
  const char* algorithms;
};

constexpr Expected kExpected[] = {
    {"cpu_*", "convolution_*", "gemm general_gemm"},
    {"cpu_*", "convolution_float32", "winograd2x2 winograd4x4 winograd1x2 sparse20 round"},
    {"cpu_avx2", "convolution_*int8", "winograd_int16"},
    {"cpu_*", "depthwise_float32", "depthwise repeat"},
    {"cpu_*_vnni", "depthwise_*int8", "depthwise8"},
    {"cpu_neon*", "depthwise_int8", "depthwise8pairs"},
    {"cpu_*", "transpose_conv_*", "gemm spread general_gemm"},
    {"cpu_*", "product_*", "gemm matmul"},
    {"cpu_*", "product_float32", "gemm_int4 round general_gemm"},
    {"cpu_*", "pool_*", "pool reduce"},
    {"cpu_*", "pool_float32", "indexed_pool"},
    {"cpu_*", "resize_*", "resize"},
    {"cpu_*", "elementwise_*", "map broadcast decomposed"},
    {"cpu_*", "elementwise_*int8", "table"},
    {"cpu_*", "reduction_*", "reduce fold reduce_axes norm rotary arg_extreme top_k"},
    {"cpu_*", "reduction_float32", "softmax cumsum"},
    {"cpu_*", "movement_*", "view permute gather spread update_slice"},
    {"cpu_*", "edge_float32", "winograd2x2 winograd4x4"},
    {"cpu_*", "edge_int16", "long_sums"},
    {"cpu_*", "audio_float32", "fft magnitudes lstm gru rnn svdf"},
    {"cpu_*", "audio_int8", "integer_lstm svdf"},
    {"cpu_*", "block_float32", "join"},
    {"cpu_*", "transformer_float32", "attention attention_few norm rotary"},
    {"cpu_*", "chain_*", "gemm pool map"},
    {"cpu_*", "narrow_*", "gemm_int8"},
    {"cpu_avx*", "narrow_*", "gemm_int16 winograd4x4_int16 attention_int16"},
    {"cpu_neon_dot*", "narrow_*",
     "gemm_float16 depthwise_float16 winograd4x4_float16 attention_float16"},
    {"opencl", "narrow_*", "fp16"},
    {"onednn", "convolution_float32", "nhwc"},
    {"onednn", "product_float32", "matmul"},
    {"opencl", "convolution_float32", "direct tiled"},
    {"opencl", "depthwise_float32", "depthwise"},
    {"opencl_fp16", "convolution_float32", "fp16"},
    {"plugin", "convolution_float32", "nchw"},
};

/// Whether `name` is in `algorithm`, and is not just a part of a longer word there.
bool mentions(const std::string& algorithm, const std::string& name) {
  const auto spaced = [](std::string text) {
    const auto parts_words = [](unsigned char c) { return c != '_' && std::isalnum(c) == 0; };
    std::replace_if(text.begin(), text.end(), parts_words, ' ');
    return ' ' + text + ' ';
  };
  return spaced(algorithm).find(spaced(name)) != std::string::npos;
}

}  // namespace

std::vector<std::string> algorithms_not_met(const std::string& subject, const std::string& test,
                                            const std::map<std::string, int>& offered) {
  std::vector<std::string> missing;
  for (const Expected& row : kExpected) {
    if (fnmatch(row.subjects, subject.c_str(), 0) != 0) continue;
    if (fnmatch(row.tests, test.c_str(), 0) != 0) continue;
    std::istringstream names(row.algorithms);
    for (std::string name; names >> name;) {
      const auto has_name = [&](const auto& offer) { return mentions(offer.first, name); };
      if (std::none_of(offered.begin(), offered.end(), has_name)) missing.push_back(name);
    }
  }
  return missing;
}

}  // namespace triga::testing
