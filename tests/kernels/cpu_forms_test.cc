#include <gtest/gtest.h>

#include <functional>
#include <map>
#include <set>
#include <string>

#include "backend/cpu/cpu_backend.h"
#include "ir/rules.h"
#include "ir/types.h"
#include "kernels/cpu_gaps.h"
#include "reference/reference.h"
#include "support/graph_builder.h"
#include "triga/error.h"

// What `cpu` refuses runs on one thread of `reference`, many times slower. This sweeps the forms of
// each operator, and fails for a refusal that cpu_gaps.cc does not excuse. It runs no kernel.
namespace triga::testing {
namespace {

using enum ir::OpKind;
using Kinds = std::initializer_list<ir::OpKind>;
using Inputs = std::vector<ir::TensorId>;

struct ElementType {
  DataType type;
  bool is_quantized = false;
};

constexpr ElementType kSweptTypes[] = {{DataType::kFloat32},     {DataType::kFloat16},
                                       {DataType::kInt8, true},  {DataType::kUInt8, true},
                                       {DataType::kInt16, true}, {DataType::kInt8},
                                       {DataType::kUInt8},       {DataType::kInt32},
                                       {DataType::kInt64},       {DataType::kBool}};

/// A graph of one operator on one type.
class Form : public GraphBuilder {
 public:
  explicit Form(ElementType element) : element(element) {}

  ir::Tensor like(float scale = 0.1F) const {
    const int zero = element.type == DataType::kUInt8 ? 128 : 0;
    return {.type = element.type,
            .quantization = element.is_quantized ? quantized(scale, zero) : ir::Quantization()};
  }
  ir::TensorId x(const ir::Shape& shape, float scale = 0.1F) {
    return input(shape, element.type, like(scale).quantization);
  }
  ir::TensorId fixed(const ir::Shape& shape) {
    return random_constant(shape, element.type, like().quantization);
  }
  ir::TensorId indices(const ir::Shape& shape) { return input(shape, DataType::kInt64); }

  ElementType element;
};

class CpuForms : public ::testing::Test {
 protected:
  /// Asks about the operator in each type for which it is valid and `reference` runs it. Without
  /// `outputs` it has one of its own type, and is asked about with the inputs' scale and another.
  void sweep(ir::OpKind kind, const std::function<Inputs(Form&)>& inputs,
             const ir::Attributes& attributes = {},
             const std::function<std::vector<ir::Tensor>(Form&)>& outputs = {}) {
    for (const ElementType element : kSweptTypes) {
      for (const float scale : {0.1F, 0.3F}) {
        if (scale != 0.1F && (outputs || !element.is_quantized)) continue;
        Form form(element);
        try {
          form.op(kind, inputs(form), attributes,
                  outputs ? outputs(form) : std::vector{form.like(scale)});
        } catch (const Error&) {
          continue;
        }
        ask(form.finish(form.graph().ops[0].outputs));
      }
    }
  }

  static auto giving(DataType type) {
    return [type](Form&) { return std::vector<ir::Tensor>{{.type = type}}; };
  }

  void sweep_elementwise();
  void sweep_reductions();
  void sweep_movement();
  void sweep_windows();
  void sweep_products();
  void sweep_layers(const std::function<ir::TensorId(Form&, const ir::Shape&, int)>& weights);

  /// The forms that were asked about, by kind.
  std::map<ir::OpKind, int> counts_;
  /// One example for each kind and types, and how many there are.
  std::map<std::string, std::pair<std::string, int>> refusals_;

 private:
  void ask(const ir::Graph& graph) {
    const ir::Op& op = graph.ops[0];
    if (!reference::refusal(graph, op).empty()) return;
    ++counts_[op.kind];
    const backend::Offers answer = cpu_->offer(ir::Topology(graph), 0);
    if (!answer.offers.empty() || !excuse_for_cpu(graph, op).empty()) return;
    std::string key(name_of(op.kind));
    for (size_t i = 0; i < op.inputs.size(); ++i) {
      if (!op.has_input(i)) continue;
      key += (graph.input(op, i).is_constant() ? " constant " : " ") +
             std::string(name_of(graph.input(op, i).type));
    }
    ++refusals_.try_emplace(key, answer.refusal, 0).first->second.second;
  }

  std::unique_ptr<backend::Backend> cpu_ = cpu::make_backend(Isa::kBaseline);
};

void CpuForms::sweep_elementwise() {
  for (const ir::OpKind kind :
       {kAbs,    kCeil,      kCos,       kElu,       kErf,        kExp,        kFloor,
        kGelu,   kHardSwish, kLeakyRelu, kLog,       kLogicalNot, kLogistic,   kNeg,
        kRelu,   kRelu0To1,  kRelu6,     kReluN1To1, kRound,      kRsqrt,      kSign,
        kSin,    kSqrt,      kSquare,    kTanh,      kZerosLike,  kLogSoftmax, kL2Normalization,
        kDensify}) {
    for (const ir::Shape& shape : {ir::Shape{}, {2, 3, 4, 5, 6}})
      sweep(kind, [&](Form& f) { return Inputs{f.x(shape)}; });
  }
  const auto one = [](Form& f) { return Inputs{f.x({3, 5})}; };
  for (const ElementType to : kSweptTypes) {
    const auto result = [to](Form&) { return std::vector{Form(to).like(0.3F)}; };
    for (const ir::OpKind kind : {kCast, kQuantize}) sweep(kind, one, {}, result);
  }
  sweep(kBitcast, one, {}, giving(DataType::kUInt8));
  sweep(
      kDequantize,
      [](Form& f) {
        return Inputs{f.x({3, 5})};
      },
      {}, giving(DataType::kFloat32));

  const std::pair<ir::Shape, ir::Shape> pairs[] = {
      {{2, 3}, {2, 3}}, {{}, {7}}, {{4, 1}, {1, 5}}, {{2, 1, 3, 1, 4, 1}, {1, 5, 1, 6, 1, 7}}};
  for (const auto& pair : pairs) {
    const auto two = [&](Form& f) { return Inputs{f.x(pair.first), f.x(pair.second, 0.2F)}; };
    for (const ir::OpKind kind :
         {kAdd, kAddN, kAtan2, kBitwiseXor, kDiv, kFloorDiv, kFloorMod, kLogicalAnd, kLogicalOr,
          kMaximum, kMinimum, kMul, kPow, kPrelu, kRightShift, kSquaredDifference, kSub}) {
      sweep(kind, two);
    }
    for (const int activation : {3, 4})
      sweep(kAdd, two, {{"fused_activation_function", activation}});
    for (const ir::OpKind kind : {kEqual, kGreater, kGreaterEqual, kLess, kLessEqual, kNotEqual})
      sweep(kind, two, {}, giving(DataType::kBool));
    for (const ir::OpKind kind : {kSelect, kSelectV2}) {
      sweep(kind, [&](Form& f) {
        return Inputs{f.input(pair.first, DataType::kBool), f.x(pair.second), f.x(pair.second)};
      });
    }
  }
}

void CpuForms::sweep_reductions() {
  for (const ir::OpKind kind :
       {kMean, kSum, kReduceMax, kReduceMin, kReduceProd, kReduceAny, kReduceAll}) {
    for (const std::vector<int32_t>& axes :
         {std::vector<int32_t>{}, {0}, {0, 4}, {1, 3}, {2, 3}, {2, 4}, {0, 1, 2, 3, 4}}) {
      sweep(kind, [&](Form& f) { return Inputs{f.x({1, 3, 4, 5, 32}), f.integers(axes)}; });
    }
  }
  for (const int axis : {0, -1}) {
    const auto along = [&](Form& f) { return Inputs{f.x({2, 300}), f.integers({}, {axis})}; };
    for (const ir::OpKind kind : {kArgMax, kArgMin})
      sweep(kind, along, {}, giving(DataType::kInt64));
    sweep(kCumsum, along, {{"exclusive", 1}, {"reverse", 1}});
  }
  sweep(
      kTopkV2,
      [](Form& f) {
        return Inputs{f.x({2, 9}), f.integers({}, {3})};
      },
      {},
      [](Form& f) {
        return std::vector{f.like(), {.type = DataType::kInt32}};
      });
  const auto image = [](Form& f) { return Inputs{f.x({1, 3, 4, 8})}; };
  for (const double beta : {1.0, 0.0, -1.0}) sweep(kSoftmax, image, {{"beta", beta}});
  sweep(kLocalResponseNormalization, image, {{"radius", 2}, {"bias", 1.0}, {"beta", 0.75}});
  for (const ir::OpKind kind : {kRmsNorm, kInstanceNorm, kRope}) {
    for (const ir::Shape& shape : {ir::Shape{2, 8, 8}, {1, 3, 4, 8}})
      sweep(kind, [&](Form& f) { return Inputs{f.x(shape), f.fixed({8}), f.x({8})}; });
  }
}

void CpuForms::sweep_movement() {
  const ir::Shape shape{4, 4, 6, 8};
  const auto with = [&](ir::OpKind kind, const std::vector<std::vector<int32_t>>& operands,
                        const ir::Attributes& attributes = {}, bool has_value = false) {
    const auto inputs = [&](Form& f) {
      Inputs all = {f.x(shape)};
      for (const std::vector<int32_t>& values : operands) {
        const bool is_table =
            &values == &operands.back() &&
            std::set{kPad, kPadv2, kMirrorPad, kSpaceToBatchNd, kBatchToSpaceNd}.contains(kind);
        all.push_back(is_table ? f.integers({std::ssize(values) / 2, 2}, values)
                               : f.integers(values));
      }
      if (has_value) all.push_back(f.x({}));
      return all;
    };
    sweep(kind, inputs, attributes);
  };
  const std::vector<int32_t> amounts = {1, 0, 0, 2, 1, 1, 3, 0};
  with(kPad, {amounts});
  with(kPadv2, {amounts}, {}, true);
  for (const int mode : {0, 1}) with(kMirrorPad, {amounts}, {{"mode", mode}});
  with(kDilate, {{1, 2, 3, 1}}, {}, true);
  with(kTile, {{2, 1, 3, 2}});
  with(kBroadcastTo, {{3, 4, 4, 6, 8}});
  with(kReverseV2, {{1, 3}});
  with(kTranspose, {{3, 0, 2, 1}});
  with(kReshape, {{-1, 2}});
  with(kExpandDims, {{1}});
  with(kSqueeze, {});
  with(kSlice, {{0, 1, 2, 3}, {2, 2, 2, 2}});
  with(kStridedSlice, {{3, 0, 0, 0}, {0, 4, 6, 8}, {-1, 2, 1, 3}});
  for (const ir::OpKind kind : {kSpaceToDepth, kDepthToSpace}) with(kind, {}, {{"block_size", 2}});
  for (const ir::OpKind kind : {kSpaceToBatchNd, kBatchToSpaceNd})
    with(kind, {{2, 2}, {1, 1, 0, 2}});
  for (const ir::OpKind kind : {kResizeBilinear, kResizeNearestNeighbor}) with(kind, {{7, 9}});

  const auto two = [&](Form& f) { return Inputs{f.x(shape), f.x(shape, 0.2F)}; };
  const auto halves = [](Form& f) { return std::vector(2, f.like()); };
  sweep(kConcatenation, two, {{"axis", 3}});
  sweep(kPack, two, {{"axis", 1}, {"values_count", 2}});
  sweep(
      kSplit,
      [&](Form& f) {
        return Inputs{f.integers({}, {3}), f.x(shape)};
      },
      {{"num_splits", 2}}, halves);
  sweep(
      kSplitV,
      [&](Form& f) {
        return Inputs{f.x(shape), f.integers({3, 5}), f.integers({}, {3})};
      },
      {{"num_splits", 2}}, halves);
  sweep(
      kUnpack,
      [](Form& f) {
        return Inputs{f.x({3, 2})};
      },
      {{"num", 2}, {"axis", 1}}, halves);
  sweep(kFill, [](Form& f) { return Inputs{f.integers({3, 4}), f.x({})}; });
  sweep(kOneHot,
        [](Form& f) {
          return Inputs{f.indices({3}), f.integers({}, {5}), f.fixed({}), f.x({})};
        },
        {{"axis", -1}});
  sweep(kDynamicUpdateSlice, [&](Form& f) {
    return Inputs{f.x(shape), f.x({4, 1, 6, 8}), f.indices({4})};
  });
  for (const ir::OpKind kind : {kGather, kGatherNd})
    sweep(kind, [&](Form& f) { return Inputs{f.fixed(shape), f.indices({5, 2})}; });
  const auto lookup = [](Form& f) { return Inputs{f.indices({5}), f.fixed({9, 8})}; };
  sweep(kEmbeddingLookup, lookup);
  sweep(kEmbeddingLookup, lookup, {}, giving(DataType::kFloat32));
}

void CpuForms::sweep_windows() {
  for (const ir::OpKind kind : {kAveragePool2D, kMaxPool2D, kL2Pool2D}) {
    for (const int size : {1, 3, 12}) {
      for (const int activation : {0, 1, 4}) {
        sweep(kind,
              [](Form& f) {
                return Inputs{f.x({2, 9, 8, 5})};
              },
              {{"filter_height", size},
               {"filter_width", 2},
               {"stride_h", 2},
               {"stride_w", 1},
               {"fused_activation_function", activation}});
      }
    }
  }
}

/// `weights` makes them of a shape, with their axis of output channels.
void CpuForms::sweep_layers(
    const std::function<ir::TensorId(Form&, const ir::Shape&, int)>& weights) {
  for (const int step : {1, 2}) {
    for (const int activation : {0, 4}) {
      const ir::Attributes window = {{"stride_h", step},
                                     {"stride_w", step},
                                     {"dilation_h_factor", 3 - step},
                                     {"depth_multiplier", step},
                                     {"fused_activation_function", activation}};
      for (const int depth : {32, 8, 1}) {
        sweep(
            kConv2D,
            [&](Form& f) {
              return Inputs{f.x({2, 6, 5, 32}), weights(f, {32, 3, 2, depth}, 0)};
            },
            window);
      }
      sweep(
          kDepthwiseConv2D,
          [&](Form& f) {
            return Inputs{f.x({2, 6, 5, 4}), weights(f, {1, 3, 4, 4 * step}, 3)};
          },
          window);
      sweep(
          kTransposeConv,
          [&](Form& f) {
            return Inputs{f.integers({1, 6 * step, 5 * step, 7}), weights(f, {7, 3, 2, 32}, 0),
                          f.x({1, 6, 5, 32})};
          },
          window);
      sweep(kFullyConnected,
            [&](Form& f) {
              return Inputs{f.x({step, 1, 64}), weights(f, {9, 64}, 0)};
            },
            {{"fused_activation_function", activation}});
    }
  }
  const ir::Attributes steps = {{"stride_d", 1}, {"stride_h", 2}, {"stride_w", 1}};
  sweep(
      kConv3D,
      [&](Form& f) {
        return Inputs{f.x({1, 4, 6, 5, 3}), weights(f, {2, 3, 1, 3, 8}, 4)};
      },
      steps);
  sweep(
      kConv3DTranspose,
      [&](Form& f) {
        return Inputs{f.integers({1, 4, 12, 5, 8}), weights(f, {2, 3, 1, 8, 3}, 3),
                      f.x({1, 4, 6, 5, 3})};
      },
      steps);
  for (const int adj_x : {0, 1}) {
    for (const int adj_y : {0, 1}) {
      for (const ir::Shape& right : {ir::Shape{32, 32}, {3, 32, 32}, {2, 1, 32, 32}}) {
        const int channel_axis = right.rank() - 1 - adj_y;
        sweep(kBatchMatmul,
              [&](Form& f) {
                return Inputs{f.x({3, 32, 32}), weights(f, right, channel_axis)};
              },
              {{"adj_x", adj_x}, {"adj_y", adj_y}});
      }
    }
  }
}

void CpuForms::sweep_products() {
  sweep_layers([](Form& f, const ir::Shape& shape, int) { return f.fixed(shape); });
  sweep_layers([](Form& f, const ir::Shape& shape, int) { return f.x(shape); });
  for (const DataType type : {DataType::kInt8, DataType::kInt4}) {
    for (const bool per_channel : {false, true}) {
      sweep_layers([&](Form& f, const ir::Shape& shape, int axis) {
        ir::Quantization scales{.axis = per_channel ? axis : 0};
        for (int i = 0; i < (per_channel ? shape[axis] : 1); ++i) {
          scales.scales.push_back(0.01F);
          scales.zero_points.push_back(0);
        }
        return f.random_constant(shape, type, scales);
      });
    }
  }
  for (const DataType type : {DataType::kFloat32, DataType::kInt8}) {
    const auto cell = [type](Form& f, Inputs& inputs, int sums) {
      const ir::Quantization scale =
          type == DataType::kInt8 ? quantized(0.01F) : ir::Quantization();
      inputs.push_back(f.random_constant({sums, 5}, type, scale));
      if (sums > 4) inputs.push_back(f.fixed({sums}));
      inputs.push_back(f.random_constant({sums, 4}, type, scale));
      inputs.push_back(f.fixed({sums}));
      inputs.push_back(f.x({2, 4}));
      f.graph().tensors.back().is_variable = sums == 4;
    };
    for (const ir::OpKind kind :
         {kRnn, kUnidirectionalSequenceRnn, kBidirectionalSequenceRnn, kGru}) {
      const auto inputs = [&](Form& f) {
        if (f.element.type != DataType::kFloat32) return Inputs();
        Inputs all = {f.x(kind == kRnn ? ir::Shape{2, 5} : ir::Shape{2, 3, 5})};
        cell(f, all, kind == kGru ? 12 : 4);
        if (kind == kBidirectionalSequenceRnn) cell(f, all, 4);
        return all;
      };
      sweep(kind, inputs, {{"merge_outputs", kind == kBidirectionalSequenceRnn}});
    }
  }
}

TEST_F(CpuForms, EachRefusalHasAListedReason) {
  sweep_elementwise();
  sweep_reductions();
  sweep_movement();
  sweep_windows();
  sweep_products();
  for (const auto& [types, refusal] : refusals_)
    ADD_FAILURE() << refusal.second << " forms of " << types << ", such as: " << refusal.first;

  // Kinds whose cases in the kernel suite stand for a sweep.
  const std::set<ir::OpKind> elsewhere = {kLstm,
                                          kUnidirectionalSequenceLstm,
                                          kSvdf,
                                          kRfft2d,
                                          kComplexAbs,
                                          kMaxPoolWithArgmax,
                                          kMaxUnpool,
                                          kLayerNorm,
                                          kScaledDotProductAttention};
  for (const ir::OpKind kind : Kinds{
#define TRIGA_OP(enumerator, code, name) enumerator,
#include "ir/op_kinds.def"
#undef TRIGA_OP
       }) {
    if (!ir::is_known({kind}) || ir::is_control(kind) || elsewhere.contains(kind)) continue;
    EXPECT_TRUE(counts_[kind] > 0 || !excuse_for_cpu(kind).empty())
        << "no form of " << name_of(kind) << " is swept";
  }
}

}  // namespace
}  // namespace triga::testing
