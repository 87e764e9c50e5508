#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "backend/cpu/chain/stage.h"

namespace triga::cpu {

/// Choices that give the same operators another algorithm.
struct Variation {
  /// Replaces the direct form of the chain's one convolution.
  const simd::Winograd* winograd = nullptr;
  /// Skips the zeros in the weights of each `is_sparse_layer`.
  bool is_sparse = false;
  /// Runs each product in the precision that its operator allows.
  bool is_narrow = false;
};

/// A tensor as the chain has it. Padding is not carried out: it waits for a reader that can apply
/// it for nothing.
struct Operand {
  ValueId value = kNoValue;
  /// Zeros round the image, and zero channels after the value's own.
  int top = 0;
  int left = 0;
  bool has_border = false;
  bool has_extra_channels = false;
  /// Stands for the logistic of the value, on its way to being multiplied by it.
  bool is_gate = false;
  /// The border is not zeros but the lowest value, and a maximum is its only reader.
  bool has_lowest_border = false;
  /// Stands for some of the value's channels, from this one on, on their way into a concatenation.
  std::optional<int> first_channel;

  bool is_plain() const { return !has_border && !has_extra_channels && !is_gate && !first_channel; }
};

/// Turns operators into stages, one at a time. A method that gives nothing, or false, means that
/// these operators do not make a chain under this mapping.
class Builder {
 public:
  Builder(Chain& chain, std::span<const ir::OpId> ops, GridMapping mapping,
          const Variation& variation)
      : chain(chain), graph(chain.graph), mapping(mapping), variation(variation), ops_(ops) {}

  Chain& chain;
  const ir::Graph& graph;
  const GridMapping mapping;
  const Variation variation;

  /// An operator that has no stage, because it will be part of a table of a function of `argument`.
  struct Waiting {
    const ir::Op* op;
    ir::TensorId argument;
  };
  std::vector<Waiting> waiting;

  /// The tensor as made so far, or as it comes from outside. A tensor from outside can be taken
  /// with any `grid` of as many elements.
  std::optional<Operand> operand(ir::TensorId tensor, std::optional<Grid> grid = {});
  /// An operand with nothing waiting to be applied.
  std::optional<ValueId> value(ir::TensorId tensor, std::optional<Grid> grid = {});
  /// The type and quantization of a tensor that has a `format_of`.
  Value describe(ir::TensorId tensor) const;
  void bind(ir::TensorId tensor, const Operand& operand);

  /// Appends a stage that makes the operator's output on `grid`, within its fused activation.
  bool add(std::unique_ptr<Stage> stage, const ir::Op& op, const Grid& grid);
  /// Appends a stage that makes a value like `like`, which is no tensor of the graph.
  ValueId add_inner(std::unique_ptr<Stage> stage, Value like);

  /// What a reader needs of its input, beyond the values themselves.
  struct Needs {
    Encoding encoding = Encoding::kF32;
    /// Reading past a pixel's channels is safe, to the end of a group or of a vector.
    bool overreads = false;
    bool whole_vectors = false;
    int left = 0;
    int right = 0;
    bool zero_row = false;
  };
  /// `value`, or a copy of it that meets the needs.
  ValueId require(ValueId value, const Needs& needs);
  /// An 8-bit value, or a copy of it, as int8 or as uint8.
  ValueId require_bytes(ValueId value);

  /// `require` for the input of `reader`, in the halves of `kernel`, with a channel of zeros after
  /// an odd number. It waits for `finish`, when all the readers of that value are known.
  void require_halves(Stage& reader, const simd::NarrowKernel& kernel, Needs needs);

  /// The stage that makes `tensor`, if the chain reads the tensor only `reads` times, so that the
  /// stage may be made to give something else.
  Stage* sole_producer(ir::TensorId tensor, int reads = 1);
  /// Says that `stage` now gives the operator's output, and holds it within `bounds`.
  void absorb(Stage& stage, const ir::Op& op, ir::Range<float> bounds);

  /// The operators of the chain that read `tensor`.
  std::vector<const ir::Op*> readers(ir::TensorId tensor) const;
  /// The one operator of the chain that reads `tensor`, if there is just one read.
  const ir::Op* sole_reader(ir::TensorId tensor) const;

  /// The operator's window, under this mapping and over the operand without its border.
  std::optional<ir::Window> window(const ir::Op& op, const Operand& operand) const;

  /// The last stage must write the output itself: only functions that it absorbs may follow.
  void close() { is_closed_ = true; }
  bool is_closed() const { return is_closed_; }
  /// Makes the last operator's output the chain's.
  bool finish();

 private:
  struct HalfRead {
    Stage* reader;
    const simd::NarrowKernel* kernel;
    Needs needs;
  };

  bool takes_residual_in(const Stage& stage, Encoding encoding) const;
  /// Whether the stage that makes a value can store it as halves, and all its readers take those.
  bool can_hold_halves(ValueId value, Encoding encoding) const;
  void provide_halves(const HalfRead& read);
  int reads_of(ir::TensorId tensor) const;
  ValueId add_value(ir::TensorId tensor, const Grid& grid, Value::Place place);

  std::span<const ir::OpId> ops_;
  std::vector<std::pair<ir::TensorId, Operand>> made_;
  std::vector<HalfRead> half_reads_;
  bool is_closed_ = false;
};

/// `needs`, and the zeros round the image that `window` reads.
Builder::Needs padded_for(const ir::Window& window, Builder::Needs needs);

/// The bounds of an operator's fused activation; nothing for one that is no clamp.
std::optional<ir::Range<float>> fused_bounds(const ir::Op& op);

}  // namespace triga::cpu
