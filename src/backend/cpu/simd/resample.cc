#include "backend/cpu/simd/tile.h"

// Pools and resizes make one output row. A pool takes a tile of adjacent outputs, within that a
// vector of channels, and within that the taps. A resize blends two input rows into scratch memory,
// and then blends columns of that.
namespace triga::cpu::simd::TRIGA_SIMD {
namespace {

/// Pools M outputs from `x` on, whose windows all take the taps in `taps`.
template <int M>
void pool_pixels(const Pool& given, int x, Span taps) {
  const Pool job = given;
  const Source& from = job.from;
  const int area = job.row_count * larger(0, taps.end - taps.begin);
  const bool is_maximum = job.reduction == Reduction::kMaximum;
  const F32 start = splat(is_maximum && area >= job.padded_area ? -__FLT_MAX__ : 0);
  const float factor = is_maximum ? 1 : 1 / static_cast<float>(larger(1, area));
  each_vector(job.channels, [&](int channel, int count) TRIGA_LAMBDA {
    F32 total[M][1];
    each<M, 1>([&](int m, int) TRIGA_LAMBDA { total[m][0] = start; });
    for (int row = 0; row < job.row_count; ++row) {
      for (int tap = taps.begin; tap < taps.end; ++tap) {
        F32 values[M][1];
        load_pixels(values, job.rows[row] + (x * job.stride - job.pad + tap) * from.pitch,
                    job.stride * from.pitch, from.format, channel, count);
        if (is_maximum) {
          each<M, 1>([&](int m, int)
                         TRIGA_LAMBDA { total[m][0] = max(values[m][0], total[m][0]); });
        } else {
          each<M, 1>([&](int m, int) TRIGA_LAMBDA { total[m][0] += values[m][0]; });
        }
      }
    }
    each<M, 1>([&](int m, int) TRIGA_LAMBDA { total[m][0] *= factor; });
    store_pixels(total, job.to, x, channel, count);
  });
}

/// The same for a maximum from bytes to bytes of the same scale, compared as uint8.
template <int M>
void pool_bytes(const Pool& job, int x, Span taps) {
  const auto bytes_of = [](int value)
                            TRIGA_LAMBDA { return static_cast<uint8_t>(value) - Bytes{}; };
  const auto flip_of = [](Format format) { return format.encoding == Encoding::kS8 ? 128 : 0; };
  const Output& output = job.to.output;
  const int zero = output.format.zero + flip_of(output.format);
  const bool is_padded = job.row_count * larger(0, taps.end - taps.begin) < job.padded_area;
  const Bytes start = bytes_of(zero + larger(static_cast<int>(output.min), is_padded ? 0 : -zero));
  const Bytes high = bytes_of(zero + static_cast<int>(output.max));
  const Bytes flip_in = bytes_of(flip_of(job.from.format));
  const Bytes flip_out = bytes_of(flip_of(output.format));
  const ptrdiff_t pitch = job.from.pitch;
  const ptrdiff_t step = job.stride * pitch;
  for (int channel = 0; channel < job.channels; channel += kVectorBytes) {
    const int count = job.channels - channel;
    Bytes best[M];
    each<M, 1>([&](int m, int) TRIGA_LAMBDA { best[m] = start; });
    for (int row = 0; row < job.row_count; ++row) {
      for (int tap = taps.begin; tap < taps.end; ++tap) {
        const std::byte* from = job.rows[row] + (x * job.stride - job.pad + tap) * pitch + channel;
        each<M, 1>([&](int m, int) TRIGA_LAMBDA {
          const Bytes value = load_bytes(from + m * step, count) ^ flip_in;
          best[m] = value > best[m] ? value : best[m];
        });
      }
    }
    each<M, 1>([&](int m, int) TRIGA_LAMBDA {
      store_bytes(job.to.data + (x + m) * job.to.pitch + channel,
                  (best[m] < high ? best[m] : high) ^ flip_out, count);
    });
  }
}

TRIGA_INLINE F32 blend(F32 a, F32 b, float fraction) { return fma(b - a, splat(fraction), a); }

/// Blends M pixels of the two input rows, from `x` on.
template <int M>
TRIGA_INLINE void blend_rows(const Resize& job, int x, ptrdiff_t padded) {
  const Source& from = job.first_row;
  each_vector(job.channels, [&](int channel, int count) TRIGA_LAMBDA {
    F32 first[M][1];
    F32 second[M][1];
    load_pixels(first, from.data + x * from.pitch, from.pitch, from.format, channel, count);
    if (job.blends) {
      load_pixels(second, job.second_row + x * from.pitch, from.pitch, from.format, channel, count);
      each<M, 1>([&](int m, int) TRIGA_LAMBDA {
        first[m][0] = blend(first[m][0], second[m][0], job.fraction);
      });
    }
    each<M, 1>([&](int m, int)
                   TRIGA_LAMBDA { store(job.blended + (x + m) * padded + channel, first[m][0]); });
  });
}

/// Makes M pixels of the output row, from `x` on.
template <int M>
TRIGA_INLINE void blend_columns(const Resize& job, int x, ptrdiff_t padded) {
  const float* lower[M];
  const float* upper[M];
  float fractions[M];
  each<M, 1>([&](int m, int) TRIGA_LAMBDA {
    const ResizeColumn& column = job.columns[x + m];
    lower[m] = job.blended + column.lower * padded;
    upper[m] = job.blended + column.upper * padded;
    fractions[m] = column.fraction;
  });
  each_vector(job.channels, [&](int channel, int count) TRIGA_LAMBDA {
    F32 values[M][1];
    each<M, 1>([&](int m, int) TRIGA_LAMBDA { values[m][0] = load(lower[m] + channel); });
    if (job.blends) {
      each<M, 1>([&](int m, int) TRIGA_LAMBDA {
        values[m][0] = blend(values[m][0], load(upper[m] + channel), fractions[m]);
      });
    }
    store_pixels(values, job.to, x, channel, count);
  });
}

/// Calls `body(values, tap)` with the place of each tap of a window.
template <typename Body>
TRIGA_INLINE void each_tap(const IndexedPool& job, int window, int channel, const Body& body) {
  float tap = 0;
  for (int y = 0; y < job.height; ++y) {
    float* row = job.image + y * job.row_floats + ptrdiff_t{window} * job.width * job.channels;
    for (int x = 0; x < job.width; ++x, ++tap) body(row + x * job.channels + channel, tap);
  }
}

}  // namespace

void pool(const Pool& job) {
  constexpr int kBlock = 6;
  for (int x = 0; x < job.width;) {
    const int first = x * job.stride - job.pad;
    const bool is_inside = first >= 0 && x + kBlock <= job.width &&
                           first + (kBlock - 1) * job.stride + job.size <= job.input_width;
    if (is_inside) {
      (job.on_bytes ? pool_bytes<kBlock> : pool_pixels<kBlock>)(job, x, {0, job.size});
      x += kBlock;
    } else {
      (job.on_bytes ? pool_bytes<1> : pool_pixels<1>)(job, x,
                                                      {larger(0, -first),
                                                       smaller(job.size, job.input_width - first)});
      x += 1;
    }
  }
}

void pool_with_taps(const IndexedPool& job) {
  for (int window = 0; window < job.windows; ++window) {
    for (int channel = 0; channel < job.channels; channel += kLanes) {
      const int count = smaller(kLanes, job.channels - channel);
      F32 best = splat(-__FLT_MAX__);
      F32 best_tap{};
      each_tap(job, window, channel, [&](const float* from, float tap) TRIGA_LAMBDA {
        const F32 value = load_first(from, count);
        best_tap = value > best ? splat(tap) : best_tap;
        best = value > best ? value : best;
      });
      const ptrdiff_t at = ptrdiff_t{window} * job.channels + channel;
      store_first(job.values + at, best, count);
      // MediaPipe adds this, so that a tap survives truncation.
      store_first(job.taps + at, best_tap + 0.1F, count);
    }
  }
}

bool unpool(const IndexedPool& job) {
  const auto area = static_cast<float>(job.height * job.width);
  F32 wrong{};
  for (int window = 0; window < job.windows; ++window) {
    for (int channel = 0; channel < job.channels; channel += kLanes) {
      const int count = smaller(kLanes, job.channels - channel);
      const ptrdiff_t at = ptrdiff_t{window} * job.channels + channel;
      const F32 value = load_first(job.values + at, count);
      const F32 given = load_first(job.taps + at, count);
      wrong = given <= -1.0F || given >= area ? splat(1) : wrong;
      const F32 chosen =
          to_float(__builtin_convertvector(given > 0.0F && given < area ? given : F32{}, I32));
      each_tap(job, window, channel, [&](float* to, float tap) TRIGA_LAMBDA {
        store_first(to, chosen == tap ? value : F32{}, count);
      });
    }
  }
  return reduce_lanes(wrong, [](F32 a, F32 b) TRIGA_LAMBDA { return a + b; }) == 0;
}

void resize(const Resize& given) {
  // A copy cannot be changed by the stores, and so stays in registers.
  const Resize job = given;
  const ptrdiff_t padded = (job.channels + kLanes - 1) / kLanes * kLanes;
  in_blocks(job.input_width, [&](auto m, int x) TRIGA_LAMBDA { blend_rows<m>(job, x, padded); });
  in_blocks(job.width, [&](auto m, int x) TRIGA_LAMBDA { blend_columns<m>(job, x, padded); });
}

}  // namespace triga::cpu::simd::TRIGA_SIMD
