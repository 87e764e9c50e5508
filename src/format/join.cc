#include "format/join.h"

#include <map>
#include <optional>
#include <utility>

#include "base/error.h"
#include "format/bundle.h"
#include "format/load.h"
#include "format/renumber.h"
#include "ir/validate.h"

namespace triga::format {
namespace {

auto shifted_by(size_t offset) {
  return [offset](int64_t index) { return index + static_cast<int64_t>(offset); };
}

class PartJoiner {
 public:
  explicit PartJoiner(Dialect dialect)
      : dialect_(dialect), model_(dialect, "Model"), main_(dialect, "SubGraph") {
    model_.edit("buffers").emplace_back(dialect, "Buffer");
    model_.edit("subgraphs").push_back(main_);
  }

  void add(const Assembly::Part& part, const Document& document, const ir::Module& module) {
    if (document.dialect != dialect_) {
      fail(ErrorCode::kUnsupported, "cannot join {} to {}", name_of(document.dialect),
           name_of(dialect_));
    }
    claim_variables(module);
    const ir::Graph& graph = module.graphs[0];
    const size_t first_tensor = main_.children("tensors").size();
    std::map<int64_t, int64_t> fed;
    for (size_t i = 0; i < part.inputs.size(); ++i) {
      const ir::TensorId id = graph.inputs.at(i);
      fed[id] = connect(part.inputs[i], graph.tensors[id], shifted_by(first_tensor)(id));
    }
    const auto tensors = [&](int64_t id) {
      return fed.contains(id) ? fed.at(id) : shifted_by(first_tensor)(id);
    };
    for (int i = 0; i < std::ssize(graph.outputs); ++i) {
      wires_[{parts_, i}] = {tensors(graph.outputs[i]), graph.tensors[graph.outputs[i]]};
    }
    append(document, tensors);
    ++parts_;
  }

  Record finish(const Assembly& assembly) {
    std::vector<int64_t> inputs;
    std::vector<int64_t> outputs;
    for (int i = 0; i < std::ssize(assembly.input_names); ++i) {
      const auto found = wires_.find({Assembly::kCaller, i});
      if (found != wires_.end()) inputs.push_back(found->second.id);
    }
    outputs.reserve(assembly.outputs.size());
    for (const Assembly::Source& source : assembly.outputs) {
      const auto found = wires_.find({source.part, source.position});
      if (found == wires_.end()) fail(ErrorCode::kInvalidModel, "an output is in no part");
      outputs.push_back(found->second.id);
    }
    main_.set_integers("inputs", inputs).set_integers("outputs", outputs);
    model_.edit("subgraphs")[0] = std::move(main_);
    return std::move(model_);
  }

 private:
  struct Wire {
    int64_t id;
    ir::Tensor tensor;
  };

  /// The joined tensor that feeds `input`. It is `own`, if this is the first use of an input.
  int64_t connect(const Assembly::Source& source, const ir::Tensor& input, int64_t own) {
    const Wire& wire =
        wires_.try_emplace({source.part, source.position}, Wire{own, input}).first->second;
    if (wire.tensor.type != input.type || wire.tensor.quantization != input.quantization) {
      fail(ErrorCode::kUnsupported, "cannot join '{}' to '{}': type or quantization differs",
           wire.tensor.name, input.name);
    }
    return wire.id;
  }

  /// Each part has variables of its own, which one name would merge.
  void claim_variables(const ir::Module& module) {
    for (const ir::Graph& graph : module.graphs) {
      for (const ir::Op& op : graph.ops) {
        if (op.kind != ir::OpKind::kVarHandle) continue;
        const std::string name = fmt::format("{}/{}", op.attributes.text("container"),
                                             op.attributes.text("shared_name"));
        if (variables_.try_emplace(name, parts_).first->second == parts_) continue;
        fail(ErrorCode::kUnsupported, "cannot join two parts that have a variable '{}'", name);
      }
    }
  }

  void append(const Document& document, IndexMap main_tensors) {
    const Record& source = document.model;
    const auto buffer_shift = shifted_by(model_.children("buffers").size());
    const auto buffers = [&](int64_t index) {
      return index < std::ssize(source.children("buffers")) ? buffer_shift(index) : 0;
    };
    const auto codes = shifted_by(model_.children("operator_codes").size());
    const auto subgraphs = shifted_by(model_.children("subgraphs").size() - 1);
    const auto copy = [&](const Record& from, Record& to, IndexMap tensors) {
      for (const Record& tensor : from.children("tensors")) {
        to.edit("tensors").push_back(moved_tensor(tensor, buffers, tensors));
      }
      for (const Record& op : from.children("operators")) {
        to.edit("operators").push_back(moved_operator(document, op, codes, tensors, subgraphs));
      }
    };
    copy(source.children("subgraphs")[0], main_, main_tensors);
    for (const Record& called : source.children("subgraphs").subspan(1)) {
      Record& subgraph = model_.edit("subgraphs").emplace_back(called);
      copy(called, subgraph.clear("tensors").clear("operators"), shifted_by(0));
    }
    for (const Record& code : source.children("operator_codes")) {
      model_.edit("operator_codes").push_back(code);
    }
    for (const Record& buffer : source.children("buffers")) {
      model_.edit("buffers").emplace_back(dialect_, "Buffer").set("data", document.data_of(buffer));
    }
    model_.set("version", source.integer("version"));
  }

  Dialect dialect_;
  Record model_;
  Record main_;
  int parts_ = 0;
  /// By part and position, as in Assembly::Source.
  std::map<std::pair<int, int>, Wire> wires_;
  std::map<std::string, int> variables_;
};

}  // namespace

Document join_parts(const Assembly& assembly, const Limits& limits) {
  std::optional<PartJoiner> joiner;
  Dialect dialect = Dialect::kTflite;
  for (const Assembly::Part& part : assembly.parts) {
    const Bytes file = read_path(part.path);
    with_context([&] { return std::string_view(part.path); },
                 [&] {
                   const Document document = decode(file);
                   ir::Module module = read_module(document, limits);
                   ir::validate(module, limits);
                   if (!joiner) joiner.emplace(dialect = document.dialect);
                   joiner->add(part, document, module);
                 });
  }
  return {dialect, joiner.value().finish(assembly), {}};
}

}  // namespace triga::format
