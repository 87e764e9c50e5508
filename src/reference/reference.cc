#include "reference/reference.h"

#include <algorithm>
#include <unordered_map>
#include <vector>

#include "ir/custom_op.h"
#include "ir/parameters.h"
#include "ir/types.h"
#include "reference/kernel.h"

namespace triga::reference {
namespace {

std::span<const Kernel> kernels_of(ir::OpKind kind) {
  static const auto kernels = [] {
    std::unordered_map<ir::OpKind, std::vector<Kernel>> all;
    for (const auto family :
         {attention_kernels(), binary_kernels(), conversion_kernels(), convolution_kernels(),
          detection_kernels(), generating_kernels(), indexing_kernels(), joining_kernels(),
          normalization_kernels(), pooling_kernels(), product_kernels(), random_kernels(),
          recurrent_kernels(), reduction_kernels(), reshaping_kernels(), slicing_kernels(),
          stablehlo_kernels(), transform_kernels(), unary_kernels()}) {
      for (const Kernel& kernel : family) all[kernel.kind].push_back(kernel);
    }
    return all;
  }();
  const auto at = kernels.find(kind);
  return at == kernels.end() ? std::span<const Kernel>() : at->second;
}

std::string type_name(const ir::Tensor& tensor) {
  const bool could_be_quantized = ir::is_integer(tensor.type) && bits_of(tensor.type) <= 16;
  if (!could_be_quantized) return std::string(name_of(tensor.type));
  return fmt::format("{} {}", ir::is_quantized(tensor) ? "quantized" : "plain",
                     name_of(tensor.type));
}

/// Null, with the reason in `refusal`, if none fits.
const Kernel* find_kernel(const Node& node, std::string& refusal) {
  const std::span<const Kernel> kernels = kernels_of(node.op.kind);
  if (kernels.empty()) refusal = "the operator is not supported";
  for (const Kernel& kernel : kernels) {
    if (!node.has(kernel.operand) || node.op.outputs.empty()) {
      refusal = "an operand is missing";
    } else if (!(type_of(node.input(kernel.operand)) & kernel.types)) {
      refusal = type_name(node.input(kernel.operand)) + " is not supported";
    } else if (!(type_of(node.output()) & kernel.output_types)) {
      refusal = type_name(node.output()) + " is not supported as the output";
      return nullptr;
    } else {
      refusal.clear();
      return &kernel;
    }
  }
  return nullptr;
}

Routine bind_kernel(const Node& node) {
  if (node.op.custom) {
    return {[&graph = node.graph, op = node.op](const Operands& operands) {
      op.custom->run(graph, op, operands.inputs, operands.outputs);
    }};
  }
  std::string refusal;
  const Kernel* kernel = find_kernel(node, refusal);
  if (!kernel) fail(ErrorCode::kUnsupported, "{}", refusal);
  const auto is_empty = [&](ir::TensorId id) { return node.graph.tensors[id].byte_size() == 0; };
  if (std::all_of(node.op.outputs.begin(), node.op.outputs.end(), is_empty)) {
    return {[](const Operands&) {}};
  }
  return kernel->bind(node);
}

}  // namespace

Types type_of(const ir::Tensor& tensor) {
  const bool is_quantized = ir::is_quantized(tensor) && bits_of(tensor.type) <= 16;
  return is_quantized ? quantized(tensor.type) : plain(tensor.type);
}

std::string refusal(const ir::Graph& graph, const ir::Op& op) {
  std::string reason;
  if (!op.custom && op.kind != ir::OpKind::kImported) find_kernel({graph, op}, reason);
  return reason;
}

Routine bind(const ir::Graph& graph, const ir::Op& op) {
  return with_context([&] { return describe(op); }, [&] { return bind_kernel({graph, op}); });
}

}  // namespace triga::reference
