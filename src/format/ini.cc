#include "format/ini.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/text.h"

namespace triga::format {
namespace {

std::string unescaped_key(std::string_view key) {
  std::string result;
  for (size_t i = 0; i < key.size(); ++i) {
    if (!key.substr(i).starts_with("\\;")) result += key[i];
  }
  return result;
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kBlanks = " \t";
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

const std::string* IniSection::find(std::string_view key) const {
  const std::string wanted = upper_case(key);
  for (const Entry& entry : entries) {
    if (entry.key.size() == key.size() && upper_case(entry.key) == wanted) return &entry.value;
  }
  return nullptr;
}

const IniSection* find_section(const std::vector<IniSection>& sections, std::string_view name) {
  for (const IniSection& section : sections) {
    if (section.name == name) return &section;
  }
  for (const IniSection& section : sections) {
    if (upper_case(section.name) == upper_case(name)) return &section;
  }
  return nullptr;
}

std::vector<IniSection> parse_ini(std::string_view text, SplitAt split) {
  if (text.find('\0') != std::string_view::npos) {
    fail(ErrorCode::kInvalidArgument, "not UTF-8 text: it holds zero bytes");
  }
  std::vector<IniSection> sections;
  std::map<std::string_view, size_t> positions;
  size_t current = 0;
  for (int number = 1; !text.empty(); ++number) {
    const size_t end = std::min(text.find_first_of("\r\n"), text.size());
    const std::string_view line = trimmed(text.substr(0, end));
    text.remove_prefix(std::min(end + (text.substr(end).starts_with("\r\n") ? 2 : 1), text.size()));
    if (line.empty() || line.front() == '#' || line.front() == ';') continue;
    if (line.front() == '[' && line.back() == ']') {
      const std::string_view name = trimmed(line.substr(1, line.size() - 2));
      current = positions.try_emplace(name, sections.size()).first->second;
      if (current == sections.size()) sections.push_back({std::string(name)});
      continue;
    }
    const size_t equals = split == SplitAt::kFirstEquals ? line.find('=') : line.rfind('=');
    if (equals == std::string_view::npos || sections.empty()) {
      fail(ErrorCode::kInvalidArgument, "line {}: expected {}, not '{}'", number,
           sections.empty() ? "a [section]" : "key=value", line.substr(0, 80));
    }
    sections[current].entries.push_back({unescaped_key(trimmed(line.substr(0, equals))),
                                         std::string(trimmed(line.substr(equals + 1)))});
  }
  return sections;
}

}  // namespace triga::format
