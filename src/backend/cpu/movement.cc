#include <algorithm>
#include <utility>

#include "backend/cpu/family.h"
#include "backend/cpu/moves.h"
#include "backend/input_indices.h"
#include "backend/view.h"

// Operators that only move values, on the permute engine.
namespace triga::cpu {
namespace {

constexpr std::string_view kPermute = "permute";

class MovementKernel : public backend::Kernel {
 public:
  MovementKernel(const ir::Graph& graph, const backend::Offer& offer, Moves moves) {
    const backend::InputIndices ports(offer);
    for (Move& move : moves) {
      const int port = ports[move.from];
      if (port < 0 && move.from != ir::kNoTensor)
        move.fill = graph.tensors[move.from].constant.pin();
      steps_.push_back({port, std::move(move.fill), move.output, std::move(move.copy)});
    }
  }

  void run(const backend::Launch& launch) const override {
    for (const Step& step : steps_) {
      const void* from =
          step.port >= 0 ? launch.inputs[step.port].as<const void>() : step.constant.data();
      step.copy.run(from, launch.outputs[step.output].as<void>(), launch.threads);
    }
  }

 private:
  struct Step {
    int port;
    Bytes constant;
    int output;
    permute::Copy copy;
  };

  std::vector<Step> steps_;
};

void offer_movement(const Machine& machine, const ir::Topology& topology, ir::OpId id,
                    std::vector<backend::Offer>& offers) {
  const ir::Graph& graph = topology.graph();
  const ir::Op& op = graph.ops[id];
  if (const std::optional<size_t> offset = backend::view_offset(graph, op)) {
    offers.emplace_back(backend::make_offer(graph, {id}, "view")).view_offset = offset;
    return;
  }
  const Moves moves = plan_moves(graph, op, machine.isa);
  if (moves.empty()) return;
  backend::Offer& offer =
      offers.emplace_back(backend::make_offer(graph, {id}, std::string(kPermute)));
  if (moves.size() == 1 && op.outputs.size() == 1 && offer.inputs.size() == 1 &&
      moves[0].from == offer.inputs[0].tensor && moves[0].copy.is_identity() &&
      bits_of(graph.tensors[moves[0].from].type) >= bits_of(graph.output(op).type) &&
      graph.tensors[moves[0].from].byte_size() == graph.output(op).byte_size()) {
    offer.algorithm = "view";
    offer.view_offset = 0;
    return;
  }
  for (const Move& move : moves) {
    offer.estimate_us += move.copy.estimate_us();
    offer.max_threads = std::max(offer.max_threads, move.copy.max_threads());
  }
}

std::unique_ptr<backend::Kernel> prepare_movement(const Machine& machine, const ir::Graph& graph,
                                                  const backend::Offer& offer,
                                                  backend::WeightCache& /*weights*/) {
  if (offer.algorithm != kPermute) return nullptr;
  return std::make_unique<MovementKernel>(graph, offer,
                                          plan_moves(graph, graph.ops[offer.ops[0]], machine.isa));
}

}  // namespace

const Family kMovement = {offer_movement, prepare_movement};

}  // namespace triga::cpu
