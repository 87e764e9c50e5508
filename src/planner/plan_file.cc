#include "planner/plan_file.h"

#include <algorithm>
#include <climits>
#include <filesystem>
#include <utility>

#include "base/cache.h"
#include "base/error.h"
#include "base/file.h"
#include "plan/names.h"
#include "profile/identity.h"
#include "profile/stored_json.h"

namespace triga::planner {
namespace {

using ir::name_of;
using plan::name_of;
using profile::array_at;
using profile::Json;

constexpr std::string_view kPlanFormat = "triga-plan";
constexpr int kPlanVersion = 2;

/// The value up to `last` that the entry `key` names.
template <typename Enum>
Enum enum_at(const Json& object, const char* key, Enum last) {
  const std::string name = object.at(key).get<std::string>();
  for (int value = 0; value <= static_cast<int>(last); ++value) {
    if (name_of(static_cast<Enum>(value)) == name) return static_cast<Enum>(value);
  }
  fail(ErrorCode::kInvalidArgument, "damaged: '{}' is no {}", name, key);
}

int int_at(const Json& object, const char* key, int least, int most) {
  return static_cast<int>(profile::integer_in(object.at(key), key, least, most));
}

Json write_form(plan::Form form) {
  return {{"space", form.space}, {"layout", ir::name_of(form.layout)}};
}

plan::Form read_form(const Json& form, int last_backend) {
  return {int_at(form, "space", plan::kHost, last_backend),
          enum_at(form, "layout", ir::Layout::kBlocked16)};
}

Json write_step(const plan::Step& step, const std::vector<int>& file_operators) {
  Json written;
  written["kind"] = name_of(step.kind);
  written["backend"] = step.backend;
  if (step.kind == plan::Step::Kind::kCopy) {
    written["tensor"] = step.tensor;
    written["from"] = write_form(step.from);
    written["to"] = write_form(step.to);
  } else {
    written["operators"] = file_operators;
    written["nodes"] = step.offer.ops;
    written["algorithm"] = step.offer.algorithm;
    if (step.offer.is_region) written["region"] = true;
  }
  written["first_core"] = step.first_core;
  written["cores"] = step.core_count;
  written["start_us"] = step.start_us;
  written["end_us"] = step.end_us;
  return written;
}

std::vector<int> indices_at(const Json& object, const char* key) {
  std::vector<int> indices;
  for (const Json& index : array_at(object, key)) {
    indices.push_back(static_cast<int>(profile::integer_in(index, "an operator", 0, INT_MAX)));
  }
  return indices;
}

void read_step(const Json& written, int version, SavedPlan& saved) {
  const int last_backend = static_cast<int>(saved.backends.size()) - 1;
  plan::Step step{.kind = enum_at(written, "kind", plan::Step::Kind::kControl),
                  .backend = int_at(written, "backend", plan::kHost, last_backend),
                  .first_core = int_at(written, "first_core", 0, saved.plan.threads),
                  .core_count = int_at(written, "cores", 0, saved.plan.threads),
                  .start_us = profile::time_at(written, "start_us"),
                  .end_us = profile::time_at(written, "end_us")};
  std::vector<int>& file_operators = saved.file_operators.emplace_back();
  if (step.kind == plan::Step::Kind::kCopy) {
    step.tensor = int_at(written, "tensor", 0, INT_MAX);
    step.from = read_form(written.at("from"), last_backend);
    step.to = read_form(written.at("to"), last_backend);
  } else {
    step.offer.ops = indices_at(written, version == 1 ? "operators" : "nodes");
    step.offer.algorithm = written.at("algorithm").get<std::string>();
    step.offer.is_region = written.value("region", false);
    if (version > 1) file_operators = indices_at(written, "operators");
  }
  saved.plan.steps.push_back(std::move(step));
}

Json write_graph_plan(const SavedPlan& saved) {
  Json written;
  written["subgraph"] = saved.key.subgraph;
  written["shapes"] = saved.key.shapes;
  written["graph"] = saved.fingerprint;
  written["scheduler"] = name_of(saved.scheduler);
  written["tuned"] = saved.tuned;
  written["executor"] = name_of(saved.plan.executor);
  written["threads"] = saved.plan.threads;
  written["predicted_us"] = saved.plan.predicted_us;
  written["backends"] = Json::array();
  for (const SavedPlan::Backend& backend : saved.backends) {
    written["backends"].push_back(
        {{"name", backend.name}, {"id", backend.id}, {"hardware", backend.hardware}});
  }
  Json& steps = written["steps"] = Json::array();
  for (size_t index = 0; index < saved.plan.steps.size(); ++index) {
    steps.push_back(write_step(saved.plan.steps[index], saved.file_operators[index]));
  }
  for (const plan::Layer& layer : saved.layers) {
    written["layers"].push_back(
        {{"node", layer.op}, {"precision", name_of(layer.precision)}, {"reason", layer.reason}});
  }
  return written;
}

SavedPlan read_graph_plan(const Json& written, int version) {
  SavedPlan saved{.fingerprint = written.at("graph").get<std::string>(),
                  .scheduler = enum_at(written, "scheduler", Scheduler::kShuffle),
                  .tuned = written.at("tuned").get<bool>()};
  if (version > 1) {
    saved.key = {written.at("subgraph").get<std::string>(),
                 written.at("shapes").get<std::string>()};
  }
  saved.plan.executor = enum_at(written, "executor", Executor::kParallel);
  saved.plan.threads = int_at(written, "threads", 1, SHRT_MAX);
  saved.plan.predicted_us = profile::time_at(written, "predicted_us");
  for (const Json& backend : array_at(written, "backends")) {
    saved.backends.push_back({backend.at("name").get<std::string>(),
                              backend.at("id").get<std::string>(),
                              backend.at("hardware").get<std::string>()});
  }
  for (const Json& step : array_at(written, "steps")) read_step(step, version, saved);
  if (!written.contains("layers")) return saved;
  for (const Json& layer : array_at(written, "layers")) {
    saved.layers.push_back({int_at(layer, "node", 0, INT_MAX),
                            enum_at(layer, "precision", Precision::kInt8),
                            layer.at("reason").get<std::string>()});
  }
  return saved;
}

/// A plan is as good as the profile that it came from.
std::string profile_digest(const std::string& path) {
  std::error_code unreadable;
  return std::filesystem::exists(path, unreadable) ? profile::digest(read_text(path)) : path;
}

}  // namespace

void write_plans(const std::string& path, const std::string& model,
                 std::span<const SavedPlan> plans) {
  Json file = profile::stored_header(kPlanFormat, kPlanVersion);
  file["model"] = model;
  Json& graphs = file["graphs"] = Json::array();
  for (const SavedPlan& saved : plans) graphs.push_back(write_graph_plan(saved));
  profile::write_stored(path, file);
}

std::vector<SavedPlan> read_plans(const std::string& path, const std::string& model) {
  std::vector<SavedPlan> plans;
  profile::read_stored(path, [&](const Json& file) {
    const int version = profile::check_stored_header(file, kPlanFormat, kPlanVersion);
    if (const auto made_for = file.at("model").get<std::string>(); made_for != model) {
      fail(ErrorCode::kInvalidArgument, "made for another model: its hash is {}, and this one's {}",
           made_for, model);
    }
    for (const Json& graph : array_at(file, "graphs")) {
      plans.push_back(read_graph_plan(graph, version));
      plans.back().hardware = file.at("hardware").get<std::string>();
    }
  });
  return plans;
}

std::string cached_plan_path(const std::string& model, const std::string& fingerprint,
                             const plan::Options& options) {
  const std::string cache = cache_directory();
  if (cache.empty()) return {};
  std::string key =
      fmt::format("{} {} {} {} {} {} {} {} {} {}\n", kPlanVersion, profile::release(),
                  profile::host_hardware(), model, fingerprint, name_of(options.scheduler),
                  options.seed, options.executor ? name_of(*options.executor) : "", options.threads,
                  profile_digest(options.profile));
  key += name_of(options.precision);
  for (const std::string& name : options.backends) key += name + '\n';
  for (const plan::Pin& pin : options.pins) {
    key += fmt::format("{} {}={}\n", static_cast<int>(pin.by), pin.key, pin.backend);
  }
  return fmt::format("{}/plans/{}.json", cache, profile::digest(key));
}

}  // namespace triga::planner
