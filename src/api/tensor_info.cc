#include "api/tensor_info.h"

#include <algorithm>
#include <limits>

#include "base/error.h"

namespace triga {

size_t TensorInfo::byte_size() const {
  size_t bits = bits_of(type);
  for (const int64_t dim : shape) bits *= dim;
  return (bits + 7) / 8;
}

namespace api {

ir::Shape shape_of(std::span<const int64_t> dims) {
  if (dims.size() > ir::kMaxRank) {
    fail(ErrorCode::kInvalidArgument, "a shape has at most {} dimensions, not {}", ir::kMaxRank,
         dims.size());
  }
  for (const int64_t dim : dims) {
    if (dim >= 0 && dim <= std::numeric_limits<int32_t>::max()) continue;
    fail(ErrorCode::kInvalidArgument, "a dimension must be from 0 to {}, not {}",
         std::numeric_limits<int32_t>::max(), dim);
  }
  return ir::Shape(dims);
}

TensorInfo info_of(const ir::Graph& graph, ir::TensorId id) {
  const ir::Tensor& tensor = graph.tensors[id];
  TensorInfo info{.name = tensor.name,
                  .index = id,
                  .type = tensor.type,
                  .shape = dims_of(tensor.shape),
                  .declared_shape = dims_of(tensor.shape),
                  .scales = tensor.quantization.scales,
                  .zero_points = tensor.quantization.zero_points,
                  .quantized_axis = tensor.quantization.axis,
                  .is_variable = tensor.is_variable};
  for (int axis = 0; axis < tensor.shape.rank(); ++axis) {
    if ((tensor.free_dims >> axis & 1) != 0) info.declared_shape[axis] = -1;
  }
  return info;
}

std::optional<size_t> position_of(std::string_view name, std::span<const TensorInfo> infos) {
  auto found = std::ranges::find_if(infos, [&](const TensorInfo& info) {
    return info.signature_name == name || std::ranges::count(info.aliases, name) > 0;
  });
  if (found == infos.end()) found = std::ranges::find(infos, name, &TensorInfo::name);
  if (found == infos.end() || name.empty()) return std::nullopt;
  return found - infos.begin();
}

}  // namespace api
}  // namespace triga
