#include <string>
#include <string_view>

#include "explain/explanation.h"

namespace triga::explain {
namespace {

constexpr std::string_view kPageFrame =
#include "embedded/page.html.inc"
    ;

constexpr std::string_view kPageStyle =
#include "embedded/page.css.inc"
    ;

// main.js runs the others, so it must come last.
constexpr std::string_view kPageScript =
#include "embedded/elements.js.inc"
#include "embedded/graph.js.inc"
#include "embedded/tables.js.inc"
#include "embedded/timeline.js.inc"

#include "embedded/main.js.inc"
    ;

/// Within a script element only "<" can start markup, and JSON has it only within strings.
std::string for_script_element(std::string_view json) {
  std::string escaped;
  for (const char c : json) escaped += c == '<' ? "\\u003c" : std::string_view(&c, 1);
  return escaped;
}

}  // namespace

std::string to_html(std::span<const Explanation> graphs) {
  std::string page(kPageFrame);
  const auto put = [&](std::string_view place, std::string_view text) {
    page.replace(page.find(place), place.size(), text);
  };
  put("/*STYLE*/", kPageStyle);
  put("/*SCRIPT*/", kPageScript);
  // Last, so that no name in the plan is taken for a place.
  put("/*PLAN*/", for_script_element(to_json(graphs)));
  return page;
}

}  // namespace triga::explain
