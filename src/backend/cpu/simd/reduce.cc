#include "backend/cpu/simd/tile.h"

namespace triga::cpu::simd::TRIGA_SIMD {
namespace {

struct Sum {
  static constexpr float kIdentity = 0;
  TRIGA_INLINE F32 operator()(F32 folded, F32 value) const { return folded + value; }
};

struct Largest {
  static constexpr float kIdentity = -kInfinity;
  TRIGA_INLINE F32 operator()(F32 folded, F32 value) const { return max(value, folded); }
};

/// Folds `count` vectors that lie `stride` bytes apart, several at a time to hide latency.
template <typename Combine>
TRIGA_INLINE F32 fold_vectors(const std::byte* from, ptrdiff_t stride, int count, Format format,
                              int channel, int lanes) {
  constexpr int kChains = 4;
  constexpr Combine kCombine;
  F32 folded[kChains];
  each<kChains, 1>([&](int m, int) TRIGA_LAMBDA { folded[m] = splat(Combine::kIdentity); });
  int i = 0;
  for (; i + kChains <= count; i += kChains) {
    F32 values[kChains][1];
    load_pixels(values, from + i * stride, stride, format, channel, lanes);
    each<kChains, 1>([&](int m, int)
                         TRIGA_LAMBDA { folded[m] = kCombine(folded[m], values[m][0]); });
  }
  for (; i < count; ++i)
    folded[0] = kCombine(folded[0], load_vector(from + i * stride, format, channel, lanes));
  return kCombine(kCombine(folded[0], folded[1]), kCombine(folded[2], folded[3]));
}

template <typename Combine>
float fold_channels(const std::byte* pixel, Format format, int channels) {
  const int whole = channels / kLanes;
  F32 folded =
      fold_vectors<Combine>(pixel, kLanes * size_of(format.encoding), whole, format, 0, kLanes);
  if (const int rest = channels % kLanes; rest > 0) {
    const F32 values = load_vector(pixel, format, whole * kLanes, rest);
    folded = lane_indices() < rest ? Combine()(folded, values) : folded;
  }
  return fold_lanes(folded, Combine());
}

float factor_of(const Reduce& job, int count) {
  return job.fold == Fold::kMean ? job.from.scale / static_cast<float>(count) : job.from.scale;
}

/// Calls `body(Int<M>, first)` for blocks of M pixels, whose long chains of dependent operations
/// then overlap.
template <typename Body>
TRIGA_INLINE void in_blocks(int pixels, const Body& body) {
  int first = 0;
  for (; first + kPixelBlock <= pixels; first += kPixelBlock) body(Int<kPixelBlock>{}, first);
  for (; first < pixels; ++first) body(Int<1>{}, first);
}

/// Folds the channels of each of M pixels, and gives each result in all lanes.
template <typename Combine, int M>
TRIGA_INLINE void fold_block(F32 (&folded)[M][1], const Source& from, int first, int channels) {
  const std::byte* pixel = from.data + first * from.pitch;
  F32 values[M][1];
  each<M, 1>([&](int m, int) TRIGA_LAMBDA { folded[m][0] = splat(Combine::kIdentity); });
  int channel = 0;
  for (; channel + kLanes <= channels; channel += kLanes) {
    load_pixels(values, pixel, from.pitch, from.format, channel, kLanes);
    each<M, 1>([&](int m, int)
                   TRIGA_LAMBDA { folded[m][0] = Combine()(folded[m][0], values[m][0]); });
  }
  if (const int rest = channels - channel; rest > 0) {
    load_pixels(values, pixel, from.pitch, from.format, channel, rest);
    each<M, 1>([&](int m, int) TRIGA_LAMBDA {
      folded[m][0] = lane_indices() < rest ? Combine()(folded[m][0], values[m][0]) : folded[m][0];
    });
  }
  each<M, 1>([&](int m, int)
                 TRIGA_LAMBDA { folded[m][0] = splat(fold_lanes(folded[m][0], Combine())); });
}

template <typename Combine, int M>
void reduce_block(const Reduce& job, int first) {
  F32 folded[M][1];
  fold_block<Combine>(folded, job.from, first, job.channels);
  const float factor = factor_of(job, job.channels);
  each<M, 1>([&](int m, int) TRIGA_LAMBDA { folded[m][0] *= factor; });
  store_pixels(folded, job.to, first, 0, 1);
}

template <int M>
void softmax_block(const Softmax& job, int first) {
  const Source& from = job.from;
  const float to_power = from.scale * kLog2E;
  F32 largest[M][1];
  fold_block<Largest>(largest, from, first, job.channels);
  F32 totals[M] = {};
  F32 x[M][1];
  for (int channel = 0; channel < job.channels; channel += kLanes) {
    const int count = smaller(kLanes, job.channels - channel);
    load_pixels(x, from.data + first * from.pitch, from.pitch, from.format, channel, count);
    each<M, 1>([&](int m, int) TRIGA_LAMBDA {
      const F32 power = max(splat(-127), (x[m][0] - largest[m][0]) * to_power);
      const F32 value = lane_indices() < count ? exp2(power) : F32{};
      store(job.exponentials + channel * M + m * kLanes, value);
      totals[m] += value;
    });
  }
  each<M, 1>([&](int m, int) TRIGA_LAMBDA { totals[m] = splat(1 / fold_lanes(totals[m], Sum())); });
  for (int channel = 0; channel < job.channels; channel += kLanes) {
    each<M, 1>([&](int m, int) TRIGA_LAMBDA {
      x[m][0] = load(job.exponentials + channel * M + m * kLanes) * totals[m];
    });
    store_pixels(x, job.to, first, channel, smaller(kLanes, job.channels - channel));
  }
}

/// Takes a block of pixels at a time, so that memory is read once and nearly in order.
template <typename Combine>
void fold_pixels(const Reduce& job) {
  constexpr int kBlock = 32;
  const Source& from = job.from;
  const float factor = factor_of(job, job.pixels);
  for (int first = 0; first < job.pixels; first += kBlock) {
    const int pixels = smaller(kBlock, job.pixels - first);
    for (int channel = 0; channel < job.channels; channel += kLanes) {
      const int count = smaller(kLanes, job.channels - channel);
      F32 folded = fold_vectors<Combine>(from.data + first * from.pitch, from.pitch, pixels,
                                         from.format, channel, count);
      if (first > 0) folded = Combine()(load(job.totals + channel), folded);
      store(job.totals + channel, folded);
      if (first + pixels == job.pixels) store_vector(folded * factor, job.to, 0, channel, count);
    }
  }
}

}  // namespace

void reduce_channels(const Reduce& job) {
  if (job.fold == Fold::kMaximum) {
    in_blocks(job.pixels, [&](auto m, int first) { reduce_block<Largest, m>(job, first); });
  } else {
    in_blocks(job.pixels, [&](auto m, int first) { reduce_block<Sum, m>(job, first); });
  }
}

void reduce_pixels(const Reduce& job) {
  if (job.fold == Fold::kMaximum) return fold_pixels<Largest>(job);
  fold_pixels<Sum>(job);
}

void softmax(const Softmax& job) {
  in_blocks(job.pixels, [&](auto m, int first) { softmax_block<m>(job, first); });
}

}  // namespace triga::cpu::simd::TRIGA_SIMD
