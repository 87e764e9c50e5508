#include <type_traits>

#include "backend/cpu/simd/long_functions.h"
#include "backend/cpu/simd/tile.h"

// A map takes a tile of several pixels at a time, and within those one vector of channels after
// another. It chooses the encodings and the operation once for each vector of a tile.
namespace triga::cpu::simd::TRIGA_SIMD {
namespace {

template <int M>
TRIGA_INLINE void load_operand(F32 (&x)[M][1], const Source& source, int first, int channel,
                               int count) {
  const std::byte* pixel = source.data + first * source.pitch;
  if (source.splat) {
    load_pixels(x, pixel, source.pitch, source.format, 0, 1);
    each<M, 1>([&](int m, int) TRIGA_LAMBDA { x[m][0] = splat(x[m][0][0]); });
  } else {
    load_pixels(x, pixel, source.pitch, source.format, channel, count);
  }
  if (source.scale != 1) each<M, 1>([&](int m, int) TRIGA_LAMBDA { x[m][0] *= source.scale; });
}

template <int M>
TRIGA_INLINE void apply_unary(F32 (&x)[M][1], MapOp op, float parameter) {
  const auto apply = [&](auto function) TRIGA_LAMBDA {
    each<M, 1>([&](int m, int) TRIGA_LAMBDA { x[m][0] = function(x[m][0]); });
  };
  switch (op) {
    case MapOp::kAbs: return apply([](F32 a) TRIGA_LAMBDA { return abs(a); });
    case MapOp::kNegate: return apply([](F32 a) TRIGA_LAMBDA { return -a; });
    case MapOp::kSquare: return apply([](F32 a) TRIGA_LAMBDA { return a * a; });
    case MapOp::kSqrt: return apply([](F32 a) TRIGA_LAMBDA { return sqrt(a); });
    case MapOp::kRsqrt: return apply([](F32 a) TRIGA_LAMBDA { return 1.0F / sqrt(a); });
    case MapOp::kExp: return apply([](F32 a) TRIGA_LAMBDA { return exp(a); });
    case MapOp::kLog: return apply([](F32 a) TRIGA_LAMBDA { return log(a); });
    case MapOp::kLogistic: return apply([](F32 a) TRIGA_LAMBDA { return logistic(a); });
    case MapOp::kTanh: return apply([](F32 a) TRIGA_LAMBDA { return tanh(a); });
    case MapOp::kSwish: return apply([](F32 a) TRIGA_LAMBDA { return a * logistic(a); });
    case MapOp::kHardSwish: return apply([](F32 a) TRIGA_LAMBDA { return hard_swish(a); });
    case MapOp::kGelu: return apply([](F32 a) TRIGA_LAMBDA { return gelu(a); });
    case MapOp::kGeluTanh: return apply([](F32 a) TRIGA_LAMBDA { return gelu_tanh(a); });
    case MapOp::kElu: return apply([](F32 a) TRIGA_LAMBDA { return a < 0.0F ? expm1(a) : a; });
    case MapOp::kLeakyRelu:
      return apply([&](F32 a) TRIGA_LAMBDA { return prelu(a, splat(parameter)); });
    default: return;
  }
}

template <int M>
TRIGA_INLINE void apply_binary(F32 (&x)[M][1], F32 (&y)[M][1], MapOp op) {
  const auto apply = [&](auto function) TRIGA_LAMBDA {
    each<M, 1>([&](int m, int) TRIGA_LAMBDA { x[m][0] = function(x[m][0], y[m][0]); });
  };
  switch (op) {
    case MapOp::kAdd: return apply([](F32 a, F32 b) TRIGA_LAMBDA { return a + b; });
    case MapOp::kSubtract: return apply([](F32 a, F32 b) TRIGA_LAMBDA { return a - b; });
    case MapOp::kMultiply: return apply([](F32 a, F32 b) TRIGA_LAMBDA { return a * b; });
    case MapOp::kDivide: return apply([](F32 a, F32 b) TRIGA_LAMBDA { return a / b; });
    case MapOp::kMaximum: return apply([](F32 a, F32 b) TRIGA_LAMBDA { return max(a, b); });
    case MapOp::kMinimum: return apply([](F32 a, F32 b) TRIGA_LAMBDA { return min(a, b); });
    case MapOp::kPrelu: return apply([](F32 a, F32 b) TRIGA_LAMBDA { return prelu(a, b); });
    default: return apply([](F32 a, F32 b) TRIGA_LAMBDA { return (a - b) * (a - b); });
  }
}

/// Maps blocks of M pixels from `first` on, and returns the first pixel that is left over.
template <int M>
int map_blocks(const Map& job, int first) {
  for (; first + M <= job.pixels; first += M) {
    for (int channel = 0; channel < job.channels; channel += kLanes) {
      const int count = smaller(kLanes, job.channels - channel);
      F32 x[M][1];
      load_operand(x, job.a, first, channel, count);
      if (job.op >= MapOp::kAdd) {
        F32 y[M][1];
        load_operand(y, job.b, first, channel, count);
        apply_binary(x, y, job.op);
      } else {
        apply_unary(x, job.op, job.parameter);
      }
      store_pixels(x, job.to, first, channel, count);
    }
  }
  return first;
}

/// The steps of `map_blocks` for a quantized sum, and so its bits, with no choices inside the loop.
template <Encoding A, Encoding B, Encoding To>
__attribute__((noinline)) void add_dense(const Map& given) {
  const Map job = given;
  const Output& output = job.to.output;
  const float origin = kRounder + static_cast<float>(output.format.zero);
  const F32 low = splat(origin + output.min);
  const F32 high = splat(origin + output.max);
  for (ptrdiff_t at = 0, end = ptrdiff_t{job.pixels} * kLanes; at < end; at += kLanes) {
    const F32 a = load_as<A>(job.a.data + at * size_of(A), job.a.format.zero, kLanes);
    const F32 b = load_as<B>(job.b.data + at * size_of(B), job.b.format.zero, kLanes);
    const F32 sum = fma(a + b * job.b.scale, splat(job.to.scale), splat(origin));
    const F32 held = min(max(sum, low), high);
    if constexpr (To == Encoding::kF32) {
      store(job.to.data + at * size_of(To), held - origin);
    } else {
      store_integers<To>(job.to.data + at * size_of(To), bit_cast<I32>(held), kLanes);
    }
  }
}

/// Calls `body.operator()<encoding>()`.
template <typename Body>
TRIGA_INLINE void with_encoding(Encoding encoding, const Body& body) {
  switch (encoding) {
    case Encoding::kF32: return body.template operator()<Encoding::kF32>();
    case Encoding::kI16: return body.template operator()<Encoding::kI16>();
    case Encoding::kS8: return body.template operator()<Encoding::kS8>();
    default: return body.template operator()<Encoding::kU8>();
  }
}

/// For the residual sums of quantized networks, as dense runs of vectors. False for another job.
bool map_quantized_sum(const Map& job) {
  const auto is_dense = [](const Source& source) {
    return !source.splat && source.pitch == kLanes * size_of(source.format.encoding);
  };
  const Encoding to = job.to.output.format.encoding;
  if (job.op != MapOp::kAdd || !job.to.output.quantized || job.a.scale != 1 ||
      job.channels != kLanes || !is_dense(job.a) || !is_dense(job.b) ||
      job.to.pitch != kLanes * size_of(to)) {
    return false;
  }
  with_encoding(job.a.format.encoding, [&]<Encoding A>() TRIGA_LAMBDA {
    with_encoding(job.b.format.encoding, [&]<Encoding B>() TRIGA_LAMBDA {
      if (to == Encoding::kF32) return add_dense<A, B, Encoding::kF32>(job);
      if (to == Encoding::kI16) return add_dense<A, B, Encoding::kI16>(job);
      add_dense<A, B, Encoding::kU8>(job);
    });
  });
  return true;
}

TRIGA_INLINE F32 apply_long(MapOp op, F32 a, F32 b) {
  switch (op) {
    case MapOp::kFloor: return round_down(a);
    case MapOp::kCeil: return -round_down(-a);
    case MapOp::kRound: return round_even(a);
    case MapOp::kSign: return a > 0.0F ? splat(1) : a < 0.0F ? splat(-1) : F32{};
    case MapOp::kSin:
    case MapOp::kCos: return sine(a, op == MapOp::kCos);
    case MapOp::kErf: return error_function(a);
    case MapOp::kPower: return raise(a, b);
    case MapOp::kFloorDivide: return floor_divide(a, b);
    case MapOp::kFloorModulo: return floor_modulo(a, b);
    default: return angle_of(a, b);
  }
}

void map_long(const Map& job) {
  for (int pixel = 0; pixel < job.pixels; ++pixel) {
    for (int channel = 0; channel < job.channels; channel += kLanes) {
      const int count = smaller(kLanes, job.channels - channel);
      F32 x[1][1];
      F32 y[1][1] = {};
      load_operand(x, job.a, pixel, channel, count);
      if (job.op >= MapOp::kAdd) load_operand(y, job.b, pixel, channel, count);
      // Ones keep the idle lanes in every function's fast range.
      const I32 is_used = lane_indices() < count;
      x[0][0] = apply_long(job.op, is_used ? x[0][0] : splat(1), is_used ? y[0][0] : splat(1));
      store_pixels(x, job.to, pixel, channel, count);
    }
  }
}

template <Encoding From>
void recode_bytes(const std::byte* from, int from_zero, std::byte* to, Format to_format,
                  int count) {
  using Byte = std::conditional_t<From == Encoding::kS8, int8_t, uint8_t>;
  const auto* __restrict source = reinterpret_cast<const Byte*>(from);
  // Counts that are known multiples of a vector are all that -O2 vectorises.
  const auto convert = [&]<typename T>(T* __restrict target) TRIGA_LAMBDA {
    const int shift = to_format.zero - from_zero;
    int i = 0;
    for (; i + kVectorBytes <= count; i += kVectorBytes) {
      for (int j = 0; j < kVectorBytes; ++j)
        (target + i)[j] = static_cast<T>((source + i)[j] + shift);
    }
    for (; i < count; ++i) target[i] = static_cast<T>(source[i] + shift);
  };
  switch (to_format.encoding) {
    case Encoding::kI16: return convert(reinterpret_cast<int16_t*>(to));
    case Encoding::kF32:
      for (int i = 0; i < count; i += kLanes) {
        const int lanes = smaller(kLanes, count - i);
        store_first(to + 4 * ptrdiff_t{i}, load_as<From>(from + i, from_zero, lanes), lanes);
      }
      return;
    default: return convert(reinterpret_cast<uint8_t*>(to));
  }
}

}  // namespace

void recode(const std::byte* from, Format from_format, std::byte* to, Format to_format, int count) {
  switch (from_format.encoding) {
    case Encoding::kS8:
      return recode_bytes<Encoding::kS8>(from, from_format.zero, to, to_format, count);
    case Encoding::kU8:
      return recode_bytes<Encoding::kU8>(from, from_format.zero, to, to_format, count);
    default: __builtin_memmove(to, from, count * sizeof(float));
  }
}

void map(const Map& job) {
  if (job.op >= (job.op >= MapOp::kAdd ? MapOp::kPower : MapOp::kFloor)) return map_long(job);
  if (map_floats(job) || map_quantized_sum(job)) return;
  map_blocks<1>(job, map_blocks<kTilePixels>(job, 0));
}

}  // namespace triga::cpu::simd::TRIGA_SIMD
