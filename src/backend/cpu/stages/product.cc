#include "backend/cpu/stages/product.h"

#include <fmt/core.h>

#include "base/math.h"

namespace triga::cpu {
namespace {

/// Whether a row of the window can be one run of memory.
bool has_adjacent_taps(const ir::Window& window) {
  return window.groups == 1 && window.x.dilation == 1;
}

/// Whether the pixels of one output row and of the next are all equally far apart in the input.
bool joins_rows(const ir::Window& window) {
  const ir::WindowAxis& y = window.y;
  return y.size == 1 && y.stride == 1 && y.pad == 0 && y.output == y.input &&
         window.x.output * window.x.stride == window.x.input;
}

template <typename T>
const T* advanced(const T* values, int count) {
  return values != nullptr ? values + count : nullptr;
}

}  // namespace

/// Offsets of the tables for one call.
struct ProductStage::Scratch {
  size_t segments;
  size_t terms;
  size_t quantized;
  size_t end;
};

ProductStage::ProductStage(const Filter& filter, const ir::Window& window)
    : FilterStage(filter), window_(window) {
  rows = window.y;
}

bool ProductStage::has_integer_sums() const {
  return filter().numerics == Numerics::kQuantized || filter().numerics == Numerics::kHybrid;
}

void ProductStage::read(Builder& builder, ValueId value) {
  const simd::Kernels& kernels = builder.chain.machine.kernels;
  const bool is_quantized = has_integer_sums() && !quantizes_asymmetrically;
  const int depth =
      window_.input_channels / window_.groups * (has_adjacent_taps(window_) ? window_.x.size : 1);
  input = builder.require(
      value, padded_for(window_, {.encoding = is_quantized ? kernels.operand : Encoding::kF32,
                                  .overreads = is_quantized && depth % group(builder.chain) != 0}));
}

Columns ProductStage::columns(const Chain& chain) const {
  const Value& value = chain[input];
  const bool is_dense =
      !value.has_whole_vectors || value.grid.channels % chain.machine.kernels.lanes == 0;
  const int joined = has_adjacent_taps(window_) && is_dense ? window_.x.size : 1;
  Columns matrix{window_.output_channels / window_.groups, window_.y.size * window_.x.size / joined,
                 window_.input_channels / window_.groups * joined, has_interleaved_weights};
  // Folding costs a few shuffles for each pixel, which a short sum does not repay.
  constexpr int kLeastSteps = 8;
  constexpr int kLeastPixels = 16;
  const simd::Kernels& kernels = chain.machine.kernels;
  const int steps = ceil_div(matrix.depth, group(chain));
  for (const int fold : {2, 4}) {
    // An odd depth, as a first layer has, takes half a step more.
    const bool divides = steps % fold == 0 || (fold == 2 && !has_integer_sums() && steps > 1 &&
                                               chain.machine.vectors(2 * matrix.count) <
                                                   2 * chain.machine.vectors(matrix.count));
    if (fold <= kernel(kernels).max_fold && divides &&
        steps * matrix.segments >= kLeastSteps * fold &&
        matrix.count * fold <= kernels.lanes * (fold == 2 ? kernel(kernels).tile_vectors : 1) &&
        run_pixels() >= kLeastPixels) {
      matrix.fold = fold;
    }
  }
  return matrix;
}

const simd::ProductKernel& ProductStage::kernel(const simd::Kernels& kernels) const {
  return has_integer_sums() ? kernels.gemm_integer : kernels.gemm_float;
}

int ProductStage::group(const Chain& chain) const { return kernel(chain.machine.kernels).group; }

int ProductStage::run_pixels() const {
  return window_.x.output * (joins_rows(window_) ? window_.y.output : 1);
}

int ProductStage::channel_granule(const Chain& chain) const {
  const Columns matrix = columns(chain);
  return window_.groups > 1 || matrix.fold > 1 ? matrix.count : 1;
}

Cost ProductStage::cost(const Chain& chain) const {
  const simd::Kernels& kernels = chain.machine.kernels;
  const Columns matrix = columns(chain);
  const Grid& grid = chain[output].grid;
  const int vectors = chain.machine.vectors(matrix.count * matrix.fold);
  const int group = this->group(chain);
  const double steps = static_cast<double>(window_.groups) * matrix.segments *
                       ceil_div(matrix.depth, group * matrix.fold);
  const simd::ProductKernel& product = kernel(kernels);
  const int tile_sums =
      std::min(run_pixels(), product.tile_pixels) * std::min(vectors, product.tile_vectors);
  const double cycles =
      std::max(product.cycles_per_step * (vectors == 1 ? product.load_bound_penalty : 1),
               product.latency_cycles / tile_sums);
  Cost cost{grid.pixels() * vectors * steps * cycles + epilogue_cycles(chain),
            steps * vectors * kernels.lanes * (group > 1 ? group : 4)};
  if (quantizes_asymmetrically) cost.cycles += 8 * chain.vectors_in(input);
  cost.least_pixels = std::clamp(static_cast<int>(cost.weight_bytes / 1024), 48, 256);
  return cost;
}

ProductStage::Scratch ProductStage::scratch_for(int rows, int segments) const {
  const size_t pixels = size_t{1} * rows * window_.x.output;
  Scratch scratch{};
  scratch.segments = rows * sizeof(simd::GemmRun);
  scratch.terms = scratch.segments + size_t{1} * rows * segments * sizeof(std::byte*);
  scratch.quantized = round_up(
      scratch.terms + (has_integer_sums() ? pixels * sizeof(simd::RowTerms) : 0), kAlignment);
  // At most 16 bits for each value.
  scratch.end =
      scratch.quantized + (quantizes_asymmetrically
                               ? pixels * 2 * round_up(window_.input_channels, simd::kMaxGroup)
                               : 0);
  return scratch;
}

size_t ProductStage::scratch_bytes(const Chain& chain, int rows) const {
  return scratch_for(rows, columns(chain).segments).end;
}

std::vector<PackedWeights> ProductStage::pack(const Chain& chain) const {
  const ir::Tensor& weights = *filter().weights;
  const Columns matrix = columns(chain);
  const Bytes values =
      has_integer_sums()
          ? arrange(int8_of(weights), 1, static_cast<std::byte>(int8_zero_point(weights)))
          : arrange(floats_of(weights, filter().is_quantized()), sizeof(float), {});
  std::vector<PackedWeights> groups;
  for (int64_t group = 0; group < window_.groups; ++group) {
    const int64_t first = group * matrix.count * matrix.length();
    groups.push_back(has_integer_sums()
                         ? pack_int8(chain.machine, &values.as<int8_t>()[first], matrix)
                         : pack_floats(chain.machine, &values.as<float>()[first], matrix));
  }
  return groups;
}

void ProductStage::prepare(const Chain& chain, backend::WeightCache& weights) {
  const Columns matrix = columns(chain);

  packed_ = weights.get<std::vector<PackedWeights>>(
      {filter().weights->constant},
      fmt::format("cpu gemm {} {} {} {} {}x{}x{}x{} {} {} {}", filter().is_quantized(),
                  chain.machine.kernels.lanes, group(chain), matrix.fold, window_.groups,
                  matrix.count, matrix.segments, matrix.depth, matrix.interleaved,
                  quantization_key(*filter().weights), arrangement()),
      [&] { return pack(chain); });
  job_.weights = packed_->front().data.data();
  job_.vector_stride = packed_->front().vector_stride;
  job_.segments = matrix.segments;
  job_.steps = ceil_div(matrix.depth, group(chain) * matrix.fold);
  job_.fold = matrix.fold;
  job_.ends_in_half = ceil_div(matrix.depth, group(chain)) % matrix.fold != 0;
  job_.pitch = quantizes_asymmetrically ? size_of(chain.machine.kernels.operand) *
                                              round_up(window_.input_channels, simd::kMaxGroup)
                                        : chain[input].pitch * window_.x.stride;
  if (has_integer_sums()) {
    prepare_corrections(chain);
  } else {
    prepare_epilogue(chain, false);
  }
  job_.epilogue = epilogue();
}

// With stored values a and w whose zero points are A and W, the sum of (a - A) (w - W) is that of
// a w, less A times that of w, less W times that of a - A.
void ProductStage::prepare_corrections(const Chain& chain) {
  std::vector<int32_t> sums;
  for (const PackedWeights& group : *packed_)
    sums.insert(sums.end(), group.sums.begin(), group.sums.end());
  if (filter().numerics == Numerics::kHybrid) {
    prepare_epilogue(chain, true);
    for (const int32_t sum : sums) column_terms_.push_back(-static_cast<float>(sum));
    column_terms_.resize(sums.size() + simd::kMaxLanes);
    job_.column_terms = column_terms_.data();
    job_.offsets = real_bias();
    return;
  }
  const int input_zero = chain[input].format.zero;
  for (int32_t& sum : sums) sum *= -input_zero;
  prepare_epilogue(chain, true, sums);
  const int weight_zero = int8_zero_point(*filter().weights);
  if (weight_zero == 0) return;
  Columns one_column = columns(chain);
  one_column.count = 1;
  one_column.fold = 1;
  for (const int fold : {2, 4}) {
    const bool divides = ceil_div(one_column.depth, group(chain)) % fold == 0;
    if (fold <= chain.machine.kernels.gemm_integer.max_fold && divides &&
        one_column.length() >= 16 * fold)
      one_column.fold = fold;
  }
  ones_fold_ = one_column.fold;
  ones_ = pack_int8(chain.machine, std::vector<int8_t>(one_column.length(), 1).data(), one_column);
  ones_bias_.assign(simd::kMaxLanes, -input_zero * ones_.sums[0]);
  column_terms_.assign(sums.size() + simd::kMaxLanes, static_cast<float>(-weight_zero));
  job_.column_terms = column_terms_.data();
}

int ProductStage::find_runs(const Frame& frame, Span rows, const Scratch& scratch,
                            int group) const {
  const Plane& from = frame[input];
  const auto& [batch, input_channels, output_channels, groups, y_axis, x_axis] = window_;
  const ptrdiff_t start = group * (input_channels / groups) * size_of(from.value->format.encoding) -
                          x_axis.pad * from.value->pitch;
  const int first_column = group * (output_channels / groups);
  const int segments_per_row = job_.segments / y_axis.size;

  auto* const runs = reinterpret_cast<simd::GemmRun*>(frame.scratch);
  auto* segment = reinterpret_cast<const std::byte**>(frame.scratch + scratch.segments);
  auto* terms = job_.column_terms != nullptr
                    ? reinterpret_cast<simd::RowTerms*>(frame.scratch + scratch.terms)
                    : nullptr;
  simd::GemmRun* run = runs;
  for (int y = rows.begin, count = 0; y < rows.end; y += count, ++run) {
    count = joins_rows(window_)
                ? from.run_of_rows(y, y + run_of_rows(frame, y, rows.end), x_axis.input)
                : 1;
    *run = {segment, destination(frame, y), terms, count * x_axis.output};
    run->to.data += first_column * size_of(job_.epilogue.output.format.encoding);
    run->to.residual = advanced(run->to.residual, first_column * static_cast<int>(sizeof(float)));
    if (terms != nullptr) terms += run->pixels;
    for (int tap = 0, at = y * y_axis.stride - y_axis.pad; tap < y_axis.size;
         ++tap, at += y_axis.dilation) {
      const std::byte* row = at >= 0 && at < y_axis.input ? from.row(at) : from.zero_row();
      for (int i = 0; i < segments_per_row; ++i)
        *segment++ = row + start + i * x_axis.dilation * from.value->pitch;
    }
  }
  return static_cast<int>(run - runs);
}

void ProductStage::sum_rows(const Frame& frame, const simd::Gemm& job) const {
  for (const simd::GemmRun& run : std::span(job.runs, job.run_count)) {
    const simd::GemmRun sums{
        run.segments, {reinterpret_cast<std::byte*>(run.terms)}, nullptr, run.pixels};
    frame.kernels.gemm_integer(
        {.weights = ones_.data.data(),
         .vector_stride = ones_.vector_stride,
         .segments = job.segments,
         .steps = job.steps * job.fold / ones_fold_,
         .fold = ones_fold_,
         .pitch = job.pitch,
         .columns = {0, 1},
         .epilogue = {.bias = ones_bias_.data(), .pitch = sizeof(simd::RowTerms)},
         .runs = &sums,
         .run_count = 1});
  }
}

void ProductStage::quantize_input(const Frame& frame, const simd::Gemm& job, std::byte* to) const {
  for (const simd::GemmRun& run : std::span(job.runs, job.run_count)) {
    frame.kernels.quantize_rows({.from = {run.segments[0], frame[input].value->pitch},
                                 .asymmetric = *quantizes_asymmetrically,
                                 .to = to,
                                 .pitch = job.pitch,
                                 .terms = run.terms,
                                 .pixels = run.pixels,
                                 .channels = window_.input_channels});
    run.segments[0] = to;
    to += run.pixels * job.pitch;
  }
}

void ProductStage::look_ahead(const Frame& frame, Span rows, simd::Gemm& job) const {
  const int count = rows.end - rows.begin;
  job.upcoming = job_.weights;
  for (const ValueId id : {input, other, output}) {
    if (id == kNoValue || frame[id].value->place == Value::Place::kRing) continue;
    const int stride = id == input ? window_.y.stride : 1;
    const int first = rows.end * stride;
    const ptrdiff_t bytes = ptrdiff_t{count} * stride * frame[id].value->row_pitch;
    if (bytes <= job.upcoming_bytes || first >= frame[id].value->grid.height) continue;
    job.upcoming = frame[id].row(first);
    job.upcoming_bytes = bytes;
  }
}

void ProductStage::run(const Frame& frame, Span rows, Span channels) const {
  const Scratch scratch = scratch_for(rows.end - rows.begin, job_.segments);
  const int width = window_.output_channels / window_.groups;
  for (int group = channels.begin / width; group * width < channels.end; ++group) {
    const int first = group * width;
    simd::Gemm job = job_;
    if (frame.has_warm_weights) look_ahead(frame, rows, job);
    job.weights = (*packed_)[group].data.data();
    job.has_lowest_weight = (*packed_)[group].has_lowest_weight;
    job.columns = {std::max(channels.begin - first, 0), std::min(channels.end - first, width)};
    job.epilogue.bias = static_cast<const int32_t*>(job.epilogue.bias) + first;
    job.epilogue.scale = advanced(job.epilogue.scale, first);
    job.epilogue.slope = advanced(job.epilogue.slope, first);
    job.column_terms = advanced(job.column_terms, first);
    job.offsets = advanced(job.offsets, first);
    job.epilogue.residual_channels = std::min(job.epilogue.residual_channels - first, width);
    job.runs = reinterpret_cast<const simd::GemmRun*>(frame.scratch);
    job.run_count = find_runs(frame, rows, scratch, group);
    if (quantizes_asymmetrically) {
      quantize_input(frame, job, frame.scratch + scratch.quantized);
    } else if (has_rounded_input) {
      for (const simd::GemmRun& run : std::span(job.runs, job.run_count))
        std::fill_n(run.terms, run.pixels, frame[input].rounding);
    } else if (job.column_terms != nullptr) {
      sum_rows(frame, job);
    }
    kernel(frame.kernels)(job);
  }
  apply_after(frame, rows, channels);
}

}  // namespace triga::cpu
