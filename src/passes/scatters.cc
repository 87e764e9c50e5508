#include <algorithm>
#include <optional>
#include <string>

#include "ir/stablehlo.h"
#include "ir/validate.h"
#include "passes/rewrites.h"

namespace triga::passes {
namespace {

/// What a subgraph of two scalars computes, if that is one of the usual things.
std::optional<ir::Combiner> combiner_of(const ir::Graph& body) {
  using enum ir::OpKind;
  if (body.inputs.size() != 2 || body.outputs.size() != 1) return std::nullopt;
  if (body.outputs[0] == body.inputs[0]) return ir::Combiner::kKeep;
  if (body.outputs[0] == body.inputs[1]) return ir::Combiner::kReplace;
  if (body.ops.size() != 1) return std::nullopt;
  const ir::Op& op = body.ops[0];
  if (op.outputs != body.outputs || op.attributes.integer("fused_activation_function") != 0 ||
      !std::is_permutation(op.inputs.begin(), op.inputs.end(), body.inputs.begin(),
                           body.inputs.end())) {
    return std::nullopt;
  }
  switch (op.kind) {
    case kAdd:
    case kStablehloAdd: return ir::Combiner::kAdd;
    case kMul:
    case kStablehloMultiply: return ir::Combiner::kMultiply;
    case kMaximum:
    case kLogicalOr:
    case kStablehloMaximum: return ir::Combiner::kMaximum;
    case kMinimum:
    case kLogicalAnd:
    case kStablehloMinimum: return ir::Combiner::kMinimum;
    default: return std::nullopt;
  }
}

}  // namespace

void resolve_scatters(ir::Module& module) {
  for (ir::Graph& graph : module.graphs) {
    for (ir::Op& op : graph.ops) {
      if (op.kind != ir::OpKind::kStablehloScatter || op.attributes.find(ir::kCombiner)) continue;
      const std::optional<ir::Combiner> combiner =
          combiner_of(module.graphs[ir::callees_of(op)[0]]);
      op.attributes.set(ir::kCombiner,
                        static_cast<int64_t>(combiner.value_or(ir::Combiner::kKeep)));
      if (combiner) continue;
      op.attributes.set(ir::kObstacle,
                        std::string("it may only replace, add, multiply, or take an extreme"));
    }
  }
}

}  // namespace triga::passes
