#include <fmt/core.h>

#include "backend/cpu/stages/byte_depthwise.h"
#include "backend/cpu/stages/lowering.h"
#include "backend/cpu/stages/narrow_product.h"
#include "backend/cpu/stages/paired_depthwise.h"
#include "backend/cpu/stages/round_image.h"
#include "backend/float16_range.h"
#include "base/half.h"
#include "base/math.h"

// Depthwise convolution in floats. The weights are packed as [tap][channel], with the channels
// padded to whole vectors. For each output row the kernel takes a tile of adjacent pixels, within
// that a vector of channels, and within that the window's rows; it loads each column once for all
// the taps that use it.
namespace triga::cpu {
namespace {

/// Whether the middle of every window is inside the image.
bool is_centred(const ir::WindowAxis& axis) {
  const int first = axis.size / 2 * axis.dilation - axis.pad;
  return first >= 0 && first + (axis.output - 1) * axis.stride < axis.input;
}

/// Whether one of the kernels that load each column once for several taps applies.
bool shares_loads(const ir::WindowAxis& x) {
  return (x.size == 3 || x.size == 5 || (x.size == 7 && x.stride == 1)) &&
         (x.stride == 1 || (x.stride == 2 && x.dilation == 1)) && is_centred(x);
}

/// Gives the filter float16 where that is allowed, and its kernel takes the window.
void take_float16(const Builder& builder, const ir::Op& op, const ir::Window& window,
                  Filter& filter) {
  const Machine& machine = builder.chain.machine;
  if (!builder.variation.is_narrow || op.precision != Precision::kFloat16 ||
      filter.weights->type != DataType::kFloat32 || !shares_loads(window.x) ||
      !is_centred(window.y) || window.x.output < simd::kNarrowestDepthwise * window.x.dilation ||
      window.input_channels % (2 * machine.kernels.lanes) != 0) {
    return;
  }
  filter.narrow_kernel = machine.narrow_kernel(op.precision);
  if (filter.narrow_kernel != nullptr) filter.precision = op.precision;
}

/// Computes in floats for every type: sums of a few 8-bit products are exact in them, and without a
/// dot product FMA does as many products at once as widened integers would, with no shuffles.
class DepthwiseStage : public FilterStage {
 public:
  DepthwiseStage(const Filter& filter, const ir::Window& window)
      : FilterStage(filter), window_(window), shares_loads_(shares_loads(window.x)) {
    rows = window.y;
  }

  /// Takes `value` as the input, in the form that the kernel needs.
  ///
  /// Where a pixel leaves half a vector empty, as 8 or 24 channels do of 16 lanes, two adjacent
  /// pixels count as one with twice the channels. Such a pair starts at every column of a dense
  /// row, so the kernel for a stride of 2 computes both outputs at once.
  void read(Builder& builder, ValueId value) {
    constexpr int kLeastWidthForPairs = 16;
    if (has_float16_sums) {
      input = value;
      return builder.require_halves(*this, *filter().narrow_kernel, {});
    }
    const Machine& machine = builder.chain.machine;
    const ir::WindowAxis& x = window_.x;
    const int channels = window_.input_channels;
    wants_pairs_ = shares_loads_ && x.size <= 5 && x.stride == 1 && x.dilation == 1 &&
                   x.output >= kLeastWidthForPairs && channels < 2 * machine.kernels.lanes &&
                   machine.vectors(2 * channels) < 2 * machine.vectors(channels);
    Builder::Needs needs = padded_for(window_, {.overreads = true});
    needs.zero_row = false;
    input = builder.require(value, wants_pairs_ ? needs : Builder::Needs{.whole_vectors = true});
  }

  std::string name() const override { return filter().with_precision("depthwise"); }
  Mixing mixing() const override { return wants_pairs_ ? Mixing::kWhole : Mixing::kNone; }

  int channel_granule(const Chain& chain) const override {
    return has_float16_sums ? 2 * chain.machine.kernels.lanes : 1;
  }

  double cycles_per_vector(int stride) const {
    // For each tap: in a tile, its product and its share of the loads; else a load and a test too.
    constexpr double kCyclesPerProduct = 0.55;
    constexpr double kCyclesPerLoad = 0.15;
    constexpr double kCyclesUntiled = 1.5;
    const bool is_tiled = shares_loads_ && window_.x.output >= 4;
    return window_.y.size * window_.x.size *
           (is_tiled ? kCyclesPerProduct + kCyclesPerLoad * stride : kCyclesUntiled);
  }

  Cost cost(const Chain& chain) const override {
    const Grid& grid = chain[output].grid;
    const double cycles =
        takes_pairs(chain)
            ? grid.pixels() / 2 * chain.machine.vectors(2 * grid.channels) * cycles_per_vector(2)
            : chain.vectors_in(output) * cycles_per_vector(window_.x.stride);
    return {cycles * element_bytes() / sizeof(float) + epilogue_cycles(chain),
            1.0 * window_.y.size * window_.x.size * window_.input_channels * element_bytes()};
  }

  size_t scratch_bytes(const Chain& /*chain*/, int /*rows*/) const override {
    return sizeof(simd::DepthwiseRow) * window_.y.size * window_.x.size;
  }

  void prepare(const Chain& chain, backend::WeightCache& weights) override {
    const ir::Tensor& tensor = *filter().weights;
    const bool centered = filter().is_quantized();
    const size_t channels = window_.input_channels;
    takes_pairs_ = takes_pairs(chain);
    const size_t filled = takes_pairs_ ? 2 * channels : channels;
    padded_ = round_up(filled, simd::kMaxLanes);
    weights_ = weights.get<AlignedBuffer>(
        {tensor.constant},
        fmt::format("cpu depthwise {} {} {} {}", to_string(tensor.shape), filled, centered,
                    quantization_key(tensor)),
        [&] {
          const Bytes values = floats_of(tensor, centered);
          const size_t taps = tensor.shape.elements() / channels;
          AlignedBuffer packed(taps * padded_ * sizeof(float));
          for (size_t tap = 0; tap < taps; ++tap) {
            float* row = packed.as<float>() + tap * padded_;
            for (size_t channel = 0; channel < padded_; ++channel)
              row[channel] = channel < filled
                                 ? values.as<float>()[filter().index(tap, channel % channels)]
                                 : 0;
          }
          return packed;
        });
    prepare_epilogue(chain, weights, false);
    if (takes_pairs_) prepare_pairs();
    if (has_float16_sums) prepare_float16(weights);
  }

  void run(const Frame& frame, Span rows, Span channels) const override {
    if (takes_pairs_) return run_in_pairs(frame, rows);
    // With dilation d, every d-th output is an ordinary convolution of every d-th column.
    const ir::WindowAxis& x = window_.x;
    const int phases = shares_loads_ ? x.dilation : 1;
    simd::Depthwise job{.rows = reinterpret_cast<simd::DepthwiseRow*>(frame.scratch),
                        .taps = shares_loads_ ? x.size : 1,
                        .stride = x.stride,
                        .pitch = frame[input].value->pitch * phases,
                        .tap_stride = static_cast<ptrdiff_t>(padded_ * element_bytes()),
                        .channels = channels,
                        .epilogue = epilogue()};
    if (has_float16_sums) job.epilogue.bias = half_biases_->data();
    const auto kernel =
        has_float16_sums ? frame.kernels.depthwise_float16 : frame.kernels.depthwise;
    job.epilogue.pitch *= phases;
    job.epilogue.residual_pitch *= phases;
    for (int y = rows.begin; y < rows.end; ++y) {
      job.to = destination(frame, y);
      for (int phase = 0; phase < std::min(phases, x.output); ++phase) {
        find_rows(frame, y, phase, phases, job);
        kernel(job);
        job.to.data += epilogue().pitch;
        if (job.to.residual != nullptr) job.to.residual += epilogue().residual_pitch;
      }
      apply_after(frame, {y, y + 1}, channels);
    }
  }

 private:
  int element_bytes() const { return has_float16_sums ? sizeof(uint16_t) : sizeof(float); }

  /// Replaces the packed floats.
  void prepare_float16(backend::WeightCache& cache) {
    const std::span floats(weights_->as<float>(), weights_->size() / sizeof(float));
    half_biases_ = float16_biases(cache, std::span(real_bias(), window_.input_channels));
    is_out_of_range = !half_biases_ || !backend::fits_float16(floats);
    if (is_out_of_range) return;
    weights_ = cache.get<AlignedBuffer>(
        {filter().weights->constant},
        fmt::format("cpu {} {}", name(), to_string(filter().weights->shape)), [&] {
          AlignedBuffer halves(floats.size() * sizeof(uint16_t));
          std::ranges::transform(floats, halves.as<uint16_t>(), half_from_float);
          return halves;
        });
  }

  /// Only once the chain is laid out is it known whether all of its pixels are dense.
  bool takes_pairs(const Chain& chain) const {
    const auto is_dense = [&](ValueId id) {
      return id == kNoValue ||
             chain[id].pitch == window_.input_channels * size_of(chain[id].format.encoding);
    };
    return wants_pairs_ && is_dense(input) && is_dense(output) && is_dense(other) &&
           (other == kNoValue || chain[other].grid.channels == window_.input_channels);
  }

  void prepare_pairs() {
    const int channels = window_.input_channels;
    const auto doubled = [&](const void* values, std::vector<float>& both) -> const float* {
      if (values == nullptr) return nullptr;
      both.resize(padded_);
      for (const int first : {0, channels})
        std::copy_n(static_cast<const float*>(values), channels, both.begin() + first);
      return both.data();
    };
    pair_epilogue_ = epilogue();
    pair_epilogue_.bias = doubled(epilogue().bias, pair_biases_);
    pair_epilogue_.scale = doubled(epilogue().scale, pair_scales_);
    pair_epilogue_.slope = doubled(epilogue().slope, pair_slopes_);
    pair_epilogue_.pitch *= 2;
    pair_epilogue_.residual_pitch *= 2;
  }

  void run_in_pairs(const Frame& frame, Span span) const {
    const ir::WindowAxis& x = window_.x;
    const int channels = window_.input_channels;
    auto* const lines = reinterpret_cast<simd::DepthwiseRow*>(frame.scratch);
    simd::Depthwise job{.rows = lines,
                        .taps = x.size,
                        .stride = 2,
                        .pitch = frame[input].value->pitch,
                        .tap_stride = static_cast<ptrdiff_t>(padded_ * sizeof(float)),
                        .epilogue = pair_epilogue_};
    const auto run_from = [&](int y, int column, int count, int pixels_each) {
      find_rows(frame, y, 0, 1, job);
      // The ring has real zeros round it, so no column is outside.
      for (simd::DepthwiseRow& line : std::span(lines, job.row_count))
        line = {line.data + (column - x.pad) * job.pitch, line.weights, 0};
      job.input_width = x.output + x.size;
      job.width = count;
      job.channels = {0, pixels_each * channels};
      job.epilogue.residual_channels = job.channels.end;
      job.to = destination(frame, y);
      job.to.data += column * epilogue().pitch;
      if (job.to.residual != nullptr) job.to.residual += column * epilogue().residual_pitch;
      frame.kernels.depthwise(job);
    };
    for (int y = span.begin; y < span.end; ++y) {
      run_from(y, 0, x.output / 2, 2);
      if (x.output % 2 == 1) run_from(y, x.output - 1, 1, 1);
      apply_after(frame, {y, y + 1}, {0, channels});
    }
  }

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
        *row++ = {data, weights_->data() + (tap * x.size + i) * job.tap_stride,
                  first + i * x.dilation};
      }
    }
    job.row_count = static_cast<int>(row - job.rows);
  }

  ir::Window window_;
  bool shares_loads_;
  bool wants_pairs_ = false;
  bool takes_pairs_ = false;
  simd::Epilogue pair_epilogue_;
  std::vector<float> pair_biases_;
  std::vector<float> pair_scales_;
  std::vector<float> pair_slopes_;
  size_t padded_ = 0;
  std::shared_ptr<const AlignedBuffer> weights_;
  Table<uint16_t> half_biases_;
};

/// Repeats each channel, which turns a depth multiplier into an ordinary depthwise convolution.
class RepeatStage : public Stage {
 public:
  explicit RepeatStage(int times) : times_(times) {}

  std::string name() const override { return "repeat"; }
  Mixing mixing() const override { return Mixing::kWhole; }

  Cost cost(const Chain& chain) const override {
    const Grid& grid = chain[input].grid;
    constexpr double kCyclesPerVector = 3;
    return {kCyclesPerVector * grid.pixels() * grid.channels * chain.machine.vectors(times_)};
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
  if (suits_paired_depthwise(builder.chain.machine, *filter, *window))
    return add_paired_depthwise(builder, op, *filter, *window, *input);
  const Grid grid{window->batch, window->y.output, window->x.output, window->output_channels};
  take_float16(builder, op, *window, *filter);
  auto stage = std::make_unique<DepthwiseStage>(*filter, *window);
  if (auto on_bytes = ByteDepthwiseStage::make(builder, op, *filter, *window)) {
    // The epilogue, and passing floats through the cache for each input that an output adds.
    constexpr double kCyclesToRequantize = 3.5;
    constexpr double kCyclesPerFloatInput = 3;
    const double more =
        kCyclesToRequantize + kCyclesPerFloatInput * window->y.stride * window->x.stride;
    const double vectors = grid.pixels() * builder.chain.machine.vectors(grid.channels);
    if (on_bytes->cycles() < vectors * (stage->cycles_per_vector(window->x.stride) + more))
      return ByteDepthwiseStage::add(std::move(on_bytes), builder, op, *input);
  }
  stage->read(builder, *input);
  return builder.add(std::move(stage), op, grid);
}

}  // namespace triga::cpu
