#include "backend/cpu/simd/tile.h"

// Rounding floats to integers by their own range, as the input of a product with 8-bit weights.
namespace triga::cpu::simd::TRIGA_SIMD {
namespace {

/// Stretches of floats that are scanned together, to hide the latency of reducing each one.
constexpr int kStretches = 4;

/// What is known of some floats. Their range always includes 0.
struct RowStats {
  float low;
  float high;
  float squares;
};

template <int M>
TRIGA_INLINE void gather_stats(RowStats (&stats)[M], const std::byte* floats, ptrdiff_t pitch,
                               int count) {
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
  each<M, 1>([&](int m, int) TRIGA_LAMBDA {
    stats[m] = {reduce_lanes(low[m], [](F32 a, F32 b) TRIGA_LAMBDA { return min(a, b); }),
                reduce_lanes(high[m], [](F32 a, F32 b) TRIGA_LAMBDA { return max(a, b); }),
                reduce_lanes(squares[m], [](F32 a, F32 b) TRIGA_LAMBDA { return a + b; })};
  });
}

/// Spreads the range over int8, with a zero point.
TRIGA_INLINE Rounding rounding_to_bytes(const RowStats& found) {
  const double scale = (double{found.high} - found.low) / 255;
  if (scale < __FLT_MIN__) return {1, 1, 0};
  const float zero = (static_cast<float>(-128 - found.low / scale) + kRounder) - kRounder;
  return {static_cast<float>(scale), static_cast<float>(1 / scale), zero};
}

/// int16 needs no zero point, and has room for a finer step. A few large values, which the rows of
/// transformers are known for, then no longer make all the others coarse.
TRIGA_INLINE Rounding rounding_to_words(const RowStats& found, int count) {
  // The steps in the root mean square. Four in a million normally distributed values then fall
  // outside a byte, and two in a thousand pairs of them add up to more than a byte holds, which
  // is what gemm_outliers pays for.
  constexpr float kStepsInRms = 28;
  // Keeps the values within int16 even where the squares have underflowed.
  constexpr float kMostRefinement = 64;
  const float coarse = rounding_to_bytes(found).scale;
  const float fine = __builtin_sqrtf(found.squares / static_cast<float>(count)) / kStepsInRms;
  const bool refines = fine < coarse && fine >= __FLT_MIN__ && fine * kMostRefinement > coarse;
  const float scale = refines ? fine : coarse;
  return {scale, 1 / scale, 0};
}

template <Encoding E, int M>
void round_rows(const QuantizeRows& job, int first) {
  const std::byte* const from = job.from.data + first * job.from.pitch;
  std::byte* const to = job.to + first * job.pitch;
  const ptrdiff_t from_pitch = job.from.pitch;
  const ptrdiff_t to_pitch = job.pitch;
  const int channels = job.channels;
  constexpr float kShift = E == Encoding::kU8 ? 128 : 0;

  RowStats stats[M];
  gather_stats(stats, from, from_pitch, channels);
  F32 inverses[M];
  F32 origins[M];
  each<M, 1>([&](int m, int) TRIGA_LAMBDA {
    const Rounding rounding =
        E == Encoding::kI16 ? rounding_to_words(stats[m], channels) : rounding_to_bytes(stats[m]);
    job.terms[first + m] = {rounding.zero + kShift, rounding.scale};
    inverses[m] = splat(rounding.inverse);
    origins[m] = splat(kRounder + kShift + rounding.zero);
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
  RowStats stretches[kStretches];
  RowStats all[1];
  gather_stats(stretches, floats, stretch * sizeof(float), stretch);
  gather_stats(all, floats + kStretches * stretch * sizeof(float), 0, count - kStretches * stretch);
  for (const RowStats& part : stretches) {
    if (part.low < all->low) all->low = part.low;
    if (part.high > all->high) all->high = part.high;
  }
  if (asymmetric) return rounding_to_bytes(*all);
  const double scale = double{all->high > -all->low ? all->high : -all->low} / 127;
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
