#include "backend/onednn/weights.h"

#include <algorithm>
#include <cstdlib>

namespace triga::onednn {
namespace {

/// Reads a filter in the file's order.
class Filter {
 public:
  Filter(const ir::Graph& graph, const Layer& layer)
      : tensor_(graph.input(*layer.op, 1)),
        bytes_(tensor_.constant.pin()),
        taps_(layer.window.y.size * layer.window.x.size),
        depth_(layer.window.input_channels / layer.window.groups) {
    const bool channels_last = layer.op->kind == ir::OpKind::kDepthwiseConv2D;
    channel_stride_ = channels_last ? 1 : taps_ * depth_;
    tap_stride_ = channels_last ? layer.window.output_channels : depth_;
  }

  /// Calls `visit` with each weight of an output channel, less its zero point, in oneDNN's order.
  template <typename Visit>
  void for_each(int channel, const Visit& visit) const {
    switch (tensor_.type) {
      case DataType::kInt8:
        return walk<int8_t>(channel, tensor_.quantization.zero_point(channel), visit);
      case DataType::kUInt8:
        return walk<uint8_t>(channel, tensor_.quantization.zero_point(channel), visit);
      default: return walk<float>(channel, 0, visit);
    }
  }

 private:
  template <typename T, typename Visit>
  void walk(int channel, int32_t zero_point, const Visit& visit) const {
    const T* values = bytes_.as<T>().data() + channel * channel_stride_;
    for (int64_t input = 0; input < depth_; ++input) {
      for (int64_t tap = 0; tap < taps_; ++tap) {
        visit(static_cast<float>(values[tap * tap_stride_ + input] - zero_point));
      }
    }
  }

  const ir::Tensor& tensor_;
  Bytes bytes_;
  int64_t taps_, depth_, channel_stride_, tap_stride_;
};

float scale_of(const ir::Tensor& tensor, int channel = 0) {
  return tensor.type == DataType::kFloat32 ? 1 : tensor.quantization.scale(channel);
}

template <typename T>
PackedWeights pack_as(const ir::Graph& graph, const Layer& layer, const Part& part,
                      const Desc& desc) {
  constexpr bool kFloat = std::is_same_v<T, float>;
  const Filter filter(graph, layer);
  const dnnl::memory::dims dims = weight_dims(part.window);
  const Desc dense(dims, kFloat ? Type::f32 : Type::s8, dims.size() == 5 ? Tag::goihw : Tag::oihw);
  const AlignedBuffer values(dense.get_size());
  T* next = values.as<T>();
  for (int i = 0; i < part.window.output_channels; ++i) {
    const int channel = part.first_channel + i;
    const float scale = kFloat ? scale_of(graph.input(*layer.op, 1), channel) : 1;
    filter.for_each(channel, [&](float weight) { *next++ = static_cast<T>(scale * weight); });
  }
  PackedWeights packed{desc, AlignedBuffer(desc.get_size())};
  reorder(dense, values.data(), desc, packed.data.data());
  return packed;
}

}  // namespace

dnnl::memory::dims weight_dims(const ir::Window& window) {
  dnnl::memory::dims dims = {window.groups, window.output_channels / window.groups,
                             window.input_channels / window.groups, window.y.size, window.x.size};
  if (window.groups == 1) dims.erase(dims.begin());
  return dims;
}

bool suits_integers(const ir::Graph& graph, const Layer& layer, bool exact_int8) {
  const ir::Tensor& weights = graph.input(*layer.op, 1);
  const std::vector<int32_t>& zeros = weights.quantization.zero_points;
  if (weights.type != DataType::kInt8 || layer.is_transposed() ||
      std::any_of(zeros.begin(), zeros.end(), [](int32_t zero) { return zero != 0; })) {
    return false;
  }
  // A depthwise kernel widens each product on its own, and 2 * 255 * 64 fits in 16 bits.
  if (exact_int8 || layer.is_depthwise()) return true;
  const Bytes bytes = weights.constant.pin();
  const auto values = bytes.as<int8_t>();
  return std::all_of(values.begin(), values.end(),
                     [](int weight) { return std::abs(weight) <= 64; });
}

std::vector<float> integer_scales(const ir::Graph& graph, const Layer& layer, const Part& part) {
  // The output's zero point is divided by the scale, and no int32 sum shows through this one.
  constexpr float kLeastScale = 0x1p-40F;
  const float ratio = scale_of(graph.tensors[layer.input]) / scale_of(graph.tensors[layer.output]);
  std::vector<float> scales(part.window.output_channels);
  for (int i = 0; i < part.window.output_channels; ++i) {
    scales[i] =
        std::max(ratio * scale_of(graph.input(*layer.op, 1), part.first_channel + i), kLeastScale);
  }
  return scales;
}

ChannelTerms channel_terms(const ir::Graph& graph, const Layer& layer, const Part& part,
                           Arithmetic arithmetic) {
  const ir::Tensor& input = graph.tensors[layer.input];
  const Bytes bias =
      layer.bias == ir::kNoTensor ? Bytes() : graph.tensors[layer.bias].constant.pin();
  const Filter filter(graph, layer);
  ChannelTerms terms;
  if (arithmetic == Arithmetic::kInteger) terms.scales = integer_scales(graph, layer, part);
  for (int i = 0; i < part.window.output_channels; ++i) {
    const int channel = part.first_channel + i;
    double sum = 0;
    if (!bias.empty() && arithmetic == Arithmetic::kFloat) sum = bias.as<float>()[channel];
    if (!bias.empty() && arithmetic != Arithmetic::kFloat) sum = bias.as<int32_t>()[channel];
    if (arithmetic == Arithmetic::kInteger) {
      // Both zero points go into the bias. The input's is the one that it has as uint8.
      const double zero = input.quantization.zero_point() + 128;
      filter.for_each(channel, [&](float weight) { sum -= zero * weight; });
      sum += graph.tensors[layer.output].quantization.zero_point() / double{terms.scales[i]};
      sum *= kBiasIsScaled ? 1 : terms.scales[i];
    } else {
      sum *= double{scale_of(input)} * scale_of(graph.input(*layer.op, 1), channel);
    }
    terms.bias.push_back(static_cast<float>(sum));
  }
  // Some kernels load a whole vector at the end.
  for (std::vector<float>* values : {&terms.bias, &terms.scales})
    values->reserve(values->size() + 16);
  return terms;
}

std::shared_ptr<const PackedWeights> pack_weights(const ir::Graph& graph, const Layer& layer,
                                                  const Part& part, Arithmetic arithmetic,
                                                  const Desc& desc, backend::WeightCache& cache) {
  const ir::Tensor& weights = graph.input(*layer.op, 1);
  const bool integers = arithmetic == Arithmetic::kInteger;
  // Tensors that share a buffer may differ in their scales.
  size_t scales = 0;
  for (size_t i = 0; i < weights.quantization.scales.size(); ++i) {
    scales = scales * 1'000'003 + std::hash<float>()(weights.quantization.scales[i]) +
             weights.quantization.zero_points[i];
  }
  // A layout has no name to put in a key, so those of one constant are numbered as they come.
  for (int layout = 0;; ++layout) {
    std::string variant = fmt::format("onednn {} {} {} {} {}", name_of(layer.op->kind),
                                      describe(weights), scales, part.first_channel, layout);
    auto packed = cache.get<PackedWeights>({weights.constant}, std::move(variant), [&] {
      return integers ? pack_as<int8_t>(graph, layer, part, desc)
                      : pack_as<float>(graph, layer, part, desc);
    });
    if (packed->desc == desc) return packed;
  }
}

}  // namespace triga::onednn
