#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "backend/cpu/stages/lowering.h"
#include "backend/cpu/stages/pixel_copy.h"
#include "backend/cpu/stages/product.h"
#include "backend/cpu/stages/round_image.h"
#include "base/math.h"

// A transposed convolution is an ordinary one followed by DEPTH_TO_SPACE.
namespace triga::cpu {
namespace {

/// Spreads each pixel's channels over a block of pixels, and crops the result. Its rows are those
/// of its input, each of which stands for `block_height` rows of the tensor.
class SpreadStage : public Stage {
 public:
  SpreadStage(ValueId blocks, int block_height, int block_width, const Grid& image)
      : block_height_(block_height), block_width_(block_width), image_(image) {
    input = blocks;
    rearranges = true;
  }

  std::string name() const override { return "spread"; }
  Mixing mixing() const override { return Mixing::kWhole; }

  Cost cost(const Chain& chain) const override {
    constexpr double kCyclesPerVector = 2.5;
    return {kCyclesPerVector * image_.pixels() / block_width_ *
            chain.machine.vectors(block_width_ * image_.channels)};
  }

  void run(const Frame& frame, Span rows, Span /*channels*/) const override {
    const int channels = block_width_ * image_.channels;
    const ptrdiff_t element = size_of(frame[output].value->format.encoding);
    const ptrdiff_t row_bytes = element * image_.width * image_.channels;
    simd::Map job{.to = target(frame[output], 0, 0, frame[input].value->scale)};
    std::byte* const image = job.to.data;
    job.to.pitch = channels * element;
    for (int y = rows.begin * block_height_; y < std::min(rows.end * block_height_, image_.height);
         ++y) {
      job.a = frame[input].source(y / block_height_, y % block_height_ * channels);
      job.a.scale = 1;
      job.to.data = image + y * row_bytes;
      job.pixels = image_.width / block_width_;
      job.channels = channels;
      move(frame.kernels, job);
      job.channels = image_.width % block_width_ * image_.channels;
      if (job.channels == 0) continue;
      job.a.data += job.pixels * job.a.pitch;
      job.to.data += job.pixels * job.to.pitch;
      job.pixels = 1;
      move(frame.kernels, job);
    }
  }

 private:
  static void move(const simd::Kernels& kernels, const simd::Map& job) {
    // Floats that do not fill their vectors are slow to load and to store as such.
    const bool is_copy = !job.to.output.quantized && !job.to.output.clamps;
    if (!is_copy || job.channels % kernels.lanes == 0) return kernels.map(job);
    copy_pixels(job.a.data, job.a.pitch, job.to.data, job.to.pitch, job.pixels,
                job.channels * size_of(Encoding::kF32), 0);
  }

  int block_height_;
  int block_width_;
  Grid image_;
};

bool add_spread(Builder& builder, const ir::Op& op, ValueId blocks, int block_height,
                int block_width) {
  const std::optional<Grid> image = grid_of(builder.graph.output(op).shape, GridMapping::kImage);
  if (!image ||
      !builder.add(std::make_unique<SpreadStage>(blocks, block_height, block_width, *image), op,
                   builder.chain[blocks].grid)) {
    return false;
  }
  builder.close();
  return true;
}

/// One axis of a transposed convolution as an ordinary one that gives `stride` outputs, one of each
/// phase, for each input.
ir::WindowAxis phased(const ir::WindowAxis& transposed) {
  const auto floor_div = [&](int value) {
    return value >= 0 ? value / transposed.stride : -ceil_div(-value, transposed.stride);
  };
  // Output q * stride + phase takes input q + d through tap phase + pad - d * stride.
  const int first = -floor_div(transposed.size - 1 - transposed.pad);
  const int last = floor_div(transposed.stride - 1 + transposed.pad);
  const int pad = std::max(0, -first);
  return {transposed.input,
          ceil_div(transposed.output, transposed.stride),
          std::max(last, 0) + pad + 1,
          1,
          1,
          pad};
}

/// The tap of the transposed convolution that is tap `index` of `phased` for one phase. It may be
/// outside the filter.
int transposed_tap(const ir::WindowAxis& transposed, const ir::WindowAxis& phased, int phase,
                   int index) {
  return phase + transposed.pad - (index - phased.pad) * transposed.stride;
}

/// The taps of `phased` that one phase has.
Span taps_of_phase(const ir::WindowAxis& transposed, const ir::WindowAxis& phased, int phase) {
  Span taps{0, phased.size};
  const auto is_missing = [&](int index) {
    const int tap = transposed_tap(transposed, phased, phase, index);
    return tap < 0 || tap >= transposed.size;
  };
  while (taps.begin < taps.end && is_missing(taps.begin)) ++taps.begin;
  while (taps.begin < taps.end && is_missing(taps.end - 1)) --taps.end;
  return taps;
}

/// A transposed convolution as an ordinary one with output channels for each phase.
///
/// Where the phases have different taps, each is a product of its own. One product for all would
/// have zero weights in it, which cost time, and which spread a NaN or an infinity beyond its
/// window. Integers have neither, so they take one product if that fills the lanes enough better.
class PhasedStage : public ProductStage {
 public:
  PhasedStage(const Machine& machine, const Filter& filter, const ir::Window& transposed)
      : ProductStage(filter,
                     {transposed.batch, transposed.input_channels,
                      transposed.output_channels * transposed.y.stride * transposed.x.stride, 1,
                      phased(transposed.y), phased(transposed.x)}),
        transposed_(transposed) {
    const int64_t all_taps = int64_t{window().y.size} * window().x.size;
    std::vector<Part> phases;
    int64_t taps = 0;
    for (int y = 0; y < transposed.y.stride; ++y) {
      for (int x = 0; x < transposed.x.stride; ++x) {
        const Part part{0, taps_of_phase(transposed.y, window().y, y),
                        taps_of_phase(transposed.x, window().x, x)};
        const int own = (part.y.end - part.y.begin) * (part.x.end - part.x.begin);
        phases.push_back(own > 0 ? part : Part{0, {0, 1}, {0, 1}, true});
        taps += own;
      }
    }
    const bool has_zeros = taps < all_taps * std::ssize(phases);
    const bool is_faster_apart = taps * machine.vectors(transposed.output_channels) <
                                 all_taps * machine.vectors(window().output_channels);
    if (has_zeros && (filter.numerics == Numerics::kFloat || is_faster_apart))
      parts_ = std::move(phases);
  }

  Grid grid() const {
    return {window().batch, window().y.output, window().x.output, window().output_channels};
  }

 protected:
  std::string arrangement() const override {
    return fmt::format("phased {} {} {} {}", transposed_.y.stride, transposed_.x.stride,
                       transposed_.y.pad, transposed_.x.pad);
  }

  Bytes arrange(Bytes stored, size_t element_bytes, std::byte zero) const override {
    const auto& [batch, depth, channels, groups, y_axis, x_axis] = transposed_;
    const size_t tap_bytes = depth * element_bytes;
    AlignedBuffer arranged(tap_bytes * window().output_channels * window().y.size *
                           window().x.size);
    std::byte* to = arranged.data();
    for (int column = 0; column < window().output_channels; ++column) {
      const int phase = column / channels;
      const Part& part = parts_[parts_.size() > 1 ? phase : 0];
      for (int j = part.y.begin; j < part.y.end; ++j) {
        for (int i = part.x.begin; i < part.x.end; ++i, to += tap_bytes) {
          const int y = transposed_tap(y_axis, window().y, phase / x_axis.stride, j);
          const int x = transposed_tap(x_axis, window().x, phase % x_axis.stride, i);
          if (y < 0 || y >= y_axis.size || x < 0 || x >= x_axis.size) {
            std::fill_n(to, tap_bytes, zero);
          } else {
            const size_t tap =
                (static_cast<size_t>(column % channels) * y_axis.size + y) * x_axis.size + x;
            std::memcpy(to, stored.data() + tap * tap_bytes, tap_bytes);
          }
        }
      }
    }
    return Bytes(std::move(arranged));
  }

 private:
  ir::Window transposed_;
};

}  // namespace

bool lower_transposed_convolution(Builder& builder, const ir::Op& op) {
  constexpr int kMaxStride = 16;
  const std::optional<Filter> filter = filter_of(builder.graph, op, 2, 0, 3);
  if (builder.mapping != GridMapping::kImage || !filter) return false;
  std::optional<ValueId> input = builder.value(op.inputs[2]);
  const ir::Window window = ir::window_of(builder.graph, op);
  if (!input || window.groups != 1 || std::max(window.y.stride, window.x.stride) > kMaxStride ||
      !grid_of(builder.graph.output(op).shape, GridMapping::kImage) ||
      !format_of(builder.graph.output(op))) {
    return false;
  }
  auto stage = std::make_unique<PhasedStage>(builder.chain.machine, *filter, window);
  if (filter->numerics == Numerics::kHybrid) {
    stage->rounding = ProductStage::Rounding::kImage;
    input = round_image(builder, *input, true, builder.chain.machine.kernels.operand);
    if (!input) return false;
  }
  stage->read(builder, *input);
  Value blocks = builder.describe(op.outputs[0]);
  blocks.grid = stage->grid();
  return add_spread(builder, op, builder.add_inner(std::move(stage), blocks), window.y.stride,
                    window.x.stride);
}

bool lower_depth_to_space(Builder& builder, const ir::Op& op) {
  const std::optional<ValueId> input = builder.value(op.inputs[0]);
  if (builder.mapping != GridMapping::kImage || !input ||
      builder.graph.input(op).quantization != builder.graph.output(op).quantization) {
    return false;
  }
  const auto block = static_cast<int>(op.attributes.integer("block_size"));
  return add_spread(builder, op, *input, block, block);
}

}  // namespace triga::cpu
