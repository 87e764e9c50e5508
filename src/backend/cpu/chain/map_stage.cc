#include "backend/cpu/chain/map_stage.h"

#include <cmath>
#include <utility>

// Elementwise stages. Dense operands are taken as one run of whole vectors, whatever their
// channels, and others pixel by pixel.
namespace triga::cpu {
namespace {

using simd::MapOp;

bool is_scalar(const simd::Source& source) {
  return source.data == nullptr || (source.pitch == 0 && source.splat);
}

bool is_dense(const simd::Source& source, const simd::Map& job) {
  return !source.splat &&
         (job.pixels == 1 || source.pitch == job.channels * size_of(source.format.encoding));
}

bool is_dense(const simd::Target& target, const simd::Map& job) {
  return job.pixels == 1 || target.pitch == job.channels * size_of(target.output.format.encoding);
}

/// Runs a job whose target is dense as pixels of `channels` each, and one for what is left over.
/// A source with a pitch of 0 stays where it is.
void run_regrouped(const simd::Kernels& kernels, simd::Map job, int channels) {
  const int elements = job.pixels * job.channels;
  for (simd::Source* source : {&job.a, &job.b}) {
    if (source->pitch != 0) source->pitch = channels * size_of(source->format.encoding);
  }
  job.to.pitch = channels * size_of(job.to.output.format.encoding);
  job.pixels = elements / channels;
  job.channels = channels;
  kernels.map(job);
  job.channels = elements % channels;
  if (job.channels == 0) return;
  job.a.data += job.pixels * job.a.pitch;
  job.b.data += job.pixels * job.b.pitch;
  job.to.data += job.pixels * job.to.pitch;
  job.pixels = 1;
  kernels.map(job);
}

/// For a job whose sources each are dense or repeat one value.
void run_flat(const simd::Kernels& kernels, simd::Map job) {
  for (simd::Source* source : {&job.a, &job.b})
    source->pitch = source->data == nullptr || source->splat ? 0 : 1;
  run_regrouped(kernels, job, kernels.lanes);
}

}  // namespace

void run_map(const simd::Kernels& kernels, simd::Map job) {
  const auto is_flat = [&](const simd::Source& source) {
    return is_scalar(source) || is_dense(source, job);
  };
  if (is_flat(job.a) && is_flat(job.b) && is_dense(job.to, job)) return run_flat(kernels, job);
  // A long pixel fills tiles by itself, and is then read in order.
  constexpr int kLeastVectorsAlone = 128;
  if (job.channels < kLeastVectorsAlone * kernels.lanes) return kernels.map(job);
  for (int pixels = std::exchange(job.pixels, 1); pixels > 0; --pixels) {
    run_flat(kernels, job);
    job.a.data += job.a.pitch;
    job.b.data += job.b.pitch;
    job.to.data += job.to.pitch;
  }
}

void round_floats(const simd::Kernels& kernels, const simd::Rounding& rounding, simd::Map job) {
  job.to.output = {{}, true, true, -128 - rounding.zero, 127 - rounding.zero};
  job.to.scale = rounding.inverse * kTiesAway;
  run_map(kernels, job);
  job.a = {job.to.data, job.to.pitch, {}, false, rounding.scale};
  job.to.output = {};
  run_map(kernels, job);
}

double cycles_per_vector(MapOp op) {
  // By the operations in each function, with the loads and the store: see chain/schedule.cc.
  constexpr double kSimple = 2.5;
  constexpr double kOnePolynomial = 11;
  constexpr double kLongerPolynomial = 14;
  constexpr double kPolynomialAndDivision = 22;
  constexpr double kInDoubles = 60;
  switch (op) {
    case MapOp::kExp:
    case MapOp::kElu:
    case MapOp::kLogistic:
    case MapOp::kSwish:
    case MapOp::kFloor:
    case MapOp::kCeil:
    case MapOp::kRound:
    case MapOp::kSign: return kOnePolynomial;
    case MapOp::kGelu:
    case MapOp::kGeluTanh:
    case MapOp::kDivide: return kLongerPolynomial;
    case MapOp::kTanh:
    case MapOp::kLog:
    case MapOp::kErf:
    case MapOp::kSqrt:
    case MapOp::kRsqrt: return kPolynomialAndDivision;
    case MapOp::kSin:
    case MapOp::kCos: return kInDoubles;
    default: return op >= MapOp::kPower ? kInDoubles : kSimple;
  }
}

MapStage::MapStage(MapOp op, ValueId a, ValueId b, float parameter)
    : op_(op), parameter_(parameter) {
  input = a;
  other = b;
}

Cost MapStage::cost(const Chain& chain) const {
  const Value& result = chain[output];
  const double vectors = result.has_whole_vectors ? chain.vectors_in(output)
                                                  : result.grid.pixels() * result.grid.channels /
                                                        chain.machine.kernels.lanes;
  // Widening the operands, and rounding and narrowing the result.
  constexpr double kCyclesToRequantize = 3;
  const bool requantizes = result.quantized && op_ != MapOp::kCopy;
  return {vectors * (cycles_per_vector(op_) + (requantizes ? kCyclesToRequantize : 0))};
}

void MapStage::prepare(const Chain& chain, backend::WeightCache& /*weights*/) {
  const Value& result = chain[output];
  const Value& first = chain[input];
  const auto source = [&](const Value& value) {
    const bool is_single = value.grid.channels == 1 && value.grid.pixels() == 1;
    // In a grid one pixel wide, the pixels of a run are its rows.
    const bool repeats =
        value.grid.width == 1 && (result.grid.width > 1 || value.grid.height < result.grid.height);
    return simd::Source{nullptr, repeats || is_single ? 0 : value.pitch, value.format,
                        value.grid.channels < result.grid.channels || is_single, value.scale};
  };
  job_ = {op_,
          parameter_,
          source(first),
          other != kNoValue ? source(chain[other]) : simd::Source(),
          {nullptr, result.pitch, output_to(result), kTiesAway / result.scale}};
  // Counting in the first operand's steps saves a multiplication, unless they are vanishingly
  // small.
  constexpr float kLeastScale = 1e-20F;
  if ((op_ == MapOp::kCopy || op_ == MapOp::kAdd) && result.quantized &&
      first.scale > kLeastScale) {
    job_.to.scale = first.scale / result.scale * kTiesAway;
    job_.b.scale /= std::exchange(job_.a.scale, 1);
  }
  is_recoding_ = op_ == MapOp::kCopy && !std::isfinite(bounds.min) && first.scale == result.scale &&
                 first.quantized == result.quantized &&
                 first.unsigned_zero == result.unsigned_zero && first.grid == result.grid &&
                 (!first.quantized || size_of(first.format.encoding) == 1);

  const int lanes = chain.machine.kernels.lanes;
  const int channels = result.grid.channels;
  if (other == kNoValue || chain[other].place != Value::Place::kConstant || job_.b.splat ||
      chain[other].grid.pixels() > 1 || channels % lanes == 0 || channels > 3 * lanes) {
    return;
  }
  const Bytes pixel = chain.graph.tensors[chain[other].tensor].constant.pin();
  for (int i = 0; i < lanes; ++i)
    pattern_.insert(pattern_.end(), pixel.data(), pixel.data() + pixel.size());
}

bool MapStage::run_with_pattern(const simd::Kernels& kernels, simd::Map job) const {
  const int pattern_channels = static_cast<int>(pattern_.size()) / size_of(job.b.format.encoding);
  if (pattern_channels != job.channels * kernels.lanes || job.pixels == 1 ||
      !is_dense(job.a, job) || !is_dense(job.to, job)) {
    return false;
  }
  job.b.data = pattern_.data();
  job.b.pitch = 0;
  run_regrouped(kernels, job, pattern_channels);
  return true;
}

void MapStage::run(const Frame& frame, Span rows, Span channels) const {
  const int width = frame[output].value->grid.width;
  simd::Map job = job_;
  job.channels = channels.end - channels.begin;
  for (int y = rows.begin, count = 0; y < rows.end; y += count) {
    count = frame[input].run_of_rows(y, y + frame[output].run_of_rows(y, rows.end, width), width,
                                     job.a.pitch);
    if (other != kNoValue) {
      count = frame[other].run_of_rows(y, y + count, width, job.b.pitch);
      job.b.data = frame[other].at(y, channels.begin);
    }
    job.a.data = frame[input].at(y, channels.begin);
    job.to.data = frame[output].at(y, channels.begin);
    job.pixels = count * width;
    if (is_recoding_ && is_dense(job.a, job) && is_dense(job.to, job)) {
      frame.kernels.recode(job.a.data, job.a.format, job.to.data, job.to.output.format,
                           job.pixels * job.channels);
    } else if (!run_with_pattern(frame.kernels, job)) {
      run_map(frame.kernels, job);
    }
  }
}

}  // namespace triga::cpu
