#include "partition/spelling.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

#include "base/text.h"
#include "format/ini.h"

namespace triga::partition {
namespace {

/// Gives up, with some value from `enough` upward, once the distance must be that.
size_t edit_distance(std::string_view a, std::string_view b, size_t enough) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replaced = std::exchange(diagonal, row[j]) + (letter != b[j - 1]);
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
    if (*std::min_element(row.begin(), row.end()) >= enough) break;
  }
  return row.back();
}

}  // namespace

std::string suggestion(std::string_view name, std::span<const std::string_view> candidates) {
  constexpr size_t kLongestCompared = 256;
  const std::string wanted = upper_case(name.substr(0, kLongestCompared));
  std::string_view nearest;
  size_t least = SIZE_MAX;
  for (const std::string_view candidate : candidates) {
    if (candidate.empty()) continue;
    const size_t distance =
        edit_distance(wanted, upper_case(candidate.substr(0, kLongestCompared)), least);
    if (distance >= least) continue;
    least = distance;
    nearest = candidate;
  }
  return nearest.empty() ? "" : fmt::format("; the nearest is '{}'", nearest);
}

}  // namespace triga::partition
