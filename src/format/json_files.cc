// The JSON files round a model: a package's MANIFEST, and .conn.json.
#include <algorithm>
#include <cctype>
#include <cstdio>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/file.h"
#include "format/bundle.h"
#include "format/connections.h"
#include "format/package.h"

namespace triga::format {
namespace {

using Json = nlohmann::ordered_json;
using Names = std::vector<std::string>;

/// ONE's reader allows a comma before a closing bracket, and ours does not.
std::string without_trailing_commas(std::string text) {
  size_t comma = std::string::npos;
  const auto skip_past = [&](size_t& at, std::string_view end) {
    at = std::min(text.find(end, at + 2), text.size()) + end.size() - 1;
  };
  for (size_t at = 0; at < text.size(); ++at) {
    const char character = text[at];
    if (text.compare(at, 2, "//") == 0) {
      skip_past(at, "\n");
    } else if (text.compare(at, 2, "/*") == 0) {
      skip_past(at, "*/");
    } else if (std::isspace(static_cast<unsigned char>(character)) == 0) {
      if (comma != std::string::npos && (character == ']' || character == '}')) text[comma] = ' ';
      comma = character == ',' ? at : std::string::npos;
      if (character != '"') continue;
      for (++at; at < text.size() && text[at] != '"'; ++at) at += text[at] == '\\' ? 1 : 0;
    }
  }
  return text;
}

/// Gives the JSON library's complaints the type of ours.
template <typename Read>
auto read_json(std::string_view text, const Read& read) {
  try {
    return read(Json::parse(without_trailing_commas(std::string(text)), nullptr, true,
                            /*ignore_comments=*/true));
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();
    fail(ErrorCode::kInvalidModel, "{}", what.substr(what.find("] ") + 2));
  }
}

/// By reference: a copy of deeply nested input would recurse.
const Json& member_or_none(const Json& object, const char* key) {
  static const Json none = Json::array();
  return object.contains(key) && !object.at(key).is_null() ? object.at(key) : none;
}

Connections::Model connected_model(const Json& json) {
  return {json.at("file").get<std::string>(), json.at("inputs").get<Names>(),
          json.at("outputs").get<Names>()};
}

std::string json_string(const std::string& text) {
  return Json(text).dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string model_members(const Connections::Model& model, std::string_view indent) {
  const auto list = [](const Names& names) {
    std::string text;
    for (const std::string& name : names) text += (text.empty() ? "" : ", ") + json_string(name);
    return text;
  };
  return fmt::format("{0}\"file\" : {1},\n{0}\"inputs\" : [ {2} ],\n{0}\"outputs\" : [ {3} ]\n",
                     indent, json_string(model.file), list(model.inputs), list(model.outputs));
}

Manifest::Port port_of(const Json& json, size_t models) {
  const std::string text = json.get<std::string>();
  unsigned model = 0, subgraph = 0, position = 0;
  char rest = 0;
  if (std::sscanf(text.c_str(), "%8u :%8u :%8u %c", &model, &subgraph, &position, &rest) != 3 ||
      model >= models || static_cast<int>(position) < 0) {
    fail(ErrorCode::kInvalidModel, "'{}' is not model:subgraph:position for one of {} models", text,
         models);
  }
  if (subgraph != 0) fail(ErrorCode::kUnsupported, "'{}' must name subgraph 0", text);
  return {static_cast<int>(model), static_cast<int>(position)};
}

std::vector<Manifest::Port> ports_of(const Json& list, size_t models) {
  std::vector<Manifest::Port> ports;
  for (const Json& item : list) ports.push_back(port_of(item, models));
  return ports;
}

Manifest manifest_of(const Json& json) {
  Manifest manifest{.models = json.at("models").get<Names>(),
                    .types = member_or_none(json, "model-types").get<Names>()};
  // ONE's packager writes an empty name where there is no configuration.
  for (const Json& config : member_or_none(json, "configs")) {
    if (!config.is_null() && config != "") manifest.configs.push_back(config.get<std::string>());
  }
  const size_t models = manifest.models.size();
  if (models == 0) fail(ErrorCode::kInvalidModel, "'models' is empty");
  manifest.inputs = ports_of(member_or_none(json, "pkg-inputs"), models);
  manifest.outputs = ports_of(member_or_none(json, "pkg-outputs"), models);
  for (const Json& edge : member_or_none(json, "model-connect")) {
    manifest.edges.push_back({port_of(edge.at("from"), models), ports_of(edge.at("to"), models)});
  }
  return manifest;
}

void check_inside(const std::filesystem::path& folder, const std::filesystem::path& file) {
  std::error_code error;
  const std::filesystem::path relative = std::filesystem::relative(folder / file, folder, error);
  if (error || relative.empty() || *relative.begin() == ".." ||
      file.native().find('\0') != std::string::npos) {
    fail(ErrorCode::kInvalidModel, "'{}' lies outside the package", file.string());
  }
}

}  // namespace

Connections connections_from_json(std::string_view text) {
  return read_json(text, [](const Json& json) {
    Connections connections{connected_model(json.at("source"))};
    for (const Json& part : json.at("parts")) connections.parts.push_back(connected_model(part));
    return connections;
  });
}

std::string to_json(const Connections& connections) {
  std::string parts;
  for (const Connections::Model& part : connections.parts) {
    parts += fmt::format("    {{\n{}    }}{}\n", model_members(part, "      "),
                         &part == &connections.parts.back() ? "" : ",");
  }
  return fmt::format("{{\n  \"source\" : {{\n{}  }},\n  \"parts\" : [\n{}  ]\n}}\n",
                     model_members(connections.source, "    "), parts);
}

Manifest read_manifest(const std::string& folder) {
  const std::filesystem::path metadata = "metadata";
  const std::string path = std::filesystem::path(folder) / kManifestPath;
  if (!path_exists(path)) {
    fail(ErrorCode::kInvalidModel, "{}: not a model: a folder needs metadata/MANIFEST", folder);
  }
  const std::string text = text_of(read_path(path));
  return with_context([&] { return std::string_view(path); },
                      [&] {
                        Manifest manifest = read_json(text, manifest_of);
                        for (const std::string& file : manifest.models) check_inside(folder, file);
                        for (const std::string& file : manifest.configs) {
                          check_inside(folder, metadata / file);
                        }
                        return manifest;
                      });
}

std::string to_json(const Manifest& manifest) {
  const auto triples = [](const std::vector<Manifest::Port>& ports) {
    Names texts;
    for (const Manifest::Port& port : ports) {
      texts.push_back(fmt::format("{}:0:{}", port.model, port.position));
    }
    return texts;
  };
  Json json = {{"major-version", "1"},
               {"minor-version", "3"},
               {"patch-version", "0"},
               {"configs", manifest.configs},
               {"models", manifest.models},
               {"model-types", manifest.types},
               {"pkg-inputs", triples(manifest.inputs)},
               {"pkg-outputs", triples(manifest.outputs)},
               {"model-connect", Json::array()}};
  for (const Manifest::Edge& edge : manifest.edges) {
    json["model-connect"].push_back({{"from", triples({edge.from})[0]}, {"to", triples(edge.to)}});
  }
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

bool is_package(const std::string& path) {
  std::error_code ignored;
  const std::filesystem::file_status status = std::filesystem::status(path, ignored);
  if (std::filesystem::exists(status)) return std::filesystem::is_directory(status);
  return path_exists(std::filesystem::path(path) / kManifestPath);
}

std::string single_model_path(const std::string& given) {
  std::string path = unbundle(given);
  if (!is_package(path)) return path;
  const Manifest manifest = read_manifest(path);
  if (manifest.models.size() != 1) {
    fail(ErrorCode::kInvalidArgument, "{}: the package holds {} models, where one is needed", path,
         manifest.models.size());
  }
  return std::filesystem::path(path) / manifest.models[0];
}

}  // namespace triga::format
