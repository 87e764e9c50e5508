#include "passes/prepare.h"

#include <algorithm>
#include <exception>
#include <set>
#include <utility>

#include "base/error.h"
#include "ir/imported.h"
#include "ir/rules.h"
#include "ir/validate.h"
#include "passes/edit.h"
#include "passes/fold.h"
#include "passes/random.h"
#include "passes/rewrites.h"
#include "reference/reference.h"

namespace triga::passes {
namespace {

/// Counts equal obstacles together, in the order of first appearance.
class ObstacleList {
 public:
  void add(const Obstacle& obstacle) {
    const auto [entry, is_new] =
        positions_.try_emplace({obstacle.name, obstacle.reason}, all_.size());
    if (is_new) all_.push_back({obstacle.name, obstacle.reason});
    all_[entry->second].count += obstacle.count;
  }

  const std::vector<Obstacle>& all() const { return all_; }

 private:
  std::vector<Obstacle> all_;
  std::map<std::pair<std::string, std::string>, size_t> positions_;
};

std::string listing(const std::vector<Obstacle>& obstacles) {
  std::string list;
  for (const Obstacle& obstacle : obstacles) {
    const std::string times = obstacle.count > 1 ? fmt::format(" ({} times)", obstacle.count) : "";
    list += fmt::format("\n  {}{}: {}", obstacle.name, times, obstacle.reason);
  }
  return list;
}

/// The main graph and those of the signatures, each once.
std::vector<int> entry_graphs(const ir::Module& module) {
  std::set<int> entries = {0};
  for (const ir::Signature& signature : module.signatures) entries.insert(signature.graph);
  return {entries.begin(), entries.end()};
}

/// Checks and folds the subgraphs that a run can reach, and collects what stands in its way.
class Examiner {
 public:
  Examiner(ir::Module& module, const CustomOps& custom_ops, const Limits& limits)
      : module_(module), custom_ops_(custom_ops), limits_(limits), lists_(module.graphs.size()) {
    ir::validate(module_, limits_);
    const std::vector<int> entries = entry_graphs(module_);
    resolve_scatters(module_);
    resolve_hash_tables(module_);
    inline_composites(module_, ir::callees_first(module_, entries), limits_);
    add_random_states(module_);
    const std::vector<int> reached = ir::callees_first(module_, entries);
    settle_variables(module_, reached);

    enum Role { kUnused, kCalled, kEntry };
    std::vector<Role> roles(module_.graphs.size(), kUnused);
    for (const int index : reached) roles[index] = kCalled;
    for (const int index : entries) roles[index] = kEntry;
    std::exception_ptr first_fault;
    for (int index = 0; index < std::ssize(roles); ++index) {
      ir::Graph& graph = module_.graphs[index];
      if (roles[index] == kUnused) {
        graph = {.name = std::move(graph.name)};
        continue;
      }
      try {
        ir::in_subgraph(index, [&] { examine(graph, roles[index] == kEntry, lists_[index]); });
      } catch (const Error& error) {
        if (error.code() != ErrorCode::kInvalidModel || entries.size() == 1) throw;
        if (!first_fault) first_fault = std::current_exception();
        lists_[index].add({"an invalid subgraph", error.what(), 1});
      }
    }
    is_blocked_.resize(roles.size());
    for (const int index : reached) {
      is_blocked_[index] = !lists_[index].all().empty();
      for (const ir::Op& op : module_.graphs[index].ops) {
        for (const int64_t callee : ir::callees_of(op)) {
          if (is_blocked_[callee]) is_blocked_[index] = true;
        }
      }
    }
    if (first_fault && are_blocked(entries)) std::rethrow_exception(first_fault);
  }

  /// Whether each of these subgraphs has an obstacle, or calls one that has.
  bool are_blocked(const std::vector<int>& graphs) const {
    return std::all_of(graphs.begin(), graphs.end(), [&](int index) { return is_blocked_[index]; });
  }

  /// Those of all the subgraphs that `roots` reach.
  std::vector<Obstacle> obstacles_from(const std::vector<int>& roots) const {
    std::vector<int> reached = ir::callees_first(module_, roots);
    std::sort(reached.begin(), reached.end());
    ObstacleList joined;
    for (const int index : reached) {
      for (const Obstacle& obstacle : lists_[index].all()) joined.add(obstacle);
    }
    return joined.all();
  }

 private:
  /// Infers the operator's shapes. Gives the reason why it cannot run, or nothing.
  std::string obstacle_to(ir::Graph& graph, ir::Op& op) const {
    if (op.kind == ir::OpKind::kCustom) {
      const auto found = custom_ops_.find(op.attributes.text("custom_code"));
      if (found == custom_ops_.end()) return "no custom operator of this name is registered";
      op.custom = found->second;
    }
    const std::string_view stated = op.attributes.text(ir::kObstacle);
    if (!stated.empty()) return std::string(stated);
    if (!ir::is_known(op)) return "this operator is not supported";
    if (ir::is_control(op.kind)) return {};
    try {
      ir::infer(graph, op);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::kUnsupported) throw;
      const std::string_view what = error.what();
      return std::string(what.substr(std::min(describe(op).size() + 2, what.size())));
    }
    return reference::refusal(graph, op);
  }

  /// A declared shape counts only for an entry's input without free dimensions. Any other is a
  /// placeholder, for which the graph need not be valid.
  void examine(ir::Graph& graph, bool is_entry, ObstacleList& obstacles) {
    for (const ir::TensorId id : graph.inputs) {
      graph.tensors[id].shape_known = is_entry && graph.tensors[id].free_dims == 0;
    }
    Folder folder(graph, limits_);
    std::vector<bool> folded(graph.ops.size());
    for (size_t index = 0; index < folded.size(); ++index) {
      ir::Op& op = graph.ops[index];
      std::string reason = obstacle_to(graph, op);
      const bool calls = op.kind == ir::OpKind::kIf || op.kind == ir::OpKind::kWhile;
      for (const ir::TensorId id : op.outputs) {
        ir::Tensor& output = graph.tensors[id];
        if (calls || !reason.empty()) output.shape_known = false;
        if (!output.shape_known) continue;
        with_context([&] { return describe(op); }, [&] { ir::check_size(output, limits_); });
      }
      folded[index] = reason.empty() && folder.fold(op);
      if (!reason.empty()) obstacles.add({type_name(op), std::move(reason), 1});
    }
    for (const ir::TensorId id : graph.inputs) graph.tensors[id].shape_known = true;
    if (obstacles.all().empty()) examine_ports(graph, is_entry, obstacles);
    if (obstacles.all().empty()) sweep(graph, std::move(folded));
  }

  static void examine_ports(const ir::Graph& graph, bool is_entry, ObstacleList& obstacles) {
    for (const auto* ports : {&graph.inputs, &graph.outputs}) {
      for (const ir::TensorId id : *ports) {
        const ir::Tensor& tensor = graph.tensors[id];
        if (tensor.type == DataType::kOpaque || (is_entry && tensor.type == DataType::kResource)) {
          obstacles.add({fmt::format("tensor '{}'", tensor.name),
                         "an input or output of this type or rank is not supported", 1});
        }
      }
    }
  }

  ir::Module& module_;
  const CustomOps& custom_ops_;
  const Limits& limits_;
  // By subgraph.
  std::vector<ObstacleList> lists_;
  std::vector<bool> is_blocked_;
};

/// Leaves a graph only its ports, and one operator that says why it cannot run.
void block(ir::Graph& graph, std::string reason) {
  graph.ops = {{.attributes = {{std::string(ir::kObstacle), std::move(reason)}}, .origins = {0}}};
  for (ir::Tensor& tensor : graph.tensors) tensor.constant = {};
}

/// Plans and traces tell subgraphs apart by name.
void name_subgraphs(ir::Module& module) {
  std::set<std::string> taken;
  for (size_t index = 0; index < module.graphs.size(); ++index) {
    std::string& name = module.graphs[index].name;
    if (index > 0 && name.empty()) name = fmt::format("subgraph {}", index);
    while (!taken.insert(name).second) name += fmt::format(" {}", index);
  }
}

}  // namespace

std::string type_name(const ir::Op& op) {
  if (op.imported) return op.imported->type;
  if (op.attributes.find("custom_code")) return std::string(op.attributes.text("custom_code"));
  const std::string_view name = name_of(op.kind);
  return name.empty() ? fmt::format("code {}", static_cast<int>(op.kind)) : std::string(name);
}

std::vector<Obstacle> find_obstacles(const ir::Module& module, const CustomOps& custom_ops,
                                     const Limits& limits) {
  ir::Module copy = module;
  return Examiner(copy, custom_ops, limits).obstacles_from(entry_graphs(copy));
}

void refuse_if_blocked(const ir::Graph& graph) {
  if (graph.ops.size() != 1 || !graph.ops[0].attributes.find(ir::kObstacle)) return;
  fail(ErrorCode::kUnsupported, "this signature cannot run:{}",
       graph.ops[0].attributes.text(ir::kObstacle));
}

void prepare(ir::Module& module, const CustomOps& custom_ops, const Limits& limits) {
  const Examiner examiner(module, custom_ops, limits);
  const std::vector<int> entries = entry_graphs(module);
  if (examiner.are_blocked(entries)) {
    fail(ErrorCode::kUnsupported, "the model cannot run:{}",
         listing(examiner.obstacles_from(entries)));
  }
  std::map<int, std::string> reasons;
  for (int index = 0; index < std::ssize(module.graphs); ++index) {
    if (!examiner.are_blocked({index})) continue;
    const bool is_entry = std::binary_search(entries.begin(), entries.end(), index);
    reasons[index] = is_entry ? listing(examiner.obstacles_from({index})) : "";
  }
  for (auto& [index, reason] : reasons) block(module.graphs[index], std::move(reason));
  name_subgraphs(module);
  for (ir::Graph& graph : module.graphs) restore_dilations(graph);
}

}  // namespace triga::passes
