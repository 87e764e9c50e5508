// Turns convolutions, fully connected layers and batched matrix products into a Product.

#include "backend/gpu/product.h"

#include <algorithm>
#include <utility>

#include "backend/float16_range.h"
#include "backend/gpu/operators.h"
#include "backend/gpu/walk.h"
#include "backend/gpu/windows.h"
#include "base/error.h"
#include "base/half.h"
#include "base/math.h"

namespace triga::gpu {
namespace {

/// One side of a product as it is stored: matrices of [rows, columns], or of their transpose.
struct Factor {
  int64_t matrices() const { return batch.elements(); }

  ir::TensorId tensor = ir::kNoTensor;
  ir::Shape batch;
  int rows = 1;
  int columns = 1;
  bool is_transposed = false;
};

/// Makes the factor row-major, with one matrix or with one for each index of `batch`, and gives the
/// step from each to the next.
int arrange(const Target& target, const Factor& factor, const ir::Shape& batch, Recipe& recipe,
            Operand& operand) {
  const int size = factor.rows * factor.columns;
  const bool is_shared = factor.matrices() == 1;
  const bool is_in_order = !factor.is_transposed || factor.rows == 1 || factor.columns == 1;
  operand = Operand::of(factor.tensor);
  if (!is_in_order || (!is_shared && factor.matrices() != batch.elements())) {
    Runs runs;
    const std::vector<int64_t> strides = broadcast_strides(factor.batch, batch);
    for (int axis = 0; !is_shared && axis < batch.rank(); ++axis) {
      runs.push_back({batch[axis], strides[axis] * size});
    }
    runs.push_back({factor.rows, factor.is_transposed ? 1 : factor.columns});
    runs.push_back({factor.columns, factor.is_transposed ? factor.rows : 1});
    const int64_t elements = (is_shared ? 1 : batch.elements()) * size;
    if (elements > kMaxElements) fail(ErrorCode::kUnsupported, "an operand broadcasts too far");
    const Operand arranged = recipe.reserve(elements);
    recipe.dispatches.push_back(dispatch_of(target, {operand, arranged, into_dense(runs)}));
    operand = arranged;
  }
  return is_shared ? 0 : size;
}

/// Row-major with rows of `pitch`, each value through `convert`.
template <typename T>
Packing pack(const ir::Graph& graph, const Factor& factor, int pitch, T (*convert)(float)) {
  const ir::Constant& constant = graph.tensors[factor.tensor].constant;
  const auto fill = [constant, factor, pitch, convert](std::byte* bytes) {
    // A block of columns at a time, so that a transposition stays in the cache.
    constexpr int kBlock = 32;
    const Bytes pinned = constant.pin();
    const int row_step = factor.is_transposed ? 1 : factor.columns;
    const int column_step = factor.is_transposed ? factor.rows : 1;
    for (int64_t matrix = 0; matrix < factor.matrices(); ++matrix) {
      const float* from = pinned.as<float>().data() + matrix * factor.rows * factor.columns;
      T* to = reinterpret_cast<T*>(bytes) + matrix * factor.rows * pitch;
      for (int first = 0; first < factor.columns; first += kBlock) {
        for (int64_t row = 0; row < factor.rows; ++row) {
          for (int column = first; column < std::min(first + kBlock, factor.columns); ++column) {
            to[row * pitch + column] = convert(from[row * row_step + column * column_step]);
          }
        }
      }
    }
  };
  return {{constant},
          fmt::format("matrices {}x{}x{} {} {}", factor.matrices(), factor.rows, factor.columns,
                      factor.is_transposed, sizeof(T)),
          sizeof(T) * factor.matrices() * factor.rows * pitch,
          fill};
}

void set_weights(const Target& target, const Factor& factor, const ir::Shape& batch,
                 Product& product) {
  ProductArguments& arguments = product.arguments;
  const bool is_shared = factor.matrices() == 1;
  if (!target.graph.tensors[factor.tensor].is_constant() ||
      (!is_shared && factor.matrices() != batch.elements())) {
    arguments.weight_pitch = factor.columns;
    arguments.weight_step = arrange(target, factor, batch, product.start, product.weights);
    return;
  }
  const int pitch = round_up(factor.columns, 4);
  if (factor.matrices() * factor.rows * pitch > kMaxElements) {
    fail(ErrorCode::kUnsupported, "the padded weights have over {} elements", kMaxElements);
  }
  arguments.weight_pitch = pitch;
  arguments.weight_step = is_shared ? 0 : factor.rows * pitch;
  product.weights =
      Operand::packed(pack<float>(target.graph, factor, pitch, [](float value) { return value; }));
  if (!target.fp16) return;
  const Bytes values = target.graph.tensors[factor.tensor].constant.pin();
  if (backend::fits_float16(values.as<float>())) {
    product.half_weights =
        Operand::packed(pack<uint16_t>(target.graph, factor, pitch, half_from_float));
  }
}

/// The axes of a BATCH_MATMUL operand before its matrices.
ir::Shape batch_of(const ir::Shape& shape) {
  ir::Shape batch;
  for (int axis = 0; axis + 2 < shape.rank(); ++axis) batch.push_back(shape[axis]);
  return batch;
}

}  // namespace

Recipes convolution_recipes(const Target& target, const Fusion& fusion) {
  const ir::Window window = window_of(target.graph, fusion);
  const int channels = window.input_channels / window.groups;
  const int columns = window.output_channels / window.groups;
  Product product{.arguments = {.y = axis_of(window.y),
                                .x = axis_of(window.x),
                                .spread_y = 1,
                                .spread_x = 1,
                                .rows = window.batch * window.y.output * window.x.output,
                                .columns = columns,
                                .channels = channels,
                                .input_pitch = window.input_channels,
                                .output_pitch = window.output_channels,
                                .input_step = channels,
                                .output_step = columns,
                                .channel_step = columns},
                  .matrices = window.groups,
                  .input = Operand::of(image_of(fusion))};
  if (fusion.head->kind == ir::OpKind::kTransposeConv) {
    // Output i gathers from input (i + pad - tap) / stride.
    const auto reverse = [](Axis& axis, int& spread) {
      spread = axis.stride;
      axis = {axis.input, axis.output, axis.size, 1, -1, -axis.pad};
    };
    reverse(product.arguments.y, product.arguments.spread_y);
    reverse(product.arguments.x, product.arguments.spread_x);
  }
  const ir::Shape groups{window.groups};
  set_weights(target, {fusion.head->inputs[1], groups, product.depth(), columns, true}, groups,
              product);
  return recipes_for(target, product, fusion);
}

Recipes matrix_recipes(const Target& target, const Fusion& fusion) {
  const ir::Graph& graph = target.graph;
  const ir::Op& op = *fusion.head;
  const ir::MatrixProduct sizes = ir::matrix_product_of(graph, op);
  Factor left{op.inputs[0], {}, static_cast<int>(sizes.rows), sizes.depth, sizes.transpose_left};
  Factor right{op.inputs[1], {}, sizes.depth, sizes.columns, sizes.transpose_right};
  ir::Shape batch;
  if (op.kind == ir::OpKind::kBatchMatmul) {
    left.batch = batch_of(graph.input(op, 0).shape);
    right.batch = batch_of(graph.input(op, 1).shape);
    batch = batch_of(graph.output(op).shape);
  }

  Product product{.matrices = static_cast<int>(batch.elements())};
  const int input_step = arrange(target, left, batch, product.start, product.input);
  int rows = left.rows;
  // Under one right matrix, the left ones are just more rows.
  if (right.matrices() == 1) rows *= std::exchange(product.matrices, 1);
  product.arguments = {.y = {1, 1, 1, 1, 1, 0},
                       .x = {rows, rows, 1, 1, 1, 0},
                       .spread_y = 1,
                       .spread_x = 1,
                       .rows = rows,
                       .columns = sizes.columns,
                       .channels = sizes.depth,
                       .input_pitch = sizes.depth,
                       .output_pitch = sizes.columns,
                       .input_step = input_step,
                       .output_step = rows * sizes.columns};
  set_weights(target, right, batch, product);
  return recipes_for(target, product, fusion);
}

}  // namespace triga::gpu
