#include "backend/plugin/op_view.h"

#include <algorithm>
#include <map>

#include <variant>

#include "ir/parameters.h"
#include "ir/work.h"

namespace triga::plugin {
namespace {

bool has_window(ir::OpKind kind) {
  using enum ir::OpKind;
  return kind == kConv2D || kind == kDepthwiseConv2D || kind == kTransposeConv ||
         kind == kAveragePool2D || kind == kMaxPool2D || kind == kL2Pool2D;
}

triga_plugin_window window_view(const ir::WindowAxis& axis) {
  return {axis.size, axis.stride, axis.dilation, axis.pad};
}

struct AttributeView {
  using Result = triga_plugin_attribute;

  Result operator()(const int64_t& value) const { return {.count = 1, .integers = &value}; }
  Result operator()(const double& value) const { return {.count = 1, .reals = &value}; }
  Result operator()(const std::vector<int64_t>& values) const {
    return {.count = values.size(), .integers = values.data()};
  }
  Result operator()(const std::vector<double>& values) const {
    return {.count = values.size(), .reals = values.data()};
  }
  Result operator()(const std::string& text) const {
    return {.count = text.size(), .bytes = text.c_str()};
  }
};

}  // namespace

OpView::OpView(const ir::Graph& graph, const ir::Op& op, Constants constants) {
  for (const ir::TensorId id : op.inputs) {
    inputs_.push_back(id == ir::kNoTensor ? triga_plugin_tensor{}
                                          : view_of(graph.tensors[id], constants));
  }
  for (const ir::TensorId id : op.outputs)
    outputs_.push_back(view_of(graph.tensors[id], constants));
  for (const auto& [name, value] : op.attributes.entries()) {
    attributes_.emplace_back(std::visit(AttributeView(), value)).name = name.c_str();
  }
  const ir::Work work = ir::work_of(graph, op);
  view_ = {.kind = names_.emplace_back(name_of(op.kind)).c_str(),
           .input_count = inputs_.size(),
           .inputs = inputs_.data(),
           .output_count = outputs_.size(),
           .outputs = outputs_.data(),
           .attribute_count = attributes_.size(),
           .attributes = attributes_.data(),
           .work = work.macs > 0 ? work.macs : work.elements};
  if (has_window(op.kind)) {
    const ir::Window window = ir::window_of(graph, op);
    view_.y = window_view(window.y);
    view_.x = window_view(window.x);
  }
}

triga_plugin_tensor OpView::view_of(const ir::Tensor& tensor, Constants constants) {
  const bool is_integer = tensor.type == DataType::kInt32 || tensor.type == DataType::kInt64;
  const bool shows = tensor.is_constant() && (constants == Constants::kAll || is_integer);
  const ir::Quantization& quantization = tensor.quantization;
  return {.type = names_.emplace_back(name_of(tensor.type)).c_str(),
          .rank = tensor.shape.rank(),
          .shape = tensor.shape.begin(),
          .is_constant = tensor.is_constant(),
          .data = shows ? pinned_.emplace_back(tensor.constant.pin()).data() : nullptr,
          .scale_count = quantization.scales.size(),
          .scales = quantization.scales.data(),
          .zero_points = quantization.zero_points.data(),
          .quantized_axis = quantization.axis,
          .block_size = quantization.block_size};
}

RegionView::RegionView(const ir::Graph& graph, const backend::Offer& offer,
                       OpView::Constants constants) {
  std::map<ir::TensorId, int32_t> tensors;
  const auto number_of = [&](ir::TensorId id) {
    if (id == ir::kNoTensor || graph.tensors[id].is_constant()) return -1;
    return tensors.emplace(id, tensors.size()).first->second;
  };
  const auto numbers_of = [&](const std::vector<ir::TensorId>& ids) {
    std::vector<int32_t>& numbers = numbers_.emplace_back(ids.size());
    std::transform(ids.begin(), ids.end(), numbers.begin(), number_of);
    return numbers.data();
  };
  for (const backend::Port& port : offer.inputs) number_of(port.tensor);
  for (const backend::Port& port : offer.outputs) number_of(port.tensor);
  for (const ir::OpId id : offer.ops) {
    const ir::Op& op = graph.ops[id];
    nodes_.push_back({ops_.emplace_back(graph, op, constants).get(), numbers_of(op.inputs),
                      numbers_of(op.outputs)});
  }
  view_ = {nodes_.size(), nodes_.data(), offer.inputs.size(), offer.outputs.size(), tensors.size()};
}

}  // namespace triga::plugin
