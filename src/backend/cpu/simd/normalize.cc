#include "backend/cpu/simd/tile.h"

// Layer and RMS normalization, and rotary embeddings.
namespace triga::cpu::simd::TRIGA_SIMD {
namespace {

/// The variance is taken round the mean, in a pass of its own over rows that are by then in L1.
/// The M pixels' long chains of sums, and their square roots, overlap.
template <int M>
void normalize_block(const Normalize& job, int first) {
  const std::byte* const pixel = job.from.data + first * job.from.pitch;
  const ptrdiff_t pitch = job.from.pitch;
  const int channels = job.channels;
  const auto value = [&](int m, int channel, int count) TRIGA_LAMBDA {
    return load_first(pixel + m * pitch + 4 * channel, count);
  };
  const auto mean_of = [share = 1 / static_cast<float>(channels)](F32 sums) TRIGA_LAMBDA {
    return reduce_lanes(sums, [](F32 a, F32 b) TRIGA_LAMBDA { return a + b; }) * share;
  };

  F32 means[M];
  F32 factors[M];
  each<M, 1>([&](int m, int) TRIGA_LAMBDA { means[m] = factors[m] = F32{}; });
  if (job.centres) {
    each_vector(channels, [&](int channel, int count) TRIGA_LAMBDA {
      each<M, 1>([&](int m, int) TRIGA_LAMBDA { means[m] += value(m, channel, count); });
    });
    each<M, 1>([&](int m, int) TRIGA_LAMBDA { means[m] = splat(mean_of(means[m])); });
  }
  each_vector(channels, [&](int channel, int count) TRIGA_LAMBDA {
    each<M, 1>([&](int m, int) TRIGA_LAMBDA {
      F32 centred = value(m, channel, count) - means[m];
      if (count < kLanes) centred = lane_indices() < count ? centred : F32{};
      factors[m] = fma(centred, centred, factors[m]);
    });
  });
  each<M, 1>([&](int m, int) TRIGA_LAMBDA {
    factors[m] = splat(1 / __builtin_sqrtf(mean_of(factors[m]) + job.epsilon));
  });
  const Target to = job.to;
  const float* const gains = job.gain;
  const float* const offsets = job.offset;
  each_vector(channels, [&](int channel, int count) TRIGA_LAMBDA {
    const F32 gain = load(gains + channel);
    const F32 offset = load(offsets + channel);
    F32 x[M][1];
    each<M, 1>([&](int m, int) TRIGA_LAMBDA {
      x[m][0] = fma((value(m, channel, count) - means[m]) * factors[m], gain, offset);
    });
    store_floats(x, to.output, to.data + first * to.pitch, to.pitch, channel, count);
  });
}

}  // namespace

void normalize(const Normalize& job) {
  in_blocks(job.pixels, [&](auto m, int first) { normalize_block<m>(job, first); });
}

void rotate(const Rotate& job) {
  const int half = job.channels / 2;
  for (ptrdiff_t row = 0; row < job.rows; ++row) {
    const float* from = job.from + row * job.channels;
    const float* sines = job.sines + row * job.sine_stride;
    const float* cosines = job.cosines + row * job.cosine_stride;
    float* to = job.to + row * job.channels;
    for (int low = 0, high = half; low < half; low += kLanes, high += kLanes) {
      const int count = smaller(kLanes, half - low);
      const auto read = [&](const float* at) TRIGA_LAMBDA { return load_first(at, count); };
      const F32 first = read(from + low);
      const F32 second = read(from + high);
      store_first(to + low, first * read(cosines + low) - second * read(sines + low), count);
      store_first(to + high, first * read(sines + high) + second * read(cosines + high), count);
    }
  }
}

}  // namespace triga::cpu::simd::TRIGA_SIMD
