#include <algorithm>

#include "backend/cpu/arrays.h"
#include "backend/cpu/chain/map_stage.h"
#include "backend/cpu/operator_kernel.h"
#include "ir/parameters.h"

namespace triga::cpu {
namespace {

class CumulativeSumKernel : public OperatorKernel {
 public:
  static constexpr const char* kAlgorithm = "cumsum";

  static bool accepts(const ir::Graph& graph, const ir::Op& op) {
    return op.kind == ir::OpKind::kCumsum &&
           scalar_of(graph.input(op)).value_or(Scalar::kBool) <= Scalar::kI64;
  }

  CumulativeSumKernel(const Machine& machine, const ir::Graph& graph, const ir::Op& op)
      : arrays_(*machine.kernels.arrays),
        type_(*scalar_of(graph.input(op))),
        split_(split_at(graph.input(op).shape, ir::integers_of(graph.input(op, 1)).front())),
        is_exclusive_(op.attributes.flag("exclusive")),
        is_reversed_(op.attributes.flag("reverse")) {}

  void describe(backend::Offer& offer) const override {
    // Each sum waits for the one above it.
    constexpr double kCyclesPerAddition = 4;
    const auto row_bytes = static_cast<double>(split_.inner * size_of(type_));
    set_cost(offer,
             static_cast<double>(split_.outer * split_.size) *
                 (kCyclesPerAddition + 2 * kCyclesPerStreamedByte * row_bytes),
             split_.outer * column_blocks());
  }

  void run(const backend::Launch& launch) const override {
    const auto [outer, size, inner] = split_;
    const int64_t first_row = is_reversed_ ? size - 1 : 0;
    const simd::ArrayScan shared{.type = type_,
                                 .stride = (is_reversed_ ? -inner : inner) * size_of(type_),
                                 .rows = static_cast<int>(size),
                                 .exclusive = is_exclusive_};
    in_stretches(launch.threads, outer * column_blocks(), [&](int64_t begin, int64_t end, int) {
      simd::ArrayScan job = shared;
      for (int64_t task = begin; task < end; ++task) {
        const int64_t column = task % column_blocks() * simd::kMaxScanColumns;
        const int64_t row = task / column_blocks() * split_.size + first_row;
        const int64_t offset = (row * split_.inner + column) * size_of(type_);
        job.from = input(launch, 0) + offset;
        job.to = launch.outputs[0].as<std::byte>() + offset;
        job.columns =
            static_cast<int>(std::min<int64_t>(simd::kMaxScanColumns, split_.inner - column));
        arrays_.scan(job);
      }
    });
  }

 private:
  int64_t column_blocks() const { return ceil_div(split_.inner, simd::kMaxScanColumns); }

  const simd::ArrayKernels& arrays_;
  Scalar type_;
  AxisSplit split_;
  bool is_exclusive_;
  bool is_reversed_;
};

}  // namespace

const Family kCumulativeSums = family_of<CumulativeSumKernel>();

}  // namespace triga::cpu
