#include "api/source.h"

#include <algorithm>
#include <filesystem>
#include <iterator>
#include <set>
#include <utility>

#include "api/joiner.h"
#include "api/user_operator.h"
#include "base/error.h"
#include "format/metadata.h"

namespace triga::api {
namespace {

std::string file_name_of(const format::Assembly::Part& part) {
  return std::filesystem::path(part.path).filename();
}

const CustomOperator* stand_in_for(const format::Assembly::Part& part,
                                   const ModelOptions& options) {
  auto found = options.parts.find(file_name_of(part));
  if (found == options.parts.end() && !part.label.empty()) found = options.parts.find(part.label);
  return found == options.parts.end() ? nullptr : &found->second;
}

void check_stand_ins(std::span<const format::Assembly::Part> parts, const ModelOptions& options) {
  for (const auto& entry : options.parts) {
    const auto matches = [&](const format::Assembly::Part& part) {
      return entry.first == file_name_of(part) || entry.first == part.label;
    };
    if (std::any_of(parts.begin(), parts.end(), matches)) continue;
    fail(ErrorCode::kInvalidArgument, "the model has no part with the file name or label '{}'",
         entry.first);
  }
}

/// Fills in the module, the ranges and the stand-ins. `modules` is parallel to the parts.
void join_parts(Source& source, std::vector<std::optional<ir::Module>> modules,
                const ModelOptions& options) {
  const format::Assembly& assembly = *source.assembly;
  Joiner joiner(assembly, std::move(modules));
  for (const format::Assembly::Part& part : assembly.parts) {
    const std::string name = file_name_of(part);
    const int first = joiner.operator_count();
    with_context(
        [&]() -> const auto& { return name; },
        [&] {
          const CustomOperator* user = stand_in_for(part, options);
          if (user == nullptr) return joiner.add_next_part();
          const std::string code = fmt::format("part {}: {}", source.parts.size(), name);
          source.stand_ins[code] = adapt(name, *user);
          joiner.add_stand_in_for_next_part(code);
        });
    source.parts.push_back({part.label, first, joiner.operator_count()});
  }
  source.module = std::move(joiner).finish();
}

}  // namespace

Source read_source(const std::string& path, const ModelOptions& options) {
  Source source{.assembly = format::read_assembly(path)};
  if (!source.assembly) {
    check_stand_ins({}, options);
    return read_source(format::load_file(path, options.limits));
  }
  check_stand_ins(source.assembly->parts, options);
  std::vector<std::optional<ir::Module>> modules;
  for (const format::Assembly::Part& part : source.assembly->parts) {
    SourceFile& file = source.files.emplace_back();
    std::optional<ir::Module>& module = modules.emplace_back();
    try {
      format::LoadedModel loaded = format::load_file(part.path, options.limits);
      file = {loaded.file, loaded.path, loaded.data_files};
      module = std::move(loaded.module);
    } catch (const Error&) {
      if (stand_in_for(part, options) == nullptr) throw;
    }
  }
  with_context(
      [&]() -> const auto& { return path; },
      [&] { join_parts(source, std::move(modules), options); });
  return source;
}

Source read_source(format::LoadedModel loaded) {
  return {std::move(loaded.module), {{loaded.file, loaded.path, loaded.data_files}}};
}

std::optional<Metadata> metadata_of(const Source& source) {
  return source.assembly ? std::nullopt : format::read_metadata(source.files.front().bytes);
}

ir::Module reread_module(const Source& source, const ModelOptions& options) {
  std::vector<std::optional<ir::Module>> modules;
  for (const SourceFile& file : source.files) {
    std::optional<ir::Module>& module = modules.emplace_back();
    if (!file.bytes.empty())
      module = format::load_bytes(file.bytes, options.limits, file.path).module;
  }
  if (!source.assembly) return std::move(*modules.front());
  Source again{.assembly = source.assembly};
  join_parts(again, std::move(modules), options);
  return std::move(again.module);
}

void keep_only_part(ir::Module& module, std::span<const PartRange> parts, int part) {
  ir::Graph& graph = module.graphs.front();
  const PartRange& range = parts[part];
  const bool is_last = part + 1 == parts.size();
  std::set<ir::TensorId> read_later(graph.outputs.begin(), graph.outputs.end());
  std::set<ir::TensorId> read_here = is_last ? read_later : std::set<ir::TensorId>();
  std::set<ir::TensorId> made_here;
  std::vector<ir::Op> kept;
  for (ir::Op& op : graph.ops) {
    if (op.origins.front() >= range.last) {
      read_later.insert(op.inputs.begin(), op.inputs.end());
    } else if (op.origins.front() >= range.first) {
      read_here.insert(op.inputs.begin(), op.inputs.end());
      made_here.insert(op.outputs.begin(), op.outputs.end());
      kept.push_back(std::move(op));
    }
  }
  graph.ops = std::move(kept);
  graph.inputs.clear();
  for (const ir::TensorId id : read_here) {
    if (id == ir::kNoTensor || made_here.contains(id)) continue;
    if (!graph.tensors[id].is_constant() && !graph.tensors[id].is_variable)
      graph.inputs.push_back(id);
  }
  if (is_last) return;
  graph.outputs.clear();
  std::set_intersection(made_here.begin(), made_here.end(), read_later.begin(), read_later.end(),
                        std::back_inserter(graph.outputs));
}

}  // namespace triga::api
