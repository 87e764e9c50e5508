#include "backend/cpu/simd/cook_toom.h"
#include "backend/cpu/simd/tile.h"

// The transforms of inputs and outputs for Winograd's convolutions. Lanes are channels, and a tile
// is transformed along one axis and then the other. stages/winograd.cc has the products between.
namespace triga::cpu::simd::TRIGA_SIMD {
namespace {

/// The transforms along one axis. The matrices are constants, so their zeros and ones vanish, and
/// the points come in pairs +p and -p, which share their even and odd halves.
template <int Outputs, int Taps>
struct Transform {
  static constexpr int kPoints = Outputs + Taps - 1;
  static constexpr CookToom kMatrices = cook_toom(Outputs, Taps);

  /// The positions of 0 and of infinity.
  static constexpr bool is_unpaired(int position) {
    return position == 0 || position + 1 == kPoints;
  }

  /// The sum of coefficient(i) * value(i) over i = First, First + Step, ... below kPoints.
  template <int First, int Step, typename Coefficient, typename Value>
  static TRIGA_INLINE F32 combine(const Coefficient& coefficient, const Value& value) {
    F32 sum{};
    bool is_empty = true;
    TRIGA_UNROLL
    for (int i = kPoints - 1; i >= First; --i) {
      const auto factor = static_cast<float>(coefficient(i));
      if ((i - First) % Step != 0 || factor == 0) continue;
      sum = is_empty ? value(i) * factor : fma(value(i), splat(factor), sum);
      is_empty = false;
    }
    return sum;
  }

  static TRIGA_INLINE void input(const F32 (&x)[kPoints], F32 (&y)[kPoints]) {
    const auto value = [&](int i) TRIGA_LAMBDA { return x[i]; };
    each<kPoints, 1>([&](int p, int) TRIGA_LAMBDA {
      const auto coefficient = [p](int i) TRIGA_LAMBDA { return kMatrices.input[p][i]; };
      if (is_unpaired(p)) {
        y[p] = combine<0, 1>(coefficient, value);
      } else if (p % 2 == 1) {
        const F32 even = combine<0, 2>(coefficient, value);
        const F32 odd = combine<1, 2>(coefficient, value);
        y[p] = even + odd;
        y[p + 1] = even - odd;
      }
    });
  }

  static TRIGA_INLINE void output(const F32 (&x)[kPoints], F32 (&y)[Outputs]) {
    each<Outputs, 1>([&](int o, int) TRIGA_LAMBDA {
      y[o] = combine<0, 1>(
          [o](int p) TRIGA_LAMBDA { return p > 0 && p % 2 == 0 ? 0 : kMatrices.output[o][p]; },
          [&](int p) TRIGA_LAMBDA {
            if (is_unpaired(p)) return x[p];
            return o % 2 == 0 ? x[p] + x[p + 1] : x[p] - x[p + 1];
          });
    });
  }
};

template <int Height, int Width, int TileHeight, int TileWidth>
struct Variant {
  using Y = Transform<TileHeight, Height>;
  using X = Transform<TileWidth, Width>;

  /// `load_at(j, i)` gives a vector of the tile's row j and column i.
  template <typename Load>
  static TRIGA_INLINE void transform_columns(F32 (&columns)[X::kPoints][Y::kPoints],
                                             const Load& load_at) {
    for (int i = 0; i < X::kPoints; ++i) {
      F32 column[Y::kPoints];
      each<Y::kPoints, 1>([&](int j, int) TRIGA_LAMBDA { column[j] = load_at(j, i); });
      Y::input(column, columns[i]);
    }
  }

  static void input(const WinogradInput& given) {
    const WinogradInput job = given;
    const ptrdiff_t stride = job.tiles.position_stride;
    const bool stores_float16 = kStoredHalves == Encoding::kF16 && job.stores_float16;
    const std::byte* rows[Y::kPoints];
    each<Y::kPoints, 1>([&](int j, int) TRIGA_LAMBDA { rows[j] = job.rows[j]; });
    const bool has_all_rows = rows[0] != nullptr && rows[Y::kPoints - 1] != nullptr;
    for (int tile = 0; tile < job.tiles.count; ++tile) {
      const int first = tile * TileWidth - job.pad;
      const bool is_inside = has_all_rows && first >= 0 && first + X::kPoints <= job.input_width;
      for (int channel = 0; channel < job.channels; channel += kLanes) {
        const int count = smaller(kLanes, job.channels - channel);
        const auto offset = [&](int i)
                                TRIGA_LAMBDA { return (first + i) * job.pitch + channel * 4; };
        F32 columns[X::kPoints][Y::kPoints];
        if (is_inside && count == kLanes) {
          transform_columns(columns,
                            [&](int j, int i) TRIGA_LAMBDA { return load(rows[j] + offset(i)); });
        } else {
          transform_columns(columns, [&](int j, int i) TRIGA_LAMBDA {
            const bool has_column = first + i >= 0 && first + i < job.input_width;
            return has_column && rows[j] ? load_first(rows[j] + offset(i), count) : F32{};
          });
        }
        std::byte* to =
            job.tiles.data + tile * job.tiles.tile_stride + channel * (stores_float16 ? 2 : 4);
        for (int j = 0; j < Y::kPoints; ++j, to += X::kPoints * stride) {
          F32 row[X::kPoints];
          F32 transformed[X::kPoints];
          each<X::kPoints, 1>([&](int i, int) TRIGA_LAMBDA { row[i] = columns[i][j]; });
          X::input(row, transformed);
          if (stores_float16) {
            each<X::kPoints, 1>([&](int i, int) TRIGA_LAMBDA {
              store_halves(to + i * stride, transformed[i], kLanes);
            });
          } else {
            each<X::kPoints, 1>([&](int i, int)
                                    TRIGA_LAMBDA { store(to + i * stride, transformed[i]); });
          }
        }
      }
    }
  }

  static void output(const WinogradOutput& job) {
    const ptrdiff_t stride = job.tiles.position_stride;
    for (int tile = 0; tile < job.tiles.count; ++tile) {
      for (int channel = job.columns.begin; channel < job.columns.end; channel += kLanes) {
        const std::byte* from =
            job.tiles.data + tile * job.tiles.tile_stride + (channel - job.columns.begin) * 4;
        F32 columns[X::kPoints][TileHeight];
        for (int i = 0; i < X::kPoints; ++i) {
          F32 column[Y::kPoints];
          each<Y::kPoints, 1>([&](int j, int) TRIGA_LAMBDA {
            column[j] = load(from + (j * X::kPoints + i) * stride);
          });
          Y::output(column, columns[i]);
        }
        for (int j = 0; j < job.row_count; ++j) {
          F32 row[X::kPoints];
          F32 results[TileWidth];
          each<X::kPoints, 1>([&](int i, int) TRIGA_LAMBDA { row[i] = columns[i][j]; });
          X::output(row, results);
          finish_row(job, results, job.rows[j], tile * TileWidth, channel);
        }
      }
    }
  }

  static TRIGA_INLINE void finish_row(const WinogradOutput& job, const F32 (&results)[TileWidth],
                                      const Destination& to, int x, int channel) {
    const int count = smaller(kLanes, job.columns.end - channel);
    const F32 bias = load(static_cast<const float*>(job.epilogue.bias) + channel);
    if (x + TileWidth <= job.width) {
      F32 sums[TileWidth][1];
      each<TileWidth, 1>([&](int m, int) TRIGA_LAMBDA { sums[m][0] = results[m] + bias; });
      return finish(sums, job.epilogue, to, x, channel, count);
    }
    for (int m = 0; x + m < job.width; ++m) {
      F32 sum[1][1] = {{results[m] + bias}};
      finish(sum, job.epilogue, to, x + m, channel, count);
    }
  }

  static constexpr Winograd kEntry = {Height, Width, TileHeight, TileWidth, input, output};
};

}  // namespace

const Winograd kWinograd[] = {
    Variant<3, 3, 4, 4>::kEntry, Variant<3, 3, 2, 2>::kEntry,
    Variant<5, 5, 2, 2>::kEntry, Variant<1, 3, 1, 4>::kEntry,
    Variant<3, 1, 4, 1>::kEntry, Variant<1, 7, 1, 2>::kEntry,
    Variant<7, 1, 2, 1>::kEntry, {},
};

}  // namespace triga::cpu::simd::TRIGA_SIMD
