#include "format/assembly.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <utility>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "format/bundle.h"
#include "format/connections.h"
#include "format/document.h"
#include "format/ini.h"
#include "format/package.h"
#include "format/read_tensor.h"

namespace triga::format {
namespace {

namespace fs = std::filesystem;
using Source = Assembly::Source;

/// The names of a model's inputs and outputs. Nothing if it cannot be read: whoever runs the part
/// reports why, unless a callback stands in for it.
std::optional<Connections::Model> interface_of(const std::string& path) {
  try {
    const Document document = decode(read_path(path));
    const Record* graph = document.model.child("subgraphs");
    if (!graph) return std::nullopt;
    const std::span<const Record> tensors = graph->children("tensors");
    const auto names = [&](std::string_view field) {
      std::vector<std::string> list;
      for (const int64_t index : graph->integers(field)) {
        list.emplace_back(tensors[checked_index(index, tensors.size(), "tensor")].text("name"));
      }
      return list;
    };
    return Connections::Model{path, names("inputs"), names("outputs")};
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::string label_of(const fs::path& file) {
  const std::string stem = file.stem();
  for (size_t dot = stem.rfind('.'); dot != std::string::npos; dot = stem.rfind('.', dot - 1)) {
    const size_t end = stem.find_first_not_of("0123456789", dot + 1);
    if (end != std::string::npos && end - dot > 5 && stem[end] == '_') return stem.substr(end + 1);
    if (dot == 0) break;
  }
  return {};
}

/// Reorders `listed` as the part itself has those tensors. A part that another tool has rebuilt may
/// have lost their names, and is then matched by position.
void align_names(std::vector<std::string>& listed, const std::vector<std::string>& own,
                 std::string_view role, const std::string& file) {
  if (listed.size() != own.size()) {
    fail(ErrorCode::kInvalidModel, "part {} has {} {}, but {} are listed", file, own.size(), role,
         listed.size());
  }
  if (std::is_permutation(listed.begin(), listed.end(), own.begin())) listed = own;
}

/// Parts in the order that a driver would run them: always the first whose inputs are there.
Assembly assemble(const Connections& connections, const fs::path& folder) {
  Assembly assembly{.input_names = connections.source.inputs,
                    .output_names = connections.source.outputs};
  std::map<std::string, Source> sources;
  for (int i = 0; i < std::ssize(assembly.input_names); ++i) {
    sources.try_emplace(assembly.input_names[i], Source{Assembly::kCaller, i});
  }
  const auto is_there = [&](const std::string& name) { return sources.contains(name); };

  std::vector<Connections::Model> left = connections.parts;
  for (auto next = left.begin(); next != left.end(); ++next) {
    const auto ready = std::find_if(next, left.end(), [&](const Connections::Model& part) {
      return std::all_of(part.inputs.begin(), part.inputs.end(), is_there);
    });
    if (ready == left.end()) {
      fail(ErrorCode::kInvalidModel, "part {} reads '{}', which nothing gives before it",
           next->file, *std::find_if_not(next->inputs.begin(), next->inputs.end(), is_there));
    }
    std::rotate(next, ready, ready + 1);
    const fs::path file = fs::path(next->file).lexically_normal();
    if (file.empty() || file.is_absolute() || *file.begin() == "..") {
      fail(ErrorCode::kInvalidModel, "part '{}' lies outside this file's folder", next->file);
    }
    Assembly::Part part{.path = folder / file, .label = label_of(file)};
    if (const auto own = interface_of(part.path)) {
      align_names(next->inputs, own->inputs, "inputs", next->file);
      align_names(next->outputs, own->outputs, "outputs", next->file);
    }
    for (const std::string& name : next->inputs) part.inputs.push_back(sources.at(name));
    for (int i = 0; i < std::ssize(next->outputs); ++i) {
      sources.try_emplace(next->outputs[i], Source{static_cast<int>(assembly.parts.size()), i});
    }
    part.output_names = next->outputs;
    assembly.parts.push_back(std::move(part));
  }

  if (assembly.parts.empty()) fail(ErrorCode::kInvalidModel, "it lists no parts");
  for (const std::string& name : assembly.output_names) {
    if (!is_there(name)) fail(ErrorCode::kInvalidModel, "no part gives the output '{}'", name);
    assembly.outputs.push_back(sources.at(name));
  }
  return assembly;
}

class PackageAssembler {
 public:
  PackageAssembler(const Manifest& manifest, const fs::path& folder)
      : feeds_(manifest.models.size()) {
    for (const std::string& file : manifest.models) {
      Assembly::Part part{.path = folder / file, .label = label_of(file)};
      const auto& own = interfaces_.emplace_back(interface_of(part.path));
      if (own) part.output_names = own->outputs;
      assembly_.parts.push_back(std::move(part));
    }
    for (const Manifest::Port& port : manifest.inputs) {
      feed(port, {Assembly::kCaller, static_cast<int>(assembly_.input_names.size())});
      assembly_.input_names.push_back(name_at(port, false));
    }
    for (const Manifest::Edge& edge : manifest.edges) {
      name_at(edge.from, true);
      for (const Manifest::Port& port : edge.to) feed(port, {edge.from.model, edge.from.position});
    }
    for (const Manifest::Port& port : manifest.outputs) {
      assembly_.outputs.push_back({port.model, port.position});
      assembly_.output_names.push_back(name_at(port, true));
    }
    if (manifest.outputs.empty()) fail(ErrorCode::kInvalidModel, "'pkg-outputs' is required");
  }

  Assembly finish() {
    for (size_t model = 0; model < feeds_.size(); ++model) {
      const auto& own = interfaces_[model];
      for (size_t i = 0; i < (own ? own->inputs.size() : feeds_[model].size()); ++i) {
        const auto found = feeds_[model].find(static_cast<int>(i));
        if (found == feeds_[model].end()) {
          fail(ErrorCode::kInvalidModel, "nothing feeds input {}:0:{}", model, i);
        }
        assembly_.parts[model].inputs.push_back(found->second);
      }
    }
    return std::move(assembly_);
  }

 private:
  /// Also checks the position.
  std::string name_at(const Manifest::Port& port, bool output) const {
    const auto& own = interfaces_[port.model];
    if (!own) return fmt::format("{}:0:{}", port.model, port.position);
    const std::vector<std::string>& names = output ? own->outputs : own->inputs;
    return names[checked_index(
        port.position, names.size(),
        fmt::format("model {}'s {}", port.model, output ? "output" : "input"))];
  }

  void feed(const Manifest::Port& port, Source source) {
    name_at(port, false);
    if (source.part >= port.model) {
      fail(ErrorCode::kInvalidModel, "an edge must go to a later model, not from {} to {}",
           source.part, port.model);
    }
    if (!feeds_[port.model].try_emplace(port.position, source).second) {
      fail(ErrorCode::kInvalidModel, "input {}:0:{} is fed twice", port.model, port.position);
    }
  }

  Assembly assembly_;
  std::vector<std::optional<Connections::Model>> interfaces_;
  std::vector<std::map<int, Source>> feeds_;
};

}  // namespace

std::optional<Assembly> read_assembly(const std::string& path) {
  const auto in_file = [&](const auto& body) {
    return with_context([&] { return std::string_view(path); }, body);
  };
  if (const std::string folder = unbundle(path); is_package(folder)) {
    const Manifest manifest = read_manifest(folder);
    if (manifest.models.size() == 1) return std::nullopt;
    return in_file([&] { return PackageAssembler(manifest, folder).finish(); });
  }
  const std::string extension = upper_case(fs::path(path).extension().string());
  if (extension != ".JSON" && extension != ".INI") return std::nullopt;
  const std::string text = read_text(path);
  return in_file([&] {
    return assemble(extension == ".JSON" ? connections_from_json(text) : connections_from_ini(text),
                    fs::path(path).parent_path());
  });
}

}  // namespace triga::format
