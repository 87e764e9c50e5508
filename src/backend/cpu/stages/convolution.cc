#include "backend/cpu/stages/lowering.h"
#include "backend/cpu/stages/narrow_product.h"
#include "backend/cpu/stages/product.h"
#include "backend/cpu/stages/round_image.h"

// Convolutions as matrix products.
namespace triga::cpu {
namespace {

/// A group narrower than a vector leaves lanes idle, so its neighbours take them. The zero weights
/// between groups cost no more than those lanes did, and whole vectors are stored. Floats stay
/// apart, since a zero weight would carry a NaN from one group to the next.
void join_narrow_groups(int lanes, Filter& filter, ir::Window& window) {
  // Far within the depth at which a sum could overflow.
  constexpr int64_t kDeepest = 4096;
  if (!filter.has_integer_sums()) return;
  filter.group_outputs = window.output_channels / window.groups;
  const int64_t depth = filter.weights->shape.elements() / filter.channels;
  for (int count = 2; count * filter.group_outputs <= lanes && count * depth <= kDeepest; ++count) {
    if (window.groups % count == 0) filter.joined_groups = count;
  }
  window.groups /= filter.joined_groups;
}

}  // namespace

bool lower_convolution(Builder& builder, const ir::Op& op) {
  const bool is_depthwise = op.kind == ir::OpKind::kDepthwiseConv2D;
  std::optional<Filter> filter = filter_of(builder.graph, op, 0, is_depthwise ? 3 : 0, 2);
  const std::optional<Operand> operand = builder.operand(op.inputs[0]);
  if (!filter || !operand) return false;
  std::optional<ir::Window> window = builder.window(op, *operand);
  if (!window) return false;
  if (!is_depthwise) join_narrow_groups(builder.chain.machine.kernels.lanes, *filter, *window);
  if (builder.variation.winograd != nullptr) {
    // Where there is an integer form, the float ones are no faster than the direct 8-bit product.
    const bool is_integer =
        filter->has_integer_sums() && builder.chain.machine.kernels.integer_winograd != nullptr;
    return !is_depthwise && (is_integer ? add_integer_winograd : add_winograd)(
                                builder, op, *filter, *window, operand->value);
  }

  const Grid grid{window->batch, window->y.output, window->x.output, window->output_channels};
  if (builder.variation.is_sparse && is_sparse_layer(builder.graph, op)) {
    return operand->is_plain() &&
           builder.add(make_sparse_product(builder, *filter, operand->value), op, grid);
  }

  if (!is_depthwise && window->groups == 1)
    take_precision(builder, op, *filter, window->y.size * window->x.size, window->input_channels);
  std::unique_ptr<ProductStage> stage = make_product(*filter, *window);
  stage->has_interleaved_weights = is_depthwise;
  std::optional<ValueId> input = operand->value;
  if (filter->numerics == Numerics::kHybrid) {
    // A pixel's own range is finer than the image's, and needs no pass over the whole image first,
    // but finding it costs as much as rounding this many channels.
    constexpr int kLeastChannels = 32;
    const bool is_one_pixel = window->y.input == 1 && window->x.input == 1;
    // Only ONNX sets this on a convolution, and its standard says how the image is rounded.
    const bool is_prescribed = op.attributes.flag("asymmetric_quantize_inputs");
    if (window->y.size * window->x.size * window->groups == 1 && !operand->has_border &&
        !is_prescribed && (is_one_pixel || window->input_channels >= kLeastChannels)) {
      stage->rounding = ProductStage::Rounding::kEachPixel;
    } else {
      stage->rounding = ProductStage::Rounding::kImage;
      input = round_image(builder, *input, true, builder.chain.machine.kernels.operand);
    }
  }
  if (!input) return false;
  stage->read(builder, *input);
  return builder.add(std::move(stage), op, grid);
}

}  // namespace triga::cpu
