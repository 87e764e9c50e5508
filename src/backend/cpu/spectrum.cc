#include <bit>
#include <cmath>
#include <numbers>

#include "backend/cpu/chain/value.h"
#include "backend/cpu/family.h"
#include "base/math.h"

// Spectrograms. Each lane of a vector transforms a row of its own, by radix-2 passes over scratch
// memory laid out as [point][real, imaginary][lane], so a butterfly needs no shuffle. Threads take
// groups of rows.
namespace triga::cpu {
namespace {

constexpr std::string_view kFourier = "fft";
constexpr std::string_view kMagnitudes = "magnitudes";

/// RFFT2D of matrices with one row, which is how a spectrogram is written.
class FourierKernel : public backend::Kernel {
 public:
  FourierKernel(const Machine& machine, const ir::Graph& graph, const backend::Offer& offer)
      : kernels_(machine.kernels), scratch_bytes_(round_up(offer.thread_scratch, kAlignment)) {
    const ir::Op& op = graph.ops[offer.ops[0]];
    const ir::Shape& shape = graph.input(op).shape;
    const auto length = static_cast<int>(ir::integers_of(graph.input(op, 1))[1]);
    rows_ = shape.elements(0, shape.rank() - 2);
    reversed_.resize(length / 2);
    for (int i = 1; i < length / 2; ++i) reversed_[i] = reversed_[i / 2] / 2 + i % 2 * (length / 4);
    for (int i = 0; i < length / 2; ++i) {
      const double angle = -2 * std::numbers::pi * i / length;
      roots_.insert(roots_.end(), {std::cos(angle), std::sin(angle)});
    }
    roots_.insert(roots_.end(), {-1.0, 0.0});
    job_ = {.row_floats = shape.elements(shape.rank() - 2, shape.rank()),
            .given = std::min(shape.back(), length),
            .length = length,
            .reversed = reversed_.data(),
            .roots = roots_.data()};
  }

  void run(const backend::Launch& launch) const override {
    const int lanes = kernels_.lanes / 2;
    launch.threads.run(ceil_div(rows_, lanes), [&](size_t slice, int thread) {
      const int64_t first = static_cast<int64_t>(slice) * lanes;
      simd::Fourier job = job_;
      job.from = launch.inputs[0].as<float>() + first * job.row_floats;
      job.rows = static_cast<int>(std::min<int64_t>(lanes, rows_ - first));
      job.work = launch.thread_scratch.as<std::byte>() + thread * scratch_bytes_;
      job.to = launch.outputs[0].as<float>() + first * (job.length + 2);
      kernels_.fourier(job);
    });
  }

 private:
  const simd::Kernels& kernels_;
  size_t scratch_bytes_;
  int64_t rows_ = 0;
  std::vector<int> reversed_;
  std::vector<double> roots_;
  simd::Fourier job_;
};

class MagnitudesKernel : public backend::Kernel {
 public:
  MagnitudesKernel(const Machine& machine, int count) : kernels_(machine.kernels), count_(count) {}

  void run(const backend::Launch& launch) const override {
    constexpr int kSlice = 4096;
    launch.threads.run(ceil_div(count_, kSlice), [&](size_t slice, int /*thread*/) {
      const int first = static_cast<int>(slice) * kSlice;
      kernels_.magnitudes(launch.inputs[0].as<float>() + 2 * first,
                          launch.outputs[0].as<float>() + first, std::min(kSlice, count_ - first));
    });
  }

 private:
  const simd::Kernels& kernels_;
  int count_;
};

void offer_spectrum(const Machine& machine, const ir::Topology& topology, ir::OpId id,
                    std::vector<backend::Offer>& offers) {
  const ir::Graph& graph = topology.graph();
  const ir::Op& op = graph.ops[id];
  if (op.kind != ir::OpKind::kRfft2d && op.kind != ir::OpKind::kComplexAbs) return;
  const ir::Tensor& input = graph.input(op);
  if (input.is_constant() || !grid_of(input.shape, GridMapping::kFlat)) return;
  const int lanes = machine.kernels.lanes;
  if (input.type == DataType::kComplex64) {
    backend::Offer& offer =
        offers.emplace_back(backend::make_offer(graph, {id}, std::string(kMagnitudes)));
    // An estimate, most of it for the square root.
    constexpr double kCyclesPerVector = 40;
    offer.estimate_us = kCyclesPerVector * ceil_div(input.shape.elements(), lanes) / kCyclesPerUs;
    offer.max_threads = threads_for(offer.estimate_us, input.shape.elements());
    return;
  }
  if (input.type != DataType::kFloat32) return;
  constexpr int64_t kMaxLength = 1 << 16;
  const std::vector<int64_t> lengths = ir::integers_of(graph.input(op, 1));
  if (lengths[0] != 1 || lengths[1] < 2 || lengths[1] > kMaxLength) return;
  backend::Offer& offer =
      offers.emplace_back(backend::make_offer(graph, {id}, std::string(kFourier)));
  const auto groups =
      static_cast<double>(ceil_div(input.shape.elements(0, input.shape.rank() - 2), lanes / 2));
  // Estimates, for each point: moving a value into its lane and out, and half a butterfly.
  constexpr double kCyclesPerLane = 1.5;
  constexpr double kCyclesPerPass = 2;
  const double cycles = kCyclesPerLane * lanes + kCyclesPerPass * std::log2(lengths[1]);
  offer.estimate_us = groups * lengths[1] * cycles / kCyclesPerUs;
  offer.max_threads = threads_for(offer.estimate_us, groups);
  offer.thread_scratch = lengths[1] * lanes * sizeof(float);
}

std::unique_ptr<backend::Kernel> prepare_spectrum(const Machine& machine, const ir::Graph& graph,
                                                  const backend::Offer& offer,
                                                  backend::WeightCache& /*weights*/) {
  if (offer.algorithm == kFourier) return std::make_unique<FourierKernel>(machine, graph, offer);
  if (offer.algorithm != kMagnitudes) return nullptr;
  return std::make_unique<MagnitudesKernel>(
      machine, static_cast<int>(graph.input(graph.ops[offer.ops[0]]).shape.elements()));
}

}  // namespace

const Family kSpectra = {offer_spectrum, prepare_spectrum};

}  // namespace triga::cpu
