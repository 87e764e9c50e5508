#include "backend/cpu/stages/lowering.h"
#include "backend/cpu/stages/product.h"
#include "backend/cpu/stages/round_image.h"

// Convolutions as matrix products.
namespace triga::cpu {

bool lower_convolution(Builder& builder, const ir::Op& op) {
  const bool is_depthwise = op.kind == ir::OpKind::kDepthwiseConv2D;
  const std::optional<Filter> filter = filter_of(builder.graph, op, 0, is_depthwise ? 3 : 0, 2);
  const std::optional<Operand> operand = builder.operand(op.inputs[0]);
  if (!filter || !operand) return false;
  const std::optional<ir::Window> window = builder.window(op, *operand);
  if (!window) return false;
  if (builder.variation.winograd != nullptr)
    return !is_depthwise && add_winograd(builder, op, *filter, *window, operand->value);

  const Grid grid{window->batch, window->y.output, window->x.output, window->output_channels};
  if (builder.variation.is_sparse && is_sparse_layer(builder.graph, op)) {
    return operand->is_plain() &&
           builder.add(make_sparse_product(builder, *filter, operand->value), op, grid);
  }

  auto stage = std::make_unique<ProductStage>(*filter, *window);
  stage->has_interleaved_weights = is_depthwise;
  std::optional<ValueId> input = operand->value;
  if (filter->numerics == Numerics::kHybrid) {
    const bool asymmetric = rounds_asymmetrically(op, *filter);
    const ir::Shape& shape = builder.graph.input(op).shape;
    if (shape[1] * shape[2] == 1 && window->y.size * window->x.size * window->groups == 1 &&
        !operand->has_border) {
      stage->quantizes_asymmetrically = asymmetric;
    } else {
      stage->has_rounded_input = true;
      input = round_image(builder, *input, asymmetric, builder.chain.machine.kernels.operand);
    }
  }
  if (!input) return false;
  stage->read(builder, *input);
  return builder.add(std::move(stage), op, grid);
}

}  // namespace triga::cpu
