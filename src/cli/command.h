#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <variant>
#include <vector>

// What a command is. Commands describe their options as plain data, so that parser.cc alone pays
// for compiling the argument parser.
namespace triga::cli {

enum ExitStatus {
  kSuccess = 0,
  kFailure = 1,  ///< A refused input, a failed check or no memory.
  kWrongUsage = 2,
};

/// A command line that parses and still makes no sense. Ends the program with kWrongUsage.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Option {
  /// "-o,--output", or a bare "MODEL" for a positional argument.
  std::string names;
  /// What stands for the value in the help: "FILE". Empty for flags and positional arguments.
  std::string placeholder;
  /// Receives the value, and keeps its own if the option is absent. A bool makes a flag, and a
  /// vector an option that may be repeated.
  std::variant<bool*, int64_t*, double*, std::string*, std::vector<std::string>*> target;
  std::string help;

  bool required = false;
  /// If not empty, the only values allowed, in any letter case.
  std::vector<std::string> choices = {};
  /// Bounds on a number, inclusive.
  double least = 0;
  double most = std::numeric_limits<int>::max();
  /// The heading that the help lists it under.
  std::string group = "Options";
  bool is_written = false;
};

/// An option whose value is a file that the command may write.
inline Option output_option(std::string names, std::string* path, std::string help) {
  return {.names = std::move(names),
          .placeholder = "FILE",
          .target = path,
          .help = std::move(help),
          .is_written = true};
}

using OptionList = std::vector<Option>;

class Command {
 public:
  virtual ~Command() = default;

  /// The targets point into this object.
  virtual OptionList options() = 0;
  /// Called once the targets are filled. An Error that leaves it is printed, and gives kFailure.
  virtual ExitStatus run() = 0;
};

struct CommandEntry {
  const char* name;
  const char* summary;
  std::unique_ptr<Command> (*make)();
};

}  // namespace triga::cli
