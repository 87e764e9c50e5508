#include "format/onnx/node.h"

#include <algorithm>

#include "format/onnx/builder.h"

namespace triga::format::onnx {
namespace {

bool same_constant(const ir::Tensor& a, const ir::Tensor& b) {
  if (a.type != b.type || a.shape != b.shape || a.quantization != b.quantization) return false;
  if (a.constant.identity() == b.constant.identity()) return true;
  if (a.byte_size() > kSmallConstant || !a.constant || !b.constant) return false;
  const Bytes left = a.constant.pin();
  const Bytes right = b.constant.pin();
  return std::ranges::equal(left.as<std::byte>(), right.as<std::byte>());
}

}  // namespace

std::optional<ir::Tensor> DerivedConstants::find(const Recipe& recipe) const {
  const std::lock_guard lock(mutex_);
  for (const auto& [known, result] : entries_) {
    if (known.kind == recipe.kind && known.type == recipe.type &&
        std::ranges::equal(known.inputs, recipe.inputs, same_constant) &&
        known.quantization == recipe.quantization &&
        known.attributes.entries() == recipe.attributes.entries()) {
      return result;
    }
  }
  return {};
}

void DerivedConstants::store(size_t position, Recipe recipe, ir::Tensor result) {
  // More than the weights of any layer need; it keeps `find` short in an unrolled one.
  constexpr size_t kMostEntries = 48;
  const std::lock_guard lock(mutex_);
  if (position < entries_.size()) {
    entries_[position] = {std::move(recipe), std::move(result)};
  } else if (entries_.size() < kMostEntries) {
    entries_.emplace_back(std::move(recipe), std::move(result));
  }
}

std::vector<ir::TensorId> ImportedNode::lower(ir::Emitter& emitter, const ir::Op& op) const {
  Builder builder(emitter, op, *this);
  const Results results = definition->lower(builder);
  std::vector<ir::TensorId> ids;
  for (size_t i = 0; i < op.outputs.size(); ++i) {
    const int position = output_positions[i];
    if (position >= std::ssize(results) || !results[position]) {
      fail(ErrorCode::kUnsupported, "output {} is not supported", position);
    }
    ids.push_back(cast(results[position], emitter.graph().output(op, i).type).id());
  }
  return ids;
}

}  // namespace triga::format::onnx
