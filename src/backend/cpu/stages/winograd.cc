#include <fmt/core.h>

#include <cmath>
#include <mutex>

#include "backend/cpu/simd/cook_toom.h"
#include "backend/cpu/stages/narrow_product.h"
#include "backend/cpu/stages/product.h"
#include "base/math.h"

namespace triga::cpu {
namespace {

using Quad = float __attribute__((vector_size(16)));

/// to[p] = the sum over t of filter[p][t] * from[t], where each term is `count` floats.
void transform_filter(const simd::CookToom& matrices, int points, int taps, const float* from,
                      size_t from_stride, float* to, size_t to_stride, size_t count) {
  for (int point = 0; point < points; ++point) {
    float factors[simd::kMaxWinogradPoints];
    std::copy_n(matrices.filter[point], taps, factors);
    for (size_t i = 0; i < count; i += 4) {
      Quad sum{};
      for (int tap = 0; tap < taps; ++tap)
        sum += *reinterpret_cast<const Quad*>(from + tap * from_stride + i) * factors[tap];
      *reinterpret_cast<Quad*>(to + point * to_stride + i) = sum;
    }
  }
}

/// A convolution of stride 1 as one matrix product for each position of a transformed tile. The
/// output channels go a block at a time, so that the products' results stay in cache.
///
///   weights   transformed; [block of channels][position][vector][input channel][lane]
///   loops     all of a strip's inputs are transformed; then block > position > product, and the
///             block's outputs are transformed
class WinogradStage : public FilterStage {
 public:
  WinogradStage(const Filter& filter, const ir::Window& window, const simd::Winograd& form,
                const Machine& machine)
      : FilterStage(filter),
        window_(window),
        form_(form),
        points_y_(form.height + form.tile_height - 1),
        points_x_(form.width + form.tile_width - 1),
        tiles_per_row_(ceil_div(window.x.output, form.tile_width)),
        padded_depth_(round_up(window.input_channels, machine.kernels.lanes)) {
    const int vectors = machine.vectors(window.output_channels);
    const int widest = machine.kernels.gemm_float.tile_vectors;
    block_vectors_ = vectors % widest == 0 || vectors % 2 != 0 ? std::min(vectors, widest) : 2;
    rows = window.y;
    row_granule = form.tile_height;
    block_channels_ = block_vectors_ * machine.kernels.lanes;
  }

  std::string name() const override {
    return filter().with_precision(
        fmt::format("winograd{}x{}", form_.tile_height, form_.tile_width));
  }
  Mixing mixing() const override { return Mixing::kProduct; }

  int channel_granule(const Chain& /*chain*/) const override { return block_channels_; }

  bool takes_float16_residual() const override { return false; }

  Cost cost(const Chain& chain) const override {
    // For each position of a tile, on a Zen 5 core: the two transforms, and what the many short
    // products cost over one long one.
    constexpr double kCyclesPerInputVector = 4.5;
    constexpr double kCyclesPerOutputVector = 4;
    constexpr double kProductOverhead = 1.07;
    // The tiles in a strip that repay one pass over the weights, by whether those stay in cache.
    constexpr int kLeastTilesUncached = 48;
    constexpr int kLeastTilesCached = 14;
    const double vectors = chain.machine.vectors(window_.output_channels);
    const double products =
        static_cast<double>(window_.batch) * tiles_in(window_.y.output) * positions();
    double transforms = kCyclesPerInputVector * chain.machine.vectors(window_.input_channels) +
                        kCyclesPerOutputVector * vectors;
    if (scales_rows())
      transforms +=
          ScaledRows(*filter().narrow_kernel, 1, window_.input_channels).cycles(chain.machine) +
          vectors;
    const simd::ProductKernel& product = kernel(chain.machine.kernels);
    const double steps = vectors * ceil_div(window_.input_channels, product.group);
    Cost cost{products * (kProductOverhead * product.cycles_per_step * steps + transforms) +
                  epilogue_cycles(chain),
              positions() * steps * chain.machine.kernels.lanes * sizeof(float)};
    // In a simulation of a Cortex-A53's caches, these floats miss several times as often as the
    // bytes of the direct form. A narrow lead in arithmetic does not repay that, least of all on
    // a core that waits out each miss.
    const double handicap = chain.machine.core.is_in_order ? 1.5 : 1.2;
    if (filter().has_integer_sums()) cost.cycles *= handicap;
    cost.least_pixels = (cost.weight_bytes > chain.machine.cache_bytes / 2.0 ? kLeastTilesUncached
                                                                             : kLeastTilesCached) *
                        form_.tile_height * form_.tile_width;
    return cost;
  }

  size_t scratch_bytes(const Chain& /*chain*/, int rows) const override {
    const size_t terms = scales_rows() ? tiles_in(rows) * sizeof(simd::RowTerms) : 0;
    return positions() *
           (position_stride(rows, padded_depth_) + position_stride(rows, block_channels_) + terms);
  }

  void prepare(const Chain& chain, backend::WeightCache& weights) override {
    const ir::Tensor& tensor = *filter().weights;
    const Machine& machine = chain.machine;
    const std::string variant = fmt::format("cpu {} {} {} {}", name(), machine.kernels.lanes,
                                            to_string(tensor.shape), quantization_key(tensor));
    if (const simd::NarrowKernel* const narrow = filter().narrow_kernel) {
      narrow_weights_ = weights.get<NarrowWeights>({tensor.constant}, variant, [&] {
        return NarrowWeights(machine, *narrow, pack(machine).as<float>(),
                             machine.vectors(window_.output_channels) * positions(),
                             window_.input_channels);
      });
      is_out_of_range = narrow_weights_->is_out_of_range;
    } else {
      packed_ =
          weights.get<AlignedBuffer>({tensor.constant}, variant, [&] { return pack(machine); });
    }
    machine_ = &chain.machine;
    prepare_epilogue(chain, weights, false);
  }

  void run(const Frame& frame, Span rows, Span channels) const override {
    static constexpr float kZeros[4 * simd::kMaxLanes] = {};
    const int height = rows.end - rows.begin;
    const simd::WinogradTiles inputs{frame.scratch, position_stride(height, padded_depth_),
                                     padded_depth_ * kFloat, tiles_per_row_};
    const simd::WinogradTiles sums{frame.scratch + positions() * inputs.position_stride,
                                   position_stride(height, block_channels_),
                                   block_channels_ * kFloat, tiles_per_row_};
    transform_input(frame, rows, inputs);
    const int tiles = tiles_in(height);
    auto* const terms =
        reinterpret_cast<simd::RowTerms*>(sums.data + positions() * sums.position_stride);
    for (int position = 0; scales_rows() && position < positions(); ++position) {
      std::byte* const values = inputs.data + position * inputs.position_stride;
      filter().narrow_kernel->narrow_rows({{values, inputs.tile_stride},
                                           values,
                                           inputs.tile_stride,
                                           terms + ptrdiff_t{position} * tiles,
                                           tiles,
                                           window_.input_channels});
    }

    const std::byte* left = nullptr;
    simd::GemmRun run{&left, {}, nullptr, tiles};
    simd::Gemm job{.vector_stride = window_.input_channels * frame.kernels.lanes * kFloat,
                   .steps = window_.input_channels,
                   .pitch = inputs.tile_stride,
                   .epilogue = {.bias = kZeros, .pitch = sums.tile_stride},
                   .runs = &run,
                   .run_count = 1};
    const int end_vector = ceil_div(channels.end, frame.kernels.lanes) * positions();
    for (int first = channels.begin; first < channels.end; first += block_channels_) {
      const Span block{first, std::min(first + block_channels_, channels.end)};
      if (first > channels.begin) frame.threads.checkpoint();
      const int vectors = ceil_div(block.end - first, frame.kernels.lanes);
      job.columns = {0, vectors * frame.kernels.lanes};
      for (int position = 0; position < positions(); ++position) {
        const int vector = first / frame.kernels.lanes * positions() + position * vectors;
        if (narrow_weights_) {
          narrow_weights_->adapt(job, vector);
          if (scales_rows()) run.terms = terms + ptrdiff_t{position} * tiles;
        } else {
          job.weights = packed_->data() + vector * job.vector_stride;
        }
        job.later_bytes = (end_vector - vector - vectors) * job.vector_stride;
        left = inputs.data + position * inputs.position_stride;
        run.to.data = sums.data + position * sums.position_stride;
        kernel(frame.kernels)(job);
      }
      transform_output(frame, rows, block, sums);
    }
    apply_after(frame, rows, channels);
  }

 private:
  static constexpr ptrdiff_t kFloat = sizeof(float);

  const simd::ProductKernel& kernel(const simd::Kernels& kernels) const {
    return filter().narrow_kernel != nullptr ? filter().narrow_kernel->product : kernels.gemm_float;
  }
  bool scales_rows() const { return filter().precision == Precision::kInt16; }
  int positions() const { return points_y_ * points_x_; }
  int tiles_in(int rows) const { return ceil_div(rows, form_.tile_height) * tiles_per_row_; }

  /// An odd number of cache lines, so that a tile's positions fall into different sets.
  ptrdiff_t position_stride(int rows, int channels) const {
    return (ceil_div(kFloat * tiles_in(rows) * channels, kAlignment) | 1) *
           static_cast<ptrdiff_t>(kAlignment);
  }

  PackedWeights pack_direct(const Machine& machine) const {
    const Bytes values = floats_of(*filter().weights, filter().numerics == Numerics::kQuantized);
    return pack_floats(
        machine, values.as<float>().data(),
        {window_.output_channels, form_.height * form_.width, window_.input_channels});
  }

  /// For each block, for each position, the block's vectors as simd::Gemm takes them.
  AlignedBuffer pack(const Machine& machine) const {
    const int taps = form_.height * form_.width;
    const PackedWeights direct = pack_direct(machine);
    const simd::CookToom along_y = simd::cook_toom(form_.tile_height, form_.height);
    const simd::CookToom along_x = simd::cook_toom(form_.tile_width, form_.width);
    const size_t plane = size_t{1} * window_.input_channels * machine.kernels.lanes;
    const int vectors = machine.vectors(window_.output_channels);
    AlignedBuffer packed(vectors * plane * positions() * sizeof(float));
    const AlignedBuffer halfway(plane * points_y_ * form_.width * sizeof(float));
    for (int vector = 0; vector < vectors; ++vector) {
      const int first = vector / block_vectors_ * block_vectors_;
      const size_t stride = plane * std::min(block_vectors_, vectors - first);
      const size_t row = plane * form_.width;
      transform_filter(along_y, points_y_, form_.height,
                       direct.data.as<float>() + vector * plane * taps, row, halfway.as<float>(),
                       row, row);
      float* to = packed.as<float>() + (first * positions() + vector - first) * plane;
      for (int j = 0; j < points_y_; ++j) {
        transform_filter(along_x, points_x_, form_.width, halfway.as<float>() + j * row, plane,
                         to + j * stride * points_x_, stride, plane);
      }
    }
    return packed;
  }

  void transform_input(const Frame& frame, Span rows, const simd::WinogradTiles& tiles) const {
    const std::byte* lines[simd::kMaxWinogradPoints];
    simd::WinogradInput job{lines,           frame[input].value->pitch, window_.x.input,
                            window_.x.pad,   window_.input_channels,    tiles,
                            has_float16_sums};
    for (int y = rows.begin; y < rows.end; y += form_.tile_height) {
      for (int j = 0; j < points_y_; ++j) {
        const int at = y - window_.y.pad + j;
        lines[j] = at >= 0 && at < window_.y.input ? frame[input].row(at) : nullptr;
      }
      form_.input(job);
      job.tiles.data += tiles.count * tiles.tile_stride;
    }
  }

  void transform_output(const Frame& frame, Span rows, Span channels,
                        const simd::WinogradTiles& tiles) const {
    simd::Destination lines[simd::kMaxWinogradPoints];
    simd::WinogradOutput job{tiles, channels, epilogue(), lines, 0, window_.x.output};
    for (int y = rows.begin; y < rows.end; y += form_.tile_height) {
      job.row_count = std::min(form_.tile_height, rows.end - y);
      for (int j = 0; j < job.row_count; ++j) lines[j] = destination(frame, y + j);
      if (is_finite(job.tiles)) {
        form_.output(job);
      } else {
        for (int j = 0; j < job.row_count; ++j) convolve_directly(frame, y + j, channels);
      }
      job.tiles.data += tiles.count * tiles.tile_stride;
    }
  }

  /// A NaN or infinity among a tile's inputs spreads to all of its results. It reaches every
  /// channel of the first, second or last position along each axis, so those are all that need a
  /// look.
  bool is_finite(const simd::WinogradTiles& sums) const {
    if (filter().is_quantized()) return true;
    const auto next = [](int point, int points) { return point == 1 ? points - 1 : point + 1; };
    float total = 0;
    for (int j = 0; j < points_y_; j = next(j, points_y_)) {
      for (int i = 0; i < points_x_; i = next(i, points_x_)) {
        const std::byte* at = sums.data + (j * points_x_ + i) * sums.position_stride;
        float position_total = 0;
        for (int tile = 0; tile < sums.count; ++tile, at += sums.tile_stride) {
          position_total += *reinterpret_cast<const float*>(at);
        }
        total += position_total;
      }
    }
    return std::isfinite(total);
  }

  /// One row by the definition, a pixel at a time. Its weights are packed when it is first needed,
  /// which on finite data is never.
  void convolve_directly(const Frame& frame, int y, Span channels) const {
    std::call_once(has_direct_weights_, [&] {
      direct_weights_ = pack_direct(*machine_);
      zero_pixel_.resize(window_.input_channels * sizeof(float));
    });
    const std::byte* taps[simd::kMaxWinogradPoints * simd::kMaxWinogradPoints];
    simd::GemmRun run{taps, destination(frame, y), nullptr, 1};
    const simd::Gemm job{.weights = direct_weights_.data.data(),
                         .vector_stride = direct_weights_.vector_stride,
                         .segments = form_.height * form_.width,
                         .steps = window_.input_channels,
                         .columns = channels,
                         .epilogue = epilogue(),
                         .runs = &run,
                         .run_count = 1};
    for (int x = 0; x < window_.x.output; ++x) {
      for (int tap = 0; tap < job.segments; ++tap) {
        const int row = y - window_.y.pad + tap / form_.width;
        const int column = x - window_.x.pad + tap % form_.width;
        const bool is_inside =
            row >= 0 && row < window_.y.input && column >= 0 && column < window_.x.input;
        taps[tap] = is_inside ? frame[input].row(row) + column * frame[input].value->pitch
                              : zero_pixel_.data();
      }
      frame.kernels.gemm_float(job);
      run.to.data += job.epilogue.pitch;
      if (run.to.residual != nullptr) run.to.residual += job.epilogue.residual_pitch;
    }
  }

  ir::Window window_;
  const simd::Winograd& form_;
  int points_y_;
  int points_x_;
  int tiles_per_row_;
  int padded_depth_;
  int block_vectors_ = 1;
  int block_channels_ = 1;
  std::shared_ptr<const AlignedBuffer> packed_;
  std::shared_ptr<const NarrowWeights> narrow_weights_;
  const Machine* machine_ = nullptr;
  mutable std::once_flag has_direct_weights_;
  mutable PackedWeights direct_weights_;
  mutable std::vector<std::byte> zero_pixel_;
};

}  // namespace

bool add_winograd(Builder& builder, const ir::Op& op, const Filter& filter,
                  const ir::Window& window, ValueId input) {
  // With fewer input channels the transforms cost more than the products that they save.
  constexpr int kLeastDepth = 8;
  const simd::Winograd& form = *builder.variation.winograd;
  const auto fits = [](const ir::WindowAxis& axis, int size, int tile) {
    return axis.size == size && axis.stride == 1 && axis.dilation == 1 && axis.output >= tile;
  };
  if (!fits(window.y, form.height, form.tile_height) ||
      !fits(window.x, form.width, form.tile_width) || window.groups * filter.joined_groups != 1 ||
      window.input_channels < kLeastDepth || filter.numerics == Numerics::kHybrid ||
      filter.numerics == Numerics::kWide) {
    return false;
  }
  // The transforms double the error or more, which bfloat16 and int8 lack the bits for.
  Filter rounded = filter;
  if (op.precision == Precision::kInt16 || op.precision == Precision::kFloat16)
    take_precision(builder, op, rounded, 1, window.input_channels);
  auto stage = std::make_unique<WinogradStage>(rounded, window, form, builder.chain.machine);
  stage->input = builder.require(input, {});
  return builder.add(std::move(stage), op,
                     {window.batch, window.y.output, window.x.output, window.output_channels});
}

}  // namespace triga::cpu
