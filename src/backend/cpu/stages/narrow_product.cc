#include "backend/cpu/stages/narrow_product.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "backend/float16_range.h"
#include "base/half.h"
#include "base/math.h"

namespace triga::cpu {
namespace {

/// The pixels whose segments are joined at a time, which then stay in the nearest cache.
constexpr int kJoinedPixels = 4;

ptrdiff_t narrow_pitch(int length) { return round_up(length, simd::kMaxLanes) * sizeof(int16_t); }

/// What ScaledRows takes for one row, as counted from the instructions of x86.
double scaling_cycles(const Machine& machine, int segments, int depth) {
  constexpr double kCyclesToRound = 2.5;
  constexpr double kCyclesToJoin = 1.5;
  constexpr double kCyclesForScale = 6;
  return machine.vectors(segments * depth) * (kCyclesToRound + (segments > 1 ? kCyclesToJoin : 0)) +
         kCyclesForScale;
}

/// Whether integers save a layer more than scaling its rows and its sums costs, on a processor that
/// has a dot product for them. Times decide the rest, so all processors get the same offers.
bool repays_scaling(const Machine& machine, Precision precision, int columns, int taps, int depth) {
  constexpr double kCyclesPerFloatStep = 0.5;
  constexpr double kCyclesToRescale = 1.5;
  const double share_saved = precision == Precision::kInt8 ? 0.75 : 0.5;
  return static_cast<double>(columns) / machine.kernels.lanes *
             (share_saved * kCyclesPerFloatStep * taps * depth - kCyclesToRescale) >
         scaling_cycles(machine, taps, depth);
}

/// Halves cost nothing to read, so they only need to fill their lanes.
bool suits_halves(const Machine& machine, Encoding encoding, int columns, int taps, int depth) {
  // A shorter sum is mostly its start and its end.
  constexpr int kLeastTerms = 8;
  const int lanes = machine.kernels.lanes;
  return (encoding == Encoding::kF16 ? columns % (2 * lanes) == 0 : columns >= lanes) &&
         depth > 1 && taps * depth >= kLeastTerms;
}

}  // namespace

void take_precision(Builder& builder, const ir::Op& op, Filter& filter, int taps, int depth) {
  // Beyond this, a sum of 8-bit products could leave an int32.
  constexpr int64_t kMostLength = 1 << 16;
  if (!builder.variation.is_narrow || filter.weights->type != DataType::kFloat32 ||
      int64_t{taps} * depth > kMostLength) {
    return;
  }
  const Machine& machine = builder.chain.machine;
  const simd::NarrowKernel* const kernel = machine.narrow_kernel(op.precision);
  if (kernel == nullptr && op.precision != Precision::kInt8) return;
  const bool is_scaled = kernel == nullptr || kernel->encoding == Encoding::kI16;
  if (is_scaled ? !repays_scaling(machine, op.precision, filter.channels, taps, depth)
                : !suits_halves(machine, kernel->encoding, filter.channels, taps, depth)) {
    return;
  }
  if (kernel == nullptr) filter.numerics = Numerics::kHybrid;
  filter.narrow_kernel = kernel;
  filter.precision = op.precision;
}

Table<uint16_t> float16_biases(backend::WeightCache& cache, std::span<const float> biases) {
  if (std::ranges::any_of(biases,
                          [](float bias) { return std::abs(bias) > backend::kLargestFloat16; }))
    return nullptr;
  std::vector<uint16_t> halves(biases.size());
  std::ranges::transform(biases, halves.begin(), half_from_float);
  return share(cache, std::move(halves));
}

NarrowWeights::NarrowWeights(const Machine& machine, const simd::NarrowKernel& kernel,
                             const float* packed, int vectors, int length)
    : lanes(machine.kernels.lanes),
      steps(ceil_div(length, 2)),
      is_out_of_range(kernel.encoding == Encoding::kF16 &&
                      !backend::fits_float16({packed, size_t{1} * vectors * lanes * length})),
      scales(kernel.encoding == Encoding::kI16 ? vectors * lanes : 0),
      zeros(scales.size()) {
  data = AlignedBuffer(size_t{2} * vectors * steps * lanes * sizeof(int16_t));
  kernel.narrow_columns(
      {packed, ptrdiff_t{length} * lanes, lanes, data.data(), scales.data(), vectors, length});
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

ptrdiff_t ScaledRows::pitch() const { return narrow_pitch(segments_ * depth_); }

ptrdiff_t ScaledRows::joined_pitch() const { return 2 * pitch(); }

size_t ScaledRows::joined_bytes() const {
  return segments_ > 1 ? kJoinedPixels * joined_pitch() : 0;
}

size_t ScaledRows::scratch_bytes(size_t pixels) const { return joined_bytes() + pixels * pitch(); }

double ScaledRows::cycles(const Machine& machine) const {
  return scaling_cycles(machine, segments_, depth_);
}

void ScaledRows::make(std::span<const simd::GemmRun> runs, ptrdiff_t from_pitch,
                      std::byte* scratch) const {
  const size_t segment_bytes = depth_ * sizeof(float);
  // Zeros complete the last vector of a joined row.
  std::memset(scratch, 0, joined_bytes());
  std::byte* to = scratch + joined_bytes();
  for (const simd::GemmRun& run : runs) {
    simd::NarrowRows job{
        {run.segments[0], from_pitch}, to, pitch(), run.terms, run.pixels, segments_ * depth_};
    if (segments_ == 1) kernel_.narrow_rows(job);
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
      kernel_.narrow_rows(job);
    }
    run.segments[0] = to;
    to += run.pixels * job.pitch;
  }
}

}  // namespace triga::cpu
