#include "backend/cpu/simd/neon/kernels.h"
#include "backend/cpu/simd/neon/requantize.h"

// The sum or difference of two 8-bit tensors, 16 values at a time and without going through floats.
// Each operand's scale, over the result's, is a 16-bit fraction. Their rounding moves a result by
// at most 1/64 of its own step, or of the coarser operand's if that is larger.
namespace triga::cpu::simd::TRIGA_SIMD {
namespace {

/// Factors of 2 to 8 have fewer bits after the point.
constexpr int kMostFractionBits = 14;
constexpr int kFewestFractionBits = 12;

class ByteOperand {
 public:
  TRIGA_INLINE ByteOperand(const Source& source, float fraction)
      : is_unsigned_(source.format.encoding == Encoding::kU8),
        zero_(vdupq_n_s8(static_cast<int8_t>(source.format.zero - (is_unsigned_ ? 128 : 0)))),
        fraction_(vdupq_n_s16(static_cast<int16_t>(vcvtns_s32_f32(fraction)))) {}

  TRIGA_INLINE void center(Bytes stored, int16x8_t (&halves)[2]) const {
    if (__builtin_expect(is_unsigned_, 0))
      asm volatile("eor %0.16b, %0.16b, %1.16b" : "+w"(stored) : "w"(vdupq_n_u8(128)));
    const auto values = bit_cast<int8x16_t>(stored);
    halves[0] = vsubl_s8(vget_low_s8(values), vget_low_s8(zero_));
    halves[1] = vsubl_high_s8(values, zero_);
  }

  TRIGA_INLINE int16x8_t fraction() const { return fraction_; }

 private:
  bool is_unsigned_;
  int8x16_t zero_;
  int16x8_t fraction_;
};

template <int FractionBits>
TRIGA_INLINE Bytes add_vectors(Bytes a, const ByteOperand& first, Bytes b,
                               const ByteOperand& second, const ByteRange& range) {
  int16x8_t x[2];
  int16x8_t y[2];
  first.center(a, x);
  second.center(b, y);
  I32 sums[2][2];
  each<2, 1>([&](int h, int) TRIGA_LAMBDA {
    sums[h][0] = vmull_s16(vget_low_s16(x[h]), vget_low_s16(first.fraction()));
    sums[h][1] = vmull_high_s16(x[h], first.fraction());
  });
  each<2, 1>([&](int h, int) TRIGA_LAMBDA {
    sums[h][0] = vmlal_s16(sums[h][0], vget_low_s16(y[h]), vget_low_s16(second.fraction()));
    sums[h][1] = vmlal_high_s16(sums[h][1], y[h], second.fraction());
  });
  // Scales such as 1/2 make many ties, which go away from zero as in LiteRT.
  each<2, 2>([&](int h, int q)
                 TRIGA_LAMBDA { sums[h][q] = vsraq_n_s32(sums[h][q], sums[h][q], 31); });
  each<2, 1>([&](int h, int) TRIGA_LAMBDA {
    x[h] = vrshrn_high_n_s32(vrshrn_n_s32(sums[h][0], FractionBits), sums[h][1], FractionBits);
  });
  int8x16_t bytes[] = {vqmovn_high_s16(vqmovn_s16(x[0] + range.zero), x[1] + range.zero)};
  range.clamp(bytes);
  return bit_cast<Bytes>(bytes[0]);
}

template <int FractionBits>
void add_pixels(const Map& job) {
  const float scale = job.to.scale * (1 << FractionBits);
  const ByteOperand first(job.a, job.a.scale * scale);
  const ByteOperand second(job.b, job.b.scale * (job.op == MapOp::kAdd ? scale : -scale));
  const ByteRange range(job.to.output);
  const bool is_flat =
      job.a.pitch == job.channels && job.b.pitch == job.channels && job.to.pitch == job.channels;
  const ptrdiff_t length = ptrdiff_t{job.channels} * (is_flat ? job.pixels : 1);
  for (int pixel = 0; pixel < (is_flat ? 1 : job.pixels); ++pixel) {
    const std::byte* const a = job.a.data + pixel * job.a.pitch;
    const std::byte* const b = job.b.data + pixel * job.b.pitch;
    std::byte* const to = job.to.data + pixel * job.to.pitch;
    ptrdiff_t at = 0;
    for (; at + kVectorBytes <= length; at += kVectorBytes)
      store(to + at, add_vectors<FractionBits>(load<Bytes>(a + at), first, load<Bytes>(b + at),
                                               second, range));
    if (const auto rest = static_cast<int>(length - at); rest > 0) {
      const Bytes sum = add_vectors<FractionBits>(load_bytes(a + at, rest), first,
                                                  load_bytes(b + at, rest), second, range);
      store_bytes(to + at, sum, rest);
    }
  }
}

bool is_plain_bytes(const Source& source) {
  return size_of(source.format.encoding) == 1 && !source.splat;
}

}  // namespace

void map_on_neon(const Map& job) {
  if ((job.op != MapOp::kAdd && job.op != MapOp::kSubtract) || !is_bytes(job.to.output) ||
      !is_plain_bytes(job.a) || !is_plain_bytes(job.b)) {
    return map(job);
  }
  const float largest = (job.a.scale > job.b.scale ? job.a.scale : job.b.scale) * job.to.scale;
  const auto fits = [&](int bits) { return largest * static_cast<float>(1 << bits) <= INT16_MAX; };
  if (fits(kMostFractionBits)) return add_pixels<kMostFractionBits>(job);
  if (fits(kMostFractionBits - 1)) return add_pixels<kMostFractionBits - 1>(job);
  fits(kFewestFractionBits) ? add_pixels<kFewestFractionBits>(job) : map(job);
}

}  // namespace triga::cpu::simd::TRIGA_SIMD
