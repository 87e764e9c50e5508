#include "backend/cpu/stages/narrow_product.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/math.h"

namespace triga::cpu {
namespace {

/// The pixels whose segments are joined at a time, which then stay in the nearest cache.
constexpr int kJoinedPixels = 4;

ptrdiff_t narrow_pitch(int length) { return round_up(length, simd::kMaxLanes) * sizeof(int16_t); }

}  // namespace

void take_precision(Builder& builder, const ir::Op& op, Filter& filter, ValueId input) {
  // Below these, rounding the input costs more than the faster product saves.
  constexpr int kLeastColumns = 24;
  const int least_length = op.precision == Precision::kFloat16 ? 16 : 24;
  // Beyond this, a sum of 8-bit products could leave an int32.
  constexpr int64_t kMostLength = 1 << 16;
  const int64_t length = filter.weights->shape.elements() / filter.channels;
  if (!builder.variation.is_narrow || filter.weights->type != DataType::kFloat32 ||
      length > kMostLength)
    return;
  // Each column is scaled to a length of 128, so no sum with a row this long leaves float16.
  constexpr double kLongestRow = 500;
  filter.reads_halves =
      input != kNoValue && builder.can_take_halves(op, input, kLongestRow / std::sqrt(length));
  if (!filter.reads_halves && (filter.channels < kLeastColumns || length < least_length)) return;
  const Machine& machine = builder.chain.machine;
  if (op.precision == Precision::kInt8) {
    filter.numerics = Numerics::kHybrid;
  } else {
    const simd::NarrowKernel* const kernel = machine.narrow_kernel(op.precision);
    if (kernel == nullptr) return;
    if (kernel->pairs_vectors && filter.channels % (2 * machine.kernels.lanes) != 0) return;
    filter.narrow_kernel = kernel;
  }
  filter.precision = op.precision;
}

NarrowWeights::NarrowWeights(const Machine& machine, const simd::NarrowKernel& kernel,
                             const float* packed, int vectors, int length)
    : lanes(machine.kernels.lanes), steps(ceil_div(length, 2)) {
  const size_t vector_values = size_t{2} * steps * lanes;
  data = AlignedBuffer(vectors * vector_values * sizeof(int16_t));
  const size_t pitch = narrow_pitch(length) / sizeof(int16_t);
  std::vector<float> columns(size_t{1} * lanes * length);
  std::vector<int16_t> rounded(lanes * pitch);
  std::vector<simd::RowTerms> terms(size_t{1} * vectors * lanes);
  const permute::Copy unpack({{{{lanes, 1, length}, {length, lanes, 1}}}}, {}, {}, machine.isa);
  const permute::Element pair{DataType::kInt32};
  const permute::Copy repack({{{{steps, 1, lanes}, {lanes, static_cast<int64_t>(pitch / 2), 1}}}},
                             pair, pair, machine.isa);
  for (int vector = 0; vector < vectors; ++vector) {
    unpack.run(packed + vector * columns.size(), columns.data());
    kernel.narrow({.from = {reinterpret_cast<const std::byte*>(columns.data()),
                            static_cast<ptrdiff_t>(length * sizeof(float))},
                   .to = reinterpret_cast<std::byte*>(rounded.data()),
                   .pitch = narrow_pitch(length),
                   .terms = &terms[size_t{1} * vector * lanes],
                   .rows = lanes,
                   .length = length});
    if (!kernel.pairs_vectors) {
      repack.run(rounded.data(), data.as<int16_t>() + vector * vector_values);
      continue;
    }
    int16_t* const both = data.as<int16_t>() + vector / 2 * 2 * vector_values + vector % 2 * lanes;
    for (int at = 0; at < 2 * steps; ++at) {
      for (int lane = 0; lane < lanes; ++lane)
        both[at % 2 * vector_values + at / 2 * 2 * lanes + lane] = rounded[lane * pitch + at];
    }
  }
  if (!kernel.is_scaled) return;
  for (const simd::RowTerms& column : terms) scales.push_back(column.scale);
  zeros.resize(scales.size());
}

void NarrowWeights::adapt(simd::Gemm& job, int first) const {
  job.vector_stride = ptrdiff_t{steps} * lanes * 2 * sizeof(int16_t);
  job.weights = data.data() + first * job.vector_stride;
  job.segments = 1;
  job.steps = steps;
  if (scales.empty()) return;
  job.offsets = static_cast<const float*>(job.epilogue.bias);
  job.epilogue.bias = zeros.data();
  job.epilogue.scale = &scales[size_t{1} * first * lanes];
}

ptrdiff_t NarrowInputs::pitch() const { return narrow_pitch(segments_ * depth_); }

ptrdiff_t NarrowInputs::joined_pitch() const { return 2 * pitch(); }

size_t NarrowInputs::joined_bytes() const {
  return segments_ > 1 ? kJoinedPixels * joined_pitch() : 0;
}

size_t NarrowInputs::scratch_bytes(size_t pixels) const {
  return joined_bytes() + pixels * pitch();
}

double NarrowInputs::cycles(const Machine& machine) const {
  // Counted from the instructions of x86.
  constexpr double kCyclesToRound = 2.5;
  constexpr double kCyclesToJoin = 1.5;
  constexpr double kCyclesForScale = 8;
  return machine.vectors(segments_ * depth_) *
             (kCyclesToRound + (segments_ > 1 ? kCyclesToJoin : 0)) +
         (kernel_.is_scaled ? kCyclesForScale : 0);
}

void NarrowInputs::make(std::span<const simd::GemmRun> runs, ptrdiff_t from_pitch,
                        std::byte* scratch) const {
  const size_t segment_bytes = depth_ * sizeof(float);
  // Zeros complete the last vector of a joined row.
  std::memset(scratch, 0, joined_bytes());
  std::byte* to = scratch + joined_bytes();
  for (const simd::GemmRun& run : runs) {
    simd::NarrowRows job{
        {run.segments[0], from_pitch}, to, pitch(), run.terms, run.pixels, segments_ * depth_};
    if (segments_ == 1) kernel_.narrow(job);
    for (int first = 0; segments_ > 1 && first < run.pixels; first += kJoinedPixels) {
      job = {{scratch, joined_pitch()},
             to + first * job.pitch,
             job.pitch,
             run.terms + first,
             std::min(kJoinedPixels, run.pixels - first),
             static_cast<int>(joined_pitch() / sizeof(float))};
      for (int pixel = first; pixel < first + job.rows; ++pixel) {
        std::byte* joined = scratch + (pixel - first) * joined_pitch();
        for (int segment = 0; segment < segments_; ++segment, joined += segment_bytes)
          std::memcpy(joined, run.segments[segment] + pixel * from_pitch, segment_bytes);
      }
      kernel_.narrow(job);
    }
    run.segments[0] = to;
    to += run.pixels * job.pitch;
  }
}

}  // namespace triga::cpu
