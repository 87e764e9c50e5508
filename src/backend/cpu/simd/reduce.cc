#include "backend/cpu/simd/tile.h"

// Reductions and softmax over the channels take a few pixels at a time, each a vector of channels
// after another, and combine the lanes last. Over the pixels, each channel keeps its lane.
namespace triga::cpu::simd::TRIGA_SIMD {
namespace {

struct Sum {
  static constexpr float kIdentity = 0;
  TRIGA_INLINE F32 operator()(F32 total, F32 value) const { return total + value; }
};

struct Largest {
  static constexpr float kIdentity = -kInfinity;
  TRIGA_INLINE F32 operator()(F32 total, F32 value) const { return max(value, total); }
};

/// Reduces `count` vectors that lie `stride` bytes apart, several at a time to hide latency.
template <typename Combine>
TRIGA_INLINE F32 combine_vectors(const std::byte* from, ptrdiff_t stride, int count, Format format,
                                 int channel, int lanes) {
  constexpr int kChains = 4;
  constexpr Combine kCombine;
  F32 total[kChains];
  each<kChains, 1>([&](int m, int) TRIGA_LAMBDA { total[m] = splat(Combine::kIdentity); });
  int i = 0;
  for (; i + kChains <= count; i += kChains) {
    F32 values[kChains][1];
    load_pixels(values, from + i * stride, stride, format, channel, lanes);
    each<kChains, 1>([&](int m, int) TRIGA_LAMBDA { total[m] = kCombine(total[m], values[m][0]); });
  }
  for (; i < count; ++i)
    total[0] = kCombine(total[0], load_vector(from + i * stride, format, channel, lanes));
  return kCombine(kCombine(total[0], total[1]), kCombine(total[2], total[3]));
}

float factor_of(const Reduce& job, int count) {
  return job.reduction == Reduction::kMean ? job.from.scale / static_cast<float>(count)
                                           : job.from.scale;
}

/// Reduces the channels of each of M pixels, and gives each result in all lanes.
template <typename Combine, int M>
TRIGA_INLINE void combine_block(F32 (&total)[M][1], const Source& from, int first, int channels) {
  const std::byte* pixel = from.data + first * from.pitch;
  F32 values[M][1];
  each<M, 1>([&](int m, int) TRIGA_LAMBDA { total[m][0] = splat(Combine::kIdentity); });
  int channel = 0;
  for (; channel + kLanes <= channels; channel += kLanes) {
    load_pixels(values, pixel, from.pitch, from.format, channel, kLanes);
    each<M, 1>([&](int m, int)
                   TRIGA_LAMBDA { total[m][0] = Combine()(total[m][0], values[m][0]); });
  }
  if (const int rest = channels - channel; rest > 0) {
    load_pixels(values, pixel, from.pitch, from.format, channel, rest);
    each<M, 1>([&](int m, int) TRIGA_LAMBDA {
      total[m][0] = lane_indices() < rest ? Combine()(total[m][0], values[m][0]) : total[m][0];
    });
  }
  each<M, 1>([&](int m, int)
                 TRIGA_LAMBDA { total[m][0] = splat(reduce_lanes(total[m][0], Combine())); });
}

template <typename Combine, int M>
void reduce_block(const Reduce& job, int first) {
  F32 total[M][1];
  combine_block<Combine>(total, job.from, first, job.channels);
  const float factor = factor_of(job, job.channels);
  each<M, 1>([&](int m, int) TRIGA_LAMBDA { total[m][0] *= factor; });
  store_pixels(total, job.to, first, 0, 1);
}

template <int M>
void softmax_block(const Softmax& job, int first) {
  const Source& from = job.from;
  const float to_power = from.scale * kLog2E;
  F32 largest[M][1];
  combine_block<Largest>(largest, from, first, job.channels);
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
  each<M, 1>([&](int m, int)
                 TRIGA_LAMBDA { totals[m] = splat(1 / reduce_lanes(totals[m], Sum())); });
  for (int channel = 0; channel < job.channels; channel += kLanes) {
    each<M, 1>([&](int m, int) TRIGA_LAMBDA {
      x[m][0] = load(job.exponentials + channel * M + m * kLanes) * totals[m];
    });
    store_pixels(x, job.to, first, channel, smaller(kLanes, job.channels - channel));
  }
}

/// Takes a block of pixels at a time, so that memory is read once and nearly in order.
template <typename Combine>
void combine_pixels(const Reduce& job) {
  constexpr int kBlock = 32;
  const Source& from = job.from;
  const float factor = factor_of(job, job.pixels);
  for (int first = 0; first < job.pixels; first += kBlock) {
    const int pixels = smaller(kBlock, job.pixels - first);
    for (int channel = 0; channel < job.channels; channel += kLanes) {
      const int count = smaller(kLanes, job.channels - channel);
      F32 total = combine_vectors<Combine>(from.data + first * from.pitch, from.pitch, pixels,
                                           from.format, channel, count);
      if (first > 0) total = Combine()(load(job.totals + channel), total);
      store(job.totals + channel, total);
      if (first + pixels == job.pixels) store_vector(total * factor, job.to, 0, channel, count);
    }
  }
}

}  // namespace

void reduce_channels(const Reduce& job) {
  if (job.reduction == Reduction::kMaximum) {
    in_blocks(job.pixels, [&](auto m, int first) { reduce_block<Largest, m>(job, first); });
  } else {
    in_blocks(job.pixels, [&](auto m, int first) { reduce_block<Sum, m>(job, first); });
  }
}

void reduce_pixels(const Reduce& job) {
  if (job.reduction == Reduction::kMaximum) return combine_pixels<Largest>(job);
  combine_pixels<Sum>(job);
}

void softmax(const Softmax& job) {
  in_blocks(job.pixels, [&](auto m, int first) { softmax_block<m>(job, first); });
}

}  // namespace triga::cpu::simd::TRIGA_SIMD
