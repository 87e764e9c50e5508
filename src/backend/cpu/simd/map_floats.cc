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

bool is_plain(const Source& source) {
  return source.format.encoding == Encoding::kF32 && source.scale == 1;
}

/// Whether whole vectors of floats go in, and come out as they are or as halves.
bool has_plain_floats(const Map& job) {
  const Output& output = job.to.output;
  return is_plain(job.a) && !job.a.splat && !output.quantized && !output.clamps &&
         job.channels % kLanes == 0;
}

/// With no choices inside the loop, the function's constants stay in registers. It takes a vector
/// from each of the `Operands` sources.
template <int Operands, Encoding To, typename Function>
__attribute__((noinline)) void map_plain(const Map& given, Function function) {
  const Map job = given;
  constexpr ptrdiff_t kStored = size_of(To);
  ptrdiff_t count = job.channels;
  int pixels = job.pixels;
  if (job.a.pitch == 4 * count && (Operands == 1 || job.b.pitch == 4 * count) &&
      job.to.pitch == kStored * count) {
    count *= pixels;
    pixels = 1;
  }
  for (int pixel = 0; pixel < pixels; ++pixel) {
    const std::byte* a = job.a.data + pixel * job.a.pitch;
    const std::byte* b = Operands == 2 ? job.b.data + pixel * job.b.pitch : a;
    std::byte* to = job.to.data + pixel * job.to.pitch;
    const auto map_vectors = [&](auto vectors) TRIGA_LAMBDA {
      F32 x[vectors];
      each<vectors, 1>([&](int i, int) TRIGA_LAMBDA {
        x[i] = function(load(a + i * kVectorBytes), load(b + i * kVectorBytes));
      });
      each<vectors, 1>([&](int i, int) TRIGA_LAMBDA {
        if constexpr (To == Encoding::kF32) {
          store(to + i * kVectorBytes, x[i]);
        } else {
          store_halves(to + i * kLanes * kStored, x[i], kLanes);
        }
      });
      a += vectors * kVectorBytes;
      b += vectors * kVectorBytes;
      to += vectors * kLanes * kStored;
    };
    ptrdiff_t left = count / kLanes;
    for (; kVectorsAtOnce > 1 && left >= kVectorsAtOnce; left -= kVectorsAtOnce)
      map_vectors(Int<kVectorsAtOnce>{});
    for (; left > 0; --left) map_vectors(Int<1>{});
  }
}

/// For the activations that follow most products. False for another job.
bool map_activation(const Map& job) {
  if (!has_plain_floats(job) || job.to.output.format.encoding != Encoding::kF32) return false;
  const auto run = [&](auto function) {
    map_plain<1, Encoding::kF32>(job, [=](F32 a, F32) TRIGA_LAMBDA { return function(a); });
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

/// For residuals, scales and shifts. False for another job.
template <Encoding To>
bool map_arithmetic(const Map& job) {
  // Fewer vectors in a run do not repay the outer loop.
  constexpr int kLeastVectors = 4;
  const bool is_scalar = job.b.splat && job.b.pitch == 0;
  const ptrdiff_t dense = job.channels * ptrdiff_t{4};
  const bool is_one_run = job.a.pitch == dense && (is_scalar || job.b.pitch == dense) &&
                          job.to.pitch == job.channels * ptrdiff_t{size_of(To)};
  if (!has_plain_floats(job) || !is_plain(job.b) || (job.b.splat && !is_scalar) ||
      (!is_one_run && job.channels < kLeastVectors * kLanes)) {
    return false;
  }
  const auto run = [&](auto function) {
    if (is_scalar) {
      const F32 b = splat(load<float>(job.b.data));
      map_plain<1, To>(job, [=](F32 a, F32) TRIGA_LAMBDA { return function(a, b); });
    } else {
      map_plain<2, To>(job, function);
    }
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

bool map_floats(const Map& job) {
  if (job.op < MapOp::kAdd) return map_activation(job);
  if constexpr (kStoresHalves) {
    if (job.to.output.format.encoding == kStoredHalves) return map_arithmetic<kStoredHalves>(job);
  }
  return map_arithmetic<Encoding::kF32>(job);
}

}  // namespace triga::cpu::simd::TRIGA_SIMD
