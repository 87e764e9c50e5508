#include "backend/cpu/stages/lowering.h"
#include "backend/cpu/stages/narrow_product.h"
#include "backend/cpu/stages/product.h"

// FULLY_CONNECTED and BATCH_MATMUL.
namespace triga::cpu {
namespace {

/// A product whose right side changes from run to run, or from matrix to matrix. Each thread packs
/// it as it starts on a matrix; quantized values are multiplied as floats.
class VaryingProductStage : public Stage {
 public:
  explicit VaryingProductStage(const Columns& columns) : columns_(columns) { is_costly = true; }

  std::string name() const override { return "matmul"; }
  Mixing mixing() const override { return Mixing::kWhole; }

  Cost cost(const Chain& chain) const override {
    constexpr double kCyclesToStore = 2;
    constexpr double kBytesPackedPerCycle = 16;
    // A step's own cost hides behind this many rows.
    constexpr int kLeastPixels = 32;
    const double packed = static_cast<double>(packed_bytes(chain.machine));
    const double per_vector =
        chain.machine.kernels.gemm_float.cycles_per_step * columns_.depth + kCyclesToStore;
    return {chain.vectors_in(output) * per_vector +
                chain[output].grid.batch * packed / kBytesPackedPerCycle,
            0, kLeastPixels};
  }

  size_t scratch_bytes(const Chain& chain, int /*rows*/) const override {
    return packed_bytes(chain.machine);
  }

  void prepare(const Chain& chain, backend::WeightCache& /*weights*/) override {
    const Value& result = chain[output];
    const permute::Element stored{chain.graph.tensors[chain[other].tensor].type, 1,
                                  chain[other].format.zero};
    packing_ = plan_packing(chain.machine, columns_, stored, DataType::kFloat32);
    zeros_.assign(columns_.count + simd::kMaxLanes, 0);
    scales_.assign(zeros_.size(), chain[input].scale * chain[other].scale / result.scale);
    job_ = {.vector_stride =
                columns_.length() * chain.machine.kernels.lanes * static_cast<int>(sizeof(float)),
            .steps = columns_.depth,
            .pitch = chain[input].pitch,
            .columns = {0, columns_.count},
            .epilogue = {.output = output_to(result),
                         .bias = zeros_.data(),
                         .scale = scales_.data(),
                         .pitch = result.pitch},
            .run_count = 1};
  }

  void begin(const Frame& frame) const override {
    packing_.run(frame[other].row(0), frame.scratch);
  }

  void run(const Frame& frame, Span rows, Span /*channels*/) const override {
    for (int y = rows.begin, count = 0; y < rows.end; y += count) {
      count = frame[input].run_of_rows(y, y + frame[output].run_of_rows(y, rows.end, 1), 1);
      const std::byte* left = frame[input].row(y);
      const simd::GemmRun run{&left, {frame[output].row(y)}, nullptr, count};
      simd::Gemm job = job_;
      job.weights = frame.scratch;
      job.runs = &run;
      frame.kernels.gemm_float(job);
    }
  }

 private:
  size_t packed_bytes(const Machine& machine) const {
    return sizeof(float) * machine.vectors(columns_.count) * machine.kernels.lanes * columns_.depth;
  }

  Columns columns_;
  permute::Copy packing_;
  std::vector<float> zeros_;
  std::vector<float> scales_;
  simd::Gemm job_;
};

bool add_constant_product(Builder& builder, const ir::Op& op, const ir::MatrixProduct& product) {
  const ir::Shape& shape = builder.graph.input(op, 1).shape;
  std::optional<Filter> filter =
      filter_of(builder.graph, op, 0, shape.rank() - (product.transpose_right ? 2 : 1), 2);
  std::optional<Grid> grid = grid_of(builder.graph.output(op).shape, builder.mapping);
  if (!filter || !grid || op.attributes.integer("weights_format") != 0) return false;
  const ir::Window window{grid->batch,
                          product.depth,
                          product.columns,
                          1,
                          {grid->height, grid->height},
                          {grid->width, grid->width}};
  const std::optional<ValueId> input =
      builder.value(op.inputs[0], Grid{grid->batch, grid->height, grid->width, product.depth});
  if (!input) return false;
  if (auto stage = make_block_product(builder, *filter, *input, !product.transpose_right))
    return builder.add(std::move(stage), op, *grid);
  take_precision(builder, op, *filter, 1, product.depth);
  std::unique_ptr<ProductStage> stage = make_product(*filter, window);
  stage->has_interleaved_weights = !product.transpose_right;
  if (filter->numerics == Numerics::kHybrid) stage->rounding = ProductStage::Rounding::kEachPixel;
  stage->read(builder, *input);
  return builder.add(std::move(stage), op, *grid);
}

bool add_varying_product(Builder& builder, const ir::Op& op, const ir::MatrixProduct& product) {
  const ir::Graph& graph = builder.graph;
  const std::optional<Grid> grid = grid_of(graph.output(op).shape, builder.mapping);
  const std::optional<ValueId> left = builder.value(op.inputs[0]);
  const std::optional<ValueId> right = builder.value(op.inputs[1]);
  if (builder.mapping != GridMapping::kMatrices || !grid || !left || !right || op.has_input(2) ||
      graph.input(op, 0).type != graph.input(op, 1).type ||
      graph.input(op).type != graph.output(op).type) {
    return false;
  }
  const Grid left_grid = builder.chain[*left].grid;
  const Value& right_value = builder.chain[*right];
  const bool repeats_left = left_grid.batch == 1 &&
                            builder.chain[*left].place != Value::Place::kRing &&
                            !builder.chain[*left].quantized;
  if (right_value.place == Value::Place::kRing || left_grid.height != grid->height ||
      left_grid.channels != product.depth || (left_grid.batch != grid->batch && !repeats_left) ||
      (right_value.grid.batch != grid->batch && right_value.grid.batch != 1)) {
    return false;
  }
  auto stage = std::make_unique<VaryingProductStage>(
      Columns{product.columns, 1, product.depth, !product.transpose_right});
  stage->other = *right;
  stage->input = builder.require(*left, {});
  return builder.add(std::move(stage), op, *grid);
}

}  // namespace

bool lower_matrix_product(Builder& builder, const ir::Op& op) {
  const ir::MatrixProduct product = ir::matrix_product_of(builder.graph, op);
  const ir::Tensor& right = builder.graph.input(op, 1);
  if (product.transpose_left || product.depth == 0) return false;
  const bool is_one_matrix = right.shape.elements() == int64_t{product.depth} * product.columns;
  return right.is_constant() && is_one_matrix ? add_constant_product(builder, op, product)
                                              : add_varying_product(builder, op, product);
}

}  // namespace triga::cpu
