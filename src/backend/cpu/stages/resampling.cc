#include <cmath>

#include "backend/cpu/stages/lowering.h"
#include "backend/cpu/stages/pixel_copy.h"

namespace triga::cpu {
namespace {

/// Bilinear, or nearest neighbour as the case of it with no fractions. Its input is never a ring.
class ResizeStage : public Stage {
 public:
  /// If it `can_copy`, each pixel of the result is one of the input's, stored alike.
  ResizeStage(const ir::Op& op, bool can_copy) : op_(op), can_copy_(can_copy) { is_costly = true; }

  std::string name() const override { return "resize"; }
  Mixing mixing() const override { return Mixing::kNone; }

  Cost cost(const Chain& chain) const override {
    constexpr double kCyclesPerCopiedByte = 1.0 / 16;
    if (copies()) return {kCyclesPerCopiedByte * chain[output].bytes()};
    // For each vector: of the two input rows that are blended first, and of the output row.
    constexpr double kCyclesPerInput = 4;
    constexpr double kCyclesPerOutput = 3;
    const double inputs = 1.0 * chain[input].grid.width / chain[output].grid.width;
    return {chain.vectors_in(output) * (kCyclesPerOutput + kCyclesPerInput * inputs)};
  }

  size_t scratch_bytes(const Chain& chain, int /*rows*/) const override {
    const Grid& grid = chain[input].grid;
    return sizeof(float) * grid.width * chain.machine.vectors(grid.channels) *
           chain.machine.kernels.lanes;
  }

  void prepare(const Chain& chain, backend::WeightCache& /*weights*/) override {
    for (int y = 0; y < chain[output].grid.height; ++y)
      rows_.push_back(ir::resize_tap(chain.graph, op_, 1, y));
    for (int x = 0; x < chain[output].grid.width; ++x) {
      const ir::ResizeTap tap = ir::resize_tap(chain.graph, op_, 2, x);
      columns_.push_back({tap.lower, tap.upper, tap.fraction});
    }
  }

  void run(const Frame& frame, Span span, Span channels) const override {
    const Plane& from = frame[input];
    if (copies()) return copy_rows(from, frame[output], span, channels);
    simd::Resize job{.blends = op_.kind == ir::OpKind::kResizeBilinear,
                     .columns = columns_.data(),
                     .blended = reinterpret_cast<float*>(frame.scratch),
                     .input_width = from.value->grid.width,
                     .to = target(frame[output], span.begin, 0, from.value->scale),
                     .width = static_cast<int>(columns_.size()),
                     .channels = channels.end - channels.begin};
    for (int y = span.begin; y < span.end; ++y) {
      job.first_row = from.source(rows_[y].lower, channels.begin);
      job.second_row = from.at(rows_[y].upper, channels.begin);
      job.fraction = rows_[y].fraction;
      job.to.data = frame[output].at(y, channels.begin);
      frame.kernels.resize(job);
    }
  }

 private:
  bool copies() const { return can_copy_ && !std::isfinite(bounds.min); }

  void copy_rows(const Plane& from, const Plane& to, Span span, Span channels) const {
    const int bytes = (channels.end - channels.begin) * size_of(from.value->format.encoding);
    const uint8_t flip = flip_between(*from.value, *to.value);
    for (int y = span.begin; y < span.end; ++y) {
      const std::byte* source = from.at(rows_[y].lower, channels.begin);
      std::byte* pixel = to.at(y, channels.begin);
      for (const simd::ResizeColumn& column : columns_) {
        copy_pixels(source + column.lower * from.value->pitch, 0, pixel, 0, 1, bytes, flip);
        pixel += to.value->pitch;
      }
    }
  }

  const ir::Op& op_;
  bool can_copy_;
  std::vector<ir::ResizeTap> rows_;
  std::vector<simd::ResizeColumn> columns_;
};

}  // namespace

bool lower_resize(Builder& builder, const ir::Op& op) {
  if (builder.mapping != GridMapping::kImage || builder.graph.input(op).shape.rank() != 4 ||
      !keeps_quantization(builder.graph, op))
    return false;
  const std::optional<ValueId> input = builder.value(op.inputs[0]);
  const std::optional<Grid> grid = grid_of(builder.graph.output(op).shape, GridMapping::kImage);
  if (!input || !grid || builder.chain[*input].place == Value::Place::kRing) return false;
  const bool can_copy = op.kind == ir::OpKind::kResizeNearestNeighbor &&
                        builder.graph.input(op).type != DataType::kInt16;
  auto stage = std::make_unique<ResizeStage>(op, can_copy);
  stage->input = *input;
  if (!builder.add(std::move(stage), op, *grid)) return false;
  if (can_copy) as_stored(builder, builder.chain.stages.back()->output);
  return true;
}

}  // namespace triga::cpu
