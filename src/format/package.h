#pragma once

#include <string>
#include <vector>

namespace triga::format {

inline constexpr const char* kManifestPath = "metadata/MANIFEST";

/// The manifest of an nnpackage.
struct Manifest {
  /// An input or output of a model's first subgraph, by its place in that list.
  struct Port {
    int model = 0;
    int position = 0;
  };
  struct Edge {
    Port from;
    std::vector<Port> to;
  };

  /// Relative to the package's folder.
  std::vector<std::string> models;
  std::vector<std::string> types;
  /// Relative to its metadata folder.
  std::vector<std::string> configs;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Edge> edges;
};

/// Throws if a model or configuration lies outside `folder`, by its name or through a link.
Manifest read_manifest(const std::string& folder);

std::string to_json(const Manifest& manifest);

/// Whether `path` is a folder, or leads to a package in a bundle.
bool is_package(const std::string& path);

/// The model of a package or bundle that has only one, and otherwise `given` itself.
std::string single_model_path(const std::string& given);

}  // namespace triga::format
