#include "cli/workload_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <climits>
#include <filesystem>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "profile/stored_json.h"

namespace triga::cli {
namespace {

void expect_form(bool holds, std::string_view form, const profile::Json& value) {
  if (holds) return;
  fail(ErrorCode::kInvalidArgument, "it must be {}, not {}", form,
       value.is_primitive() ? value.dump() : value.type_name());
}

std::string text_in(const profile::Json& value) {
  expect_form(value.is_string(), "a string", value);
  return value.get<std::string>();
}

double positive_number_in(const profile::Json& value) {
  expect_form(value.is_number() && value >= 1e-3 && value <= 1e6, "a number from 0.001 to 1e6",
              value);
  return value.get<double>();
}

std::map<std::string, Dims> shapes_in(const profile::Json& value) {
  expect_form(value.is_object(), "an object", value);
  std::map<std::string, Dims> shapes;
  for (const auto& entry : value.items()) {
    Dims& shape = shapes[entry.key()];
    for (const profile::Json& dim : profile::array_at(value, entry.key()))
      shape.push_back(profile::integer_in(dim, "a dimension", 0, INT_MAX));
  }
  return shapes;
}

void read_key(WorkloadModel& model, const std::string& key, const profile::Json& value) {
  if (key == "model") {
    model.path = text_in(value);
  } else if (key == "name") {
    model.name = text_in(value);
    expect_form(model.name.find('/') == std::string::npos && printable(model.name) == model.name,
                "fit for a file's name", value);
  } else if (key == "signature") {
    model.signature = text_in(value);
  } else if (key == "shapes") {
    model.shapes = shapes_in(value);
  } else if (key == "rate_hz") {
    model.period_ms = 1000 / positive_number_in(value);
  } else if (key == "deadline_ms") {
    model.deadline_ms = positive_number_in(value);
  } else if (key == "priority") {
    model.priority = static_cast<int>(profile::integer_in(value, "it", INT_MIN, INT_MAX));
  } else {
    fail(ErrorCode::kInvalidArgument,
         "there is no such key; there are model, name, rate_hz, deadline_ms, priority, signature "
         "and shapes");
  }
}

WorkloadModel read_workload_model(const profile::Json& json, const std::filesystem::path& folder) {
  expect_form(json.is_object(), "an object", json);
  WorkloadModel model;
  for (const auto& entry : json.items()) {
    with_context([&] { return fmt::format("'{}'", entry.key()); },
                 [&] { read_key(model, entry.key(), entry.value()); });
  }
  if (model.path.empty()) fail(ErrorCode::kInvalidArgument, "'model' is required");
  if (model.name.empty()) model.name = std::filesystem::path(model.path).stem();
  if (!model.deadline_ms) model.deadline_ms = model.period_ms;
  model.path = folder / model.path;
  return model;
}

}  // namespace

std::vector<WorkloadModel> read_workload(const std::string& path) {
  std::vector<WorkloadModel> models;
  profile::read_stored(path, [&](const profile::Json& file) {
    std::set<std::string> names;
    for (const profile::Json& entry : profile::array_at(file, "models")) {
      with_context(
          [index = models.size()] { return fmt::format("models[{}]", index); },
          [&] {
            models.push_back(read_workload_model(entry, std::filesystem::path(path).parent_path()));
            if (names.insert(models.back().name).second) return;
            fail(ErrorCode::kInvalidArgument, "'name': another model is called '{}'",
                 models.back().name);
          });
    }
    if (models.empty()) fail(ErrorCode::kInvalidArgument, "'models' is empty");
    for (const auto& entry : file.items()) {
      if (entry.key() != "models")
        fail(ErrorCode::kInvalidArgument, "'{}': there is no such key", entry.key());
    }
  });
  return models;
}

}  // namespace triga::cli
