#include "cli/parser.h"

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <charconv>
#include <optional>

#include "cli/output_paths.h"
#include "triga/system.h"

namespace triga::cli {
namespace {

/// Decimal only: the parser's own conversion would read 010 as eight.
template <typename Number>
Number parse_number(const Option& option, const std::string& text) {
  Number value{};
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  if (error != std::errc() || stop != end || !(value >= option.least && value <= option.most)) {
    throw CLI::ValidationError(
        option.names, fmt::format("expected {} from {} to {}, got '{}'",
                                  std::is_integral_v<Number> ? "a whole number" : "a number",
                                  option.least, option.most, text));
  }
  return value;
}

std::string parse_choice(const Option& option, const std::string& text) {
  if (option.choices.empty()) return text;
  for (const std::string& choice : option.choices) {
    if (CLI::detail::to_lower(choice) == CLI::detail::to_lower(text)) return choice;
  }
  throw CLI::ValidationError(
      option.names,
      fmt::format("expected one of {}, got '{}'", CLI::detail::join(option.choices, ", "), text));
}

void store(const Option& option, const CLI::results_t& words) {
  if (auto* const* list = std::get_if<std::vector<std::string>*>(&option.target)) {
    for (const std::string& word : words) (*list)->push_back(parse_choice(option, word));
  } else if (auto* const* text = std::get_if<std::string*>(&option.target)) {
    **text = parse_choice(option, words.back());
  } else if (auto* const* integer = std::get_if<int64_t*>(&option.target)) {
    **integer = parse_number<int64_t>(option, words.back());
  } else {
    *std::get<double*>(option.target) = parse_number<double>(option, words.back());
  }
}

void declare(CLI::App& app, const Option& option) {
  if (bool* const* flag = std::get_if<bool*>(&option.target)) {
    app.add_flag_callback(
           option.names, [set = *flag] { *set = true; }, option.help)
        ->group(option.group);
    return;
  }
  const auto callback = [option](const CLI::results_t& words) {
    store(option, words);
    return true;
  };
  const bool repeats = std::holds_alternative<std::vector<std::string>*>(option.target);
  app.add_option(option.names, callback, option.help)
      ->type_name(option.choices.empty() ? option.placeholder
                                         : CLI::detail::join(option.choices, "|"))
      ->multi_option_policy(repeats ? CLI::MultiOptionPolicy::TakeAll
                                    : CLI::MultiOptionPolicy::TakeLast)
      ->required(option.required)
      ->group(option.group);
}

std::unique_ptr<Command> declare(CLI::App& app, const CommandEntry& entry) {
  std::unique_ptr<Command> command = entry.make();
  for (const Option& option : command->options()) declare(app, option);
  return command;
}

/// The status to end with, unless a command is to run.
std::optional<ExitStatus> parse(CLI::App& app, int argc, const char* const* argv) {
  try {
    app.parse(argc, argv);
    return std::nullopt;
  } catch (const CLI::Success& request) {
    app.exit(request);
    return kSuccess;
  } catch (const CLI::ParseError& error) {
    std::string program = app.get_name();
    for (const CLI::App* chosen : app.get_subcommands()) program += " " + chosen->get_name();
    throw UsageError(fmt::format("{} (see '{} --help')", error.what(), program));
  }
}

}  // namespace

ExitStatus dispatch(std::span<const CommandEntry> entries, int argc, const char* const* argv) {
  CLI::App app("Runs neural networks on all the processors of a device.", "triga");
  app.set_version_flag("--version", fmt::format("triga {}", version()));
  app.require_subcommand(0, 1);
  app.get_formatter()->column_width(32);
  std::vector<std::unique_ptr<Command>> commands;
  for (const CommandEntry& entry : entries) {
    commands.push_back(declare(*app.add_subcommand(entry.name, entry.summary), entry));
  }
  const auto is_first = [&](const CommandEntry& entry) {
    return std::string_view(argv[1]) == entry.name;
  };
  if (argc > 1 && argv[1][0] != '-' && std::ranges::none_of(entries, is_first)) {
    throw UsageError(fmt::format("there is no command '{}' (see 'triga --help')", argv[1]));
  }
  if (const auto status = parse(app, argc, argv)) return *status;
  for (size_t i = 0; i < entries.size(); ++i) {
    if (!app.got_subcommand(entries[i].name)) continue;
    check_output_paths(commands[i]->options());
    return commands[i]->run();
  }
  fmt::print(stderr, "{}", app.help());
  return kWrongUsage;
}

ExitStatus dispatch(const CommandEntry& entry, int argc, const char* const* argv) {
  CLI::App app(entry.summary, entry.name);
  app.set_version_flag("--version", fmt::format("triga {}", version()));
  const std::unique_ptr<Command> command = declare(app, entry);
  if (const auto status = parse(app, argc, argv)) return *status;
  return command->run();
}

}  // namespace triga::cli
