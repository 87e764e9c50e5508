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

void share_saving(std::span<Timing* const> layers, double saved_us) {
  double total_us = 0;
  for (const Timing* layer : layers) {
    total_us += layer->default_us;
    saved_us -= layer->saved_us();
  }
  for (Timing* layer : layers) layer->narrow_us -= saved_us * layer->default_us / total_us;
}

}  // namespace triga::tune
