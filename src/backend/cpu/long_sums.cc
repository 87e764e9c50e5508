#include "backend/cpu/long_sums.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "backend/cpu/family.h"
#include "backend/cpu/stages/weights.h"
#include "base/math.h"
#include "ir/parameters.h"
#include "reference/fixed_point.h"

// int16 by int8, summed exactly. The weights are packed as [output channel][depth]. A few output
// pixels at a time have their windows copied into rows, which meet a block of the channels.
namespace triga::cpu {
namespace {

constexpr std::string_view kLongSumsName = "long_sums";
constexpr int kBlockChannels = 64;
constexpr int kPixelsPerPass = 8 * simd::kWideDotRows;

/// A matrix product is a convolution of images of one pixel.
struct LongProduct {
  ir::Window window;
  size_t input = 0;
  const ir::Tensor* weights = nullptr;
  const ir::Tensor* bias = nullptr;
  bool is_transposed = false;
  /// Whether the weights are stored as [depth][output channel].
  bool is_interleaved = false;

  int group_channels() const { return window.output_channels / window.groups; }
  int group_depth() const { return window.input_channels / window.groups; }
  int depth() const { return window.y.size * window.x.size * group_depth(); }
  int padded_depth() const { return round_up(depth(), simd::kWideDepthGranule); }
  int64_t pixels() const { return int64_t{window.batch} * window.y.output * window.x.output; }
  int channel_blocks() const { return window.groups * ceil_div(group_channels(), kBlockChannels); }
  int64_t blocks() const { return ceil_div(pixels(), kPixelsPerPass) * channel_blocks(); }
};

std::optional<LongProduct> long_product_of(const ir::Graph& graph, const ir::Op& op) {
  using enum ir::OpKind;
  const bool is_matrix = op.kind == kFullyConnected || op.kind == kBatchMatmul;
  if (!is_matrix && op.kind != kConv2D && op.kind != kTransposeConv) return {};
  LongProduct product{.input = op.kind == kTransposeConv ? 2U : 0U,
                      .weights = &graph.input(op, 1),
                      .is_transposed = op.kind == kTransposeConv};
  const ir::Tensor& input = graph.input(op, product.input);
  const ir::Tensor& weights = *product.weights;
  if (input.type != DataType::kInt16 || input.is_constant()) return {};
  if (const size_t bias = product.is_transposed ? 3 : 2; op.has_input(bias)) {
    product.bias = &graph.input(op, bias);
  }
  int channel_axis = 0;
  if (is_matrix) {
    const ir::MatrixProduct matrix = ir::matrix_product_of(graph, op);
    if (matrix.transpose_left || weights.shape.elements(0, weights.shape.rank() - 2) != 1)
      return {};
    product.is_interleaved = !matrix.transpose_right;
    channel_axis = weights.shape.rank() - (product.is_interleaved ? 1 : 2);
    product.window = {
        static_cast<int>(input.shape.elements(0, input.shape.rank()) / std::max(matrix.depth, 1)),
        matrix.depth, matrix.columns};
  } else {
    product.window = ir::window_of(graph, op);
  }
  if (numerics_of(input, weights, channel_axis, product.bias, graph.output(op)) !=
          Numerics::kWide ||
      weights.quantization.zero_point() != 0) {
    return {};
  }

  // A partial sum of n products of up to 2^22 is rounded by up to n / 4, and those errors add up
  // like a random walk, to about n^1.5 / 25 if the signs agree. Half a step of the output is
  // allowed.
  constexpr double kMostGrowth = 12;
  const auto& scales = weights.quantization.scales;
  const double step = double{input.quantization.scale()} *
                      *std::max_element(scales.begin(), scales.end()) /
                      graph.output(op).quantization.scale();
  const ir::Window& window = product.window;
  const double terms = product.is_transposed
                           ? 1.0 * ceil_div(window.y.size, window.y.stride) *
                                 ceil_div(window.x.size, window.x.stride) * window.input_channels
                           : product.depth();
  // Up to four products add up exactly.
  if (terms <= 4 || std::pow(terms, 1.5) * step <= kMostGrowth) return {};
  return product;
}

class LongSumKernel : public backend::Kernel {
 public:
  LongSumKernel(const Machine& machine, const ir::Graph& graph, const backend::Offer& offer,
                backend::WeightCache& cache)
      : LongSumKernel(machine, graph, graph.ops[offer.ops[0]], offer, cache) {}

  void run(const backend::Launch& launch) const override {
    launch.threads.run(product_.blocks(), [&](size_t block, int thread) {
      run_block(static_cast<int64_t>(block), launch.inputs[0].as<int16_t>(),
                launch.outputs[0].as<int16_t>(),
                launch.thread_scratch.as<int16_t>() + thread * scratch_values_);
    });
  }

 private:
  LongSumKernel(const Machine& machine, const ir::Graph& graph, const ir::Op& op,
                const backend::Offer& offer, backend::WeightCache& cache)
      : kernels_(machine.kernels),
        product_(*long_product_of(graph, op)),
        finish_(graph.output(op), ir::fused_activation(op)),
        scratch_values_(round_up(offer.thread_scratch, kAlignment) / sizeof(int16_t)),
        bias_(product_.bias != nullptr ? ir::integers_of(*product_.bias)
                                       : std::vector<int64_t>(product_.window.output_channels)) {
    const ir::Tensor& weights = *product_.weights;
    const double ratio = reference::scale_of(graph.input(op, product_.input)) /
                         reference::scale_of(graph.output(op));
    for (size_t channel = 0; channel < bias_.size(); ++channel) {
      multipliers_.emplace_back(ratio * weights.quantization.scale(channel));
    }
    packed_ = cache.get<std::vector<int8_t>>(
        {weights.constant},
        product_.is_interleaved ? "cpu long sums, interleaved" : "cpu long sums",
        [&] { return pack(); });
  }

  /// With a spare column, since the kernel takes them in pairs.
  std::vector<int8_t> pack() const {
    const Bytes stored = int8_of(*product_.weights);
    const size_t channels = bias_.size();
    const size_t depth = product_.depth();
    const size_t pitch = product_.padded_depth();
    std::vector<int8_t> packed((channels + 1) * pitch);
    for (size_t channel = 0; channel < channels; ++channel) {
      for (size_t i = 0; i < depth; ++i) {
        packed[channel * pitch + i] =
            stored.as<int8_t>()[product_.is_interleaved ? i * channels + channel
                                                        : channel * depth + i];
      }
    }
    return packed;
  }

  /// The input index that a tap of an output index reads; -1 for none.
  int64_t input_under(const ir::WindowAxis& axis, int64_t output, int tap) const {
    int64_t at = output * axis.stride - axis.pad + int64_t{tap} * axis.dilation;
    if (product_.is_transposed) {
      const int64_t spread = output + axis.pad - tap;
      at = spread % axis.stride == 0 ? spread / axis.stride : -1;
    }
    return at >= 0 && at < axis.input ? at : -1;
  }

  void copy_window(const int16_t* input, int64_t pixel, int group, int16_t* row) const {
    const auto& [batch, channels, output_channels, groups, y_axis, x_axis] = product_.window;
    const int depth = product_.group_depth();
    const int64_t image = pixel / x_axis.output / y_axis.output;
    std::fill_n(row, product_.padded_depth(), 0);
    for (int tap = 0; tap < y_axis.size * x_axis.size; ++tap, row += depth) {
      const int64_t y =
          input_under(y_axis, pixel / x_axis.output % y_axis.output, tap / x_axis.size);
      const int64_t x = input_under(x_axis, pixel % x_axis.output, tap % x_axis.size);
      if (y < 0 || x < 0) continue;
      const int64_t at = (image * y_axis.input + y) * x_axis.input + x;
      std::copy_n(input + at * channels + group * depth, depth, row);
    }
  }

  void run_block(int64_t block, const int16_t* input, int16_t* output, int16_t* rows) const {
    const int blocks_per_group = product_.channel_blocks() / product_.window.groups;
    const auto channel_block = static_cast<int>(block % product_.channel_blocks());
    const int group = channel_block / blocks_per_group;
    const int within = channel_block % blocks_per_group * kBlockChannels;
    const int first = group * product_.group_channels() + within;
    const int channels = std::min(kBlockChannels, product_.group_channels() - within);
    const int depth = product_.padded_depth();
    int64_t sums[simd::kWideDotRows * kBlockChannels];
    simd::WideDots job{.rows = rows,
                       .columns = packed_->data() + ptrdiff_t{first} * depth,
                       .column_count = round_up(channels, 2),
                       .depth = depth,
                       .sums = sums};
    int64_t pixel = block / product_.channel_blocks() * kPixelsPerPass;
    for (const int64_t end = std::min(pixel + kPixelsPerPass, product_.pixels()); pixel < end;
         pixel += job.row_count) {
      job.row_count = static_cast<int>(std::min<int64_t>(simd::kWideDotRows, end - pixel));
      for (int row = 0; row < job.row_count; ++row) {
        copy_window(input, pixel + row, group, rows + ptrdiff_t{row} * depth);
      }
      kernels_.wide_dots(job);
      for (int row = 0; row < job.row_count; ++row) {
        int16_t* const to = output + (pixel + row) * product_.window.output_channels + first;
        for (int c = 0; c < channels; ++c)
          to[c] = result(sums[row * job.column_count + c], first + c);
      }
    }
  }

  int16_t result(int64_t sum, int channel) const {
    constexpr int64_t kLargestBias = int64_t{1} << 62;
    sum += std::clamp(bias_[channel], -kLargestBias, kLargestBias);
    const bool is_wide = product_.bias == nullptr || product_.bias->type == DataType::kInt64;
    const reference::Multiplier& rescale = multipliers_[channel];
    return static_cast<int16_t>(finish_(is_wide ? rescale.wide(sum) : rescale(sum)));
  }

  const simd::Kernels& kernels_;
  LongProduct product_;
  reference::OutputStage finish_;
  size_t scratch_values_;
  std::vector<int64_t> bias_;
  std::vector<reference::Multiplier> multipliers_;
  std::shared_ptr<const std::vector<int8_t>> packed_;
};

void offer_long_sums(const Machine& machine, const ir::Topology& topology, ir::OpId id,
                     std::vector<backend::Offer>& offers) {
  // Estimates: a step takes a product and a sum, and a result is gathered and rescaled by itself.
  constexpr double kCyclesPerStep = 1;
  constexpr double kCyclesPerResult = 15;
  const ir::Graph& graph = topology.graph();
  const std::optional<LongProduct> product = long_product_of(graph, graph.ops[id]);
  if (!product) return;
  backend::Offer& offer =
      offers.emplace_back(backend::make_offer(graph, {id}, std::string(kLongSumsName)));
  const double steps = product->padded_depth() / (2.0 * machine.kernels.lanes);
  offer.estimate_us = static_cast<double>(product->pixels()) * product->window.output_channels *
                      (kCyclesPerStep * steps + kCyclesPerResult) / kCyclesPerUs;
  offer.max_threads = threads_for(offer.estimate_us, static_cast<double>(product->blocks()));
  offer.thread_scratch = sizeof(int16_t) * simd::kWideDotRows * product->padded_depth();
}

std::unique_ptr<backend::Kernel> prepare_long_sums(const Machine& machine, const ir::Graph& graph,
                                                   const backend::Offer& offer,
                                                   backend::WeightCache& weights) {
  if (offer.algorithm != kLongSumsName) return nullptr;
  return std::make_unique<LongSumKernel>(machine, graph, offer, weights);
}

}  // namespace

bool has_long_sums(const ir::Graph& graph, const ir::Op& op) {
  return long_product_of(graph, op).has_value();
}

const Family kLongSums = {offer_long_sums, prepare_long_sums};

}  // namespace triga::cpu
