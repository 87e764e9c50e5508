#include <fmt/core.h>

#include "backend/cpu/stages/byte_depthwise.h"
#include "backend/cpu/stages/lowering.h"
#include "backend/cpu/stages/round_image.h"
#include "base/math.h"

namespace triga::cpu {
namespace {

/// Computes in floats for every type: sums of a few 8-bit products are exact in them, and without a
/// dot product FMA does as many products at once as widened integers would, with no shuffles.
class DepthwiseStage : public FilterStage {
 public:
  DepthwiseStage(const Filter& filter, const ir::Window& window)
      : FilterStage(filter), window_(window) {
    rows = window.y;
    const ir::WindowAxis& x = window.x;
    const int reach = x.size / 2 * x.dilation;
    const int last = (x.output - 1) * x.stride + (x.size - 1) * x.dilation - x.pad;
    shares_loads_ = (x.size == 3 || x.size == 5 || (x.size == 7 && x.stride == 1)) &&
                    (x.stride == 1 || (x.stride == 2 && x.dilation == 1)) && x.pad <= reach &&
                    last - reach < x.input;
  }

  std::string name() const override { return "depthwise"; }
  Mixing mixing() const override { return Mixing::kNone; }

  double cycles_per_vector() const {
    const bool is_tiled = shares_loads_ && window_.x.output >= 4;
    return window_.y.size * window_.x.size * (is_tiled ? 0.55 + 0.15 * window_.x.stride : 1.5);
  }

  Cost cost(const Chain& chain) const override {
    return {chain.vectors_in(output) * cycles_per_vector() + epilogue_cycles(chain),
            1.0 * window_.y.size * window_.x.size * window_.input_channels * sizeof(float)};
  }

  size_t scratch_bytes(const Chain& /*chain*/, int /*rows*/) const override {
    return sizeof(simd::DepthwiseRow) * window_.y.size * window_.x.size;
  }

  void prepare(const Chain& chain, backend::WeightCache& weights) override {
    const ir::Tensor& tensor = *filter().weights;
    const bool centered = filter().is_quantized();
    const size_t channels = window_.input_channels;
    padded_ = round_up(channels, simd::kMaxLanes);
    weights_ = weights.get<AlignedBuffer>(
        {tensor.constant},
        fmt::format("cpu depthwise {} {} {}", to_string(tensor.shape), centered,
                    quantization_key(tensor)),
        [&] {
          const Bytes values = floats_of(tensor, centered);
          const size_t taps = tensor.shape.elements() / channels;
          AlignedBuffer packed(taps * padded_ * sizeof(float));
          for (size_t tap = 0; tap < taps; ++tap) {
            float* row = packed.as<float>() + tap * padded_;
            for (size_t channel = 0; channel < padded_; ++channel)
              row[channel] =
                  channel < channels ? values.as<float>()[filter().index(tap, channel)] : 0;
          }
          return packed;
        });
    prepare_epilogue(chain, false);
  }

  void run(const Frame& frame, Span rows, Span channels) const override {
    // With dilation d, every d-th output is an ordinary convolution of every d-th column.
    const ir::WindowAxis& x = window_.x;
    const int phases = shares_loads_ ? x.dilation : 1;
    simd::Depthwise job{.rows = reinterpret_cast<simd::DepthwiseRow*>(frame.scratch),
                        .taps = shares_loads_ ? x.size : 1,
                        .stride = x.stride,
                        .pitch = frame[input].value->pitch * phases,
                        .tap_stride = static_cast<ptrdiff_t>(padded_ * sizeof(float)),
                        .channels = channels,
                        .epilogue = epilogue()};
    job.epilogue.pitch *= phases;
    job.epilogue.residual_pitch *= phases;
    for (int y = rows.begin; y < rows.end; ++y) {
      job.to = destination(frame, y);
      for (int phase = 0; phase < std::min(phases, x.output); ++phase) {
        find_rows(frame, y, phase, phases, job);
        frame.kernels.depthwise(job);
        job.to.data += epilogue().pitch;
        if (job.to.residual != nullptr) job.to.residual += epilogue().residual_pitch;
      }
      apply_after(frame, {y, y + 1}, channels);
    }
  }

 private:
  void find_rows(const Frame& frame, int y, int phase, int phases, simd::Depthwise& job) const {
    const ir::WindowAxis& x = window_.x;
    int first = -x.pad;
    int column = 0;
    job.width = x.output;
    job.input_width = x.input;
    if (phases > 1) {
      column = ((phase - x.pad) % phases + phases) % phases;
      first = (phase - x.pad - column) / phases;
      job.width = ceil_div(x.output - phase, phases);
      job.input_width = ceil_div(x.input - column, phases);
    }
    auto* row = reinterpret_cast<simd::DepthwiseRow*>(frame.scratch);
    for (int tap = 0; tap < rows.size; ++tap) {
      const int at = y * rows.stride - rows.pad + tap * rows.dilation;
      if (at < 0 || at >= rows.input) continue;
      const std::byte* data = frame[input].row(at) + column * frame[input].value->pitch;
      for (int i = 0; i < x.size; i += job.taps) {
        *row++ = {data, weights_->as<float>() + (tap * x.size + i) * padded_,
                  first + i * x.dilation};
      }
    }
    job.row_count = static_cast<int>(row - job.rows);
  }

  ir::Window window_;
  /// Whether one of the kernels that load each column once for several taps applies.
  bool shares_loads_ = false;
  size_t padded_ = 0;
  std::shared_ptr<const AlignedBuffer> weights_;
};

/// Repeats each channel, which turns a depth multiplier into an ordinary depthwise convolution.
class RepeatStage : public Stage {
 public:
  explicit RepeatStage(int times) : times_(times) {}

  std::string name() const override { return "repeat"; }
  Mixing mixing() const override { return Mixing::kWhole; }

  Cost cost(const Chain& chain) const override {
    const Grid& grid = chain[input].grid;
    return {3 * grid.pixels() * grid.channels * chain.machine.vectors(times_)};
  }

  void run(const Frame& frame, Span rows, Span /*channels*/) const override {
    const Value& from = *frame[input].value;
    for (int y = rows.begin; y < rows.end; ++y) {
      simd::Map job{.to = target(frame[output], y, 0, from.scale),
                    .pixels = from.grid.width,
                    .channels = times_};
      for (int channel = 0; channel < from.grid.channels; ++channel) {
        job.a = {frame[input].at(y, channel), from.pitch, from.format, true};
        job.to.data = frame[output].at(y, channel * times_);
        frame.kernels.map(job);
      }
    }
  }

 private:
  int times_;
};

}  // namespace

bool lower_depthwise(Builder& builder, const ir::Op& op) {
  const bool is_grouped = op.kind == ir::OpKind::kConv2D;
  std::optional<Filter> filter = filter_of(builder.graph, op, 0, is_grouped ? 0 : 3, 2);
  const std::optional<Operand> operand = builder.operand(op.inputs[0]);
  if (!filter || !operand) return false;
  filter->is_grouped = is_grouped;
  std::optional<ir::Window> window = builder.window(op, *operand);
  std::optional<ValueId> input = operand->value;
  if (filter->numerics == Numerics::kHybrid)
    input = round_image(builder, *input, rounds_asymmetrically(op, *filter), Encoding::kF32);
  if (!window || !input) return false;
  if (window->output_channels != window->input_channels) {
    auto repeat = std::make_unique<RepeatStage>(window->output_channels / window->input_channels);
    repeat->input = *input;
    Value repeated = builder.chain[*input];
    repeated.grid.channels = window->input_channels = window->output_channels;
    input = builder.add_inner(std::move(repeat), repeated);
  }
  const Grid grid{window->batch, window->y.output, window->x.output, window->output_channels};
  auto stage = std::make_unique<DepthwiseStage>(*filter, *window);
  if (auto on_bytes = ByteDepthwiseStage::make(builder, op, *filter, *window)) {
    // The epilogue, and passing floats through the cache for each input that an output adds.
    const double more = 3.5 + 3.0 * window->y.stride * window->x.stride;
    const double vectors = grid.pixels() * builder.chain.machine.vectors(grid.channels);
    if (on_bytes->cycles() < vectors * (stage->cycles_per_vector() + more))
      return ByteDepthwiseStage::add(std::move(on_bytes), builder, op, *input);
  }
  stage->input = builder.require(*input, {.whole_vectors = true});
  return builder.add(std::move(stage), op, grid);
}

}  // namespace triga::cpu
