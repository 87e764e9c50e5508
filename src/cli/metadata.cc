#include "cli/metadata.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "api/access.h"
#include "api/session_core.h"
#include "base/error.h"
#include "cli/console.h"

namespace triga::cli {
namespace {

template <typename Value>
void add_unless_empty(nlohmann::json& object, const char* key, const Value& value) {
  if (value != Value()) object[key] = value;
}

nlohmann::json tensors_json(const std::vector<TensorMetadata>& tensors) {
  nlohmann::json list = nlohmann::json::array();
  for (const TensorMetadata& tensor : tensors) {
    nlohmann::json& object = list.emplace_back(nlohmann::json::object());
    add_unless_empty(object, "name", tensor.name);
    add_unless_empty(object, "description", tensor.description);
    add_unless_empty(object, "mean", tensor.mean);
    add_unless_empty(object, "std", tensor.deviation);
    add_unless_empty(object, "sample_rate", tensor.sample_rate);
    add_unless_empty(object, "channels", tensor.channels);
    add_unless_empty(object, "labels", tensor.labels);
    add_unless_empty(object, "dimension_names", tensor.dimension_names);
  }
  return list;
}

std::string facts_of(const nlohmann::json& tensor) {
  std::vector<std::string> facts;
  for (const char* key : {"mean", "std"}) {
    if (!tensor.contains(key)) continue;
    facts.push_back(
        fmt::format("{} {}", key, fmt::join(tensor[key].get<std::vector<float>>(), ",")));
  }
  if (tensor.contains("sample_rate")) facts.push_back(tensor["sample_rate"].dump() + " Hz");
  if (tensor.contains("channels")) facts.push_back("channels: " + tensor["channels"].dump());
  if (tensor.contains("labels")) {
    facts.push_back(fmt::format("labels: {}, from '{}'", tensor["labels"].size(),
                                tensor["labels"][0].get<std::string>()));
  }
  return fmt::to_string(fmt::join(facts, ", "));
}

}  // namespace

Metadata metadata_for(const Session& session) {
  const api::SessionCore& core = api::Access::core(session);
  Metadata metadata;
  try {
    if (core.entry().graph() == 0) metadata = core.model().metadata().value_or(Metadata());
  } catch (const Error& error) {
    print_warning(fmt::format("{}; going on without it", error.what()));
  }
  metadata.inputs.resize(session.input_count());
  metadata.outputs.resize(session.output_count());
  return metadata;
}

nlohmann::json to_json(const Metadata& metadata) {
  nlohmann::json object = {{"inputs", tensors_json(metadata.inputs)},
                           {"outputs", tensors_json(metadata.outputs)}};
  add_unless_empty(object, "name", metadata.name);
  add_unless_empty(object, "description", metadata.description);
  add_unless_empty(object, "version", metadata.version);
  add_unless_empty(object, "author", metadata.author);
  add_unless_empty(object, "license", metadata.license);
  add_unless_empty(object, "properties", metadata.properties);
  return object;
}

void print_metadata(const nlohmann::json& metadata) {
  std::vector<std::vector<std::string>> rows;
  for (const char* key : {"name", "description", "version", "author", "license"}) {
    if (metadata.contains(key)) rows.push_back({"", key, metadata[key]});
  }
  const nlohmann::json properties = metadata.value("properties", nlohmann::json::object());
  for (const auto& entry : properties.items()) rows.push_back({"", entry.key(), entry.value()});
  for (const std::string role : {"input", "output"}) {
    for (const nlohmann::json& tensor : metadata[role + "s"]) {
      const std::string facts = facts_of(tensor);
      if (!facts.empty()) rows.push_back({"", role, tensor.value("name", "") + ": " + facts});
    }
  }
  fmt::print("\nMetadata\n");
  print_table("<<<", rows);
}

}  // namespace triga::cli
