#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <utility>

#include "api/access.h"
#include "api/model_core.h"
#include "api/slow_operators.h"
#include "base/error.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/metadata.h"
#include "cli/model_arguments.h"
#include "format/bundle.h"
#include "format/document.h"
#include "ir/validate.h"
#include "passes/prepare.h"
#include "passes/specialize.h"

namespace triga::cli {
namespace {

using nlohmann::json;

json describe_tensor(const ir::Graph& graph, ir::TensorId id) {
  const ir::Tensor& tensor = graph.tensors[id];
  std::vector<int> shape(tensor.shape.begin(), tensor.shape.end());
  json result = {{"name", tensor.name}, {"type", name_of(tensor.type)}, {"shape", shape}};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (tensor.free_dims >> axis & 1) shape[axis] = -1;
  }
  result["declared_shape"] = shape;
  if (!tensor.quantization.empty()) {
    result["scales"] = tensor.quantization.scales;
    result["zero_points"] = tensor.quantization.zero_points;
  }
  return result;
}

json describe_tensors(const ir::Graph& graph, const std::vector<ir::TensorId>& ids) {
  json list = json::array();
  for (const ir::TensorId id : ids) list.push_back(describe_tensor(graph, id));
  return list;
}

json describe_signatures(const ir::Module& module) {
  json list = json::array();
  for (const ir::Signature& signature : module.signatures) {
    const auto ports = [&](const std::vector<ir::Signature::Port>& all) {
      json tensors = json::array();
      for (const ir::Signature::Port& port : all) {
        tensors.push_back(describe_tensor(module.graphs[signature.graph], port.tensor));
        tensors.back()["tensor"] = std::exchange(tensors.back()["name"], port.name);
      }
      return tensors;
    };
    list.push_back({{"key", signature.key},
                    {"subgraph", signature.graph},
                    {"inputs", ports(signature.inputs)},
                    {"outputs", ports(signature.outputs)}});
  }
  return list;
}

/// Adds the count of each type of operator, and with `listed` every single one.
void add_operators(json& report, const ir::Module& module, bool listed) {
  report["operators"] = json::object();
  for (size_t subgraph = 0; subgraph < module.graphs.size(); ++subgraph) {
    const ir::Graph& graph = module.graphs[subgraph];
    for (const ir::Op& op : graph.ops) {
      const std::string type = passes::type_name(op);
      report["operators"][type] = report["operators"].value(type, 0) + 1;
      if (!listed) continue;
      report["list"].push_back({{"subgraph", subgraph},
                                {"index", op.origins.empty() ? -1 : op.origins[0]},
                                {"type", type},
                                {"outputs", describe_tensors(graph, op.outputs)}});
    }
  }
}

/// Some converters declare no shape for an output.
void complete_output_shapes(ir::Module& module, const Limits& limits) {
  ir::validate(module, limits);
  ir::Graph& main = module.graphs[0];
  const auto is_fixed = [&](ir::TensorId id) { return main.tensors[id].free_dims == 0; };
  if (!std::all_of(main.inputs.begin(), main.inputs.end(), is_fixed)) return;
  const std::vector<std::optional<ir::Shape>> shapes = passes::infer_shapes(module, 0, {}, limits);
  for (const ir::TensorId id : main.outputs) {
    if (main.tensors[id].shape.rank() == 0 && shapes[id]) main.tensors[id].shape = *shapes[id];
  }
}

void add_metadata(json& report, const api::Source& source) {
  try {
    if (const std::optional<Metadata> metadata = api::metadata_of(source))
      report["metadata"] = to_json(*metadata);
  } catch (const Error& error) {
    print_warning(error.what());
  }
}

json describe_slow_operators(api::Source source, const Limits& limits) {
  json list = json::array();
  const Model model = api::Access::model(
      std::make_shared<const api::ModelCore>(std::move(source), ModelOptions{limits}));
  for (const api::SlowOperators& slow : api::find_slow_operators(model)) {
    list.push_back({{"name", slow.type}, {"reason", slow.reason}, {"count", slow.count}});
  }
  return list;
}

json describe_model(api::Source& source, const Limits& limits, bool listed) {
  const std::vector<passes::Obstacle> obstacles = passes::find_obstacles(source.module, {}, limits);
  if (obstacles.empty()) complete_output_shapes(source.module, limits);
  const ir::Graph& main = source.module.graphs[0];
  json report = {{"format", name_of(format::dialect_of(source.files[0].bytes))},
                 {"subgraphs", source.module.graphs.size()},
                 {"inputs", describe_tensors(main, main.inputs)},
                 {"outputs", describe_tensors(main, main.outputs)},
                 {"signatures", describe_signatures(source.module)},
                 {"unsupported", json::array()}};
  size_t bytes = 0;
  for (const api::SourceFile& file : source.files) bytes += file.bytes.size();
  report["bytes"] = bytes;
  for (size_t i = 0; i < source.parts.size(); ++i) {
    const api::PartRange& part = source.parts[i];
    report["parts"].push_back({{"file", source.assembly->parts[i].path},
                               {"label", part.label},
                               {"operators", part.last - part.first}});
  }
  add_operators(report, source.module, listed);
  for (const passes::Obstacle& obstacle : obstacles) {
    report["unsupported"].push_back(
        {{"name", obstacle.name}, {"reason", obstacle.reason}, {"count", obstacle.count}});
  }
  report["runnable"] = obstacles.empty();
  add_metadata(report, source);
  report["only_on_reference"] =
      obstacles.empty() ? describe_slow_operators(std::move(source), limits) : json::array();
  return report;
}

using TextRows = std::vector<std::vector<std::string>>;

void print_section(std::string_view heading, std::string_view alignment, TextRows rows) {
  if (rows.empty()) return;
  fmt::print("\n{}\n", printable(heading));
  for (std::vector<std::string>& row : rows) row.insert(row.begin(), "");
  print_table(fmt::format("<{}", alignment), rows);
}

std::string type_and_shape(const json& tensor) {
  return tensor["type"].get<std::string>() + tensor["declared_shape"].dump();
}

void print_ports(std::string_view heading, const json& owner) {
  TextRows rows;
  for (const std::string role : {"input", "output"}) {
    for (const json& tensor : owner[role + "s"]) {
      std::string quantization;
      if (tensor.contains("scales")) {
        quantization =
            tensor["scales"].size() > 1
                ? fmt::format("{} scales", tensor["scales"].size())
                : fmt::format("scale {:g}, zero point {}", tensor["scales"][0].get<double>(),
                              tensor["zero_points"][0].get<int>());
      }
      rows.push_back({role, tensor["name"], type_and_shape(tensor), quantization});
    }
  }
  print_section(heading, "<<<<", std::move(rows));
}

void print_operators(const json& report) {
  std::multimap<int, std::string, std::greater<>> by_count;
  for (const auto& entry : report["operators"].items())
    by_count.emplace(entry.value(), entry.key());
  TextRows rows;
  for (const auto& [count, type] : by_count) rows.push_back({std::to_string(count), type});
  print_section("Operators", "><", std::exchange(rows, {}));

  for (const json& op : report.value("list", json::array())) {
    const std::string prefix = op["subgraph"] == 0 ? "" : op["subgraph"].dump() + ":";
    rows.push_back({prefix + op["index"].dump(), op["type"], "", ""});
    for (const json& output : op["outputs"]) {
      if (!rows.back()[2].empty()) rows.emplace_back(4);
      rows.back()[2] = type_and_shape(output);
      rows.back()[3] = output["name"];
    }
  }
  print_section("In order", "><<<", std::move(rows));
}

void print_reasons(std::string_view heading, const json& list) {
  TextRows rows;
  for (const json& item : list)
    rows.push_back({item["count"].dump(), item["name"], item["reason"]});
  print_section(heading, "><<", std::move(rows));
}

void print_report(const std::string& path, const json& report) {
  const int subgraphs = report["subgraphs"];
  fmt::print("{}: {}, {}, {} subgraph{}\n", printable(path), report["format"].get<std::string>(),
             format_bytes(report["bytes"]), subgraphs, subgraphs == 1 ? "" : "s");
  TextRows rows;
  for (const json& part : report.value("parts", json::array())) {
    rows.push_back({part["file"], part["operators"].dump() + " operators"});
  }
  print_section("Parts", "<>", std::exchange(rows, {}));
  print_ports("Main graph", report);
  for (const json& signature : report["signatures"]) {
    print_ports(fmt::format("Signature '{}'", signature["key"].get<std::string>()), signature);
  }
  if (report.contains("metadata")) print_metadata(report["metadata"]);
  print_operators(report);
  print_reasons("Only on reference, which is slow", report["only_on_reference"]);
  print_reasons("Cannot run", report["unsupported"]);
  if (report["runnable"]) fmt::print("\nEvery operator can run.\n");
}

void print_bundle(const std::string& path, const std::vector<std::string>& names) {
  fmt::print("{} holds {} models. Give one of these paths:\n", printable(path), names.size());
  for (const std::string& name : names) fmt::print("  {}/{}\n", printable(path), printable(name));
}

class InspectCommand : public Command {
 public:
  OptionList options() override {
    OptionList options = model_.options();
    options.push_back({"--list", "", &listed_, "List every operator, with its index and outputs"});
    return options;
  }

  ExitStatus run() override {
    if (const auto names = format::bundled_models(model_.path()); names.size() > 1) {
      model_.json() ? print_json({{"models", names}}) : print_bundle(model_.path(), names);
      return kSuccess;
    }
    api::Source source = api::read_source(model_.path(), {.limits = model_.limits()});
    const json report =
        with_context([&] { return model_.path(); },
                     [&] { return describe_model(source, model_.limits(), listed_); });
    model_.json() ? print_json(report) : print_report(model_.path(), report);
    return kSuccess;
  }

 private:
  ModelArguments model_;
  bool listed_ = false;
};

}  // namespace

std::unique_ptr<Command> make_inspect() { return std::make_unique<InspectCommand>(); }

}  // namespace triga::cli
