#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "backend/cpu/family.h"
#include "base/math.h"

namespace triga::cpu {

/// A kernel for one operator, outside chains. Making one is cheap and reads no weights, since every
/// offer needs its cost; `prepare` makes it ready to run.
class OperatorKernel : public backend::Kernel {
 public:
  /// Fills in the offer's cost, threads and scratch.
  virtual void describe(backend::Offer& offer) const = 0;
  /// Finds the inputs, and holds those that are constant.
  virtual void prepare(const ir::Graph& graph, const backend::Offer& offer,
                       backend::WeightCache& weights);

 protected:
  /// The operator's input `index`, constant or not. Null if it is left out.
  const std::byte* input(const backend::Launch& launch, size_t index) const {
    const Input& found = inputs_[index];
    return found.port >= 0 ? launch.inputs[found.port].as<const std::byte>()
                           : found.constant.data();
  }

  /// Lets go of a constant that has been packed.
  void release(size_t index) { inputs_[index].constant = {}; }

 private:
  struct Input {
    int port = -1;
    Bytes constant;
  };

  std::vector<Input> inputs_;
};

/// Sets the time and the threads of an offer whose work has `parts` independent parts.
void set_cost(backend::Offer& offer, double cycles, int64_t parts);

/// To read or write a byte in order, in a cache that the cores share. An estimate, near the rate
/// that the permute engine assumes.
inline constexpr double kCyclesPerStreamedByte = 0.125;

/// Calls `body(begin, end, thread)` on stretches that cover [0, count): a few for each thread, so
/// that a fast core can take over from a slow one.
template <typename Body>
void in_stretches(ThreadGroup& threads, int64_t count, const Body& body) {
  constexpr int64_t kStretchesPerThread = 4;
  const int64_t stretches =
      std::min(count, threads.size() == 1 ? 1 : threads.size() * kStretchesPerThread);
  threads.run(stretches, [&](int64_t at, int thread) {
    body(count * at / stretches, count * (at + 1) / stretches, thread);
  });
}

/// Element `index` of an int32 or int64 tensor of positions, or of any narrower integer type.
int64_t load_index(DataType type, const std::byte* indices, int64_t index);

/// The family of an OperatorKernel `K`, which has a name `K::kAlgorithm`, a test
/// `K::accepts(graph, op)`, and a constructor from a machine, a graph and an operator.
template <typename K>
constexpr Family family_of() {
  return {[](const Machine& machine, const ir::Topology& topology, ir::OpId id,
             std::vector<backend::Offer>& offers) {
            const ir::Graph& graph = topology.graph();
            if (!K::accepts(graph, graph.ops[id])) return;
            offers.push_back(backend::make_offer(graph, {id}, K::kAlgorithm));
            K(machine, graph, graph.ops[id]).describe(offers.back());
          },
          [](const Machine& machine, const ir::Graph& graph, const backend::Offer& offer,
             backend::WeightCache& weights) -> std::unique_ptr<backend::Kernel> {
            if (offer.algorithm != K::kAlgorithm) return nullptr;
            auto kernel = std::make_unique<K>(machine, graph, graph.ops[offer.ops[0]]);
            kernel->prepare(graph, offer, weights);
            return kernel;
          }};
}

}  // namespace triga::cpu
