#include "tune/trades.h"

#include <algorithm>
#include <limits>
#include <map>

namespace triga::tune {

std::vector<const Trade*> choose_trades(std::span<const Trade> trades, double allowance) {
  if (trades.empty()) return {};
  const Trade none{.errors = std::vector<double>(trades.front().errors.size())};
  std::vector<double> spent = none.errors;
  std::map<ir::OpId, const Trade*> made;
  const auto made_for = [&](ir::OpId op) -> const Trade& {
    return made.contains(op) ? *made[op] : none;
  };
  while (true) {
    const Trade* best = nullptr;
    double best_ratio = 0;
    for (const Trade& trade : trades) {
      const Trade& replaced = made_for(trade.op);
      double added = std::numeric_limits<float>::min();
      bool fits = true;
      for (size_t i = 0; i < spent.size(); ++i) {
        added = std::max(added, trade.errors[i] - replaced.errors[i]);
        fits &= spent[i] + trade.errors[i] - replaced.errors[i] <= allowance;
      }
      const double ratio = (trade.saved_us - replaced.saved_us) / added;
      if (!fits || ratio <= best_ratio) continue;
      best = &trade;
      best_ratio = ratio;
    }
    if (best == nullptr) break;
    for (size_t i = 0; i < spent.size(); ++i)
      spent[i] += best->errors[i] - made_for(best->op).errors[i];
    made[best->op] = best;
  }
  std::vector<const Trade*> chosen;
  chosen.reserve(made.size());
  for (const auto& entry : made) chosen.push_back(entry.second);
  return chosen;
}

std::vector<ir::OpId> extend_float16(ir::Graph& graph, const std::set<ir::OpId>& layers) {
  using enum ir::OpKind;
  std::vector<ir::OpId> followers;
  std::vector<bool> is_narrow(graph.tensors.size());
  for (ir::OpId id = 0; id < graph.ops.size(); ++id) {
    ir::Op& op = graph.ops[id];
    if (!op.has_input(0) || op.outputs.empty()) continue;
    const bool follows = is_narrow[op.inputs[0]] && !layers.contains(id);
    if (follows && (op.kind == kDepthwiseConv2D || op.kind == kConv2D)) {
      op.precision = Precision::kFloat16;
      followers.push_back(id);
    }
    is_narrow[op.outputs[0]] = op.precision == Precision::kFloat16 || (follows && op.kind == kPad);
  }
  return followers;
}

}  // namespace triga::tune
