#include "cli/output_paths.h"

#include <filesystem>

#include "base/error.h"
#include "base/file.h"
#include "format/bundle.h"
#include "format/document.h"

namespace triga::cli {
namespace {

/// By its content, which also covers the parts of a model and the bundle that holds one.
bool is_model_file(const std::string& path) {
  try {
    if (format::bundled_models(path).empty()) format::dialect_of(map_file(path));
    return true;
  } catch (const Error&) {
    return false;
  }
}

std::vector<std::string> words_of(const Option& option) {
  if (auto* const* word = std::get_if<std::string*>(&option.target)) return {**word};
  if (auto* const* words = std::get_if<std::vector<std::string>*>(&option.target)) return **words;
  return {};
}

bool names_file(const Option& option, const std::string& path) {
  if (!option.placeholder.ends_with("FILE") && !option.required) return false;
  std::error_code ignored;
  for (const std::string& word : words_of(option)) {
    for (const std::string& other : {word, word.substr(word.find('=') + 1)}) {
      if (std::filesystem::equivalent(other, path, ignored)) return true;
    }
  }
  return false;
}

}  // namespace

void check_output_paths(const OptionList& options) {
  for (const Option& output : options) {
    if (!output.is_written) continue;
    const std::string& path = *std::get<std::string*>(output.target);
    if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored)) continue;
    if (is_model_file(path))
      fail(ErrorCode::kInvalidArgument, "{} would write over the model {}", output.names, path);
    for (const Option& other : options) {
      const bool renews_plan = output.names == "--save-plan" && other.names == "--plan";
      if (&other == &output || renews_plan || !names_file(other, path)) continue;
      fail(ErrorCode::kInvalidArgument, "{} would write over {}, which is given as {}",
           output.names, path, other.names);
    }
  }
}

}  // namespace triga::cli
