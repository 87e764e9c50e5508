#include "permute/nest.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <utility>

#include "base/bytes.h"
#include "base/error.h"
#include "base/math.h"

namespace triga::permute {
namespace {

/// A tile that is only moved. Its source and destination together fit in the first-level cache.
constexpr int64_t kTileBytes = 16 * 1024;
/// The short side of a transposed tile: a cache line of the smallest elements.
constexpr int64_t kTileSide = 64;
/// A copy that reads and writes more than this leaves little of its result in any cache.
constexpr int64_t kCachedBytes = 16 << 20;
/// Rows shorter than this are made dense before they are converted.
constexpr int64_t kShortRow = 32;

/// The sets that `isa` includes, strongest first.
std::vector<const Kernels*> kernels_for([[maybe_unused]] Isa isa) {
#if defined(__x86_64__)
  if (includes(isa, Isa::kAvx512)) return {&kAvx512Kernels, &kAvx2Kernels, &kBaselineKernels};
  if (includes(isa, Isa::kAvx2)) return {&kAvx2Kernels, &kBaselineKernels};
#endif
  return {&kBaselineKernels};
}

Nest::Stage move_stage(const Tile& tile, Isa isa) {
  for (const Kernels* kernels : kernels_for(isa)) {
    if (const Kernel kernel = kernels->vector_move(tile)) return {kernel, tile};
  }
  return {kBaselineKernels.scalar_move(tile), tile};
}

bool differ_in_sign_only(Element a, Element b) {
  if (a.type == DataType::kUInt8) std::swap(a, b);
  return a.type == DataType::kInt8 && b.type == DataType::kUInt8 && a.scale == b.scale &&
         a.zero_point + 128 == b.zero_point;
}

/// Gathers the tile if its source rows are not dense, converts it, and scatters it likewise.
std::vector<Nest::Stage> conversion_stages(const Tile& tile, Element from, Element to, Isa isa) {
  const int from_bytes = bits_of(from.type) / 8, to_bytes = bits_of(to.type) / 8;
  const auto between_buffers = [&](int read, int written, Element quantized = {}) {
    return Tile{tile.rows, tile.columns,           tile.columns * read,
                read,      tile.columns * written, written,
                read,      quantized.scale,        quantized.zero_point};
  };
  const auto needs_staging = [&](int64_t row, int64_t column, int bytes) {
    const bool joined = tile.rows == 1 || row == tile.columns * bytes;
    return column != bytes || (tile.columns < kShortRow && !joined);
  };
  const bool gathers = needs_staging(tile.from_row, tile.from_column, from_bytes);
  const bool scatters = needs_staging(tile.to_row, tile.to_column, to_bytes);
  const Kernels& kernels = *kernels_for(isa).front();

  std::vector<Nest::Stage> stages;
  if (gathers) stages.push_back({nullptr, between_buffers(from_bytes, from_bytes)});
  if (differ_in_sign_only(from, to)) {
    stages.push_back({kernels.flip_sign, between_buffers(1, 1)});
  } else {
    if (from.type != DataType::kFloat32) {
      stages.push_back({kernels.to_float(from.type), between_buffers(from_bytes, 4, from)});
    }
    if (to.type != DataType::kFloat32) {
      stages.push_back({kernels.from_float(to.type), between_buffers(4, to_bytes, to)});
    }
  }
  if (scatters) stages.push_back({nullptr, between_buffers(to_bytes, to_bytes)});

  stages.front().tile.from_row = tile.from_row;
  stages.front().tile.from_column = tile.from_column;
  stages.back().tile.to_row = tile.to_row;
  stages.back().tile.to_column = tile.to_column;
  for (Nest::Stage& stage : stages) {
    Tile& own = stage.tile;
    if (stage.kernel == nullptr) {
      stage = move_stage(own, isa);
    } else if (own.from_row == own.columns * own.from_column &&
               own.to_row == own.columns * own.to_column) {
      own.columns *= std::exchange(own.rows, 1);
    }
  }
  return stages;
}

/// Takes the tile's columns, the destination's innermost axis, and its rows out of `axes`. The
/// rows are the source's innermost axis if that is another one.
Tile take_tile(std::vector<Axis>& axes, int from_bytes, int to_bytes) {
  const auto take = [&](std::vector<Axis>::iterator at) {
    if (at == axes.end()) return Axis{1, from_bytes, to_bytes};
    const Axis axis = *at;
    axes.erase(at);
    return axis;
  };
  const Axis columns = take(axes.begin());
  const auto dense = std::find_if(axes.begin(), axes.end(),
                                  [&](const Axis& axis) { return axis.from_stride == from_bytes; });
  const Axis rows =
      take(columns.from_stride != from_bytes && dense != axes.end() ? dense : axes.begin());
  return {rows.size,      columns.size,      rows.from_stride, columns.from_stride,
          rows.to_stride, columns.to_stride, from_bytes};
}

/// A wide transposition has a stream for each plane, which is only fast in runs of many lines.
int64_t moved_elements(const Tile& whole, int bytes) {
  const bool is_wide =
      whole.from_column != whole.bytes && std::min(whole.rows, whole.columns) >= kTileSide;
  return is_wide ? kTileBytes : kTileBytes / bytes;
}

/// The rows and columns of the tiles that `whole` is cut into.
std::pair<int64_t, int64_t> tile_size(const Tile& whole, int64_t elements) {
  const auto fit = [&](int64_t size, int64_t other) {
    const int64_t room = elements / other;
    return std::min(size, room > kTileSide ? room / kTileSide * kTileSide : room);
  };
  if (whole.from_column == whole.bytes) {
    const int64_t columns = fit(whole.columns, 1);
    return {fit(whole.rows, columns), columns};
  }
  // Nearly equal parts, so that no edge is too narrow for a vector.
  const auto side = [](int64_t size) {
    return std::min(size, round_up(ceil_div(size, ceil_div(size, kTileSide)), 16));
  };
  if (whole.rows < whole.columns) return {side(whole.rows), fit(whole.columns, side(whole.rows))};
  return {fit(whole.rows, side(whole.columns)), side(whole.columns)};
}

/// `count` tiles of `size` elements along one axis, from element `start` on.
struct Run {
  int64_t start, size, count;
};

std::vector<Run> runs_of(int64_t size, int64_t tile) {
  std::vector<Run> runs = {{0, tile, size / tile}};
  if (size % tile != 0) runs.push_back({size - size % tile, size % tile, 1});
  return runs;
}

/// Puts innermost the loops that stay close to what was just read or written.
void order_for_locality(std::vector<Axis>& loops) {
  std::erase_if(loops, [](const Axis& loop) { return loop.size == 1; });
  const auto reach = [](const Axis& loop) {
    return loop.from_stride == 0 ? loop.to_stride
                                 : std::min(std::abs(loop.from_stride), loop.to_stride);
  };
  std::stable_sort(loops.begin(), loops.end(),
                   [&](const Axis& a, const Axis& b) { return reach(a) < reach(b); });
  if (loops.size() > kMaxLoops) {
    fail(ErrorCode::kUnsupported, "a copy needs {} nested loops, and may have {}", loops.size(),
         kMaxLoops);
  }
}

/// Makes the elements of an unconverted copy as wide as a kernel can move, and returns their size.
int widen_elements(std::vector<Axis>& axes, int bytes) {
  if (bytes > 8) {
    axes.insert(axes.begin(), {bytes / 8, 8, 8});
    axes = simplified(std::move(axes));
    return 8;
  }
  if (axes.empty() || axes[0].from_stride != bytes || axes[0].to_stride != bytes) return bytes;
  const int64_t run = axes[0].size * bytes;
  if (run != 2 && run != 4 && run != 8) return bytes;
  axes.erase(axes.begin());
  return static_cast<int>(run);
}

void run_stages(const std::vector<Nest::Stage>& stages, const std::byte* from, std::byte* to) {
  alignas(kAlignment) float buffers[2][kStagedElements];
  for (size_t i = 0; i < stages.size(); ++i) {
    std::byte* target = i + 1 == stages.size() ? to : reinterpret_cast<std::byte*>(buffers[i % 2]);
    stages[i].kernel(from, target, stages[i].tile);
    from = target;
  }
}

}  // namespace

int64_t Nest::tiles() const {
  int64_t count = 1;
  for (const Axis& loop : loops) count *= loop.size;
  return count;
}

void Nest::run(const std::byte* from, std::byte* to, int64_t first, int64_t last) const {
  std::array<int64_t, kMaxLoops> index{};
  int64_t from_at = from_offset, to_at = to_offset;
  int64_t rest = first;
  for (size_t i = 0; i < loops.size() && rest != 0; rest /= loops[i++].size) {
    index[i] = rest % loops[i].size;
    from_at += index[i] * loops[i].from_stride;
    to_at += index[i] * loops[i].to_stride;
  }
  for (int64_t tile = first; tile < last; ++tile) {
    run_stages(stages, from + from_at, to + to_at);
    for (size_t i = 0; i < loops.size(); ++i) {
      const int64_t step = index[i] + 1 < loops[i].size ? 1 : -index[i];
      index[i] += step;
      from_at += step * loops[i].from_stride;
      to_at += step * loops[i].to_stride;
      if (step == 1) break;
    }
  }
}

std::vector<Axis> simplified(std::vector<Axis> axes) {
  std::sort(axes.begin(), axes.end(),
            [](const Axis& a, const Axis& b) { return a.to_stride < b.to_stride; });
  std::vector<Axis> merged;
  for (const Axis& axis : axes) {
    if (axis.size == 1) continue;
    if (!merged.empty() && axis.from_stride == merged.back().size * merged.back().from_stride &&
        axis.to_stride == merged.back().size * merged.back().to_stride) {
      merged.back().size *= axis.size;
    } else {
      merged.push_back(axis);
    }
  }
  return merged;
}

std::vector<Nest> plan_nests(const Region& region, Element from, Element to, Isa isa) {
  const bool converts = from != to && !region.zeros;
  int to_bytes = bits_of(to.type) / 8;
  int from_bytes = region.zeros ? 0 : bits_of(from.type) / 8;
  const Nest origin{.from_offset = region.from_offset * from_bytes,
                    .to_offset = region.to_offset * to_bytes};
  std::vector<Axis> axes = region.axes;
  for (Axis& axis : axes)
    axis = {axis.size, axis.from_stride * from_bytes, axis.to_stride * to_bytes};
  axes = simplified(std::move(axes));
  if (!converts && !region.zeros) from_bytes = to_bytes = widen_elements(axes, to_bytes);

  int64_t touched = from_bytes + to_bytes;
  for (const Axis& axis : axes) touched *= axis.size;
  Tile whole = take_tile(axes, from_bytes, to_bytes);
  whole.streams = touched > kCachedBytes;
  const auto [tile_rows, tile_columns] =
      tile_size(whole, converts ? kStagedElements : moved_elements(whole, to_bytes));
  std::vector<Nest> nests;
  for (const Run& rows : runs_of(whole.rows, tile_rows)) {
    for (const Run& columns : runs_of(whole.columns, tile_columns)) {
      Tile tile = whole;
      tile.rows = rows.size;
      tile.columns = columns.size;
      tile.bytes = to_bytes;
      Nest& nest = nests.emplace_back(origin);
      nest.from_offset += rows.start * tile.from_row + columns.start * tile.from_column;
      nest.to_offset += rows.start * tile.to_row + columns.start * tile.to_column;
      nest.loops = axes;
      nest.loops.push_back(
          {columns.count, columns.size * tile.from_column, columns.size * tile.to_column});
      nest.loops.push_back({rows.count, rows.size * tile.from_row, rows.size * tile.to_row});
      order_for_locality(nest.loops);
      if (converts) {
        nest.stages = conversion_stages(tile, from, to, isa);
      } else {
        nest.stages = {region.zeros ? Nest::Stage{kBaselineKernels.clear, tile}
                                    : move_stage(tile, isa)};
      }
    }
  }
  return nests;
}

}  // namespace triga::permute
