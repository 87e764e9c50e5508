#pragma once

#include <algorithm>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "backend/cpu/chain/value.h"
#include "backend/cpu/machine/machine.h"
#include "backend/weight_cache.h"
#include "base/thread_group.h"
#include "ir/parameters.h"

namespace triga::cpu {

struct Chain;

using simd::kTiesAway;

/// What a stage works on in one call.
struct Frame {
  const simd::Kernels& kernels;
  /// Parallel to Chain::values.
  Plane* planes;
  /// The stage's own, on this thread. It keeps its contents from `begin` to the end of the band.
  std::byte* scratch;
  /// Whether earlier rows have brought the weights into this core's cache, where they still are.
  bool has_warm_weights = false;
  /// For the checkpoints of a stage whose strips are long.
  ThreadGroup& threads;

  const Plane& operator[](ValueId value) const { return planes[value]; }
};

struct Cost {
  double cycles = 0;
  /// The bytes of weights that each strip passes over.
  double weight_bytes = 0;
  /// Set where a strip must have this many pixels to use its weights well.
  int least_pixels = 1;
};

/// One pass over some rows: a convolution with its epilogue, a pool, an elementwise operation.
///
/// Making one is cheap and reads no weights, since every offer needs its cost and its scratch
/// size. `prepare` makes it ready to run; from then on it does not change.
class Stage {
 public:
  /// How an output channel depends on the input's channels.
  enum class Mixing {
    kNone,     ///< On the same channel alone.
    kProduct,  ///< On all of them, and output channels can be computed apart.
    kWhole,    ///< A pixel's channels are computed together.
  };

  virtual ~Stage() = default;

  virtual std::string name() const = 0;
  virtual Mixing mixing() const = 0;
  virtual int channel_granule(const Chain& /*chain*/) const { return 1; }
  virtual Cost cost(const Chain& chain) const = 0;
  /// For calls of up to `rows` rows.
  virtual size_t scratch_bytes(const Chain& /*chain*/, int /*rows*/) const { return 0; }
  virtual void prepare(const Chain& /*chain*/, backend::WeightCache& /*weights*/) {}

  /// Whether it can keep its results within `bounds`.
  virtual bool takes_bounds() const { return true; }
  /// Whether its output may be in simd::kStoredHalves.
  virtual bool can_write_halves() const { return false; }
  /// Whether `other` may be in float16.
  virtual bool takes_float16_residual() const { return false; }
  /// Whether the output may lie where this operand of the same size does.
  virtual bool can_overwrite(ValueId /*operand*/) const { return false; }

  /// Called before the first rows of a band.
  virtual void begin(const Frame& /*frame*/) const {}
  /// `channels` starts on a multiple of `channel_granule` and of a vector. A result's bits do not
  /// depend on how the rows or the channels were divided.
  virtual void run(const Frame& frame, Span rows, Span channels) const = 0;

  bool reads(ValueId value) const {
    return value == input || value == other ||
           std::count(further_inputs.begin(), further_inputs.end(), value) > 0;
  }

  ValueId input = kNoValue;
  /// A second operand or a residual, read at the rows of the output unless it is external.
  ValueId other = kNoValue;
  /// Any more, all read at the rows of the output.
  std::vector<ValueId> further_inputs;
  ValueId output = kNoValue;
  /// The input rows under each output row.
  ir::WindowAxis rows;
  /// Calls start on multiples of this.
  int row_granule = 1;

  /// Whether it takes so long that two threads should not both run it on the same rows.
  bool is_costly = false;
  /// Whether it computes in float16, and so may overflow where float32 would not.
  bool has_float16_sums = false;
  /// Set by `prepare` where the weights are too large or too small for that.
  bool is_out_of_range = false;
  /// Whether it only moves values, so that a function of its results can come before it.
  bool rearranges = false;
  /// The bounds of the result, in real numbers.
  ir::Range<float> bounds = ir::clamp_of(ir::Activation::kNone);

  size_t scratch_offset = 0;

 protected:
  /// How results go into `value`, within `bounds`.
  simd::Output output_to(const Value& value) const;
  /// The target at row y, for results that are real numbers divided by `unit`.
  simd::Target target(const Plane& plane, int y, int channel, float unit = 1) const;
};

/// Operators that run depth-first: a few rows go through all the stages before the next few start,
/// so that what passes between the stages stays in the cache of the core that made it.
struct Chain {
  Chain(const Machine& machine, const ir::Graph& graph) : machine(machine), graph(graph) {}

  const Machine& machine;
  const ir::Graph& graph;
  /// A deque, since lowering holds references to some while it adds others.
  std::deque<Value> values;
  /// In an order that runs. The last one writes the chain's output.
  std::vector<std::unique_ptr<Stage>> stages;

  const Value& operator[](ValueId value) const { return values[value]; }
  const Value& result() const { return values[stages.back()->output]; }
  bool has_float16_sums() const {
    return std::ranges::any_of(stages, [](const auto& stage) { return stage->has_float16_sums; });
  }
  /// The vectors in all of a value.
  double vectors_in(ValueId value) const {
    return values[value].grid.pixels() * machine.vectors(values[value].grid.channels);
  }
};

/// A chain's planes are kept on the stack.
inline constexpr int kMaxValues = 64;

}  // namespace triga::cpu
