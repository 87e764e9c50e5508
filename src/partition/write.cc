#include <algorithm>
#include <map>

#include "base/error.h"
#include "format/connections.h"
#include "format/onnx/excerpt.h"
#include "format/package.h"
#include "partition/parts.h"
#include "partition/staging.h"

namespace triga::partition {
namespace {

format::Connections connections_of(const ir::Graph& graph, const std::vector<Part>& parts,
                                   const std::string& source_name) {
  const auto names = [&](const std::vector<ir::TensorId>& ids) {
    std::vector<std::string> list;
    list.reserve(ids.size());
    for (const ir::TensorId id : ids) list.push_back(graph.tensors[id].name);
    return list;
  };
  format::Connections connections{{source_name, names(graph.inputs), names(graph.outputs)}};
  for (const Part& part : parts) {
    connections.parts.push_back(
        {part.file, names(part.excerpt.inputs), names(part.excerpt.outputs)});
  }
  return connections;
}

format::Manifest manifest_for(const Source& source, const std::vector<Part>& parts) {
  using Port = format::Manifest::Port;
  format::Manifest manifest;
  std::map<ir::TensorId, Port> entries;
  std::map<ir::TensorId, format::Manifest::Edge> edges;
  for (int model = 0; model < std::ssize(parts); ++model) {
    const format::Excerpt& excerpt = parts[model].excerpt;
    manifest.models.push_back(parts[model].file);
    manifest.types.emplace_back(name_of(source.dialect()));
    for (int position = 0; position < std::ssize(excerpt.inputs); ++position) {
      const auto edge = edges.find(excerpt.inputs[position]);
      if (edge != edges.end()) edge->second.to.push_back({model, position});
      entries.try_emplace(excerpt.inputs[position], Port{model, position});
    }
    for (int position = 0; position < std::ssize(excerpt.outputs); ++position) {
      edges[excerpt.outputs[position]].from = {model, position};
    }
  }
  for (const ir::TensorId id : source.graph().inputs) manifest.inputs.push_back(entries.at(id));
  for (const ir::TensorId id : source.graph().outputs)
    manifest.outputs.push_back(edges.at(id).from);
  for (const auto& [id, edge] : edges) {
    if (!edge.to.empty()) manifest.edges.push_back(edge);
  }
  return manifest;
}

bool is_package_of_any(const std::string& folder, const std::vector<Part>& parts) {
  try {
    const std::vector<std::string> old = format::read_manifest(folder).models;
    return std::any_of(parts.begin(), parts.end(), [&](const Part& part) {
      return std::find(old.begin(), old.end(), part.file) != old.end();
    });
  } catch (const Error&) {
    return false;
  }
}

uint64_t weight_bytes_of(const format::Record& model) {
  const std::span<const format::Record> buffers = model.children("buffers");
  uint64_t bytes = 0;
  for (const format::Record& buffer : buffers) bytes += buffer.bytes("data").size();
  for (const format::Record& entry : model.children("metadata")) {
    bytes -= std::min<uint64_t>(bytes, buffers[entry.integer("buffer")].bytes("data").size());
  }
  return bytes;
}

/// With the bytes of its weights.
std::pair<std::string, uint64_t> file_of(const Source& source, const format::Excerpt& excerpt) {
  if (source.document) {
    const format::Record model = format::copy_excerpt(*source.document, excerpt);
    return {encode(model, source.dialect()), weight_bytes_of(model)};
  }
  auto [file, weight_bytes] =
      format::onnx::write_excerpt(source.onnx_file, source.graph(), excerpt.name, excerpt.operators,
                                  excerpt.inputs, excerpt.outputs);
  return {std::move(file), weight_bytes};
}

}  // namespace

WrittenParts write_parts(const Source& source, const std::vector<Part>& parts, Packaging packaging,
                         const std::string& folder) {
  WrittenParts written;
  Staging staging(folder);
  for (const Part& part : parts) {
    const auto [file, weight_bytes] = with_context([&] { return std::string_view(part.file); },
                                                   [&] { return file_of(source, part.excerpt); });
    written.weight_bytes.push_back(weight_bytes);
    staging.add(part.file, file);
  }
  const format::Connections connections = connections_of(source.graph(), parts, source.file);
  const std::string stem = std::filesystem::path(source.file).stem();
  staging.withdraw(stem + ".conn.json");
  staging.withdraw(stem + ".conn.ini");
  if (is_package_of_any(folder, parts)) staging.withdraw(format::kManifestPath);
  staging.add(stem + ".conn.json", to_json(connections));
  staging.add(stem + ".conn.ini", to_ini(connections));
  if (packaging == Packaging::kPackage) {
    staging.add(format::kManifestPath, to_json(manifest_for(source, parts)));
  }
  written.files = staging.commit();
  return written;
}

}  // namespace triga::partition
