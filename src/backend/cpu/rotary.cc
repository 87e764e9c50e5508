#include <algorithm>

#include "backend/cpu/family.h"
#include "base/math.h"

// ROPE in floats, for pairs that lie half a row apart.
namespace triga::cpu {
namespace {

constexpr std::string_view kRotary = "rotary";
/// The floats of a slice: enough to outweigh handing it to a thread, and within L1.
constexpr int kRotarySliceFloats = 4096;
/// Three loads and a store.
constexpr double kRotatedVectorCycles = 2;

class RotaryKernel : public backend::Kernel {
 public:
  RotaryKernel(const Machine& machine, const ir::Graph& graph, const backend::Offer& offer)
      : kernels_(machine.kernels) {
    const ir::Op& op = graph.ops[offer.ops[0]];
    const ir::Shape& shape = graph.input(op).shape;
    channels_ = shape.back();
    rows_ = shape.elements() / channels_;
    for (int k = 0; k < 3; ++k) {
      ports_[k] = backend::input_index(offer, op.inputs[k]);
      if (ports_[k] < 0) constants_[k] = graph.input(op, k).constant.pin();
    }
    for (int from_end = 2; from_end <= shape.rank(); ++from_end) {
      Axis axis{shape[shape.rank() - from_end], {}};
      for (int k = 0; k < 2; ++k) {
        const ir::Shape& table = graph.input(op, 1 + k).shape;
        const int own = table.rank() - from_end;
        if (own >= 0 && table[own] > 1) axis.strides[k] = table.elements(own + 1, table.rank());
      }
      if (axis.size > 1) axes_.push_back(axis);
    }
    if (axes_.empty()) axes_.push_back({1, {}});
  }

  void run(const backend::Launch& launch) const override {
    const float* inputs[3];
    for (int k = 0; k < 3; ++k) {
      inputs[k] = ports_[k] >= 0 ? launch.inputs[ports_[k]].as<const float>()
                                 : constants_[k].as<float>().data();
    }
    const int64_t slice_rows = ceil_div(kRotarySliceFloats, channels_);
    const Axis& inner = axes_.front();
    launch.threads.run(ceil_div(rows_, slice_rows), [&](size_t slice, int /*thread*/) {
      int64_t row = static_cast<int64_t>(slice) * slice_rows;
      for (const int64_t end = std::min(row + slice_rows, rows_); row < end;) {
        int64_t tables[2] = {};
        int64_t rest = row;
        for (const Axis& axis : axes_) {
          for (int k = 0; k < 2; ++k) tables[k] += rest % axis.size * axis.strides[k];
          rest /= axis.size;
        }
        const auto count = static_cast<int>(std::min(end - row, inner.size - row % inner.size));
        kernels_.rotate({inputs[0] + row * channels_,
                         launch.outputs[0].as<float>() + row * channels_, inputs[1] + tables[0],
                         inputs[2] + tables[1], inner.strides[0], inner.strides[1], count,
                         channels_});
        row += count;
      }
    });
  }

 private:
  struct Axis {
    int64_t size;
    /// In the sines and the cosines.
    int64_t strides[2];
  };

  const simd::Kernels& kernels_;
  int channels_;
  int64_t rows_;
  /// All but the channels, innermost first.
  std::vector<Axis> axes_;
  int ports_[3];
  Bytes constants_[3];
};

void offer_rotary(const Machine& machine, const ir::Topology& topology, ir::OpId id,
                  std::vector<backend::Offer>& offers) {
  const ir::Graph& graph = topology.graph();
  const ir::Op& op = graph.ops[id];
  const auto is_float = [&](ir::TensorId input) {
    return graph.tensors[input].type == DataType::kFloat32;
  };
  if (op.kind != ir::OpKind::kRope || op.attributes.integer("mode") != 0 ||
      !std::all_of(op.inputs.begin(), op.inputs.end(), is_float) ||
      graph.input(op).shape.elements() == 0) {
    return;
  }
  const auto elements = static_cast<double>(graph.input(op).shape.elements());
  backend::Offer& offer =
      offers.emplace_back(backend::make_offer(graph, {id}, std::string(kRotary)));
  offer.estimate_us = kRotatedVectorCycles * elements / machine.kernels.lanes / kCyclesPerUs;
  offer.max_threads = threads_for(offer.estimate_us, elements / kRotarySliceFloats);
}

std::unique_ptr<backend::Kernel> prepare_rotary(const Machine& machine, const ir::Graph& graph,
                                                const backend::Offer& offer,
                                                backend::WeightCache& /*weights*/) {
  if (offer.algorithm != kRotary) return nullptr;
  return std::make_unique<RotaryKernel>(machine, graph, offer);
}

}  // namespace

const Family kRotaries = {offer_rotary, prepare_rotary};

}  // namespace triga::cpu
