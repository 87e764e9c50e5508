#pragma once

#include <functional>
#include <initializer_list>
#include <vector>

#include "ir/parameters.h"
#include "kernels/harness/values.h"
#include "support/graph_builder.h"

namespace triga::testing {

/// Height and width. One number stands for both.
struct Extent {
  Extent(int both) : y(both), x(both) {}
  Extent(int y, int x) : y(y), x(x) {}
  int y, x;
};

/// With the values of the file format.
enum class Padding { kSame, kValid };

/// The options of a convolution, pool or fully connected layer.
struct Layer {
  /// Output channels; for a depthwise convolution, the depth multiplier.
  int channels = 1;
  Extent size = 1;
  Extent stride = 1;
  Extent dilation = 1;
  Padding padding = Padding::kSame;
  int groups = 1;
  ir::Activation activation = ir::Activation::kNone;
  bool bias = true;
};

/// How the weights of a layer are stored, where that differs from the network's type.
struct WeightFormat {
  DataType type = DataType::kInt8;
  bool per_channel = true;
  int block_size = 0;
  /// The largest magnitude that is stored, where that is less than the type allows.
  int limit = 1 << 16;
  /// For float32: the share that is not zero.
  float density = 1;
};

/// Builds a seeded graph in one element type, and computes its tensors on the way. It quantizes as
/// a converter would, from the range that each result has in float, so that values spread over
/// their type rather than saturate.
class Net {
 public:
  using Id = ir::TensorId;

  Net(DataType type, uint32_t seed) : type_(type), builder_(seed) {}

  DataType type() const { return type_; }
  bool is_float() const { return type_ == DataType::kFloat32; }
  /// A copy, since tensors move as the graph grows.
  ir::Shape shape(Id tensor) const { return builder_[tensor].shape; }

  int between(int low, int high);
  template <typename T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[between(0, static_cast<int>(choices.size()) - 1)];
  }
  /// One of the activations that are a clamp, or none.
  ir::Activation any_clamp();

  /// From here on, quantized inputs and weights take only the ends of their range, where narrow
  /// partial sums saturate.
  void use_extreme_values() { extreme_ = true; }
  void store_weights_as(WeightFormat format) { weight_format_ = format; }

  /// For all operators of the graph.
  void allow(Precision precision) { precision_ = precision; }

  Id input(const ir::Shape& shape, double low = -4, double high = 4);
  /// An input with the type and quantization of `like`.
  Id input_like(Id like, const ir::Shape& shape);
  Id input_of(DataType type, const ir::Shape& shape, double low, double high);
  Id variable(const ir::Shape& shape, DataType type, ir::Quantization quantization);
  Id constant(const ir::Shape& shape, double low = -1, double high = 1);
  /// A scalar with the type and quantization of `like`, as near to `value` as that allows.
  Id constant_like(Id like, double value);
  Id integers(const std::vector<int32_t>& values) { return known(builder_.integers(values)); }
  Id integers(const ir::Shape& shape, const std::vector<int32_t>& values);
  /// Weights that keep a sum of `depth` products about as large as its inputs.
  Id weights(const ir::Shape& shape, int channel_axis, int64_t depth);
  /// Replaces the stored values of an input or constant that nothing reads yet.
  void edit(Id tensor, const std::function<double(int64_t index, double stored)>& change);

  /// An operator that computes, so that its result gets a quantization of its own.
  Id op(ir::OpKind kind, std::vector<Id> inputs, ir::Attributes attributes = {});
  Id op(ir::OpKind kind, std::vector<Id> inputs, ir::Attributes attributes, DataType result);
  /// An operator that selects or moves values, so that its results are quantized like the last
  /// input that has the network's type, or else like the first.
  Id move(ir::OpKind kind, std::vector<Id> inputs, ir::Attributes attributes = {});
  std::vector<Id> split(ir::OpKind kind, std::vector<Id> inputs, ir::Attributes attributes,
                        int results);

  Id conv(Id x, const Layer& layer);
  Id depthwise(Id x, const Layer& layer);
  Id transpose_conv(Id x, const Layer& layer);
  Id pool(ir::OpKind kind, Id x, const Layer& layer);
  Id fully_connected(Id x, const Layer& layer, ir::Attributes attributes = {});
  /// With four gates, no peepholes, and states that start out random.
  Id lstm(ir::OpKind kind, Id x, int batch, int units, ir::Attributes attributes);
  /// `layer.channels` units of `rank` filters each, with a history that starts out random.
  Id svdf(Id x, const Layer& layer, int rank, int memory, ir::Attributes attributes);
  Id binary(ir::OpKind kind, Id a, Id b, ir::Activation activation = ir::Activation::kNone);
  Id reduce(ir::OpKind kind, Id x, const std::vector<int32_t>& axes, bool keep_dims = true);
  void top_k(Id x, int k);
  /// `amounts` are before and after, for each axis.
  Id pad(Id x, const std::vector<int32_t>& amounts);
  Id reshape(Id x, const std::vector<int32_t>& dims);

  /// Makes a tensor an output of the graph although it has readers.
  void expose(Id tensor) { exposed_.push_back(tensor); }
  /// The other outputs are the tensors that nothing reads.
  std::pair<ir::Graph, Values> finish();

 private:
  double real_between(double low, double high);
  ir::Quantization quantization_for(DataType type, double low, double high);
  ir::Quantization calibrated(const ir::Op& op, DataType type);
  Bytes contents(const ir::Tensor& tensor, double low, double high);
  Id bias_for(Id x, Id weights, const Layer& layer, int channels);
  Id known(Id tensor, Bytes bytes = {});
  std::vector<Id> add(ir::Op op, const std::vector<ir::Tensor>& outputs);

  DataType type_;
  GraphBuilder builder_;
  Values values_;
  std::vector<Id> exposed_;
  bool extreme_ = false;
  Precision precision_ = Precision::kDefault;
  WeightFormat weight_format_{type_ == DataType::kInt16 ? DataType::kInt8 : type_,
                              type_ == DataType::kInt8 || type_ == DataType::kInt16};
};

}  // namespace triga::testing
