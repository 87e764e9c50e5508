#include <algorithm>
#include <limits>
#include <vector>

#include "ir/selection.h"
#include "reference/folding.h"
#include "reference/mover.h"

namespace triga::reference {
namespace {

/// An input that holds indices, which are data and so are checked as they are used.
class Indices {
 public:
  Indices(const Node& node, size_t input) : input_(input), type_(node.input(input).type) {}

  int64_t raw(const Operands& io, int64_t position) const {
    return load_integer(type_, io.inputs[input_], position);
  }

  int64_t below(int64_t limit, const Operands& io, int64_t position) const {
    const int64_t index = raw(io, position);
    if (index < 0 || index >= limit) {
      fail(ErrorCode::kRuntime, "index {} is out of range for a dimension of {}", index, limit);
    }
    return index;
  }

  /// Reads tuple `tuple` of `length` coordinates, as a row-major position over the first axes.
  int64_t within(const ir::Shape& shape, int length, const Operands& io, int64_t tuple) const {
    int64_t position = 0;
    for (int axis = 0; axis < length; ++axis) {
      position = position * shape[axis] + below(shape[axis], io, tuple * length + axis);
    }
    return position;
  }

 private:
  size_t input_;
  DataType type_;
};

Routine bind_gather(const Node& node) {
  const AroundAxis a(node.shape(), ir::axis_of(node.graph, node.op));
  const int listed = static_cast<int>(node.integer("batch_dims"));
  const int64_t batches =
      node.shape(1).elements(0, listed < 0 ? listed + node.shape(1).rank() : listed);
  return {[=, count = node.shape(1).elements() / batches, indices = Indices(node, 1),
           mover = Mover(node.input().type)](const Operands& io) {
    for (int64_t outer = 0; outer < a.outer; ++outer) {
      const int64_t batch = outer / (a.outer / batches);
      for (int64_t i = 0; i < count; ++i) {
        const int64_t index = indices.below(a.size, io, batch * count + i);
        mover.move(io.inputs[0], {(outer * a.size + index) * a.inner}, io.outputs[0],
                   {(outer * count + i) * a.inner}, a.inner);
      }
    }
  }};
}

Routine bind_gather_nd(const Node& node) {
  const ir::Shape shape = node.shape();
  const int length = node.shape(1).back();
  const int64_t inner = shape.elements(length, shape.rank());
  return {[=, count = node.output().shape.elements() / inner, indices = Indices(node, 1),
           mover = Mover(node.input().type)](const Operands& io) {
    for (int64_t i = 0; i < count; ++i) {
      mover.move(io.inputs[0], {indices.within(shape, length, io, i) * inner}, io.outputs[0],
                 {i * inner}, inner);
    }
  }};
}

Routine bind_embedding_lookup(const Node& node) {
  const ir::Tensor& table = node.input(1);
  return {[a = AroundAxis(table.shape, 0), count = node.shape()[0], indices = Indices(node, 0),
           converts = table.type != node.output().type, mover = Mover(table.type),
           reader = Reader::of_hybrid_weights(table),
           writer = Writer(node.output())](const Operands& io) {
    for (int64_t i = 0; i < count; ++i) {
      const int64_t row = indices.below(a.size, io, i) * a.inner;
      if (!converts) {
        mover.move(io.inputs[1], {row}, io.outputs[0], {i * a.inner}, a.inner);
        continue;
      }
      in_chunks(a.inner, [&](int64_t done, std::span<double> values) {
        reader.read(io.inputs[1], row + done, values);
        writer.write(values, io.outputs[0], i * a.inner + done);
      });
    }
  }};
}

/// Where `key` is among `count` sorted keys; -1 if it is not.
template <typename Key>
int64_t position_of(int64_t key, const void* keys, int64_t count) {
  const std::span sorted(static_cast<const Key*>(keys), count);
  const auto found = std::lower_bound(sorted.begin(), sorted.end(), key);
  return found != sorted.end() && *found == key ? found - sorted.begin() : -1;
}

Routine bind_hashtable_find(const Node& node) {
  return {[size = node.shape()[0], count = node.shape(2).elements(), wanted = Indices(node, 2),
           mover = Mover(node.output().type)](const Operands& io) {
    for (int64_t i = 0; i < count; ++i) {
      const int64_t at = position_of<int64_t>(wanted.raw(io, i), io.inputs[0], size);
      mover.move(io.inputs[at < 0 ? 3 : 1], {std::max<int64_t>(at, 0)}, io.outputs[0], {i}, 1);
    }
  }};
}

Routine bind_hashtable_lookup(const Node& node) {
  return {[a = AroundAxis(node.shape(2), 0), count = node.shape()[0], wanted = Indices(node, 0),
           mover = Mover(node.output().type), hit_type = node.output(1).type](const Operands& io) {
    const Element zero;
    for (int64_t i = 0; i < count; ++i) {
      const int64_t at = position_of<int32_t>(wanted.raw(io, i), io.inputs[1], a.size);
      if (at < 0) {
        mover.move(&zero, {0, 0}, io.outputs[0], {i * a.inner}, a.inner);
      } else {
        mover.move(io.inputs[2], {at * a.inner}, io.outputs[0], {i * a.inner}, a.inner);
      }
      store_integer(hit_type, at >= 0, io.outputs[1], i);
    }
  }};
}

/// Folds each row of `inner` elements of input `source` into row `target(io, row)` of the output,
/// unless that is negative. Rows that get nothing hold the fold's start, made finite.
template <typename W, typename Target>
Routine scattering(const Node& node, size_t source, int64_t inner, Folding folding, Target target) {
  const Fold<W> fold(folding, node.output().type);
  const Elements<W> elements(node.output());
  Element start;
  if constexpr (std::is_same_v<W, double>) {
    const double largest = std::numeric_limits<float>::max();
    elements.put(std::clamp(fold.start, -largest, largest), &start, 0);
  } else {
    elements.put(fold.start, &start, 0);
  }
  return {[=, rows = node.shape(source).elements() / inner, count = node.output().shape.elements(),
           mover = Mover(node.output().type)](const Operands& io) {
    mover.fill(&start, io.outputs[0], count);
    for (int64_t row = 0; row < rows; ++row) {
      const int64_t into = target(io, row);
      if (into < 0) continue;
      int64_t at = into * inner;
      elements.each(io.inputs[source], row * inner, 1, inner, [&](W value) {
        elements.put(fold.step(elements.at(io.outputs[0], at), value), io.outputs[0], at);
        ++at;
      });
    }
  }};
}

template <typename W>
Routine bind_scatter_nd(const Node& node) {
  const ir::Shape shape = node.output().shape;
  const int length = node.shape().back();
  return scattering<W>(node, 1, shape.elements(length, shape.rank()), Folding::kSum,
                       [=, indices = Indices(node, 0)](const Operands& io, int64_t row) {
                         return indices.within(shape, length, io, row);
                       });
}

template <typename W, Folding kFolding>
Routine bind_segments(const Node& node) {
  const AroundAxis a(node.output().shape, 0);
  return scattering<W>(node, 0, a.inner, kFolding,
                       [a, ids = Indices(node, 1)](const Operands& io, int64_t row) {
                         return ids.raw(io, row) < 0 ? -1 : ids.below(a.size, io, row);
                       });
}

Routine bind_sparse_to_dense(const Node& node) {
  const ir::Shape shape = node.output().shape;
  return {[shape, count = node.shape().rank() > 0 ? node.shape()[0] : 1,
           step = node.shape(2).rank() > 0 ? 1 : 0, indices = Indices(node, 0),
           mover = Mover(node.output().type)](const Operands& io) {
    mover.fill(io.inputs[3], io.outputs[0], shape.elements());
    for (int64_t i = 0; i < count; ++i) {
      mover.move(io.inputs[2], {i * step}, io.outputs[0],
                 {indices.within(shape, shape.rank(), io, i)}, 1);
    }
  }};
}

Routine bind_reverse_sequence(const Node& node) {
  const ir::Shape& shape = node.shape();
  const auto around = [&](std::string_view name) {
    return AroundAxis(shape, static_cast<int>(node.integer(name) + shape.rank()) % shape.rank());
  };
  return {[time = around("seq_dim"), batch = around("batch_dim"), count = shape.elements(),
           lengths = Indices(node, 1), mover = Mover(node.input().type)](const Operands& io) {
    const int64_t run = std::min(time.inner, batch.inner);
    for (int64_t at = 0; at < count; at += run) {
      const int64_t length = lengths.raw(io, at / batch.inner % batch.size);
      if (length < 0 || length > time.size) {
        fail(ErrorCode::kRuntime, "length {} is out of range for sequences of {}", length,
             time.size);
      }
      const int64_t step = at / time.inner % time.size;
      const int64_t shift = step < length ? (length - 1 - 2 * step) * time.inner : 0;
      mover.move(io.inputs[0], {at + shift}, io.outputs[0], {at}, run);
    }
  }};
}

Routine bind_where(const Node& node) {
  return {[positions = ir::nonzero_positions(node.input()), shape = node.shape(),
           strides = strides_of(node.shape()), type = node.output().type](const Operands& io) {
    int64_t written = 0;
    for (const int64_t position : positions) {
      for (int axis = 0; axis < shape.rank(); ++axis) {
        store_integer(type, position / strides[axis] % shape[axis], io.outputs[0], written++);
      }
    }
  }};
}

Routine bind_unique(const Node& node) {
  return {[distinct = ir::distinct_values(node.input()), mover = Mover(node.input().type),
           index_type = node.output(1).type](const Operands& io) {
    for (int64_t i = 0; i < std::ssize(distinct.firsts); ++i) {
      mover.move(io.inputs[0], {distinct.firsts[i]}, io.outputs[0], {i}, 1);
    }
    store(index_type, distinct.indices, io.outputs[1], 0);
  }};
}

}  // namespace

std::span<const Kernel> indexing_kernels() {
  using enum ir::OpKind;
  constexpr Types kWhole = kIntegers | kQuantized | kBools;
  static constexpr Kernel kKernels[] = {
      {kEmbeddingLookup, kNumbers, bind_embedding_lookup, 1},
      {kGather, kAnyType, bind_gather},
      {kGatherNd, kAnyType, bind_gather_nd},
      {kHashtableFind, kAnyType, bind_hashtable_find, 1},
      {kHashtableLookup, kAnyType, bind_hashtable_lookup, 2},
      {kReverseSequence, kAnyType, bind_reverse_sequence},
      {kScatterNd, kFloats, bind_scatter_nd<double>, 1},
      {kScatterNd, kWhole, bind_scatter_nd<int64_t>, 1},
      {kSegmentSum, kFloats, bind_segments<double, Folding::kSum>},
      {kSegmentSum, kIntegers, bind_segments<int64_t, Folding::kSum>},
      {kSparseToDense, kAnyType, bind_sparse_to_dense, 2},
      {kUnique, kFloats | kWhole, bind_unique},
      {kUnsortedSegmentMax, kFloats, bind_segments<double, Folding::kMax>},
      {kUnsortedSegmentMax, kIntegers, bind_segments<int64_t, Folding::kMax>},
      {kUnsortedSegmentMin, kFloats, bind_segments<double, Folding::kMin>},
      {kUnsortedSegmentMin, kIntegers, bind_segments<int64_t, Folding::kMin>},
      {kUnsortedSegmentProd, kFloats, bind_segments<double, Folding::kProduct>},
      {kUnsortedSegmentProd, kIntegers, bind_segments<int64_t, Folding::kProduct>},
      {kUnsortedSegmentSum, kFloats, bind_segments<double, Folding::kSum>},
      {kUnsortedSegmentSum, kIntegers, bind_segments<int64_t, Folding::kSum>},
      {kWhere, kFloats | kWhole, bind_where},
  };
  return kKernels;
}

}  // namespace triga::reference
