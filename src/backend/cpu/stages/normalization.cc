#include <span>
#include <vector>

#include "backend/cpu/stages/lowering.h"
#include "backend/cpu/stages/weights.h"
#include "base/math.h"

// LAYER_NORM and RMS_NORM in floats, with a constant gain and offset.
namespace triga::cpu {
namespace {

/// Measured on a Zen 3 with AVX2: the passes over a vector, and a pixel's sums and square root.
constexpr double kNormalizedVectorCycles = 3;
constexpr double kNormalizedPixelCycles = 20;
/// What an epsilon of 0 means in Circle's RMS_NORM.
constexpr float kUsualRmsEpsilon = 1e-6F;

class NormalizationStage : public Stage {
 public:
  NormalizationStage(const ir::Graph& graph, const ir::Op& op) : graph_(graph), op_(op) {}

  std::string name() const override { return "norm"; }
  Mixing mixing() const override { return Mixing::kWhole; }
  Cost cost(const Chain& chain) const override {
    return {kNormalizedVectorCycles * chain.vectors_in(input) +
            kNormalizedPixelCycles * chain[input].grid.pixels()};
  }

  void prepare(const Chain& chain, backend::WeightCache& weights) override {
    const int channels = chain[input].grid.channels;
    gain_ = share(weights, per_channel(1, channels));
    offset_ = share(weights, per_channel(2, channels));
    const bool centres = op_.kind == ir::OpKind::kLayerNorm;
    const float epsilon = op_.attributes.real("epsilon");
    job_ = {.gain = gain_->data(),
            .offset = offset_->data(),
            .epsilon = epsilon == 0 && !centres ? kUsualRmsEpsilon : epsilon,
            .centres = centres,
            .channels = channels};
  }

  void run(const Frame& frame, Span span, Span /*channels*/) const override {
    const int width = frame[input].value->grid.width;
    simd::Normalize job = job_;
    for (int y = span.begin, count = 0; y < span.end; y += count) {
      count = frame[input].run_of_rows(y, y + frame[output].run_of_rows(y, span.end, width), width);
      job.from = frame[input].source(y);
      job.to = target(frame[output], y, 0);
      job.pixels = count * width;
      frame.kernels.normalize(job);
    }
  }

 private:
  std::vector<float> per_channel(size_t index, int channels) const {
    std::vector<float> values(round_up(channels, simd::kMaxLanes));
    if (!op_.has_input(index)) return values;
    const Bytes bytes = graph_.input(op_, index).constant.pin();
    const std::span<const float> given = bytes.as<float>();
    for (size_t first = 0; first < channels; first += given.size())
      std::copy_n(given.begin(), std::min(given.size(), channels - first), &values[first]);
    return values;
  }

  const ir::Graph& graph_;
  const ir::Op& op_;
  Table<float> gain_;
  Table<float> offset_;
  simd::Normalize job_;
};

}  // namespace

bool lower_normalization(Builder& builder, const ir::Op& op) {
  const ir::Graph& graph = builder.graph;
  for (size_t i = 0; i < op.inputs.size(); ++i) {
    if (!op.has_input(i)) continue;
    const ir::Tensor& operand = graph.input(op, i);
    if (operand.type != DataType::kFloat32 || (i > 0 && !operand.is_constant())) return false;
  }
  const std::optional<ValueId> input = builder.value(op.inputs[0]);
  if (!input || builder.chain[*input].grid.channels != graph.input(op).shape.back()) return false;
  auto stage = std::make_unique<NormalizationStage>(graph, op);
  stage->input = builder.require(*input, {});
  return builder.add(std::move(stage), op, builder.chain[*input].grid);
}

}  // namespace triga::cpu
