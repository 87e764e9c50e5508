#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "format/document.h"
#include "ir/graph.h"
#include "triga/limits.h"

namespace triga::partition {

/// Remarks on a partition that went through, for the user to see.
using Warnings = std::vector<std::string>;

/// A model to cut. Only its structure has been checked, so it may hold operators that cannot run.
struct Source {
  /// The name of the model's file, without its folder. Parts are named after it.
  std::string file;
  /// Nothing for an ONNX model, whose parts are copied from `onnx_file`.
  std::optional<format::Document> document;
  Bytes onnx_file;
  /// Has the file's tensor ids. An operator's index in the file is its origin.
  ir::Module module;
  /// The subgraph to cut.
  int subgraph = 0;

  format::Dialect dialect() const { return document ? document->dialect : format::Dialect::kOnnx; }
  const ir::Graph& graph() const { return module.graphs[subgraph]; }
  ir::Graph& graph() { return module.graphs[subgraph]; }
};

/// Takes a model in parts too, and joins them. An empty `signature` stands for the first subgraph.
Source open_source(const std::string& path, std::string_view signature = {},
                   const Limits& limits = {});

/// The first tensor of this name, or the one that a signature calls so. The error for a name that
/// there is not suggests the nearest.
ir::TensorId find_tensor(const Source& source, std::string_view name);

/// Narrows the graph to what computes the tensors `to` from the tensors `from`. An empty list
/// stands for the graph's own outputs or inputs.
void extract(Source& source, const std::vector<std::string>& from,
             const std::vector<std::string>& to, Warnings& warnings);

/// Writes the shapes that are known, one per tensor, into the document where it has others. With
/// `freeze`, those tensors also lose their free dimensions.
void declare_shapes(Source& source, const std::vector<std::optional<ir::Shape>>& shapes,
                    bool freeze);

}  // namespace triga::partition
