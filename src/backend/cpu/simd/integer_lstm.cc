#include "backend/cpu/simd/vector.h"

// reference/integer_lstm.h defines the arithmetic. The gates' functions are computed on 16-bit
// lanes, in passes over a work area, so that the long chains of products of several vectors
// overlap.
namespace triga::cpu::simd::TRIGA_SIMD {
namespace {

using Q15 = int16_t __attribute__((vector_size(kVectorBytes)));
using Q15Bits = uint16_t __attribute__((vector_size(kVectorBytes)));
using Pairs = uint64_t __attribute__((vector_size(kVectorBytes)));

// times          (a * b + 2^14) >> 15
// add_saturating
// doubled_high   (a * b + 2^30) >> 31
#if defined(__x86_64__) && defined(__AVX2__)
#if defined(__AVX512F__)
using Register = __m512i;
#define TRIGA_X86(name, a, b) _mm512_##name(bit_cast<Register>(a), bit_cast<Register>(b))
#else
using Register = __m256i;
#define TRIGA_X86(name, a, b) _mm256_##name(bit_cast<Register>(a), bit_cast<Register>(b))
#endif
TRIGA_INLINE Q15 times(Q15 a, Q15 b) { return bit_cast<Q15>(TRIGA_X86(mulhrs_epi16, a, b)); }
TRIGA_INLINE Q15 add_saturating(Q15 a, Q15 b) { return bit_cast<Q15>(TRIGA_X86(adds_epi16, a, b)); }
TRIGA_INLINE I32 doubled_high(I32 a, int32_t b) {
  const I32 factor = I32{} + b;
  const Pairs even = bit_cast<Pairs>(TRIGA_X86(mul_epi32, a, factor)) + (1 << 30);
  const Pairs odd =
      bit_cast<Pairs>(TRIGA_X86(mul_epi32, bit_cast<Pairs>(a) >> 32, factor)) + (1 << 30);
  return bit_cast<I32>((even >> 31 & 0xffffffff) | odd >> 31 << 32);
}
#undef TRIGA_X86
#elif defined(__aarch64__)
TRIGA_INLINE Q15 times(Q15 a, Q15 b) { return vqrdmulhq_s16(a, b); }
TRIGA_INLINE Q15 add_saturating(Q15 a, Q15 b) { return vqaddq_s16(a, b); }
TRIGA_INLINE I32 doubled_high(I32 a, int32_t b) { return vqrdmulhq_n_s32(a, b); }
#else
using Widened = int32_t __attribute__((vector_size(2 * kVectorBytes)));
TRIGA_INLINE Q15 times(Q15 a, Q15 b) {
  const Widened product = __builtin_convertvector(a, Widened) * __builtin_convertvector(b, Widened);
  return __builtin_convertvector((product + (1 << 14)) >> 15, Q15);
}
TRIGA_INLINE Q15 add_saturating(Q15 a, Q15 b) {
  const auto sum = bit_cast<Q15>(bit_cast<Q15Bits>(a) + bit_cast<Q15Bits>(b));
  return ((a ^ sum) & (b ^ sum)) < 0 ? (a >> 15) ^ INT16_MAX : sum;
}
TRIGA_INLINE I32 doubled_high(I32 a, int32_t b) {
  for (int lane = 0; lane < kLanes; ++lane) {
    a[lane] = static_cast<int32_t>((int64_t{a[lane]} * b + (1 << 30)) >> 31);
  }
  return a;
}
#endif

TRIGA_INLINE Q15 all_q15(int value) { return Q15{} + static_cast<int16_t>(value); }

TRIGA_INLINE I32 within(I32 x, int least, int most) {
  x = x < least ? I32{} + least : x;
  return x > most ? I32{} + most : x;
}

/// Ties go away from zero.
TRIGA_INLINE I32 shift_rounding(I32 x, int bits) {
  const auto mask = static_cast<int32_t>((1U << bits) - 1);
  return (x >> bits) - ((x & mask) > (mask >> 1) - (x < 0));
}

/// A result that is far outside 16 bits is only sure to stay so.
TRIGA_INLINE I32 rescale(I32 x, FixedFactor factor) {
  if (factor.exponent <= 0)
    return shift_rounding(doubled_high(x, factor.fraction), -factor.exponent);
  const int limit = 1 << (30 - factor.exponent);
  return doubled_high(within(x, -limit, limit) * (1 << factor.exponent), factor.fraction);
}

/// 2 / (1 + exp(-|x|)) with 2 integer bits, for an x that is not 0.
TRIGA_INLINE Q15 twice_logistic(Q15 x, int integer_bits) {
  // exp(-1/4), exp(-1/2), ... exp(-8); beyond that it is 0.
  static constexpr int16_t kDecays[] = {25520, 19875, 12055, 4435, 600, 11};
  const int quarter_bits = 13 - integer_bits;
  const Q15 below = x < 0 ? ~x : (x > 0 ? x - 1 : x);
  const Q15 quarters = below >> quarter_bits;
  const Q15 offset = (1 << 12) - ((below - (quarters << quarter_bits) + 1) << integer_bits);
  const Q15 square = times(offset, offset);
  const Q15 beyond = ((times(square, square) + 2) >> 2) + times(square, offset);
  const Q15 series = offset + ((times(beyond, all_q15(10923)) + square + 1) >> 1);
  const Q15 middle = all_q15(28918);
  Q15 decay = add_saturating(middle, times(middle, series));
  for (int bit = 0; bit < smaller(integer_bits + 2, 6); ++bit) {
    decay = (quarters & all_q15(1 << bit)) != 0 ? times(decay, all_q15(kDecays[bit])) : decay;
  }
  decay &= quarters < 64;

  const Q15 half = (decay >> 1) + (1 << 14);
  Q15 guess = 23130 + times(half, all_q15(-15420));
  for (int step = 0; step < 3; ++step) guess += 4 * times(guess, (1 << 13) - times(half, guess));
  return guess;
}

void apply_logistic(int16_t* values, int count) {
  for (int i = 0; i < count; i += 2 * kLanes) {
    const auto x = load<Q15>(values + i);
    const Q15 twice = twice_logistic(x, 3);
    const Q15 upper = add_saturating(twice, twice);
    store(values + i, x > 0 ? upper : (x < 0 ? INT16_MAX - upper : all_q15(1 << 14)));
  }
}

void apply_tanh(int16_t* values, int count, int integer_bits) {
  for (int i = 0; i < count; i += 2 * kLanes) {
    const auto x = load<Q15>(values + i);
    const Q15 half = 2 * (twice_logistic(x, integer_bits + 1) - (1 << 13));
    const Q15 size = add_saturating(half, half);
    store(values + i, x > 0 ? size : (x < 0 ? -size : x));
  }
}

TRIGA_INLINE I32 load_halves(const int16_t* from, int count = kLanes) {
  return load_integers<Encoding::kI16>(from, count);
}

}  // namespace

void integer_lstm_step(const IntegerLstmStep& job) {
  const int units = job.units;
  const int stride = (units + 2 * kLanes - 1) / (2 * kLanes) * 2 * kLanes;
  for (int gate = 0; gate < 4; ++gate) {
    for (int i = 0; i < stride; i += kLanes) {
      I32 sum{};
      if (i < units) {
        const int at = gate * units + i;
        const auto whole = [&](const float* sums) TRIGA_LAMBDA {
          return __builtin_convertvector(load_first(sums + at, smaller(kLanes, units - i)), I32);
        };
        const U32 biased = bit_cast<U32>(whole(job.input_sums)) + load<U32>(job.bias + at);
        sum = within(rescale(bit_cast<I32>(biased), job.input_factors[gate]), INT16_MIN, INT16_MAX);
        sum += rescale(whole(job.recurrent_sums), job.recurrent_factors[gate]);
      }
      store_integers<Encoding::kI16>(job.work + gate * stride + i,
                                     within(sum, INT16_MIN, INT16_MAX), kLanes);
    }
  }
  const int16_t* const admit = job.work;
  const int16_t* const forget = admit + stride;
  const int16_t* const emit = forget + stride;
  int16_t* const update = job.work + 3 * stride;
  apply_logistic(job.work, 3 * stride);
  apply_tanh(update, stride, 3);

  for (int i = 0; i < units; i += kLanes) {
    const int count = smaller(kLanes, units - i);
    const I32 kept = shift_rounding(load_halves(forget + i) * load_halves(job.cell + i, count), 15);
    const I32 added = shift_rounding(load_halves(admit + i) * load_halves(update + i),
                                     15 + job.cell_integer_bits);
    const I32 cell = within(kept + added, job.least_cell, job.most_cell);
    store_integers<Encoding::kI16>(job.cell + i, cell, count);
    store_integers<Encoding::kI16>(update + i, cell, kLanes);
  }
  apply_tanh(update, stride, job.cell_integer_bits);
  for (int i = 0; i < units; i += kLanes) {
    const I32 scaled = rescale(load_halves(emit + i) * load_halves(update + i), job.hidden_factor);
    const I32 hidden = within(scaled + job.hidden_zero_point, INT8_MIN, INT8_MAX);
    store_integers<Encoding::kS8>(job.state + i, hidden, smaller(kLanes, units - i));
    store_integers<Encoding::kS8>(job.output + i, hidden, smaller(kLanes, units - i));
  }
}

}  // namespace triga::cpu::simd::TRIGA_SIMD
