#include "backend/cpu/simd/tile.h"

// Rounding floats to integers by their own range, as the input of a product with 8-bit weights.
namespace triga::cpu::simd::TRIGA_SIMD {
namespace {

/// Stretches of floats that are scanned together, to hide the latency of reducing each one.
constexpr int kStretches = 4;

/// What is known of some floats, for each stretch. A range always includes 0.
struct RowStats {
  Quad low;
  Quad high;
  Quad squares;
};

/// A Rounding for each stretch.
struct Roundings {
  Quad scale;
  Quad inverse;
  Quad zero;
};

template <int M>
TRIGA_INLINE RowStats gather_stats(const std::byte* floats, ptrdiff_t pitch, int count) {
  F32 low[M] = {};
  F32 high[M] = {};
  F32 squares[M] = {};
  each_vector(count, [&](int at, int lanes) TRIGA_LAMBDA {
    each<M, 1>([&](int m, int) TRIGA_LAMBDA {
      const F32 x = load_first(floats + m * pitch + at * sizeof(float), lanes);
      low[m] = min(x, low[m]);
      high[m] = max(x, high[m]);
      squares[m] = fma(x, x, squares[m]);
    });
  });
  return {reduce_each(low, [](auto a, auto b) TRIGA_LAMBDA { return a < b ? a : b; }),
          reduce_each(high, [](auto a, auto b) TRIGA_LAMBDA { return a > b ? a : b; }),
          reduce_each(squares, [](auto a, auto b) TRIGA_LAMBDA { return a + b; })};
}

/// Spreads each range over int8, with a zero point.
TRIGA_INLINE Roundings rounding_to_bytes(const RowStats& found) {
  using Doubles = double __attribute__((vector_size(32)));
  const Doubles low = __builtin_convertvector(found.low, Doubles);
  const Doubles step = (__builtin_convertvector(found.high, Doubles) - low) / 255;
  const Quad scale = __builtin_convertvector(step, Quad);
  const Quad zero = (__builtin_convertvector(-128 - low / step, Quad) + kRounder) - kRounder;
  const auto is_empty = scale < __FLT_MIN__;
  return {is_empty ? 1 : scale, is_empty ? 1 : __builtin_convertvector(1 / step, Quad),
          is_empty ? 0 : zero};
}

/// int16 needs no zero point, and has room for a finer step. A few large values, which the rows of
/// transformers are known for, then no longer make all the others coarse.
TRIGA_INLINE Roundings rounding_to_words(const RowStats& found, int count) {
  // The steps in the root mean square. Four in a million normally distributed values then fall
  // outside a byte, and two in a thousand pairs of them add up to more than a byte holds, which
  // is what gemm_outliers pays for.
  constexpr float kStepsInRms = 28;
  // Keeps the values within int16 even where the squares have underflowed.
  constexpr float kMostRefinement = 64;
  const Quad coarse = rounding_to_bytes(found).scale;
  const Quad fine = sqrt_of_quad(found.squares / static_cast<float>(count)) / kStepsInRms;
  const auto refines = (fine < coarse) & (fine >= __FLT_MIN__) & (fine * kMostRefinement > coarse);
  const Quad scale = refines ? fine : coarse;
  return {scale, 1 / scale, Quad{}};
}

template <Encoding E, int M>
void round_rows(const QuantizeRows& job, int first) {
  const std::byte* const from = job.from.data + first * job.from.pitch;
  std::byte* const to = job.to + first * job.pitch;
  const ptrdiff_t from_pitch = job.from.pitch;
  const ptrdiff_t to_pitch = job.pitch;
  const int channels = job.channels;
  constexpr float kShift = E == Encoding::kU8 ? 128 : 0;

  const RowStats stats = gather_stats<M>(from, from_pitch, channels);
  const Roundings rounding =
      E == Encoding::kI16 ? rounding_to_words(stats, channels) : rounding_to_bytes(stats);
  F32 inverses[M];
  F32 origins[M];
  each<M, 1>([&](int m, int) TRIGA_LAMBDA {
    job.terms[first + m] = {rounding.zero[m] + kShift, rounding.scale[m]};
    inverses[m] = splat(rounding.inverse[m]);
    origins[m] = splat(kRounder + kShift + rounding.zero[m]);
  });
  int channel = 0;
  if (E != Encoding::kI16 && job.remainders == nullptr) {
    const U32 middle = bit_cast<U32>(splat(kRounder + kShift));
    for (; channel + kVectorBytes <= channels; channel += kVectorBytes) {
      each<M, 1>([&](int m, int) TRIGA_LAMBDA {
        const std::byte* const row = from + m * from_pitch + channel * sizeof(float);
        I32 x[4];
        each<4, 1>([&](int i, int) TRIGA_LAMBDA {
          const F32 rounded = fma(load(row + i * kVectorBytes), inverses[m], origins[m]);
          x[i] = bit_cast<I32>(bit_cast<U32>(rounded) - middle);
        });
        store(to + m * to_pitch + channel, saturate_to_bytes(x) ^ static_cast<uint8_t>(kShift));
      });
    }
  }
  for (; channel < channels; channel += kLanes) {
    const int count = smaller(kLanes, channels - channel);
    each<M, 1>([&](int m, int) TRIGA_LAMBDA {
      const F32 given = load_first(from + m * from_pitch + channel * sizeof(float), count);
      F32 x = fma(given, inverses[m], origins[m]);
      if constexpr (E != Encoding::kI16)
        x = clamp(x, kRounder + kShift - 128, kRounder + kShift + 127);
      store_integers<E>(to + m * to_pitch + channel * size_of(E), bit_cast<I32>(x), count);
      if (E != Encoding::kU8 || M > 1 || job.remainders == nullptr) return;
      const F32 left = fma(given, inverses[m], origins[m] - x);
      const F32 fine =
          clamp(fma(left, splat(256), splat(kRounder + 128)), kRounder, kRounder + 255);
      store_integers<E>(job.remainders + channel, bit_cast<I32>(fine), count);
    });
  }
}

template <Encoding E>
void round_all_rows(const QuantizeRows& job) {
  int first = 0;
  for (; first + kStretches <= job.pixels; first += kStretches)
    round_rows<E, kStretches>(job, first);
  for (; first < job.pixels; ++first) round_rows<E, 1>(job, first);
}

}  // namespace

Rounding choose_rounding(const std::byte* floats, int count, bool asymmetric) {
  const int stretch = count / (kStretches * kLanes) * kLanes;
  const RowStats stretches = gather_stats<kStretches>(floats, stretch * sizeof(float), stretch);
  RowStats all = gather_stats<1>(floats + kStretches * stretch * sizeof(float), 0,
                                 count - kStretches * stretch);
  for (int part = 0; part < kStretches; ++part) {
    if (stretches.low[part] < all.low[0]) all.low[0] = stretches.low[part];
    if (stretches.high[part] > all.high[0]) all.high[0] = stretches.high[part];
  }
  if (asymmetric) {
    const Roundings rounding = rounding_to_bytes(all);
    return {rounding.scale[0], rounding.inverse[0], rounding.zero[0]};
  }
  const double scale = double{all.high[0] > -all.low[0] ? all.high[0] : -all.low[0]} / 127;
  if (scale < __FLT_MIN__) return {1, 1, 0};
  return {static_cast<float>(scale), static_cast<float>(1 / scale), 0};
}

void quantize_rows(const QuantizeRows& job, Encoding encoding) {
  switch (encoding) {
    case Encoding::kI16: return round_all_rows<Encoding::kI16>(job);
    case Encoding::kS8: return round_all_rows<Encoding::kS8>(job);
    default: return round_all_rows<Encoding::kU8>(job);
  }
}

}  // namespace triga::cpu::simd::TRIGA_SIMD
