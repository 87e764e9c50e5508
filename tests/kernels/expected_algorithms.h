#pragma once

#include <map>
#include <string>
#include <vector>

namespace triga::testing {

/// The algorithms that a subject must offer in one test of the suite, such as "product_int8", and
/// that are missing from those it was `offered`.
std::vector<std::string> algorithms_not_met(const std::string& subject, const std::string& test,
                                            const std::map<std::string, int>& offered);

}  // namespace triga::testing
