#include "backend/onednn/matmul.h"

#include <algorithm>
#include <array>

#include "backend/onednn/library.h"
#include "backend/onednn/slicing.h"
#include "base/math.h"
#include "ir/work.h"
#include "permute/permute.h"

namespace triga::onednn {
namespace {

constexpr int kRowsPerPart = 32;

/// One call of oneDNN: some rows of one matrix of the result, in float. A quantized product is
/// converted in scratch, since neither operand has the small range that keeps int8 sums exact.
struct ProductPart {
  ProductPart(const ir::Graph& graph, const ir::Op& op)
      : product(ir::matrix_product_of(graph, op)),
        quantized(graph.output(op).type != DataType::kFloat32) {
    const int64_t depth = product.depth, columns = product.columns;
    parts = product.transpose_left ? 1 : parts_for(1.0 * product.rows * depth * columns);
    while (parts > 1 && (product.rows % parts != 0 || product.rows / parts < kRowsPerPart))
      parts /= 2;
    const int64_t rows = product.rows / parts;
    elements = {rows * depth, depth * columns, rows * columns};
    description =
        describe_matmul({{rows, depth}, Type::f32, product.transpose_left ? Tag::ba : Tag::ab},
                        {{depth, columns}, Type::f32, product.transpose_right ? Tag::ba : Tag::ab},
                        {{rows, columns}, Type::f32, Tag::ab});
    if (!description) return;
    scratch = round_up(description.scratchpad_desc().get_size(), kAlignment);
    for (size_t i = 0; i < elements.size() && quantized; ++i) {
      staged[i] = scratch;
      scratch += round_up(elements[i] * sizeof(float), kAlignment);
    }
  }

  ir::MatrixProduct product;
  bool quantized;
  /// In each matrix.
  int parts;
  dnnl::primitive_desc description;
  // For the left operand, the right one and the result: their sizes, and places in scratch.
  std::array<int64_t, 3> elements;
  std::array<size_t, 3> staged{};
  size_t scratch = 0;
};

/// Which matrix of `operand` goes into matrix `index` of the result.
int64_t broadcast_index(const ir::Shape& operand, const ir::Shape& result, int64_t index) {
  int64_t own = 0, stride = 1;
  for (int back = 3; back <= operand.rank(); ++back) {
    const int size = operand[operand.rank() - back], full = result[result.rank() - back];
    own += index % full % size * stride;
    stride *= size;
    index /= full;
  }
  return own;
}

class MatmulKernel final : public backend::Kernel {
 public:
  MatmulKernel(const ir::Graph& graph, const ir::Op& op, const backend::Offer& offer)
      : part_(graph, op), primitive_(part_.description), result_(graph.output(op).shape) {
    const auto all = [&](size_t i) {
      return std::vector<permute::Region>{{{{part_.elements[i], 1, 1}}}};
    };
    for (size_t i = 0; i < operands_.size(); ++i) {
      const ir::Tensor& tensor = graph.input(op, i);
      operands_[i] = {tensor.shape, backend::input_index(offer, op.inputs[i]),
                      tensor.is_constant() ? tensor.constant.pin() : Bytes(),
                      permute::Copy(all(i), permute::element_of(tensor), {})};
    }
    quantize_ = permute::Copy(all(2), {}, permute::element_of(graph.output(op)));
  }

  void run(const backend::Launch& launch) const override {
    const int64_t slices = result_.elements(0, result_.rank() - 2) * part_.parts;
    launch.threads.run(slices, [&](int64_t slice, int thread) {
      std::byte* scratch = launch.thread_scratch.as<std::byte>() + thread * part_.scratch;
      const int64_t matrix = slice / part_.parts;
      const int64_t left = broadcast_index(operands_[0].shape, result_, matrix);
      const int64_t right = broadcast_index(operands_[1].shape, result_, matrix);
      std::byte* output = launch.outputs[0].as<std::byte>() + slice * bytes_of(2);
      std::byte* sums = part_.quantized ? scratch + part_.staged[2] : output;
      with_library([&] {
        primitive_.run({in_float(launch, 0, left * part_.parts + slice % part_.parts, scratch),
                        in_float(launch, 1, right, scratch), sums, scratch});
      });
      quantize_.run(sums, output);
    });
  }

 private:
  struct Operand {
    ir::Shape shape;
    /// Its position among the offer's inputs; negative for a constant.
    int input = -1;
    Bytes constant;
    permute::Copy dequantize;
  };

  size_t bytes_of(size_t operand) const {
    return part_.elements[operand] * (part_.quantized ? 1 : sizeof(float));
  }

  const std::byte* in_float(const backend::Launch& launch, size_t which, int64_t block,
                            std::byte* scratch) const {
    const Operand& operand = operands_[which];
    const std::byte* all =
        operand.input < 0 ? operand.constant.data() : launch.inputs[operand.input].as<std::byte>();
    const std::byte* stored = all + block * bytes_of(which);
    if (!part_.quantized) return stored;
    operand.dequantize.run(stored, scratch + part_.staged[which]);
    return scratch + part_.staged[which];
  }

  ProductPart part_;
  Primitive primitive_;
  ir::Shape result_;
  std::array<Operand, 2> operands_;
  permute::Copy quantize_;
};

}  // namespace

backend::Offers matmul_offers(const ir::Graph& graph, ir::OpId id) {
  const ir::Op& op = graph.ops[id];
  const DataType type = graph.output(op).type;
  for (const ir::Tensor* tensor : {&graph.input(op, 0), &graph.input(op, 1), &graph.output(op)}) {
    const bool is_int8 = type == DataType::kInt8 && tensor->quantization.per_tensor();
    if (tensor->type != type || (type != DataType::kFloat32 && !is_int8)) {
      return {.refusal = "only float32, and int8 with one scale per tensor, are supported"};
    }
    if (tensor->shape.elements() == 0) return {.refusal = "an operand is empty"};
  }
  const ProductPart part(graph, op);
  if (!part.description) return {.refusal = "oneDNN has no kernel for these shapes"};
  backend::Offer offer =
      backend::make_offer(graph, {id}, part.quantized ? "matmul_dequantized" : "matmul");
  const int64_t slices = graph.output(op).shape.elements() / part.elements[2];
  offer.max_threads = static_cast<int>(std::min<int64_t>(slices, 64));
  offer.thread_scratch = part.scratch;
  offer.estimate_us = ir::work_of(graph, op).macs / 28'000 + 2.0 * static_cast<double>(slices);
  return {{std::move(offer)}};
}

std::unique_ptr<backend::Kernel> prepare_matmul(const ir::Graph& graph,
                                                const backend::Offer& offer) {
  return std::make_unique<MatmulKernel>(graph, graph.ops[offer.ops.back()], offer);
}

}  // namespace triga::onednn
