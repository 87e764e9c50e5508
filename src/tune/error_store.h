#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "profile/statistics.h"
#include "tune/trades.h"
#include "tune/tuning.h"

namespace triga::tune {

/// The errors of one graph's trades on one set of samples, kept in the cache. A tuning that was
/// interrupted, or one for another error, then finds them there.
class ErrorStore {
 public:
  /// A file that is damaged, or cannot be written, adds to `warnings`, which must outlive this.
  ErrorStore(const std::string& model, const ir::Graph& graph, std::span<const Tensors> samples,
             std::vector<std::string>& warnings);
  ErrorStore(const ErrorStore&) = delete;
  ErrorStore& operator=(const ErrorStore&) = delete;

  /// Fills in the trade's errors if they are known.
  bool find(Trade& trade) const;
  /// Saves every few seconds.
  void add(const Trade& trade);
  void save();

 private:
  static constexpr double kSaveEveryUs = 2e6;

  std::string path_;
  std::vector<std::string>& warnings_;
  std::map<std::string, std::vector<double>> errors_;
  profile::Budget until_saving_{kSaveEveryUs};
};

}  // namespace triga::tune
