#include "nnfw/settings.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <optional>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "format/ini.h"
#include "nnfw/operation_classes.h"
#include "triga/system.h"

namespace triga::nnfw {
namespace {

constexpr const char* kKeys[] = {"BACKENDS",       "EXECUTOR",          "INTERNAL_OUTPUT_ALLOC",
                                 "NUM_THREADS",    "OP_BACKEND_ALLOPS", "OP_BACKEND_MAP",
                                 "PROFILING_MODE", "TRACING_MODE",      "USE_SCHEDULER",
                                 "WORKSPACE_DIR"};

std::string key_of(const OperationClass& operations) {
  return "OP_BACKEND_" + std::string(operations.name);
}

/// The pieces between any of `separators`, trimmed, but for empty ones.
std::vector<std::string_view> pieces_of(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> pieces;
  for (size_t start = 0, end = 0; start < text.size(); start = end + 1) {
    end = std::min(text.find_first_of(separators, start), text.size());
    const std::string_view piece = format::trimmed(text.substr(start, end - start));
    if (!piece.empty()) pieces.push_back(piece);
  }
  return pieces;
}

/// What stands before and after the first '='.
std::optional<std::pair<std::string, std::string>> assignment_of(std::string_view text) {
  const size_t equals = text.find('=');
  if (equals == std::string_view::npos) return std::nullopt;
  return std::pair(std::string(format::trimmed(text.substr(0, equals))),
                   std::string(format::trimmed(text.substr(equals + 1))));
}

/// Triga's name for one of ONE's backends, or for one of its own; nothing if it is not there.
std::optional<std::string> backend_for(std::string_view one_id) {
  const std::string upper = upper_case(one_id);
  const auto is_among = [&](std::string_view ids) {
    const std::vector<std::string_view> all = pieces_of(ids, " ");
    return std::find(all.begin(), all.end(), upper) != all.end();
  };
  if (is_among("CPU ACL_NEON RUY XNNPACK GGML BCQ")) return "cpu";
  if (is_among("TRIX TRAIN BUILTIN CONTROLFLOW")) return std::nullopt;
  const std::string id(is_among("ACL_CL GPU_CL") ? "opencl" : one_id);
  if (id.find('/') != std::string::npos) return id;
  static const std::vector<BackendInfo> kFound = list_backends();
  const bool found = std::any_of(kFound.begin(), kFound.end(), [&](const BackendInfo& backend) {
    return backend.available && backend.id == id.substr(0, id.find(':'));
  });
  return found ? std::optional(id) : std::nullopt;
}

/// As in ONE, one that is not there is passed over.
std::vector<std::string> backends_for(std::string_view list) {
  std::vector<std::string> backends;
  for (const std::string_view one_id : pieces_of(list, ";")) {
    const std::optional<std::string> id = backend_for(one_id);
    if (id && std::find(backends.begin(), backends.end(), *id) == backends.end())
      backends.push_back(*id);
  }
  if (backends.empty()) fail(ErrorCode::kUnsupported, "none of the backends '{}' is there", list);
  return backends;
}

std::optional<Executor> executor_for(const std::string& name) {
  if (name.empty()) return std::nullopt;
  const std::string upper = upper_case(name);
  if (upper == "LINEAR") return Executor::kLinear;
  if (upper == "DATAFLOW") return Executor::kDataflow;
  if (upper == "PARALLEL") return Executor::kParallel;
  fail(ErrorCode::kInvalidArgument, "EXECUTOR is '{}', and must be Linear, Dataflow or Parallel",
       name);
}

int threads_for(const std::string& text) {
  int threads = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), threads);
  if (error != std::errc() || end != text.data() + text.size()) {
    fail(ErrorCode::kInvalidArgument, "NUM_THREADS is '{}', and must be a whole number", text);
  }
  return std::max(threads, 0);
}

/// As in ONE, a pin to a backend that is not among the candidates has no effect.
void add_pin(SessionOptions& options, Pin::By by, std::string_view key, std::string_view one_id) {
  const std::optional<std::string> id = one_id.empty() ? std::nullopt : backend_for(one_id);
  if (!id ||
      std::find(options.backends.begin(), options.backends.end(), *id) == options.backends.end())
    return;
  options.pins.push_back({by, std::string(key), *id});
}

}  // namespace

Settings::Settings() {
  const auto read = [&](const std::string& key) {
    if (const char* value = std::getenv(key.c_str())) values_[key] = value;
  };
  for (const char* key : kKeys) read(key);
  for (const OperationClass& operations : kOperationClasses) read(key_of(operations));
}

void Settings::add_defaults(std::string_view config_text) {
  const std::vector<std::string_view> lines = pieces_of(config_text, "\r\n");
  // Backwards, since the last of two lines wins.
  for (auto line = lines.rbegin(); line != lines.rend(); ++line) {
    const auto assignment = assignment_of(line->substr(0, line->find('#')));
    if (assignment && text(assignment->first).empty()) set(assignment->first, assignment->second);
  }
}

std::string Settings::text(const std::string& key, std::string_view absent) const {
  const auto found = values_.find(key);
  return found == values_.end() || found->second.empty() ? std::string(absent) : found->second;
}

bool Settings::flag(const std::string& key) const {
  const std::string value = text(key, "0");
  return value != "0" && value != "OFF" && value != "FALSE" && value != "N" && value != "NO";
}

SessionOptions Settings::session_options() const {
  SessionOptions options;
  const std::string first = text("OP_BACKEND_ALLOPS");
  options.backends = backends_for((first.empty() ? "" : first + ';') + text("BACKENDS", "cpu"));
  const bool by_cost =
      flag("USE_SCHEDULER") || flag("PROFILING_MODE") || options.backends.size() == 1;
  options.scheduler = by_cost ? Scheduler::kSearch : Scheduler::kPriority;
  options.executor = executor_for(text("EXECUTOR"));
  options.threads = threads_for(text("NUM_THREADS", "-1"));

  const std::string map = text("OP_BACKEND_MAP");
  for (const std::string_view entry : pieces_of(map, ";")) {
    const auto assignment = assignment_of(entry);
    if (!assignment)
      fail(ErrorCode::kInvalidArgument, "'{}' in OP_BACKEND_MAP is not INDEX=BACKEND", entry);
    add_pin(options, Pin::By::kIndex, assignment->first, assignment->second);
  }
  for (const OperationClass& operations : kOperationClasses) {
    for (const std::string_view type : pieces_of(operations.types, " ")) {
      add_pin(options, Pin::By::kType, type, text(key_of(operations)));
    }
  }
  // With one candidate a pin can only fail, where "reference" has to step in.
  if (options.backends.size() == 1) options.pins.clear();
  return options;
}

}  // namespace triga::nnfw
