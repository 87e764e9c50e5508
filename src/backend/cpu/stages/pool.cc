#include "backend/cpu/stages/lowering.h"
#include "backend/cpu/stages/reduction.h"
#include "base/math.h"

namespace triga::cpu {
namespace {

class PoolStage : public Stage {
 public:
  PoolStage(simd::Reduction reduction, const ir::Window& window, bool pads_with_zeros,
            bool on_bytes)
      : reduction_(reduction),
        x_(window.x),
        pads_with_zeros_(pads_with_zeros),
        on_bytes_(on_bytes) {
    rows = window.y;
    is_costly = true;
  }

  std::string name() const override { return "pool"; }
  Mixing mixing() const override { return Mixing::kNone; }
  Cost cost(const Chain& chain) const override {
    const Grid& grid = chain[output].grid;
    const int vectors =
        chain.machine.vectors(on_bytes_ ? ceil_div(grid.channels, 4) : grid.channels);
    // For each vector of results: its store, and each tap's load and operation.
    constexpr double kCyclesPerStore = 2;
    constexpr double kCyclesPerTap = 1.2;
    return {grid.pixels() * vectors * (kCyclesPerStore + kCyclesPerTap * rows.size * x_.size)};
  }
  size_t scratch_bytes(const Chain& /*chain*/, int /*rows*/) const override {
    return rows.size * sizeof(std::byte*);
  }

  void run(const Frame& frame, Span span, Span channels) const override {
    const Value& from = *frame[input].value;
    auto* lines = reinterpret_cast<const std::byte**>(frame.scratch);
    simd::Pool job{.reduction = reduction_,
                   .on_bytes = on_bytes_,
                   .rows = lines,
                   .from = {nullptr, from.pitch, from.format},
                   .input_width = x_.input,
                   .size = x_.size,
                   .stride = x_.stride,
                   .pad = x_.pad,
                   .padded_area = pads_with_zeros_ ? rows.size * x_.size : 0,
                   .to = target(frame[output], span.begin, 0, from.scale),
                   .width = x_.output,
                   .channels = channels.end - channels.begin};
    for (int y = span.begin; y < span.end; ++y) {
      const int first = y * rows.stride - rows.pad;
      job.row_count = 0;
      for (int at = std::max(first, 0); at < std::min(first + rows.size, rows.input); ++at) {
        lines[job.row_count++] = frame[input].at(at, channels.begin);
      }
      job.to.data = frame[output].at(y, channels.begin);
      frame.kernels.pool(job);
    }
  }

 private:
  simd::Reduction reduction_;
  ir::WindowAxis x_;
  bool pads_with_zeros_;
  bool on_bytes_;
};

}  // namespace

bool lower_pool(Builder& builder, const ir::Op& op) {
  if (!keeps_quantization(builder.graph, op)) return false;
  const simd::Reduction reduction =
      op.kind == ir::OpKind::kMaxPool2D ? simd::Reduction::kMaximum : simd::Reduction::kMean;
  const ir::Window own = ir::window_of(builder.graph, op);
  const auto covers = [](const ir::WindowAxis& axis) {
    return axis.output == 1 && axis.size - axis.pad >= axis.input;
  };
  if (covers(own.y) && covers(own.x) && add_pixel_reduction(builder, op, reduction, 1, 3))
    return true;

  const std::optional<Operand> operand = builder.operand(op.inputs[0]);
  if (!operand) return false;
  std::optional<ir::Window> window = builder.window(op, *operand);
  const auto is_valid = [](const ir::WindowAxis& axis) {
    return axis.pad == 0 && int64_t{axis.output - 1} * axis.stride + axis.size <= axis.input;
  };
  if (!window || (operand->has_border &&
                  !(reduction == simd::Reduction::kMaximum && is_valid(own.y) && is_valid(own.x))))
    return false;
  const Value& from = builder.chain[operand->value];
  // Only with AVX-512 is a part of a vector of bytes as cheap as a whole one.
  const int block = 4 * builder.chain.machine.kernels.lanes;
  const bool on_bytes = reduction == simd::Reduction::kMaximum && from.quantized &&
                        from.unsigned_max == UINT8_MAX &&
                        (block == kAlignment || from.grid.channels % block == 0);
  const auto as_read = [&](ValueId value) {
    return on_bytes ? builder.require_bytes(value) : value;
  };
  const bool pads_with_zeros = operand->has_border && !operand->has_lowest_border;
  ValueId input = as_read(operand->value);
  // A large window goes down the columns first, and then along that one row. A mean cannot, if it
  // would be rounded in between.
  const int64_t taps = int64_t{window->x.output} * window->y.size * window->x.size;
  const int64_t taps_apart =
      int64_t{window->x.input} * window->y.size + int64_t{window->x.output} * window->x.size;
  if (2 * taps_apart < taps && (reduction == simd::Reduction::kMaximum || !from.quantized)) {
    ir::Window columns = *window;
    columns.x = {window->x.input, window->x.input};
    auto down = std::make_unique<PoolStage>(reduction, columns, pads_with_zeros, on_bytes);
    down->input = input;
    Value pooled = from;
    pooled.grid.height = window->y.output;
    input = as_read(builder.add_inner(std::move(down), pooled));
    window->y = {window->y.output, window->y.output};
  }
  auto stage = std::make_unique<PoolStage>(reduction, *window, pads_with_zeros, on_bytes);
  stage->input = input;
  if (!builder.add(std::move(stage), op,
                   {window->batch, window->y.output, window->x.output, window->output_channels}))
    return false;
  if (on_bytes) builder.require_bytes(builder.chain.stages.back()->output);
  return true;
}

}  // namespace triga::cpu
