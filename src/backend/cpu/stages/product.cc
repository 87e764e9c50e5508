#include "backend/cpu/stages/product.h"

#include <fmt/core.h>

#include <algorithm>

#include "backend/cpu/stages/product_pieces.h"
#include "base/math.h"

namespace triga::cpu {
namespace {

/// Whether a row of the window can be one run of memory.
bool has_adjacent_taps(const ir::Window& window) {
  return window.groups == 1 && window.x.dilation == 1;
}

int taps_in(Span taps) { return taps.end - taps.begin; }

}  // namespace

/// Offsets of the tables for one call, after its runs.
struct ProductStage::Scratch {
  size_t segments;
  size_t terms;
  size_t rounded;
  size_t work;
};

ProductStage::ProductStage(const Filter& filter, const ir::Window& window)
    : FilterStage(filter), window_(window) {
  rows = window.y;
  parts_.reserve(window.groups);
  for (int group = 0; group < window.groups; ++group)
    parts_.push_back({group * part_inputs(), {0, window.y.size}, {0, window.x.size}});
}

bool ProductStage::joins_rows() const {
  const ir::WindowAxis& y = window_.y;
  return y.size == 1 && y.stride == 1 && y.pad == 0 && y.output == y.input &&
         window_.x.output * window_.x.stride == window_.x.input &&
         std::none_of(parts_.begin(), parts_.end(), [](const Part& part) { return part.is_empty; });
}

int ProductStage::run_pixels() const {
  return window_.x.output * (joins_rows() ? window_.y.output : 1);
}

// The choice rests on the weights alone, so that all shapes of the input share one packing.
const simd::ProductKernel& ProductStage::kernel(const simd::Kernels& kernels) const {
  // Below these, narrowing the input costs more than the faster product saves, on Zen 3.
  constexpr int kLeastColumns = 48;
  constexpr int kLeastInputs = 32;
  constexpr int64_t kLeastWeights = 4096;
  if (!has_integer_sums()) return kernels.gemm_float;
  const simd::ProductKernel* const faster = kernels.gemm_outliers;
  const int64_t weights = int64_t{part_outputs()} * part_inputs() * window_.y.size * window_.x.size;
  const bool is_wide =
      part_outputs() >= kLeastColumns && part_inputs() >= kLeastInputs && weights >= kLeastWeights;
  return faster != nullptr && is_wide && part_inputs() % faster->group == 0 ? *faster
                                                                            : kernels.gemm_integer;
}

void ProductStage::read(Builder& builder, ValueId value) {
  const simd::Kernels& kernels = builder.chain.machine.kernels;
  const bool takes_integers = has_integer_sums() && rounding != Rounding::kEachPixel;
  Builder::Needs needs =
      padded_for(window_, {.encoding = takes_integers ? kernels.operand : Encoding::kF32});
  for (const Part& part : parts_) {
    const int depth = part_inputs() * (has_adjacent_taps(window_) ? taps_in(part.x) : 1);
    needs.overreads |= takes_integers && depth % kernel(kernels).group != 0;
    needs.zero_row |= part.is_empty;
  }
  input = builder.require(value, needs);
}

Columns ProductStage::columns(const Chain& chain, const Part& part) const {
  const simd::Kernels& kernels = chain.machine.kernels;
  const simd::ProductKernel& product = kernel(kernels);
  const Value& value = chain[input];
  const bool is_dense = !value.has_whole_vectors || value.grid.channels % kernels.lanes == 0;
  const int joined = has_adjacent_taps(window_) && is_dense ? taps_in(part.x) : 1;
  Columns matrix{part_outputs(), taps_in(part.y) * taps_in(part.x) / joined, part_inputs() * joined,
                 has_interleaved_weights};
  // GridMapping costs a few shuffles for each pixel, which a short sum does not repay.
  constexpr int kLeastSteps = 8;
  constexpr int kLeastPixels = 16;
  const int steps = ceil_div(matrix.depth, product.group);
  for (int depth_split = 2; depth_split <= product.max_depth_split; depth_split *= 2) {
    // An odd depth, as a first layer has, takes half a step more.
    const bool divides =
        steps % depth_split == 0 ||
        (depth_split == 2 && !has_integer_sums() && steps > 1 &&
         chain.machine.vectors(2 * matrix.count) < 2 * chain.machine.vectors(matrix.count));
    if (divides && steps * matrix.segments >= kLeastSteps * depth_split &&
        matrix.count * depth_split <=
            kernels.lanes * (depth_split == 2 ? product.tile_vectors : 1) &&
        run_pixels() >= kLeastPixels) {
      matrix.depth_split = depth_split;
    }
  }
  return matrix;
}

int ProductStage::channel_granule(const Chain& chain) const {
  return parts_.size() > 1 || columns(chain, parts_[0]).depth_split > 1 ? part_outputs() : 1;
}

Cost ProductStage::cost(const Chain& chain) const {
  // Finding a vector's range, and rounding it.
  constexpr double kCyclesToRound = 4;
  // Weights that are not in cache are fetched behind the arithmetic, which needs more pixels the
  // further away they are: about one for each KiB.
  constexpr double kWeightBytesPerPixel = 1024;
  constexpr int kFewestPixels = 48;
  constexpr int kMostPixels = 256;

  const simd::Kernels& kernels = chain.machine.kernels;
  const simd::ProductKernel& product = kernel(kernels);
  const int tile_pixels = std::min(run_pixels(), product.tile_pixels);
  Cost cost{epilogue_cycles(chain)};
  for (const Part& part : parts_) {
    const Columns matrix = columns(chain, part);
    const int vectors = chain.machine.vectors(matrix.count * matrix.depth_split);
    const double steps = 1.0 * vectors * matrix.segments *  //
                         ceil_div(matrix.depth, product.group * matrix.depth_split);
    const double cycles_per_step =
        std::max(product.cycles_per_step * (vectors == 1 ? product.load_bound_penalty : 1),
                 product.latency_cycles / (tile_pixels * std::min(vectors, product.tile_vectors)));
    cost.cycles +=
        chain[output].grid.pixels() *
        (steps * cycles_per_step + product.cycles_per_input * static_cast<double>(matrix.length()));
    cost.weight_bytes +=
        steps * kernels.lanes * (has_integer_sums() ? product.group : sizeof(float));
  }
  if (rounding == Rounding::kEachPixel) cost.cycles += kCyclesToRound * chain.vectors_in(input);
  cost.least_pixels = static_cast<int>(
      std::clamp<double>(cost.weight_bytes / kWeightBytesPerPixel, kFewestPixels, kMostPixels));
  return cost;
}

ProductStage::Scratch ProductStage::scratch_for(int rows) const {
  // A lone pixel may get a second one for its remainders.
  const size_t pixels = std::max<size_t>(size_t{1} * rows * window_.x.output, 2);
  const size_t taps = size_t{1} * window_.y.size * window_.x.size;
  // At most 16 bits for each value.
  const size_t rounded_pixel =
      rounding == Rounding::kEachPixel ? 2 * round_up(window_.input_channels, simd::kMaxGroup) : 0;
  Scratch scratch{};
  scratch.segments = rows * sizeof(simd::GemmRun);
  scratch.terms = scratch.segments + rows * taps * sizeof(std::byte*);
  const bool has_terms = has_integer_sums() || filter().precision != Precision::kDefault;
  scratch.rounded =
      round_up(scratch.terms + (has_terms ? pixels * sizeof(simd::RowTerms) : 0), kAlignment);
  scratch.work = round_up(scratch.rounded + pixels * rounded_pixel, kAlignment);
  return scratch;
}

size_t ProductStage::work_bytes(const Chain& chain, ptrdiff_t pixels) const {
  const simd::ProductKernel& product = kernel(chain.machine.kernels);
  const ptrdiff_t length = ptrdiff_t{window_.y.size} * window_.x.size * part_inputs();
  return product.work_bytes != nullptr ? product.work_bytes(pixels, length) : 0;
}

size_t ProductStage::scratch_bytes(const Chain& chain, int rows) const {
  return scratch_for(rows).work + work_bytes(chain, ptrdiff_t{rows} * window_.x.output);
}

std::vector<PackedWeights> ProductStage::pack(const Chain& chain) const {
  const ir::Tensor& weights = *filter().weights;
  std::vector<PackedWeights> packed;
  if (filter().precision == Precision::kInt8) {
    const Bytes floats = floats_of(weights);
    packed.push_back(pack_as_int8(chain.machine, kernel(chain.machine.kernels),
                                  floats.as<float>().data(), columns(chain, parts_[0])));
    return packed;
  }
  const Bytes values =
      has_integer_sums()
          ? arrange(filter().int8_weights(), 1, static_cast<std::byte>(int8_zero_point(weights)))
          : arrange(floats_of(weights, filter().is_quantized()), sizeof(float), {});
  int64_t first = 0;
  for (const Part& part : parts_) {
    const Columns matrix = columns(chain, part);
    packed.push_back(has_integer_sums()
                         ? pack_int8(chain.machine, kernel(chain.machine.kernels),
                                     &values.as<int8_t>()[first], matrix)
                         : pack_floats(chain.machine, &values.as<float>()[first], matrix));
    first += matrix.count * matrix.length();
  }
  return packed;
}

void ProductStage::prepare(const Chain& chain, backend::WeightCache& weights) {
  const simd::ProductKernel& product = kernel(chain.machine.kernels);
  std::string variant =
      fmt::format("cpu gemm {} {} {} {} {} {} {}", filter().is_quantized(),
                  chain.machine.kernels.lanes, product.group, product.weight_offset,
                  has_interleaved_weights, quantization_key(*filter().weights), arrangement());
  for (const Part& part : parts_) {
    const Columns matrix = columns(chain, part);
    variant += fmt::format(" {}x{}x{}/{}", matrix.count, matrix.segments, matrix.depth,
                           matrix.depth_split);
  }
  packed_ = weights.get<std::vector<PackedWeights>>({filter().weights->constant}, variant,
                                                    [&] { return pack(chain); });
  if (has_integer_sums()) {
    prepare_corrections(chain, weights);
  } else {
    prepare_epilogue(chain, weights, false);
  }
  for (int part = 0; part < parts_.size(); ++part) jobs_.push_back(job_for(chain, part));
}

// With stored values a and w whose zero points are A and W, the sum of (a - A) (w - W) is that of
// a w, less A times that of w, less W times that of a - A.
void ProductStage::prepare_corrections(const Chain& chain, backend::WeightCache& weights) {
  std::vector<int32_t> sums;
  for (const PackedWeights& part : *packed_)
    sums.insert(sums.end(), part.sums.begin(), part.sums.end());
  std::vector<int32_t> extra_bias = sums;
  sums.resize(sums.size() + simd::kMaxLanes);
  column_sums_ = share(weights, sums);
  if (filter().numerics == Numerics::kHybrid) {
    prepare_epilogue(chain, weights, true, {}, packed_->front().scales);
    std::vector<float> terms(sums.size());
    std::ranges::transform(sums, terms.begin(),
                           [](int32_t sum) { return -static_cast<float>(sum); });
    column_terms_ = share(weights, std::move(terms));
    return;
  }
  const int input_zero = chain[input].format.zero;
  for (int32_t& sum : extra_bias) sum *= -input_zero;
  prepare_epilogue(chain, weights, true, extra_bias);
  const int weight_zero = int8_zero_point(*filter().weights);
  if (weight_zero == 0) return;

  constexpr int kLeastLengthToSplit = 16;
  const simd::ProductKernel& product = chain.machine.kernels.gemm_integer;
  column_terms_ = share(weights, std::vector(sums.size(), static_cast<float>(-weight_zero)));
  for (const Part& part : parts_) {
    Columns column = columns(chain, part);
    column.count = 1;
    column.depth_split = 1;
    for (int depth_split = 2; depth_split <= product.max_depth_split; depth_split *= 2) {
      if (ceil_div(column.depth, product.group) % depth_split == 0 &&
          column.length() >= kLeastLengthToSplit * depth_split)
        column.depth_split = depth_split;
    }
    PackedWeights ones =
        pack_int8(chain.machine, product, std::vector<int8_t>(column.length(), 1).data(), column);
    std::vector<int32_t> bias(simd::kMaxLanes, -input_zero * ones.sums[0]);
    row_sums_.push_back({std::move(ones), column.depth_split, std::move(bias)});
  }
}

simd::Gemm ProductStage::job_for(const Chain& chain, int part) const {
  const simd::Kernels& kernels = chain.machine.kernels;
  const Value& from = chain[input];
  const PackedWeights& packed = (*packed_)[part];
  const Columns matrix = columns(chain, parts_[part]);
  const int groups = ceil_div(matrix.depth, kernel(kernels).group);
  const int first = part * matrix.count;

  simd::Gemm job;
  job.weights = packed.data.data();
  job.vector_stride = packed.vector_stride;
  job.has_lowest_weight = packed.has_lowest_weight;
  job.segments = matrix.segments;
  job.steps = ceil_div(groups, matrix.depth_split);
  job.depth_split = matrix.depth_split;
  job.ends_in_half = groups % matrix.depth_split != 0;
  job.pitch = rounding == Rounding::kEachPixel
                  ? size_of(kernels.operand) * round_up(window_.input_channels, simd::kMaxGroup)
                  : from.pitch * window_.x.stride;
  job.epilogue = epilogue_from(first, matrix.count);
  if (!has_integer_sums()) return job;
  job.column_sums = &(*column_sums_)[first];
  if (column_terms_) job.column_terms = &(*column_terms_)[first];
  if (filter().numerics == Numerics::kHybrid) {
    job.offsets = real_bias() + first;
    // A lone pixel waits for its weights, so a second row of 8 more bits comes free.
    job.has_remainders = rounding == Rounding::kEachPixel && kernel(kernels).takes_remainders &&
                         chain[output].grid.pixels() == 1;
  } else {
    // Values crowd round the real 0. A quarter of the range is as far as a pair of them may be
    // from the center, so after a ReLU that is where it goes, which leaves the most room above.
    constexpr int kQuarter = 64;
    job.center = std::clamp(from.unsigned_zero, kQuarter, 255 - kQuarter) - from.unsigned_zero;
  }
  return job;
}

int ProductStage::find_runs(const Frame& frame, Span rows, const Scratch& scratch, int part) const {
  const Plane& from = frame[input];
  const simd::Gemm& job = jobs_[part];
  const auto& [first_input, y_taps, x_taps, is_empty] = parts_[part];
  const ir::WindowAxis& y_axis = window_.y;
  const ir::WindowAxis& x_axis = window_.x;
  const ptrdiff_t tap_pitch = x_axis.dilation * from.value->pitch;
  const ptrdiff_t start = first_input * size_of(from.value->format.encoding) +
                          x_taps.begin * tap_pitch - x_axis.pad * from.value->pitch;
  const int segments_per_row = job.segments / taps_in(y_taps);
  const bool joins = joins_rows();

  auto* const runs = reinterpret_cast<simd::GemmRun*>(frame.scratch);
  auto* segment = reinterpret_cast<const std::byte**>(frame.scratch + scratch.segments);
  auto* terms = job.column_terms != nullptr || filter().precision != Precision::kDefault
                    ? reinterpret_cast<simd::RowTerms*>(frame.scratch + scratch.terms)
                    : nullptr;
  simd::GemmRun* run = runs;
  for (int y = rows.begin, count = 0; y < rows.end; y += count, ++run) {
    count = joins ? from.run_of_rows(y, y + run_of_rows(frame, y, rows.end), x_axis.input) : 1;
    *run = {segment, destination(frame, y, part * part_outputs()), terms, count * x_axis.output};
    if (terms != nullptr) terms += run->pixels;
    for (int tap = y_taps.begin; tap < y_taps.end; ++tap) {
      const int at = y * y_axis.stride - y_axis.pad + tap * y_axis.dilation;
      const bool is_inside = at >= 0 && at < y_axis.input && !is_empty;
      const std::byte* row = is_inside ? from.row(at) : from.zero_row();
      for (int i = 0; i < segments_per_row; ++i) *segment++ = row + start + i * tap_pitch;
    }
  }
  return static_cast<int>(run - runs);
}

void ProductStage::sum_rows(const Frame& frame, const simd::Gemm& job, const RowSums& sums,
                            int group) {
  const simd::ProductKernel& product = frame.kernels.gemm_integer;
  for (const simd::GemmRun& run : std::span(job.runs, job.run_count)) {
    const simd::GemmRun to_terms{
        run.segments, {reinterpret_cast<std::byte*>(run.terms)}, nullptr, run.pixels};
    product({.weights = sums.ones.data.data(),
             .vector_stride = sums.ones.vector_stride,
             .segments = job.segments,
             .steps = job.steps * job.depth_split * group / product.group / sums.depth_split,
             .depth_split = sums.depth_split,
             .pitch = job.pitch,
             .columns = {0, 1},
             .epilogue = {.bias = sums.bias.data(), .pitch = sizeof(simd::RowTerms)},
             .runs = &to_terms,
             .run_count = 1});
  }
}

void ProductStage::round_pixels(const Frame& frame, const simd::Gemm& job, std::byte* to) const {
  for (const simd::GemmRun& run : std::span(job.runs, job.run_count)) {
    frame.kernels.quantize_rows(
        {.from = {run.segments[0], frame[input].value->pitch * window_.x.stride},
         .to = to,
         .pitch = job.pitch,
         .terms = run.terms,
         .pixels = run.pixels,
         .channels = window_.input_channels,
         .remainders = job.has_remainders ? to + job.pitch : nullptr});
    run.segments[0] = to;
    to += run.pixels * job.pitch;
  }
}

void ProductStage::look_ahead(const Frame& frame, Span rows, simd::Gemm& job) const {
  const int count = rows.end - rows.begin;
  job.next_weights = job.weights;
  for (const ValueId id : {input, other, output}) {
    if (id == kNoValue || frame[id].value->place == Value::Place::kRing) continue;
    const int stride = id == input ? window_.y.stride : 1;
    const int first = rows.end * stride;
    const Value& value = *frame[id].value;
    const ptrdiff_t bytes = std::min(count * stride, value.grid.height - first) * value.row_pitch;
    if (bytes <= job.upcoming_bytes) continue;
    job.next_weights = frame[id].row(first);
    job.upcoming_bytes = bytes;
  }
}

void ProductStage::ready_rows(const Frame& frame, Span rows, int part, simd::Gemm& job) const {
  if (rounding == Rounding::kEachPixel) {
    round_pixels(frame, job, frame.scratch + scratch_for(rows.end - rows.begin).rounded);
    if (job.has_remainders) reinterpret_cast<simd::GemmRun*>(frame.scratch)->pixels = 2;
  } else if (rounding == Rounding::kImage) {
    for (const simd::GemmRun& run : std::span(job.runs, job.run_count))
      std::fill_n(run.terms, run.pixels, frame[input].rounding);
  } else if (!row_sums_.empty()) {
    sum_rows(frame, job, row_sums_[part], kernel(frame.kernels).group);
  }
}

void ProductStage::run(const Frame& frame, Span rows, Span channels) const {
  const simd::ProductKernel& product = kernel(frame.kernels);
  const Scratch scratch = scratch_for(rows.end - rows.begin);
  const int width = part_outputs();
  for (int part = channels.begin / width; part * width < channels.end; ++part) {
    const int first = part * width;
    simd::Gemm job = jobs_[part];
    if (frame.has_warm_weights) look_ahead(frame, rows, job);
    job.columns = {std::max(channels.begin - first, 0), std::min(channels.end - first, width)};
    job.runs = reinterpret_cast<const simd::GemmRun*>(frame.scratch);
    job.run_count = find_runs(frame, rows, scratch, part);
    job.work = frame.scratch + scratch.work;
    ready_rows(frame, rows, part, job);
    multiply_in_pieces(frame, product, job);
  }
  apply_after(frame, rows, channels);
}

}  // namespace triga::cpu
