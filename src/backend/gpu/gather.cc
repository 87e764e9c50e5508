#include <algorithm>

#include "backend/gpu/operators.h"
#include "backend/gpu/walk.h"
#include "base/error.h"
#include "ir/parameters.h"

namespace triga::gpu {
namespace {

/// A kernel cannot raise an error. It answers an index outside the table with NaN, so other types
/// need indices that can be checked here.
void check_indices(const ir::Tensor& indices, const GatherArguments& arguments) {
  if (!indices.is_constant()) {
    if (arguments.type == kElementFloat) return;
    fail(ErrorCode::kUnsupported, "only a table of floats can mark an index that is outside it");
  }
  const std::vector<int64_t> values = ir::integers_of(indices);
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i] < 0 || values[i] >= arguments.extent[i % arguments.depth])
      fail(ErrorCode::kUnsupported, "index {} is outside the table", values[i]);
  }
}

}  // namespace

Recipes gather_recipes(const Target& target, const Fusion& fusion) {
  const ir::Graph& graph = target.graph;
  const ir::Op& op = *fusion.head;
  const int table_at = op.kind == ir::OpKind::kEmbeddingLookup ? 1 : 0;
  const ir::Tensor& table = graph.input(op, table_at);
  const ir::Tensor& indices = graph.input(op, 1 - table_at);
  if (op.attributes.integer("batch_dims") != 0)
    fail(ErrorCode::kUnsupported, "batch_dims is not supported");
  if (table.type != graph.output(op).type)
    fail(ErrorCode::kUnsupported, "the table is not of the output's type");

  const int rank = table.shape.rank();
  const int axis = op.kind == ir::OpKind::kGather ? ir::axis_of(graph, op) : 0;
  const int depth = op.kind == ir::OpKind::kGatherNd ? indices.shape.back() : 1;
  GatherArguments arguments{.items = static_cast<int>(graph.output(op).shape.elements()),
                            .lookups = static_cast<int>(indices.shape.elements() / depth),
                            .inner = static_cast<int>(table.shape.elements(axis + depth, rank)),
                            .outer_step = static_cast<int>(table.shape.elements(axis, rank)),
                            .depth = depth,
                            .index_words = indices.type == DataType::kInt64 ? 2 : 1,
                            .type = element_type_of(table)};
  const std::vector<int64_t> strides = strides_of(table.shape);
  std::copy_n(table.shape.begin() + axis, depth, arguments.extent);
  std::copy_n(strides.begin() + axis, depth, arguments.stride);
  check_indices(indices, arguments);
  return {{"gather",
           {dispatch_over(target, "gather", arguments.items,
                          {Operand::of(op.inputs[table_at]), Operand::of(op.inputs[1 - table_at]),
                           Operand::of(op.outputs[0])},
                          bytes_of(arguments), {80, 2, 8.0 * arguments.items})}}};
}

}  // namespace triga::gpu
