#include "backend/cpu/simd/neon/float16_epilogue.h"
#include "backend/cpu/simd/neon/kernels.h"

// Swish and GELU in float16, both as x times the logistic of a polynomial in x. For GELU that is
// the tanh form, whose distance from the exact one, 5e-4 at most, is below float16's step there.
namespace triga::cpu::simd::TRIGA_SIMD::TRIGA_VARIANT {
namespace {

/// Vectors that go through each step together, so that an in-order core waits for none.
constexpr int kActivatedAtOnce = 4;

TRIGA_INLINE F16 splat_half(float value) { return vdupq_n_f16(static_cast<float16_t>(value)); }

template <bool IsGelu, int N>
TRIGA_INLINE void activate_vectors(F16 (&x)[N]) {
  constexpr float kTwiceRoot = 1.59576912F;  // 2 sqrt(2 / pi)
  // Its step is 1, and its low bits are then a biased exponent.
  constexpr float kHalfRounder = 1536 + 15;
  F16 t[N];
  F16 power[N];
  F16 y[N];
  const auto set = [](F16(&to)[N], const auto& value) TRIGA_LAMBDA {
    each<N, 1>([&](int i, int) TRIGA_LAMBDA { to[i] = in_turn(value(i)); });
  };
  if constexpr (IsGelu) {
    // The logistic is 0 or 1 beyond this, and the cube must not overflow.
    set(t, [&](int i) TRIGA_LAMBDA { return vminq_f16(x[i], splat_half(8)); });
    set(t, [&](int i) TRIGA_LAMBDA { return vmaxq_f16(t[i], splat_half(-8)); });
    set(y, [&](int i) TRIGA_LAMBDA { return vmulq_f16(t[i], t[i]); });
    set(y, [&](int i) TRIGA_LAMBDA {
      return vfmaq_f16(splat_half(-kLog2E * kTwiceRoot), y[i],
                       splat_half(-kLog2E * kTwiceRoot * 0.044715F));
    });
    set(t, [&](int i) TRIGA_LAMBDA { return vmulq_f16(t[i], y[i]); });
  } else {
    set(t, [&](int i) TRIGA_LAMBDA { return vmulq_f16(x[i], splat_half(-kLog2E)); });
  }
  // The power of -15 is 0 and that of 16 is infinite, with no overflow on the way.
  set(t, [&](int i) TRIGA_LAMBDA { return vmaxq_f16(t[i], splat_half(-15)); });
  set(t, [&](int i) TRIGA_LAMBDA { return vminq_f16(t[i], splat_half(16)); });
  set(power, [&](int i) TRIGA_LAMBDA { return vaddq_f16(t[i], splat_half(kHalfRounder)); });
  set(y, [&](int i) TRIGA_LAMBDA { return vsubq_f16(power[i], splat_half(kHalfRounder)); });
  set(t, [&](int i) TRIGA_LAMBDA { return vsubq_f16(t[i], y[i]); });
  set(power, [&](int i) TRIGA_LAMBDA {
    return vreinterpretq_f16_u16(vshlq_n_u16(vreinterpretq_u16_f16(power[i]), 10));
  });
  // 2^t within a half of 0, to 1e-4.
  set(y,
      [&](int i) TRIGA_LAMBDA { return vfmaq_f16(splat_half(0.2422F), t[i], splat_half(0.055F)); });
  set(y, [&](int i) TRIGA_LAMBDA { return vfmaq_f16(splat_half(0.6933F), t[i], y[i]); });
  set(y, [&](int i) TRIGA_LAMBDA { return vfmaq_f16(splat_half(1), t[i], y[i]); });
  set(y, [&](int i) TRIGA_LAMBDA { return vfmaq_f16(splat_half(1), power[i], y[i]); });
  // An estimate of 8 bits, and one of Newton's steps. Those of infinity give 0.
  set(t, [&](int i) TRIGA_LAMBDA { return vrecpeq_f16(y[i]); });
  set(y, [&](int i) TRIGA_LAMBDA { return vrecpsq_f16(y[i], t[i]); });
  set(x, [&](int i) TRIGA_LAMBDA { return vmulq_f16(x[i], t[i]); });
  set(x, [&](int i) TRIGA_LAMBDA { return vmulq_f16(x[i], y[i]); });
}

template <bool IsGelu, int N>
TRIGA_INLINE void activate_in_place(std::byte*& at, bool has_halves) {
  F16 x[N];
  F32 wide[2 * N];
  const auto place = [&](int i) TRIGA_LAMBDA { return at + i * kVectorBytes; };
  if (has_halves) {
    each<N, 1>([&](int i, int) TRIGA_LAMBDA { x[i] = load<F16>(place(i)); });
  } else {
    each<2 * N, 1>([&](int i, int) TRIGA_LAMBDA { wide[i] = in_turn(load(place(i))); });
    float16x4_t low[N];
    each<N, 1>([&](int i, int) TRIGA_LAMBDA { low[i] = in_turn(vcvt_f16_f32(wide[2 * i])); });
    each<N, 1>([&](int i, int) TRIGA_LAMBDA { x[i] = vcvt_high_f16_f32(low[i], wide[2 * i + 1]); });
  }
  activate_vectors<IsGelu>(x);
  if (has_halves) {
    each<N, 1>([&](int i, int) TRIGA_LAMBDA { store(place(i), x[i]); });
    at = place(N);
    return;
  }
  each<N, 1>([&](int i, int) TRIGA_LAMBDA {
    wide[2 * i] = in_turn(vcvt_f32_f16(vget_low_f16(x[i])));
    wide[2 * i + 1] = in_turn(vcvt_high_f32_f16(x[i]));
  });
  each<2 * N, 1>([&](int i, int) TRIGA_LAMBDA { store(place(i), wide[i]); });
  at = place(2 * N);
}

template <bool IsGelu>
void activate_pixels(const Map& job) {
  const Encoding encoding = job.a.format.encoding;
  const bool has_halves = encoding == Encoding::kF16;
  const bool is_dense = job.to.pitch == job.channels * ptrdiff_t{size_of(encoding)};
  const int vectors = job.channels / kHalfLanes * (is_dense ? job.pixels : 1);
  for (int run = 0; run < (is_dense ? 1 : job.pixels); ++run) {
    std::byte* at = job.to.data + run * job.to.pitch;
    int left = vectors;
    for (; left >= kActivatedAtOnce; left -= kActivatedAtOnce)
      activate_in_place<IsGelu, kActivatedAtOnce>(at, has_halves);
    for (; left > 0; --left) activate_in_place<IsGelu, 1>(at, has_halves);
  }
}

}  // namespace

void activate_float16(const Map& job) {
  job.op == MapOp::kSwish ? activate_pixels<false>(job) : activate_pixels<true>(job);
}

}  // namespace triga::cpu::simd::TRIGA_SIMD::TRIGA_VARIANT
