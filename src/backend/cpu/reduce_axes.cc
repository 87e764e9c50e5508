#include <algorithm>

#include "backend/cpu/arrays.h"
#include "backend/cpu/chain/map_stage.h"
#include "backend/cpu/operator_kernel.h"
#include "ir/parameters.h"
#include "ir/types.h"

// Reductions of plain numbers over any axes. Adjacent axes of one kind are merged, and each reduced
// one takes a pass over [outer, size, inner], the longest first. A long axis is cut into parts,
// which a further pass combines. The parts depend on the shape alone, so threads can share one sum
// and still give the bits of one thread.
namespace triga::cpu {
namespace {

std::optional<ArrayOp> reducing_op_of(ir::OpKind kind) {
  using enum ir::OpKind;
  switch (kind) {
    case kMean:
    case kSum: return ArrayOp::kAdd;
    case kReduceProd: return ArrayOp::kMultiply;
    case kReduceAny:
    case kReduceMax: return ArrayOp::kMaximum;
    case kReduceAll:
    case kReduceMin: return ArrayOp::kMinimum;
    default: return {};
  }
}

/// Reduces [outer, size, inner] to [outer, parts, inner]. A task has at most one block of results.
struct ReductionPass : AxisSplit {
  explicit ReductionPass(const AxisSplit& split) : AxisSplit(split) {
    // Work enough to hide a task's overhead, and to leave the next pass little.
    constexpr int64_t kElementsPerPart = 1 << 14;
    constexpr int64_t kLeastRowsPerPart = 64;
    columns = std::min<int64_t>(inner, ArrayBlock::kElements);
    rows = std::max(kElementsPerPart / columns, kLeastRowsPerPart);
    if (size <= 2 * rows) rows = size;
    lines = std::max<int64_t>(1, ArrayBlock::kElements / (size * inner));
  }

  int64_t parts() const { return ceil_div(size, rows); }
  int64_t column_blocks() const { return ceil_div(inner, columns); }
  int64_t tasks() const { return ceil_div(outer, lines) * parts() * column_blocks(); }

  // What one task takes of each axis.
  int64_t lines;
  int64_t rows;
  int64_t columns;
  /// Where the results go in the scratch memory, unless it is the last pass.
  size_t offset = 0;
};

std::vector<ReductionPass> plan_reduction(const ir::Shape& shape, uint32_t reduced) {
  struct Axis {
    int64_t size;
    bool is_reduced;
  };
  std::vector<Axis> axes;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == 1) continue;
    const bool is_reduced = (reduced >> axis & 1) != 0;
    if (axes.empty() || axes.back().is_reduced != is_reduced) axes.push_back({1, is_reduced});
    axes.back().size *= shape[axis];
  }
  const auto left_to_do = [](const Axis& axis) { return axis.is_reduced ? axis.size : 1; };
  std::vector<ReductionPass> passes;
  for (;;) {
    const auto longest = std::max_element(
        axes.begin(), axes.end(), [&](Axis a, Axis b) { return left_to_do(a) < left_to_do(b); });
    if (longest == axes.end() || left_to_do(*longest) == 1) break;
    AxisSplit split{.size = longest->size};
    for (auto axis = axes.begin(); axis != axes.end(); ++axis) {
      if (axis != longest) (axis < longest ? split.outer : split.inner) *= axis->size;
    }
    longest->size = passes.emplace_back(split).parts();
  }
  if (passes.empty()) passes.emplace_back(AxisSplit{.inner = shape.elements()});
  return passes;
}

class ReduceAxesKernel : public OperatorKernel {
 public:
  static constexpr const char* kAlgorithm = "reduce_axes";

  static bool accepts(const ir::Graph& graph, const ir::Op& op) {
    const std::optional<ArrayOp> array_op = reducing_op_of(op.kind);
    if (!array_op) return false;
    const ir::Tensor& input = graph.input(op);
    if (!scalar_of(input) || input.shape.elements() == 0) return false;
    if (!ir::is_quantized(input) && !ir::is_quantized(graph.output(op))) return true;
    return (array_op == ArrayOp::kMaximum || array_op == ArrayOp::kMinimum) &&
           input.quantization.per_tensor() && input.quantization == graph.output(op).quantization;
  }

  ReduceAxesKernel(const Machine& machine, const ir::Graph& graph, const ir::Op& op)
      : kernels_(machine.kernels),
        op_(*reducing_op_of(op.kind)),
        stored_(*scalar_of(graph.input(op))),
        working_(working_type(stored_)),
        passes_(plan_reduction(graph.input(op).shape, ir::reduced_axes(graph, op))) {
    if (op.kind == ir::OpKind::kMean) {
      divisor_ = graph.input(op).shape.elements() / graph.output(op).shape.elements();
      if (working_ != Scalar::kF32) working_ = Scalar::kI64;
    }
    for (ReductionPass& pass : std::span(passes_).first(passes_.size() - 1)) {
      pass.offset = scratch_bytes_;
      scratch_bytes_ +=
          round_up(pass.outer * pass.parts() * pass.inner * size_of(working_), kAlignment);
    }
  }

  void describe(backend::Offer& offer) const override {
    // An estimate: reducing a vector's lanes, or a short row, one by one.
    constexpr double kCyclesPerLine = 12;
    double cycles = 0;
    for (const ReductionPass& pass : passes_) {
      const auto line_bytes = static_cast<double>(pass.size * pass.inner * size_of(working_));
      cycles +=
          static_cast<double>(pass.outer) * (kCyclesPerLine + kCyclesPerStreamedByte * line_bytes);
    }
    set_cost(offer, cycles, passes_.front().tasks());
    offer.shared_scratch = scratch_bytes_;
  }

  void run(const backend::Launch& launch) const override {
    const std::byte* from = input(launch, 0);
    for (const ReductionPass& pass : passes_) {
      std::byte* to = &pass == &passes_.back()
                          ? launch.outputs[0].as<std::byte>()
                          : launch.shared_scratch.as<std::byte>() + pass.offset;
      in_stretches(launch.threads, pass.tasks(), [&](int64_t begin, int64_t end, int) {
        for (int64_t task = begin; task < end; ++task) run_task(pass, task, from, to);
      });
      from = to;
    }
  }

 private:
  void run_task(const ReductionPass& pass, int64_t task, const std::byte* from,
                std::byte* to) const {
    const simd::ArrayKernels& arrays = *kernels_.arrays;
    const bool is_last = &pass == &passes_.back();
    const Scalar from_type = &pass == &passes_.front() ? stored_ : working_;
    const Scalar to_type = is_last ? stored_ : working_;
    const int64_t column = task % pass.column_blocks() * pass.columns;
    const int64_t part = task / pass.column_blocks() % pass.parts();
    const int64_t line = task / pass.column_blocks() / pass.parts() * pass.lines;

    ArrayBlock values;
    ArrayBlock totals;
    simd::ArrayReduction job{
        .op = op_,
        .type = working_,
        .totals = totals.bytes,
        .outer = static_cast<int>(std::min(pass.lines, pass.outer - line)),
        .inner = static_cast<int>(std::min(pass.columns, pass.inner - column))};
    const int64_t end = std::min(pass.size, (part + 1) * pass.rows);
    for (int64_t row = part * pass.rows; row < end; row += job.size, job.continues = true) {
      job.size = static_cast<int>(std::min(ArrayBlock::kElements / pass.columns, end - row));
      const int64_t first = (line * pass.size + row) * pass.inner + column;
      job.from = values.convert(arrays, from + first * size_of(from_type), from_type, working_,
                                job.outer * job.size * job.inner);
      arrays.reduce(job);
    }
    const int count = job.outer * job.inner;
    if (is_last && divisor_ > 1) divide(totals.bytes, count);
    const int64_t first = (line * pass.parts() + part) * pass.inner + column;
    arrays.convert(totals.bytes, working_, to + first * size_of(to_type), to_type, count);
  }

  void divide(std::byte* totals, int count) const {
    if (working_ == Scalar::kI64) {
      for (int64_t& total : std::span(reinterpret_cast<int64_t*>(totals), count)) total /= divisor_;
      return;
    }
    const auto divisor = static_cast<float>(divisor_);
    run_map(kernels_, {.op = simd::MapOp::kDivide,
                       .a = {totals},
                       .b = {.data = reinterpret_cast<const std::byte*>(&divisor), .splat = true},
                       .to = {totals},
                       .pixels = 1,
                       .channels = count});
  }

  const simd::Kernels& kernels_;
  ArrayOp op_;
  Scalar stored_;
  Scalar working_;
  std::vector<ReductionPass> passes_;
  int64_t divisor_ = 1;
  size_t scratch_bytes_ = 0;
};

}  // namespace

const Family kAxisReductions = family_of<ReduceAxesKernel>();

}  // namespace triga::cpu
