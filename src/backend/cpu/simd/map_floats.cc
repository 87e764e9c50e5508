#include "backend/cpu/simd/tile.h"

// The commonest maps, from plain floats to plain floats, in loops with no choices inside.
namespace triga::cpu::simd::TRIGA_SIMD {
namespace {

#if defined(__aarch64__)
/// A function is one long chain of operations. An in-order core overlaps several of those only if
/// they are interleaved in the code, which CMakeLists.txt asks the compiler to do.
constexpr int kVectorsAtOnce = 4;
#else
constexpr int kVectorsAtOnce = 1;
#endif

/// Whether whole vectors of floats go in and out as they are.
bool has_plain_floats(const Map& job) {
  const Output& output = job.to.output;
  return job.a.format.encoding == Encoding::kF32 && job.a.scale == 1 && !job.a.splat &&
         !output.quantized && !output.clamps && job.channels % kLanes == 0;
}

/// With no choices inside the loop, the function's constants stay in registers.
template <typename Function>
__attribute__((noinline)) void map_plain_floats(const Map& job, const Function& function) {
  const std::byte* from = job.a.data;
  std::byte* to = job.to.data;
  const ptrdiff_t from_pitch = job.a.pitch;
  const ptrdiff_t to_pitch = job.to.pitch;
  ptrdiff_t bytes = job.channels * ptrdiff_t{4};
  int pixels = job.pixels;
  if (from_pitch == bytes && to_pitch == bytes) {
    bytes *= pixels;
    pixels = 1;
  }
  for (; pixels > 0; --pixels, from += from_pitch, to += to_pitch) {
    constexpr int kStep = kVectorsAtOnce * kVectorBytes;
    ptrdiff_t at = 0;
    for (; kVectorsAtOnce > 1 && at + kStep <= bytes; at += kStep) {
      F32 x[kVectorsAtOnce];
      each<kVectorsAtOnce, 1>(
          [&](int i, int) TRIGA_LAMBDA { x[i] = function(load(from + at + i * kVectorBytes)); });
      each<kVectorsAtOnce, 1>([&](int i, int)
                                  TRIGA_LAMBDA { store(to + at + i * kVectorBytes, x[i]); });
    }
    for (; at < bytes; at += kVectorBytes) store(to + at, function(load(from + at)));
  }
}

/// For the activations that follow most products. False for another job.
bool map_activation(const Map& job) {
  if (!has_plain_floats(job)) return false;
  const auto run = [&](auto function) {
    map_plain_floats(job, function);
    return true;
  };
  switch (job.op) {
    case MapOp::kExp: return run([](F32 a) TRIGA_LAMBDA { return exp(a); });
    case MapOp::kLogistic: return run([](F32 a) TRIGA_LAMBDA { return logistic(a); });
    case MapOp::kSwish: return run([](F32 a) TRIGA_LAMBDA { return a * logistic(a); });
    case MapOp::kGelu: return run([](F32 a) TRIGA_LAMBDA { return gelu(a); });
    case MapOp::kGeluTanh: return run([](F32 a) TRIGA_LAMBDA { return gelu_tanh(a); });
    default: return false;
  }
}

/// Likewise with two operands.
template <typename Function>
__attribute__((noinline)) void map_plain_pairs(const Map& given, const Function& function) {
  const Map job = given;
  for (int pixel = 0; pixel < job.pixels; ++pixel) {
    const std::byte* const a = job.a.data + pixel * job.a.pitch;
    const std::byte* const b = job.b.data + pixel * job.b.pitch;
    std::byte* const to = job.to.data + pixel * job.to.pitch;
    for (ptrdiff_t at = 0, end = job.channels * ptrdiff_t{4}; at < end; at += kVectorBytes)
      store(to + at, function(load(a + at), load(b + at)));
  }
}

/// For residuals, scales and shifts of long pixels. False for another job.
bool map_arithmetic(const Map& job) {
  // Fewer vectors do not repay the outer loop.
  constexpr int kLeastVectors = 4;
  if (!has_plain_floats(job) || job.channels < kLeastVectors * kLanes ||
      job.b.format.encoding != Encoding::kF32 || job.b.scale != 1 || job.b.splat) {
    return false;
  }
  const auto run = [&](auto function) {
    map_plain_pairs(job, function);
    return true;
  };
  switch (job.op) {
    case MapOp::kAdd: return run([](F32 a, F32 b) TRIGA_LAMBDA { return a + b; });
    case MapOp::kSubtract: return run([](F32 a, F32 b) TRIGA_LAMBDA { return a - b; });
    case MapOp::kMultiply: return run([](F32 a, F32 b) TRIGA_LAMBDA { return a * b; });
    default: return false;
  }
}

}  // namespace

bool map_floats(const Map& job) { return map_activation(job) || map_arithmetic(job); }

}  // namespace triga::cpu::simd::TRIGA_SIMD
