#pragma once

#include <string>
#include <string_view>

namespace triga {

/// `text` made safe to show on a terminal, on one line. Control characters, marks that reorder
/// text, and bytes that are not UTF-8 become escapes such as "\x1b"; the result is valid UTF-8.
std::string printable(std::string_view text);

/// Like `printable`, but keeps line feeds: for a whole message that quotes a model's names.
std::string printable_lines(std::string_view text);

/// Of ASCII letters alone, whatever the locale.
std::string upper_case(std::string_view text);
std::string lower_case(std::string_view text);

}  // namespace triga
