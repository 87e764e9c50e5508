#include <algorithm>
#include <cstring>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "base/error.h"
#include "ir/topology.h"
#include "ir/validate.h"
#include "passes/edit.h"
#include "passes/rewrites.h"
#include "reference/mover.h"

// A hash table is filled once, from constants, and then only read. So each lookup gets the table as
// two constants, sorted by key, and needs no state.
//
// LiteRT's tables map int64 to strings or back, and converters write a table of numbers as one of
// each. Strings that only pass from table to table are therefore numbered, and become int64.
namespace triga::passes {
namespace {

using ir::OpKind;

class HashTables {
 public:
  explicit HashTables(ir::Module& module) : module_(module) {}

  void resolve() {
    each_graph([&](ir::Graph& graph) {
      for (const ir::Op& op : graph.ops) {
        if (op.kind == OpKind::kHashtableImport) import(graph, op);
      }
    });
    each_graph([&](ir::Graph& graph) { rewrite(graph); });
  }

 private:
  struct Table {
    ir::Tensor keys;
    ir::Tensor values;
  };

  /// Visits the graphs that name a table, with `table_ids_` set for each.
  template <typename Body>
  void each_graph(const Body& body) {
    for (ir::Graph& graph : module_.graphs) {
      table_ids_.clear();
      for (const ir::Op& op : graph.ops) {
        if (op.kind != OpKind::kHashtable || op.outputs.size() != 1) continue;
        table_ids_[op.outputs[0]] = op.attributes.integer("table_id");
      }
      if (!table_ids_.empty()) body(graph);
    }
  }

  /// A file stores strings as their count, the offset of each and of the end, and their bytes.
  std::optional<std::vector<int64_t>> number_strings(const ir::Tensor& tensor) {
    const Bytes stored = tensor.constant.pin();
    const auto count = static_cast<size_t>(tensor.shape.elements());
    const auto word = [&](size_t i) {
      uint32_t value = 0;
      std::memcpy(&value, stored.data() + 4 * i, sizeof value);
      return value;
    };
    if (stored.size() < 4 * (count + 2) || word(0) != count) return std::nullopt;
    std::vector<int64_t> numbers;
    for (size_t i = 1; i <= count; ++i) {
      if (word(i) > word(i + 1) || word(i + 1) > stored.size()) return std::nullopt;
      std::string text(reinterpret_cast<const char*>(stored.data()) + word(i),
                       word(i + 1) - word(i));
      numbers.push_back(strings_.try_emplace(std::move(text), strings_.size()).first->second);
    }
    return numbers;
  }

  /// A constant as it is, or with numbers for its strings.
  std::optional<ir::Tensor> numeric_constant(ir::Tensor tensor) {
    if (!tensor.is_constant()) return std::nullopt;
    if (tensor.type != DataType::kOpaque) return tensor;
    const std::optional<std::vector<int64_t>> numbers = number_strings(tensor);
    if (!numbers) return std::nullopt;
    tensor.type = DataType::kInt64;
    tensor.constant = ir::Constant(Bytes::copy_of<int64_t>(*numbers));
    return tensor;
  }

  /// The first import of a table counts, and in it the first of equal keys.
  void import(const ir::Graph& graph, const ir::Op& op) {
    if (!op.has_input(0) || !op.has_input(1) || !op.has_input(2)) return;
    const auto id = table_ids_.find(op.inputs[0]);
    if (id == table_ids_.end() || tables_.contains(id->second)) return;
    std::optional<Table>& table = tables_[id->second];
    const std::optional<ir::Tensor> keys = numeric_constant(graph.input(op, 1));
    std::optional<ir::Tensor> values = numeric_constant(graph.input(op, 2));
    if (!keys || !values || keys->shape != values->shape || bits_of(values->type) < 8) return;

    const std::vector<int64_t> given = ir::integers_of(*keys);
    std::map<int64_t, int64_t> positions;
    for (int64_t i = 0; i < std::ssize(given); ++i) positions.try_emplace(given[i], i);
    values->shape = {std::ssize(positions)};
    const Bytes from = values->constant.pin();
    AlignedBuffer to(values->byte_size());
    std::vector<int64_t> sorted;
    for (const auto& [key, position] : positions) {
      reference::Mover(values->type)
          .move(from.data(), {position}, to.data(), {std::ssize(sorted)}, 1);
      sorted.push_back(key);
    }
    values->constant = ir::Constant(Bytes(std::move(to)));
    table = {{.name = keys->name,
              .type = DataType::kInt64,
              .shape = values->shape,
              .constant = ir::Constant(Bytes::copy_of<int64_t>(sorted))},
             std::move(*values)};
  }

  /// Null unless the operator's first input is the handle of a table of constants.
  const Table* table_of(const ir::Op& op) const {
    const auto id = op.has_input(0) ? table_ids_.find(op.inputs[0]) : table_ids_.end();
    const auto table = id == table_ids_.end() ? tables_.end() : tables_.find(id->second);
    return table == tables_.end() || !table->second ? nullptr : &*table->second;
  }

  /// Gives the reason why it cannot, or nothing.
  std::string_view rewrite_lookup(ir::Graph& graph, ir::Op& op, const Table& table) {
    constexpr std::string_view kStrings = "strings are supported only from one table to another";
    if (!op.has_input(1) || !op.has_input(2) || op.outputs.size() != 1) return "it lacks operands";
    if (std::count(graph.outputs.begin(), graph.outputs.end(), op.outputs[0]) > 0 &&
        graph.output(op).type == DataType::kOpaque) {
      return kStrings;
    }
    std::vector<ir::TensorId> inputs = {graph.add(table.keys), graph.add(table.values)};
    for (const ir::TensorId id : {op.inputs[1], op.inputs[2]}) {
      inputs.push_back(id);
      if (graph.tensors[id].type != DataType::kOpaque) continue;
      std::optional<ir::Tensor> numbered = numeric_constant(graph.tensors[id]);
      if (!numbered) return kStrings;
      inputs.back() = graph.add(std::move(*numbered));
    }
    DataType& result = graph.tensors[op.outputs[0]].type;
    if (result == DataType::kOpaque) result = DataType::kInt64;
    op.inputs = std::move(inputs);
    op.attributes = {};
    return {};
  }

  void rewrite(ir::Graph& graph) {
    std::vector<bool> removed(graph.ops.size());
    for (size_t index = 0; index < removed.size(); ++index) {
      ir::Op& op = graph.ops[index];
      if (op.kind != OpKind::kHashtableImport && op.kind != OpKind::kHashtableFind &&
          op.kind != OpKind::kHashtableSize) {
        continue;
      }
      const Table* table = table_of(op);
      std::string_view obstacle;
      if (table == nullptr) {
        obstacle = "only a table that is filled from constants is supported";
      } else if (op.kind == OpKind::kHashtableFind) {
        obstacle = rewrite_lookup(graph, op, *table);
      } else if (op.kind == OpKind::kHashtableSize) {
        // The shape of the keys.
        op.kind = OpKind::kShape;
        op.inputs = {graph.add(table->keys)};
      } else {
        removed[index] = op.outputs.empty();
      }
      if (!obstacle.empty()) op.attributes.set(ir::kObstacle, std::string(obstacle));
    }

    const ir::Topology topology(graph);
    for (const auto& [handle, id] : table_ids_) {
      const std::span<const ir::OpId> readers = topology.consumers(handle);
      removed[topology.producer(handle)] =
          !topology.is_graph_output(handle) &&
          std::all_of(readers.begin(), readers.end(), [&](ir::OpId reader) {
            return removed[reader] || graph.ops[reader].attributes.find(ir::kObstacle);
          });
    }
    remove_operators(graph, removed);
  }

  ir::Module& module_;
  /// By handle, in the graph at hand.
  std::map<ir::TensorId, int64_t> table_ids_;
  /// By id. Nothing for one that is not filled from constants.
  std::map<int64_t, std::optional<Table>> tables_;
  std::map<std::string, int64_t> strings_;
};

}  // namespace

void resolve_hash_tables(ir::Module& module) { HashTables(module).resolve(); }

}  // namespace triga::passes
