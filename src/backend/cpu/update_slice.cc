#include "backend/cpu/operator_kernel.h"
#include "permute/permute.h"

// DYNAMIC_UPDATE_SLICE. Where the output is the operand's own memory, only the update is written.
namespace triga::cpu {
namespace {

class UpdateSliceKernel : public OperatorKernel {
 public:
  static constexpr const char* kAlgorithm = "update_slice";

  static bool accepts(const ir::Graph& graph, const ir::Op& op) {
    return op.kind == ir::OpKind::kDynamicUpdateSlice && bits_of(graph.input(op).type) >= 8;
  }

  UpdateSliceKernel(const Machine& machine, const ir::Graph& graph, const ir::Op& op)
      : op_(op),
        whole_(graph.input(op)),
        update_(graph.input(op, 1).shape),
        index_type_(graph.input(op, 2).type) {
    const int origin[ir::kMaxRank] = {};
    keep_ = permute::relayout(whole_, ir::Layout::kPlain, ir::Layout::kPlain, machine.isa);
    place_ = permute::insert({.type = whole_.type, .shape = update_},
                             {.type = whole_.type, .shape = whole_.shape}, origin, machine.isa);
  }

  void describe(backend::Offer& offer) const override {
    const int port = backend::input_index(offer, op_.inputs[0]);
    if (port >= 0 && std::count(op_.inputs.begin(), op_.inputs.end(), op_.inputs[0]) == 1)
      offer.overwrites = port;
    // A model updates a cache or a state, whose old values it has no more use for.
    offer.estimate_us = place_.estimate_us() + (offer.overwrites ? 0 : keep_.estimate_us());
    offer.max_threads = std::max(place_.max_threads(), keep_.max_threads());
  }

  void run(const backend::Launch& launch) const override {
    const ir::Shape& shape = whole_.shape;
    int64_t first = 0;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      const int64_t start = load_index(index_type_, input(launch, 2), axis);
      first = first * shape[axis] + std::clamp<int64_t>(start, 0, shape[axis] - update_[axis]);
    }
    auto* output = launch.outputs[0].as<std::byte>();
    if (input(launch, 0) != output) keep_.run(input(launch, 0), output, launch.threads);
    place_.run(input(launch, 1), output + first * (bits_of(whole_.type) / 8), launch.threads);
  }

 private:
  const ir::Op& op_;
  const ir::Tensor& whole_;
  ir::Shape update_;
  DataType index_type_;
  permute::Copy keep_;
  permute::Copy place_;
};

}  // namespace

const Family kSliceUpdates = family_of<UpdateSliceKernel>();

}  // namespace triga::cpu
