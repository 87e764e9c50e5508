#pragma once

#include "backend/cpu/chain/stage.h"

namespace triga::cpu {

/// Rounds floats to halves, where the stage that made them cannot. Its output may have one more
/// channel, of zeros.
class NarrowingStage : public Stage {
 public:
  NarrowingStage(const simd::NarrowKernel& kernel, ValueId floats) : kernel_(kernel) {
    input = floats;
  }

  std::string name() const override { return "round"; }
  Mixing mixing() const override { return Mixing::kNone; }
  Cost cost(const Chain& chain) const override;
  void run(const Frame& frame, Span rows, Span channels) const override;

 private:
  const simd::NarrowKernel& kernel_;
};

}  // namespace triga::cpu
