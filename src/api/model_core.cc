#include "api/model_core.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <mutex>
#include <set>
#include <utility>

#include "api/tensor_info.h"
#include "api/user_operator.h"
#include "backend/registry/registry.h"
#include "base/error.h"
#include "base/mapped_file.h"
#include "passes/reassociate.h"
#include "passes/strides.h"
#include "planner/planner.h"

namespace triga::api {
namespace {

std::vector<TensorInfo> describe_ports(const ir::Graph& graph, const std::vector<ir::TensorId>& ids,
                                       const std::vector<ir::Signature::Port>& ports) {
  // A tensor that is listed twice takes its signature names in turn.
  std::multimap<ir::TensorId, std::string_view> names;
  for (const ir::Signature::Port& port : ports) names.emplace(port.tensor, port.name);
  std::vector<TensorInfo> infos;
  for (const ir::TensorId id : ids) {
    infos.push_back(info_of(graph, id));
    if (const auto name = names.lower_bound(id); name != names.end() && name->first == id) {
      infos.back().signature_name = name->second;
      names.erase(name);
    }
  }
  for (TensorInfo& info : infos) {
    while (auto spare = names.extract(info.index)) info.aliases.emplace_back(spare.mapped());
  }
  return infos;
}

std::vector<EntryPoint> describe_entry_points(const ir::Module& module) {
  std::vector<EntryPoint> entries;
  const auto add = [&](const ir::Signature& signature) {
    const ir::Graph& graph = module.graphs[signature.graph];
    entries.push_back({signature.key, signature.graph,
                       describe_ports(graph, graph.inputs, signature.inputs),
                       describe_ports(graph, graph.outputs, signature.outputs)});
  };
  for (const ir::Signature& signature : module.signatures) add(signature);
  if (std::none_of(entries.begin(), entries.end(),
                   [](const EntryPoint& entry) { return entry.graph == 0; })) {
    add({});
  }
  return entries;
}

void output_all_tensors(ir::Graph& graph) {
  std::set<ir::TensorId> added;
  for (const ir::Op& op : graph.ops) {
    added.insert(op.outputs.begin(), op.outputs.end());
    for (size_t i = 0; i < op.inputs.size(); ++i) {
      if (op.has_input(i) && graph.input(op, i).is_constant()) added.insert(op.inputs[i]);
    }
  }
  for (const ir::TensorId id : graph.outputs) added.erase(id);
  std::copy_if(added.begin(), added.end(), std::back_inserter(graph.outputs), [&](ir::TensorId id) {
    const DataType type = graph.tensors[id].type;
    return type != DataType::kOpaque && type != DataType::kResource && bits_of(type) >= 8;
  });
}

void for_each_mapping(const Source& source, void (*visit)(const Bytes&)) {
  for (const SourceFile& file : source.files) {
    visit(file.bytes);
    for (const Bytes& data : file.data_files) visit(data);
  }
}

}  // namespace

ModelCore::ModelCore(Source source, ModelOptions options, std::optional<int> part)
    : options_(std::move(options)), source_(std::move(source)), part_(part) {
  if (part_) {
    keep_only_part(source_.module, source_.parts, *part_);
  } else if (options_.output_all_tensors) {
    output_all_tensors(source_.module.graphs.front());
  }
  entry_points_ = describe_entry_points(source_.module);
  source_.module = prepared(std::move(source_.module), Rounding::kFast);
}

std::vector<std::shared_ptr<const ModelCore>> ModelCore::split() const {
  Source whole = source_;
  whole.module = unprepared_module();
  std::vector<std::shared_ptr<const ModelCore>> models;
  for (int part = 0; part < source_.parts.size(); ++part) {
    models.push_back(std::make_shared<const ModelCore>(whole, options_, part));
  }
  return models;
}

ir::Module ModelCore::prepared(ir::Module module, Rounding rounding) const {
  passes::CustomOps custom_ops = source_.stand_ins;
  for (const auto& [code, user] : options_.custom_operators) custom_ops[code] = adapt(code, user);
  passes::prepare(module, custom_ops, options_.limits);
  if (rounding == Rounding::kFast) {
    passes::reassociate(module);
    passes::hoist_strides(module);
  }
  return module;
}

const EntryPoint& ModelCore::entry_point(std::string_view key) const {
  std::vector<std::string> keys;
  for (const EntryPoint& entry : entry_points_) {
    if (key.empty() ? entry.graph == 0 : entry.key == key) return entry;
    if (!entry.key.empty()) keys.push_back(fmt::format("'{}'", entry.key));
  }
  fail(ErrorCode::kInvalidArgument, "the model has no signature '{}'; it has {}", key,
       keys.empty() ? "none" : fmt::to_string(fmt::join(keys, ", ")));
}

const ir::Module& ModelCore::module(Rounding rounding) const {
  if (rounding == Rounding::kFast) return source_.module;
  const std::lock_guard lock(mutex_);
  if (!exact_module_) {
    ir::Module module = unprepared_module();
    if (part_) keep_only_part(module, source_.parts, *part_);
    exact_module_ = prepared(std::move(module), rounding);
  }
  return *exact_module_;
}

ir::Module ModelCore::unprepared_module() const {
  check_files();
  ir::Module module = reread_module(source_, options_);
  if (options_.output_all_tensors) output_all_tensors(module.graphs.front());
  return module;
}

std::optional<Metadata> ModelCore::metadata() const {
  check_files();
  return metadata_of(source_);
}

const std::string& ModelCore::id() const {
  const std::lock_guard lock(mutex_);
  if (id_.empty()) {
    check_files();
    std::vector<Bytes> files;
    for (const SourceFile& file : source_.files) files.push_back(file.bytes);
    id_ = planner::model_id(files);
  }
  return id_;
}

std::shared_ptr<const backend::Backend> ModelCore::open_backend(std::string_view name) const {
  std::unique_lock lock(mutex_);
  if (const auto found = backends_.find(name); found != backends_.end()) return found->second;
  // Unlocked, since a driver may fork as it starts. Of two threads that race, the first wins.
  lock.unlock();
  const std::shared_ptr<const backend::Backend> opened = backend::open_backend(name);
  lock.lock();
  return backends_.emplace(name, opened).first->second;
}

void ModelCore::add_backend(std::shared_ptr<const backend::Backend> backend,
                            std::string name) const {
  if (name.empty()) name = backend->describe().id;
  const std::lock_guard lock(mutex_);
  backends_[name] = std::move(backend);
}

void ModelCore::check_files() const { for_each_mapping(source_, check_unchanged); }

void ModelCore::copy_pinned_constants() const { for_each_mapping(source_, copy_pinned_ranges); }

void ModelCore::release_pages() const { for_each_mapping(source_, triga::release_pages); }

}  // namespace triga::api
