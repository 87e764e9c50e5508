#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "backend/cpu/stages/product.h"
#include "backend/cpu/stages/round_image.h"
#include "base/math.h"

namespace triga::cpu {
namespace {

/// A 3x3 convolution of stride 1 with 8-bit weights, on simd::IntegerWinograd. Its results are
/// those of the direct form, and its weights take no more room.
class IntegerWinogradStage : public FilterStage {
 public:
  IntegerWinogradStage(const Filter& filter, const ir::Window& window, const Machine& machine)
      : FilterStage(filter),
        window_(window),
        kernel_(*machine.kernels.integer_winograd),
        lanes_(machine.kernels.lanes),
        group_inputs_(window.input_channels / window.groups),
        group_outputs_(window.output_channels / window.groups),
        tiles_per_row_(ceil_div(window.x.output, kTile)) {
    rows = window.y;
    row_granule = kTile;
  }

  std::string name() const override { return "winograd_int16"; }
  Mixing mixing() const override { return Mixing::kProduct; }

  int channel_granule(const Chain& /*chain*/) const override {
    return window_.groups > 1 ? group_outputs_ : simd::kIntegerWinogradVectors * lanes_;
  }

  Cost cost(const Chain& chain) const override {
    // With fewer tiles in a call, transforming the weights again takes over a tenth of it.
    constexpr int kLeastTiles = 24;
    const double tiles = static_cast<double>(window_.batch) * tiles_in(window_.y.output);
    const double calls = std::max<double>(window_.batch, tiles / kLeastTiles);
    const double vectors = 1.0 * window_.groups * chain.machine.vectors(group_outputs_);
    const double steps = vectors * group_inputs_ / 2;
    const double per_tile =
        kernel_.cycles_per_step * steps +
        kernel_.cycles_per_input * chain.machine.vectors(window_.input_channels / 2) +
        kernel_.cycles_per_sum * vectors * ceil_div(group_inputs_, simd::kLongestPass);
    return {kPositions * (tiles * per_tile + calls * steps * kernel_.cycles_per_weight) +
                epilogue_cycles(chain),
            steps * kTaps * 2 * lanes_, kLeastTiles * kTile * kTile};
  }

  size_t scratch_bytes(const Chain& /*chain*/, int rows) const override {
    return work_offset(rows) + kernel_.work_bytes(tiles_in(rows), group_inputs_ / 2);
  }

  void prepare(const Chain& chain, backend::WeightCache& weights) override {
    const ir::Tensor& tensor = *filter().weights;
    packed_ = weights.get<Packed>({tensor.constant},
                                  fmt::format("cpu {} {} {} {} {}", name(), lanes_, window_.groups,
                                              to_string(tensor.shape), quantization_key(tensor)),
                                  [&] { return pack(chain.machine); });
    prepare_epilogue(chain, weights, true);
  }

  void run(const Frame& frame, Span rows, Span channels) const override {
    const int height = rows.end - rows.begin;
    auto* const destinations = reinterpret_cast<simd::Destination*>(frame.scratch);
    const Span groups{channels.begin / group_outputs_, ceil_div(channels.end, group_outputs_)};
    simd::IntegerWinograd job{.position_stride = position_stride(height),
                              .tile_stride = tile_stride(),
                              .tiles_per_row = tiles_per_row_,
                              .pairs = group_inputs_ / 2,
                              .pairs_per_pass = packed_->pairs_per_pass,
                              .weight_zero = int8_zero_point(*filter().weights),
                              .input_scale = frame[input].rounding.scale,
                              .rows = destinations,
                              .row_count = height,
                              .width = window_.x.output,
                              .work = frame.scratch + work_offset(height)};
    std::byte* const inputs = frame.scratch + inputs_offset(height);
    transform_input(frame, rows, {groups.begin * group_inputs_, groups.end * group_inputs_},
                    inputs);
    for (int group = groups.begin; group < groups.end; ++group) {
      const int first = group * group_outputs_;
      for (int j = 0; j < height; ++j) destinations[j] = destination(frame, rows.begin + j, first);
      job.inputs = inputs + sizeof(int16_t) * (group - groups.begin) * group_inputs_;
      job.weights = packed_->groups[group].data.data();
      job.vector_stride = packed_->groups[group].vector_stride;
      job.columns = {std::max(channels.begin - first, 0),
                     std::min(channels.end - first, group_outputs_)};
      job.epilogue = epilogue_from(first, group_outputs_);
      if (filter().numerics == Numerics::kHybrid) job.offsets = real_bias() + first;
      kernel_.convolve(job);
    }
    apply_after(frame, rows, channels);
  }

 private:
  static constexpr int kTile = simd::kIntegerTile;
  static constexpr int kPositions = simd::kIntegerPoints * simd::kIntegerPoints;
  static constexpr int kTaps = 9;

  struct Packed {
    std::vector<PackedWeights> groups;
    int pairs_per_pass = 0;
  };

  int tiles_in(int rows) const { return ceil_div(rows, kTile) * tiles_per_row_; }

  // Scratch holds each row's destination, the inputs as [position][tile][channel], and the kernel's
  // work. Positions are an odd number of lines apart, and so fall into different sets of the cache.
  ptrdiff_t tile_stride() const { return round_up(2 * window_.input_channels, 4 * lanes_); }
  ptrdiff_t position_stride(int rows) const {
    return (ceil_div(tiles_in(rows) * tile_stride(), kAlignment) | 1) * ptrdiff_t{kAlignment};
  }
  static size_t inputs_offset(int rows) {
    return round_up(rows * sizeof(simd::Destination), kAlignment);
  }
  size_t work_offset(int rows) const {
    return inputs_offset(rows) + kPositions * position_stride(rows);
  }

  /// Passes of equal length, that are at most `longest` channels.
  int pairs_per_pass(int longest) const {
    return ceil_div(group_inputs_ / 2, ceil_div(group_inputs_, longest));
  }

  /// Whether no input can take the sum of a pass to simd::kPassLimit.
  bool stays_within_limit(const int8_t* weights, int pass) const {
    constexpr int64_t kLargestInput = 255;
    const int zero = int8_zero_point(*filter().weights);
    for (int column = 0; column < window_.output_channels; ++column) {
      for (int first = 0; first < group_inputs_; first += pass) {
        const int count = std::min(pass, group_inputs_ - first);
        int magnitudes = 0;
        for (int tap = 0; tap < kTaps; ++tap) {
          const int8_t* run = weights + (int64_t{column} * kTaps + tap) * group_inputs_ + first;
          for (int i = 0; i < count; ++i) magnitudes += std::abs(run[i] - zero);
        }
        if (magnitudes * kLargestInput >= simd::kPassLimit) return false;
      }
    }
    return true;
  }

  Packed pack(const Machine& machine) const {
    const Bytes stored = filter().int8_weights();
    const int8_t* const values = stored.as<int8_t>().data();
    const Columns matrix{group_outputs_, 1, kTaps * group_inputs_};
    Packed packed{.pairs_per_pass = pairs_per_pass(simd::kLongestPass)};
    // Half the length is safe for all the weights that `add_integer_winograd` takes.
    if (!stays_within_limit(values, 2 * packed.pairs_per_pass))
      packed.pairs_per_pass = pairs_per_pass(simd::kLongestPass / 2);
    // A pair's taps go side by side, and a pair moves as one element.
    const int64_t pairs = group_inputs_ / 2;
    const permute::Region by_pairs{{{window_.output_channels, kTaps * pairs, kTaps * pairs},
                                    {pairs, 1, kTaps},
                                    {kTaps, pairs, 1}}};
    const AlignedBuffer arranged(stored.size());
    permute::Copy({by_pairs}, {DataType::kInt16}, {DataType::kInt16}, machine.isa)
        .run(values, arranged.data());
    for (int64_t group = 0; group < window_.groups; ++group) {
      packed.groups.push_back(
          pack_int8(machine, machine.kernels.gemm_integer,
                    arranged.as<int8_t>() + group * matrix.count * matrix.length(), matrix));
    }
    return packed;
  }

  void transform_input(const Frame& frame, Span rows, Span channels, std::byte* to) const {
    simd::IntegerWinogradInput job{.pitch = frame[input].value->pitch,
                                   .input_width = window_.x.input,
                                   .pad = window_.x.pad,
                                   .channels = channels.end - channels.begin,
                                   .tiles = tiles_per_row_,
                                   .to = to,
                                   .position_stride = position_stride(rows.end - rows.begin),
                                   .tile_stride = tile_stride()};
    // A last tile's rows that no output needs may not have been made.
    const int end = std::min(window_.y.input, rows.end + 2 - window_.y.pad);
    for (int y = rows.begin; y < rows.end; y += kTile) {
      for (int j = 0, at = y - window_.y.pad; j < simd::kIntegerPoints; ++j, ++at)
        job.rows[j] = at >= 0 && at < end ? frame[input].at(at, channels.begin) : nullptr;
      kernel_.input(job);
      job.to += job.tiles * job.tile_stride;
    }
  }

  ir::Window window_;
  const simd::IntegerWinogradKernel& kernel_;
  int lanes_;
  int group_inputs_;
  int group_outputs_;
  int tiles_per_row_;
  std::shared_ptr<const Packed> packed_;
};

}  // namespace

bool add_integer_winograd(Builder& builder, const ir::Op& op, const Filter& filter,
                          const ir::Window& window, ValueId input) {
  // With fewer input channels the transforms cost more than the products that they save.
  constexpr int kLeastDepth = 8;
  // A weight is then at most 227 from it, and 144 times that fits in 16 bits.
  constexpr int kLargestZero = 99;
  const simd::Winograd& form = *builder.variation.winograd;
  const auto fits = [](const ir::WindowAxis& axis, int tile) {
    return axis.size == 3 && axis.stride == 1 && axis.dilation == 1 && tile == simd::kIntegerTile &&
           axis.output >= tile - 1;
  };
  const int depth = window.input_channels / window.groups;
  if (!fits(window.y, form.tile_height) || !fits(window.x, form.tile_width) ||
      depth < kLeastDepth || depth % 2 != 0 ||
      std::abs(int8_zero_point(*filter.weights)) > kLargestZero) {
    return false;
  }
  const std::optional<ValueId> integers =
      filter.numerics == Numerics::kHybrid ? round_image(builder, input, true, Encoding::kI16)
                                           : builder.require(input, {.encoding = Encoding::kI16});
  if (!integers) return false;
  auto stage = std::make_unique<IntegerWinogradStage>(filter, window, builder.chain.machine);
  stage->input = *integers;
  return builder.add(std::move(stage), op,
                     {window.batch, window.y.output, window.x.output, window.output_channels});
}

}  // namespace triga::cpu
