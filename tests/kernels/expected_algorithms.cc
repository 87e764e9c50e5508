#include "kernels/expected_algorithms.h"

#include <fnmatch.h>

#include <algorithm>
#include <cctype>
#include <sstream>

// A backend that offers nothing is never wrong, so a fast path could be lost unseen. This table
// says which must be there. Each test of the suite prints the algorithms that it met.
namespace triga::testing {
namespace {

struct Expected {
  /// Shell patterns.
  const char* subjects;
  const char* tests;
  /// Each is the name of an algorithm, or of one stage of a chain.
  const char* algorithms;
};

constexpr Expected kExpected[] = {
    {"cpu_*", "edge_float32", "winograd2x2 winograd4x4"},
    {"cpu_*", "edge_int16", "long_sums"},
};

/// Whether `name` is in `algorithm`, and is not just a part of a longer word there.
bool mentions(const std::string& algorithm, const std::string& name) {
  const auto spaced = [](std::string text) {
    const auto parts_words = [](unsigned char c) { return c != '_' && std::isalnum(c) == 0; };
    std::replace_if(text.begin(), text.end(), parts_words, ' ');
    return ' ' + text + ' ';
  };
  return spaced(algorithm).find(spaced(name)) != std::string::npos;
}

}  // namespace

std::vector<std::string> algorithms_not_met(const std::string& subject, const std::string& test,
                                            const std::map<std::string, int>& offered) {
  std::vector<std::string> missing;
  for (const Expected& row : kExpected) {
    if (fnmatch(row.subjects, subject.c_str(), 0) != 0) continue;
    if (fnmatch(row.tests, test.c_str(), 0) != 0) continue;
    std::istringstream names(row.algorithms);
    for (std::string name; names >> name;) {
      const auto has_name = [&](const auto& offer) { return mentions(offer.first, name); };
      if (std::none_of(offered.begin(), offered.end(), has_name)) missing.push_back(name);
    }
  }
  return missing;
}

}  // namespace triga::testing
