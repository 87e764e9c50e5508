#include "format/sparsity.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "base/mapped_file.h"

namespace triga::format {
namespace {

/// A SparseIndexVector, read in place.
class IndexList {
 public:
  IndexList() = default;
  explicit IndexList(const Record* record) {
    if (!record || !record->find("values")) return;
    bytes_ = record->bytes("values");
    type_ = record->type().field("values").scalar;
  }

  int64_t size() const { return static_cast<int64_t>(bytes_.size()) / type_.size; }
  int64_t operator[](int64_t i) const {
    return load_integer(bytes_.data() + i * type_.size, type_);
  }

  /// The highest entry, where a negative one counts as higher than any dimension.
  uint32_t highest() const {
    if (type_.size == 1) return highest_of<uint8_t>();
    return type_.size == 2 ? highest_of<uint16_t>() : highest_of<uint32_t>();
  }

 private:
  template <typename T>
  T highest_of() const {
    T most = 0;
    for (size_t at = 0; at < bytes_.size(); at += sizeof(T)) {
      most = std::max(most, load_unaligned<T>(bytes_.data() + at));
    }
    return most;
  }

  Bytes bytes_;
  ScalarType type_;
};

/// The stored values are the leaves of a tree with one level per axis, and one more per axis that
/// is cut into blocks. A node of a dense level has `extent` children; node n of a compressed level
/// has those from segments[n] to segments[n + 1], and `indices` gives their coordinates.
struct Level {
  int64_t extent = 0;
  /// In elements of the dense tensor.
  int64_t stride = 0;
  bool compressed = false;
  IndexList segments;
  IndexList indices;
};

void check_permutation(std::vector<int64_t> order, size_t count) {
  std::vector<int64_t> ascending(count);
  std::iota(ascending.begin(), ascending.end(), 0);
  std::sort(order.begin(), order.end());
  if (order != ascending) {
    fail(ErrorCode::kInvalidModel, "traversal_order is not a permutation of {} dimensions", count);
  }
}

std::vector<Level> levels_of(const Record& sparsity, const ir::Shape& shape) {
  const std::vector<int64_t> order = sparsity.integers("traversal_order");
  const std::vector<int64_t> block_map = sparsity.integers("block_map");
  const std::span<const Record> metadata = sparsity.children("dim_metadata");
  const size_t rank = shape.rank();
  if (block_map.size() > rank || metadata.size() != rank + block_map.size()) {
    fail(ErrorCode::kInvalidModel, "{} dimensions do not match rank {} with {} block dimensions",
         metadata.size(), rank, block_map.size());
  }
  check_permutation(order, metadata.size());

  std::vector<Level> axes(metadata.size());
  for (int axis = 0; axis < shape.rank(); ++axis) {
    axes[axis] = {shape[axis], shape.elements(axis + 1, shape.rank())};
  }
  for (size_t block = 0; block < block_map.size(); ++block) {
    const auto level = std::find(order.begin(), order.end(), rank + block) - order.begin();
    const int64_t size = metadata[level].integer("dense_size");
    const int64_t axis = block_map[block];
    if (axis < 0 || axis >= shape.rank() || size <= 0 || axes[axis].extent % size != 0) {
      fail(ErrorCode::kInvalidModel, "blocks of {} do not divide axis {} of shape {}", size, axis,
           to_string(shape));
    }
    axes[rank + block] = {size, axes[axis].stride};
    axes[axis] = {axes[axis].extent / size, axes[axis].stride * size};
  }

  std::vector<Level> levels;
  for (size_t i = 0; i < metadata.size(); ++i) {
    Level level = axes[order[i]];
    level.compressed = metadata[i].integer("format") != 0;
    level.segments = IndexList(metadata[i].child("array_segments"));
    level.indices = IndexList(metadata[i].child("array_indices"));
    if (!level.compressed && metadata[i].integer("dense_size") != level.extent) {
      fail(ErrorCode::kInvalidModel, "dense_size {} of dimension {} should be {}",
           metadata[i].integer("dense_size"), i, level.extent);
    }
    levels.push_back(std::move(level));
  }
  return levels;
}

/// The number of children of a compressed level's `nodes`.
int64_t checked_children(const Level& level, int64_t nodes) {
  const IndexList& segments = level.segments;
  bool sound =
      segments.size() == nodes + 1 && segments[0] == 0 && segments[nodes] == level.indices.size();
  for (int64_t node = 0; sound && node < nodes; ++node) {
    const int64_t children = segments[node + 1] - segments[node];
    sound = children >= 0 && children <= level.extent;
  }
  if (!sound) {
    fail(ErrorCode::kInvalidModel, "array_segments does not divide {} indices among {} rows",
         level.indices.size(), nodes);
  }
  if (level.indices.size() > 0 && level.indices.highest() >= level.extent) {
    fail(ErrorCode::kInvalidModel, "index {} is outside a dimension of {}",
         static_cast<int32_t>(level.indices.highest()), level.extent);
  }
  return level.indices.size();
}

struct Scatter {
  std::span<const Level> levels;
  int bits;
  const std::byte* values;
  std::byte* dense;

  void copy(int64_t from, int64_t to, int size) const {
    std::memcpy(dense + to * size, values + from * size, size);
  }

  void place(int64_t from, int64_t to) const {
    // Sizes that the compiler knows make the common types plain moves.
    if (bits == 16) return copy(from, to, 2);
    if (bits == 32) return copy(from, to, 4);
    if (bits >= 8) return copy(from, to, bits / 8);
    const std::byte value =
        (values[from * bits / 8] >> (from * bits % 8)) & static_cast<std::byte>((1 << bits) - 1);
    dense[to * bits / 8] |= value << (to * bits % 8);
  }

  void visit(size_t depth, int64_t node, int64_t offset) const {
    const Level& level = levels[depth];
    const int64_t first = level.compressed ? level.segments[node] : node * level.extent;
    const int64_t last = level.compressed ? level.segments[node + 1] : first + level.extent;
    for (int64_t child = first; child < last; ++child) {
      const int64_t coordinate = level.compressed ? level.indices[child] : child - first;
      if (depth + 1 == levels.size()) {
        place(child, offset + coordinate * level.stride);
      } else {
        visit(depth + 1, child, offset + coordinate * level.stride);
      }
    }
  }
};

}  // namespace

ir::Constant sparse_constant(const Record& sparsity, const ir::Tensor& tensor,
                             const Bytes& values) {
  if (tensor.type == DataType::kBool) fail(ErrorCode::kUnsupported, "bool is not supported");
  std::vector<Level> levels = levels_of(sparsity, tensor.shape);
  int64_t nodes = 1;
  for (const Level& level : levels) {
    nodes = level.compressed ? checked_children(level, nodes) : nodes * level.extent;
  }
  const int bits = bits_of(tensor.type);
  if (static_cast<size_t>((nodes * bits + 7) / 8) != values.size()) {
    fail(ErrorCode::kInvalidModel, "{} stored values of {} do not match a buffer of {} bytes",
         nodes, name_of(tensor.type), values.size());
  }
  return ir::Constant::deferred(
      [levels = std::move(levels), bits, values, size = tensor.byte_size()] {
        const Bytes stored = pin_range(values);
        AlignedBuffer dense(size);
        std::fill_n(dense.data(), size, std::byte{0});
        Scatter{levels, bits, stored.data(), dense.data()}.visit(0, 0, 0);
        return Bytes(std::move(dense));
      },
      static_cast<float>(nodes) /
          static_cast<float>(std::max<int64_t>(tensor.shape.elements(), 1)));
}

}  // namespace triga::format
