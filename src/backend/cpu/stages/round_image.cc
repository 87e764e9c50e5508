#include "backend/cpu/stages/round_image.h"

#include <algorithm>

#include "backend/cpu/chain/map_stage.h"

namespace triga::cpu {
namespace {

class RoundImageStage : public Stage {
 public:
  explicit RoundImageStage(bool asymmetric) : asymmetric_(asymmetric) {}

  std::string name() const override { return "round"; }
  Mixing mixing() const override { return Mixing::kNone; }
  Cost cost(const Chain& chain) const override { return {8 * chain.vectors_in(input)}; }
  size_t scratch_bytes(const Chain&, int) const override { return sizeof(simd::Rounding); }

  void begin(const Frame& frame) const override {
    const Grid& grid = frame[input].value->grid;
    const simd::Rounding rounding = frame.kernels.choose_rounding(
        frame[input].row(0), grid.height * grid.width * grid.channels, asymmetric_);
    *reinterpret_cast<simd::Rounding*>(frame.scratch) = rounding;
    Plane& plane = frame.planes[output];
    const Encoding encoding = plane.value->format.encoding;
    const float stored_zero =
        size_of(encoding) > 1 ? 0 : rounding.zero + (encoding == Encoding::kU8 ? 128 : 0);
    plane.rounding = {stored_zero, rounding.scale};
    plane.fill_borders(static_cast<int>(stored_zero));
  }

  void run(const Frame& frame, Span rows, Span channels) const override {
    const auto& rounding = *reinterpret_cast<const simd::Rounding*>(frame.scratch);
    const Plane& plane = frame[output];
    const simd::Format format{plane.value->format.encoding, static_cast<int>(plane.rounding.term)};
    for (int y = rows.begin; y < rows.end; ++y) {
      simd::Map job{.a = frame[input].source(y, channels.begin),
                    .to = target(plane, y, channels.begin),
                    .pixels = plane.value->grid.width,
                    .channels = channels.end - channels.begin};
      if (format.encoding == Encoding::kF32) {
        round_floats(frame.kernels, rounding, job);
        continue;
      }
      job.to.output = {format, true, true, -128 - rounding.zero, 127 - rounding.zero};
      job.to.scale = rounding.inverse;
      run_map(frame.kernels, job);
    }
  }

 private:
  bool asymmetric_;
};

}  // namespace

bool rounds_asymmetrically(const ir::Op& op, const Filter& filter) {
  const SharedArray<float>& scales = filter.weights->quantization.scales;
  return op.kind == ir::OpKind::kDepthwiseConv2D ||
         op.attributes.flag("asymmetric_quantize_inputs") ||
         std::count(scales.begin(), scales.end(), scales[0]) != std::ssize(scales);
}

std::optional<ValueId> round_image(Builder& builder, ValueId image, bool asymmetric,
                                   Encoding encoding) {
  const bool is_whole =
      builder.mapping == GridMapping::kImage || builder.mapping == GridMapping::kSequence;
  if (!is_whole || builder.chain[image].place == Value::Place::kRing) return {};
  auto stage = std::make_unique<RoundImageStage>(asymmetric);
  stage->input = image;
  return builder.require(builder.add_inner(std::move(stage), builder.chain[image]),
                         {.encoding = encoding});
}

}  // namespace triga::cpu
