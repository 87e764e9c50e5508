#include <cstring>

#include "backend/cpu/chain/map_stage.h"
#include "backend/cpu/operator_kernel.h"
#include "base/error.h"
#include "ir/parameters.h"
#include "ir/types.h"

// GATHER, GATHER_ND and EMBEDDING_LOOKUP. All pick rows of a table that is seen as
// [outer, picked axes..., row], and give [outer, picks, row]. Threads take rows of the result.
namespace triga::cpu {
namespace {

/// Whether an embedding's rows are turned into floats, and not only copied.
bool dequantizes(const ir::Graph& graph, const ir::Op& op) {
  return op.kind == ir::OpKind::kEmbeddingLookup &&
         graph.input(op, 1).type != graph.output(op).type;
}

struct GatherShape {
  GatherShape(const ir::Graph& graph, const ir::Op& op)
      : table_input(op.kind == ir::OpKind::kEmbeddingLookup ? 1 : 0) {
    const ir::Shape& table = graph.input(op, table_input).shape;
    const ir::Shape& indices = graph.input(op, 1 - table_input).shape;
    const bool has_tuples = op.kind == ir::OpKind::kGatherNd;
    const int first = op.kind == ir::OpKind::kGather ? ir::axis_of(graph, op) : 0;
    const int last = first + (has_tuples ? indices.back() : 1);
    const auto listed = static_cast<int>(op.attributes.integer("batch_dims"));
    const int batch_axes = listed < 0 ? listed + indices.rank() : listed;
    for (int axis = first; axis < last; ++axis) picked.push_back(table[axis]);
    outer = table.elements(0, first);
    outer_per_batch = table.elements(batch_axes, first);
    picks = indices.elements(batch_axes, indices.rank() - (has_tuples ? 1 : 0));
    row = table.elements(last, table.rank());
  }

  size_t table_input;
  /// The axes that one tuple of indices picks along.
  ir::Shape picked;
  int64_t outer;
  /// Each batch has indices of its own.
  int64_t outer_per_batch;
  int64_t picks;
  int64_t row;
};

class GatherKernel : public OperatorKernel {
 public:
  static constexpr const char* kAlgorithm = "gather";

  static bool accepts(const ir::Graph& graph, const ir::Op& op) {
    using enum ir::OpKind;
    if (op.kind != kGather && op.kind != kGatherNd && op.kind != kEmbeddingLookup) return false;
    const GatherShape shape(graph, op);
    const ir::Tensor& table = graph.input(op, shape.table_input);
    if (!dequantizes(graph, op)) return shape.row * bits_of(table.type) % 8 == 0;
    return graph.output(op).type == DataType::kFloat32 && ir::is_quantized(table) &&
           (bits_of(table.type) <= 8 || table.type == DataType::kInt16);
  }

  GatherKernel(const Machine& machine, const ir::Graph& graph, const ir::Op& op)
      : kernels_(machine.kernels),
        shape_(graph, op),
        table_(graph.input(op, shape_.table_input)),
        index_type_(graph.input(op, 1 - shape_.table_input).type),
        row_bytes_(shape_.row * bits_of(graph.output(op).type) / 8),
        dequantizes_(dequantizes(graph, op)) {}

  void describe(backend::Offer& offer) const override {
    // Reading an index, checking it, and a miss in the first-level cache.
    constexpr double kCyclesPerRow = 6;
    const int64_t rows = shape_.outer * shape_.picks;
    const double row_cycles = 2 * kCyclesPerStreamedByte * static_cast<double>(row_bytes_);
    set_cost(offer, static_cast<double>(rows) * (kCyclesPerRow + row_cycles), rows);
  }

  void prepare(const ir::Graph& graph, const backend::Offer& offer,
               backend::WeightCache& weights) override {
    OperatorKernel::prepare(graph, offer, weights);
    if (!dequantizes_) return;
    const ir::Quantization& quantization = table_.quantization;
    run_ = quantization.per_tensor() ? table_.shape.elements()
           : quantization.block_size > 0
               ? quantization.block_size
               : table_.shape.elements(quantization.axis + 1, table_.shape.rank());
    // Old files hold symmetric int8 weights in uint8 tensors.
    bool is_unsigned = false;
    if (table_.type == DataType::kUInt8) {
      for (size_t group = 0; group < quantization.scales.size(); ++group)
        is_unsigned |= quantization.zero_point(group) != 0;
    }
    encoding_ = table_.type == DataType::kInt16 ? Encoding::kI16
                : is_unsigned                   ? Encoding::kU8
                                                : Encoding::kS8;
  }

  void run(const backend::Launch& launch) const override {
    const std::byte* table = input(launch, shape_.table_input);
    auto* output = launch.outputs[0].as<std::byte>();
    const auto copy_rows = [&](auto bytes) {
      for_each_row(launch, [&](int64_t from, int64_t to) {
        std::memcpy(output + to * bytes, table + from * bytes, bytes);
      });
    };
    if (dequantizes_) {
      return for_each_row(launch, [&](int64_t from, int64_t to) {
        dequantize_row(table, from * shape_.row, output + to * row_bytes_);
      });
    }
    switch (row_bytes_) {
      case 1: return copy_rows(std::integral_constant<int64_t, 1>());
      case 4: return copy_rows(std::integral_constant<int64_t, 4>());
      case 8: return copy_rows(std::integral_constant<int64_t, 8>());
      default: return copy_rows(row_bytes_);
    }
  }

 private:
  /// Calls `body(row of the table, row of the result)`.
  template <typename Body>
  void for_each_row(const backend::Launch& launch, const Body& body) const {
    const std::byte* indices = input(launch, 1 - shape_.table_input);
    const int64_t picks = shape_.picks;
    in_stretches(launch.threads, shape_.outer * picks, [&](int64_t begin, int64_t end, int) {
      for (int64_t outer = begin / picks, to = begin; to < end; ++outer) {
        const int64_t to_tuple = (outer / shape_.outer_per_batch - outer) * picks;
        for (const int64_t last = std::min(end, (outer + 1) * picks); to < last; ++to) {
          int64_t from = outer;
          int64_t at = (to + to_tuple) * shape_.picked.rank();
          for (const int size : shape_.picked) {
            const int64_t index = load_index(index_type_, indices, at++);
            if (index < 0 || index >= size) {
              fail(ErrorCode::kRuntime, "index {} is out of range for a dimension of {}", index,
                   size);
            }
            from = from * size + index;
          }
          body(from, to);
        }
      }
    });
  }

  /// Takes the row from element `first` on in pieces that share a scale.
  void dequantize_row(const std::byte* table, int64_t first, std::byte* to) const {
    constexpr int64_t kPiece = 512;
    const ir::Quantization& quantization = table_.quantization;
    const int bits = bits_of(table_.type);
    int8_t unpacked[kPiece];
    for (int64_t at = first, count = 0; at < first + shape_.row; at += count) {
      count = std::min({kPiece, run_ - at % run_, first + shape_.row - at});
      const size_t group = at / run_ % quantization.scales.size();
      const std::byte* from = table + at * bits / 8;
      if (bits < 8) {
        unpack(table, at, count, unpacked);
        from = reinterpret_cast<const std::byte*>(unpacked);
      }
      run_map(kernels_, {.a = {from,
                               0,
                               {encoding_, quantization.zero_point(group)},
                               false,
                               quantization.scale(group)},
                         .to = {to + (at - first) * sizeof(float)},
                         .pixels = 1,
                         .channels = static_cast<int>(count)});
    }
  }

  /// Widens integers of two or four bits.
  void unpack(const std::byte* table, int64_t first, int64_t count, int8_t* to) const {
    const int bits = bits_of(table_.type);
    const int sign = table_.type == DataType::kUInt4 ? 0 : 1 << (bits - 1);
    for (int64_t i = 0, bit = first * bits; i < count; ++i, bit += bits) {
      const int value = static_cast<int>(table[bit >> 3]) >> (bit & 7) & ((1 << bits) - 1);
      to[i] = static_cast<int8_t>((value ^ sign) - sign);
    }
  }

  const simd::Kernels& kernels_;
  GatherShape shape_;
  const ir::Tensor& table_;
  DataType index_type_;
  /// Of the result.
  int64_t row_bytes_;
  bool dequantizes_;
  /// The consecutive elements that share a scale.
  int64_t run_ = 1;
  Encoding encoding_ = Encoding::kS8;
};

}  // namespace

const Family kGathers = family_of<GatherKernel>();

}  // namespace triga::cpu
