#include "partition/rules.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "format/ini.h"
#include "ir/graph.h"

// The messages that ONE's partitioner also has are worded as there, for scripts that look for them.
namespace triga::partition {
namespace {

using format::IniSection;

std::vector<std::string> split_labels(std::string_view list) {
  std::vector<std::string> labels;
  while (!list.empty()) {
    const size_t end = std::min(list.find(','), list.size());
    const std::string_view label = format::trimmed(list.substr(0, end));
    if (!label.empty()) labels.emplace_back(label);
    list.remove_prefix(std::min(end + 1, list.size()));
  }
  return labels;
}

/// The label as `backends` spells it; nothing if it is not there in any letter case.
std::optional<std::string> listed_label(const Rules& rules, const std::string& label) {
  if (std::find(rules.labels.begin(), rules.labels.end(), label) != rules.labels.end())
    return label;
  for (const std::string& candidate : rules.labels) {
    if (upper_case(candidate) == upper_case(label)) return candidate;
  }
  return std::nullopt;
}

/// Custom codes keep their letter case.
std::string canonical_opcode(const std::string& key) {
  static const std::set<std::string_view> builtins = {
#define TRIGA_OP(enumerator, code, name) \
  (code) < static_cast<int>(ir::OpKind::kDetectionPostProcess) ? (name) : "",
#include "ir/op_kinds.def"
#undef TRIGA_OP
  };
  const std::string upper = upper_case(key);
  return builtins.contains(upper) ? upper : key;
}

Rules::By selected_section(const std::vector<IniSection>& sections, const IniSection& header) {
  const std::string* comply = header.find("comply");
  if (!comply) {  // The first releases had no such key, and only opcodes.
    const bool only_names = find_section(sections, "OPNAME") && !find_section(sections, "OPCODE");
    return only_names ? Rules::By::kName : Rules::By::kOpcode;
  }
  if (upper_case(*comply) == "OPCODE") return Rules::By::kOpcode;
  if (upper_case(*comply) == "OPNAME") return Rules::By::kName;
  fail(ErrorCode::kInvalidArgument, "'comply' must be opcode or opname, not '{}'", *comply);
}

std::string_view section_name(Rules::By by) { return by == Rules::By::kName ? "OPNAME" : "OPCODE"; }

void read_section(const IniSection& section, Rules::By by, Rules& rules) {
  std::set<std::string> seen = {"_"};
  for (const IniSection::Entry& entry : section.entries) {
    std::string key = by == Rules::By::kOpcode ? canonical_opcode(entry.key) : entry.key;
    if (!seen.insert(key).second) continue;
    const std::optional<std::string> label = listed_label(rules, entry.value);
    if (!label) {
      fail(ErrorCode::kInvalidArgument, "{} {} is not assigned to one of 'backends' items: '{}'",
           section_name(by), key, entry.value);
    }
    if (by == rules.by) rules.rules.push_back({std::move(key), *label});
  }
}

}  // namespace

Rules parse_rules(std::string_view text, const RuleOverrides& overrides) {
  const std::vector<IniSection> sections = format::parse_ini(text, format::SplitAt::kLastEquals);
  const IniSection* header = find_section(sections, "partition");
  if (!header) fail(ErrorCode::kInvalidArgument, "section [partition] is required");
  const auto setting = [&](std::string_view key, const std::optional<std::string>& replacement) {
    const std::string* value = replacement ? &*replacement : header->find(key);
    if (!value) fail(ErrorCode::kInvalidArgument, "'{}' is required", key);
    return *value;
  };

  Rules rules{.labels = split_labels(setting("backends", overrides.backends))};
  std::string fallback = setting("default", overrides.default_label);
  rules.by = selected_section(sections, *header);
  const IniSection* selected = find_section(sections, section_name(rules.by));
  if (selected && selected->find("_") && !overrides.default_label) fallback = *selected->find("_");

  if (rules.labels.empty()) fail(ErrorCode::kInvalidArgument, "There is no 'backends' information");
  if (fallback.empty()) {
    fail(ErrorCode::kInvalidArgument, "There is no 'default' backend information");
  }
  const std::optional<std::string> listed = listed_label(rules, fallback);
  if (!listed) {
    fail(ErrorCode::kInvalidArgument, "'default' backend is not one of 'backends' item: '{}'",
         fallback);
  }
  rules.default_label = *listed;
  for (const Rules::By by : {Rules::By::kOpcode, Rules::By::kName}) {
    const IniSection* section = find_section(sections, section_name(by));
    if (section) read_section(*section, by, rules);
  }
  return rules;
}

Rules read_rules(const std::string& path, const RuleOverrides& overrides) {
  const std::string text = read_text(path);
  return with_context([&] { return std::string_view(path); },
                      [&] { return parse_rules(text, overrides); });
}

}  // namespace triga::partition
