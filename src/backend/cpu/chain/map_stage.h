#pragma once

#include <vector>

#include "backend/cpu/chain/stage.h"

namespace triga::cpu {

/// One elementwise operation, on operands of any encoding, either of which may be broadcast.
class MapStage : public Stage {
 public:
  MapStage(simd::MapOp op, ValueId a, ValueId b = kNoValue, float parameter = 0);

  std::string name() const override { return op_ == simd::MapOp::kCopy ? "copy" : "map"; }
  Mixing mixing() const override { return Mixing::kNone; }
  bool can_overwrite(ValueId /*operand*/) const override { return op_ != simd::MapOp::kCopy; }
  bool can_write_halves() const override { return op_ >= simd::MapOp::kAdd; }
  Cost cost(const Chain& chain) const override;
  void prepare(const Chain& chain, backend::WeightCache& weights) override;
  void run(const Frame& frame, Span rows, Span channels) const override;

 private:
  bool run_with_pattern(const simd::Kernels& kernels, simd::Map job) const;

  simd::MapOp op_;
  float parameter_;
  simd::Map job_;
  /// Whether the values stay as they are, and at most their encoding changes.
  bool is_recoding_ = false;
  /// A constant pixel that does not fill its vectors, repeated until it does.
  std::vector<std::byte> pattern_;
};

/// Runs a job with as few idle lanes as its strides allow.
void run_map(const simd::Kernels& kernels, simd::Map job);

/// Copies floats, each to the nearest value that `rounding` can hold.
void round_floats(const simd::Kernels& kernels, const simd::Rounding& rounding, simd::Map job);

double cycles_per_vector(simd::MapOp op);

}  // namespace triga::cpu
