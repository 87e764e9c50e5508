#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace triga::format {

/// The INI dialect of ONE's .part and .conn.ini files, read as people save it: lines end at CR or
/// LF, blanks round names and values do not count, and a comment starts its line with # or ;.
struct IniSection {
  struct Entry {
    std::string key;
    std::string value;
  };
  std::string name;
  std::vector<Entry> entries;

  /// The first value under `key`, in any letter case; null if there is none.
  const std::string* find(std::string_view key) const;
};

/// Tensor names may hold '='. They are the keys of a .part file and the values of a .conn.ini.
enum class SplitAt { kFirstEquals, kLastEquals };

/// A section that the text repeats is one section of the result. Errors name the line.
std::vector<IniSection> parse_ini(std::string_view text, SplitAt split);

/// The section called `name`, exactly or else in any letter case; null if there is none.
const IniSection* find_section(const std::vector<IniSection>& sections, std::string_view name);

std::string_view trimmed(std::string_view text);

}  // namespace triga::format
