#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "reference/fixed_point.h"
#include "reference/kernel.h"
#include "reference/sums.h"
#include "reference/values.h"

namespace triga::reference {

/// How a kernel with quantized weights treats a float input. LiteRT's hybrid kernels quantize it
/// to 8 bits as they run; rounding it alike and going on in floating point gives their answers.
enum class InputRounding { kNone, kSymmetric, kAsymmetric };

/// The attribute by which `bind_unrounded` asks for InputRounding::kNone.
inline constexpr std::string_view kUnroundedInput = "unrounded_input";

/// kNone unless the weights are quantized per tensor or per channel.
InputRounding input_rounding(const Node& node, const ir::Tensor& weights, bool asymmetric);

/// The values share one scale.
void round_input(InputRounding rounding, std::span<double> values);

/// Where the weights of each output channel lie.
struct WeightLayout {
  int64_t first = 0;
  int64_t channel_step = 0;
  int64_t depth_step = 1;
};

/// The arithmetic of a convolution or matrix product, in every type: how its operands become
/// doubles, and how sums of their products become the output.
class Weighted {
 public:
  struct Form {
    size_t input = 0;
    size_t bias = 2;
    int channels = 0;
    /// Whether a hybrid kernel gives its input a zero point.
    bool asymmetric = false;
  };

  /// The weights are input 1.
  Weighted(const Node& node, const Form& form, Scratch& scratch);

  /// Call once in each run, before `finish`.
  void start(const Operands& io) const;
  /// A hybrid kernel rounds what one call reads as a whole.
  void read_input(const Operands& io, int64_t first, std::span<double> to, int64_t step = 1) const;
  void read_weights(const Operands& io, int64_t first, std::span<double> to,
                    int64_t step = 1) const;

  /// Sets sums[r * channels + c], for each c below `count`, to the product of row r of `rows` with
  /// the weights of channel c. `column` has the length of a row, and is overwritten.
  void multiply(const Operands& io, std::span<const double> rows, int64_t row_count,
                WeightLayout layout, int count, std::span<double> column, double* sums) const;

  /// Turns the sums of whole positions, each with all its channels, into the output from `first`.
  void finish(const Operands& io, std::span<double> sums, int64_t first) const;

 private:
  Form form_;
  DataType output_type_;
  /// kOpaque without a bias.
  DataType bias_type_ = DataType::kOpaque;
  Slot<double> bias_;
  Reader input_;
  Reader weights_;
  InputRounding rounding_ = InputRounding::kNone;
  Writer writer_;
  /// One per channel or one for all; none unless the sums are integers.
  std::vector<Multiplier> multipliers_;
  std::optional<OutputStage> stage_;
  bool is_wide_ = false;
};

/// The rows that are multiplied together, so that each channel's weights are unpacked once for all.
inline constexpr int64_t kRowBlock = 32;

}  // namespace triga::reference
