#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "triga/tensor.h"

namespace triga::cli {

/// One model of a workload. See docs/workloads.md.
struct WorkloadModel {
  std::string name;
  std::string path;
  std::string signature;
  std::map<std::string, Dims> shapes;
  /// Without one, it runs without pause.
  std::optional<double> period_ms;
  std::optional<double> deadline_ms;
  int priority = 0;
};

/// Errors name the file, the model and the key.
std::vector<WorkloadModel> read_workload(const std::string& path);

}  // namespace triga::cli
