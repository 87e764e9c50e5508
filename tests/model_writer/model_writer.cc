#include "model_writer/model_writer.h"

#include <flatbuffers/flexbuffers.h>

#include "format/document.h"
#include "format/write.h"

namespace triga::testing {
namespace {

std::string custom_options(const ir::Op& op) {
  if (op.kind == ir::OpKind::kMaxPoolWithArgmax || op.kind == ir::OpKind::kMaxUnpool) {
    std::vector<int32_t> fields;
    for (const char* name : {"padding", "stride_w", "stride_h", "filter_width", "filter_height",
                             "fused_activation_function"}) {
      fields.push_back(static_cast<int32_t>(op.attributes.integer(name)));
    }
    ++fields[0];
    return {reinterpret_cast<const char*>(fields.data()), fields.size() * sizeof(int32_t)};
  }
  flexbuffers::Builder builder;
  const size_t map = builder.StartMap();
  for (const auto& [name, value] : op.attributes.entries()) {
    if (const auto* integer = std::get_if<int64_t>(&value)) builder.Int(name.c_str(), *integer);
    if (const auto* real = std::get_if<double>(&value)) builder.Double(name.c_str(), *real);
    if (const auto* text = std::get_if<std::string>(&value)) builder.String(name.c_str(), *text);
  }
  builder.EndMap(map);
  builder.Finish();
  return {builder.GetBuffer().begin(), builder.GetBuffer().end()};
}

}  // namespace

format::Record model_record(const ir::Module& module, format::Dialect dialect) {
  ir::Module as_stored = module;
  for (ir::Graph& graph : as_stored.graphs) {
    for (ir::Op& op : graph.ops) {
      // Those that Triga knows by name are custom operators in a file.
      if (op.kind < ir::OpKind::kDetectionPostProcess) continue;
      op.attributes = {{"custom_code", std::string(name_of(op.kind))},
                       {"custom_options", custom_options(op)}};
      op.kind = ir::OpKind::kCustom;
    }
  }
  return format::record_of(as_stored, dialect);
}

std::string write_model(const ir::Module& module, format::Dialect dialect) {
  return format::encode(model_record(module, dialect), dialect);
}

std::string write_model(const ir::Graph& graph, format::Dialect dialect) {
  return write_model(ir::Module{{graph}}, dialect);
}

}  // namespace triga::testing
