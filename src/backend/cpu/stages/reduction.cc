#include "backend/cpu/stages/reduction.h"

#include <algorithm>

#include "backend/cpu/stages/lowering.h"
#include "base/math.h"

// Reductions over adjacent axes, and softmax.
namespace triga::cpu {
namespace {

size_t padded_pixel_bytes(const Value& value) {
  return sizeof(float) * round_up(value.grid.channels, simd::kMaxLanes);
}

/// Reduces each row of its input into one pixel.
class PixelReductionStage : public Stage {
 public:
  explicit PixelReductionStage(simd::Reduction reduction) : reduction_(reduction) {
    is_costly = true;
  }

  std::string name() const override { return "reduce"; }
  Mixing mixing() const override { return Mixing::kNone; }
  Cost cost(const Chain& chain) const override {
    constexpr double kCyclesPerVector = 1.5;
    return {kCyclesPerVector * chain.vectors_in(input)};
  }
  size_t scratch_bytes(const Chain& chain, int /*rows*/) const override {
    return padded_pixel_bytes(chain[input]);
  }

  void run(const Frame& frame, Span span, Span channels) const override {
    for (int y = span.begin; y < span.end; ++y) {
      frame.kernels.reduce_pixels({reduction_, frame[input].source(y, channels.begin),
                                   target(frame[output], y, channels.begin),
                                   frame[input].value->grid.width, channels.end - channels.begin,
                                   reinterpret_cast<float*>(frame.scratch)});
    }
  }

 private:
  simd::Reduction reduction_;
};

/// A stage that takes each pixel's channels together.
class PixelwiseStage : public Stage {
 public:
  Mixing mixing() const override { return Mixing::kWhole; }

  void run(const Frame& frame, Span span, Span /*channels*/) const override {
    const Grid& grid = frame[input].value->grid;
    for (int y = span.begin, count = 0; y < span.end; y += count) {
      count = frame[input].run_of_rows(y, y + frame[output].run_of_rows(y, span.end, grid.width),
                                       grid.width);
      run_pixels(frame, frame[input].source(y), target(frame[output], y, 0), count * grid.width,
                 grid.channels);
    }
  }

 private:
  virtual void run_pixels(const Frame& frame, simd::Source from, const simd::Target& to, int pixels,
                          int channels) const = 0;
};

class ChannelReductionStage : public PixelwiseStage {
 public:
  explicit ChannelReductionStage(simd::Reduction reduction) : reduction_(reduction) {}

  std::string name() const override { return "fold"; }
  Cost cost(const Chain& chain) const override {
    // Combining a vector's lanes, and storing one value.
    constexpr double kCyclesPerPixel = 20;
    return {chain.vectors_in(input) + kCyclesPerPixel * chain[input].grid.pixels()};
  }

 private:
  void run_pixels(const Frame& frame, simd::Source from, const simd::Target& to, int pixels,
                  int channels) const override {
    frame.kernels.reduce_channels({reduction_, from, to, pixels, channels});
  }

  simd::Reduction reduction_;
};

class SoftmaxStage : public PixelwiseStage {
 public:
  explicit SoftmaxStage(float beta) : beta_(beta) {}

  std::string name() const override { return "softmax"; }
  Cost cost(const Chain& chain) const override {
    // Three passes, one with an exponential; and twice combining a vector's lanes, and a division.
    constexpr double kCyclesPerVector = 14;
    constexpr double kCyclesPerPixel = 50;
    return {kCyclesPerVector * chain.vectors_in(input) +
            kCyclesPerPixel * chain[input].grid.pixels()};
  }
  size_t scratch_bytes(const Chain& chain, int /*rows*/) const override {
    return simd::kPixelBlock * padded_pixel_bytes(chain[input]);
  }

 private:
  void run_pixels(const Frame& frame, simd::Source from, const simd::Target& to, int pixels,
                  int channels) const override {
    from.scale *= beta_;
    frame.kernels.softmax({from, to, reinterpret_cast<float*>(frame.scratch), pixels, channels});
  }

  float beta_;
};

bool add_pixelwise(Builder& builder, const ir::Op& op, std::unique_ptr<Stage> stage,
                   bool keeps_channels) {
  const std::optional<ValueId> input = builder.value(op.inputs[0]);
  if (!input) return false;
  stage->input = *input;
  Grid grid = builder.chain[*input].grid;
  if (!keeps_channels) grid.channels = 1;
  return builder.add(std::move(stage), op, grid);
}

}  // namespace

bool add_pixel_reduction(Builder& builder, const ir::Op& op, simd::Reduction reduction, int first,
                         int last) {
  const ir::Shape& shape = builder.graph.input(op).shape;
  if (builder.mapping != GridMapping::kFlat || !grid_of(shape, GridMapping::kFlat)) return false;
  const auto product = [&](int from, int to) { return static_cast<int>(shape.elements(from, to)); };
  const Grid grid{1, product(0, first), product(first, last), product(last, shape.rank())};
  const std::optional<ValueId> input = builder.value(op.inputs[0], grid);
  if (!input) return false;
  auto stage = std::make_unique<PixelReductionStage>(reduction);
  stage->input = *input;
  return builder.add(std::move(stage), op, {1, grid.height, 1, grid.channels});
}

bool lower_reduction(Builder& builder, const ir::Op& op) {
  const ir::Tensor& input = builder.graph.input(op);
  const uint32_t axes = ir::reduced_axes(builder.graph, op);
  // Axes of size 1 count as reduced or as kept, whichever makes the reduced ones adjacent.
  int first = input.shape.rank();
  int last = 0;
  int64_t count = 1;
  for (int axis = 0; axis < input.shape.rank(); ++axis) {
    if ((axes >> axis & 1) == 0 || input.shape[axis] == 1) continue;
    first = std::min(first, axis);
    last = axis + 1;
    count *= input.shape[axis];
  }
  if (count == 1 || count != input.shape.elements(first, last)) return false;
  const simd::Reduction reduction = op.kind == ir::OpKind::kMean  ? simd::Reduction::kMean
                                    : op.kind == ir::OpKind::kSum ? simd::Reduction::kSum
                                                                  : simd::Reduction::kMaximum;
  // These stages add in one pass in float32, which holds the sum of 512 int16 or 65,536 bytes
  // exactly. The kernel for any axes adds longer ones in parts.
  const int64_t longest = input.type == DataType::kInt16 ? 1 << 9 : 1 << 16;
  if (reduction != simd::Reduction::kMaximum && count > longest) return false;
  if (reduction == simd::Reduction::kMaximum &&
      input.quantization != builder.graph.output(op).quantization)
    return false;
  if (first + 1 == input.shape.rank()) {
    return add_pixelwise(builder, op, std::make_unique<ChannelReductionStage>(reduction), false);
  }
  // With most lanes idle, the kernel for any axes is faster.
  const int64_t channels = input.shape.elements(last, input.shape.rank());
  return 2 * channels > builder.chain.machine.kernels.lanes &&
         add_pixel_reduction(builder, op, reduction, first, last);
}

bool lower_softmax(Builder& builder, const ir::Op& op) {
  const float beta = op.attributes.real("beta");
  return beta > 0 && add_pixelwise(builder, op, std::make_unique<SoftmaxStage>(beta), true);
}

}  // namespace triga::cpu
