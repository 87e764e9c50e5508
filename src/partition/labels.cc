#include "partition/labels.h"

#include <fmt/core.h>

#include <map>
#include <set>

#include "base/text.h"
#include "format/ini.h"
#include "partition/spelling.h"

namespace triga::partition {
namespace {

/// The keys that name an operator, strongest first.
std::vector<std::string_view> keys_of(const ir::Graph& graph, const ir::Op& op, Rules::By by) {
  if (by == Rules::By::kOpcode) {
    if (!op.attributes.find("custom_code")) return {name_of(op.kind)};
    return {op.attributes.text("custom_code"), "CUSTOM"};
  }
  std::vector<std::string_view> names;
  names.reserve(op.outputs.size());
  for (const ir::TensorId id : op.outputs) names.push_back(format::trimmed(graph.tensors[id].name));
  return names;
}

}  // namespace

std::vector<std::string> labels_by_rules(const ir::Graph& graph, const Rules& rules,
                                         Warnings& warnings) {
  // Opcodes match in any letter case, and names only as they are.
  const auto normal = [&](std::string_view key) {
    return rules.by == Rules::By::kOpcode ? upper_case(key) : std::string(key);
  };
  std::map<std::string, const std::string*> by_key;
  for (const Rules::Rule& rule : rules.rules) by_key.try_emplace(normal(rule.key), &rule.label);

  std::vector<std::string> labels;
  std::set<std::string_view> present;
  std::set<std::string> matched;
  for (const ir::Op& op : graph.ops) {
    const std::string* label = nullptr;
    for (const std::string_view key : keys_of(graph, op, rules.by)) {
      present.insert(key);
      const auto found = by_key.find(normal(key));
      if (found == by_key.end()) continue;
      matched.insert(found->first);
      if (!label) label = found->second;
    }
    labels.push_back(label ? *label : rules.default_label);
  }

  // Rules for another model can miss by the thousand, and each suggestion reads every name.
  constexpr int kMostSuggestions = 20;
  const std::vector<std::string_view> candidates(present.begin(), present.end());
  int misses = 0;
  for (const Rules::Rule& rule : rules.rules) {
    if (matched.contains(normal(rule.key))) continue;
    warnings.push_back(
        fmt::format("the rule for '{}' matches no operator{}", rule.key,
                    ++misses <= kMostSuggestions ? suggestion(rule.key, candidates) : ""));
  }
  return labels;
}

}  // namespace triga::partition
