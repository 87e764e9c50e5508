#pragma once

#include <string>
#include <vector>

#include "base/bytes.h"
#include "ir/graph.h"
#include "triga/limits.h"
#include "triga/metadata.h"

namespace triga::format::onnx {

/// Whether the bytes are an ONNX model, or start like one.
bool is_onnx(const Bytes& file);

struct Model {
  /// The first graph has an operator of origin i for node i of the file. The other graphs are its
  /// branches, loops and calls of functions.
  ir::Module module;
  /// The mapped files of external data.
  std::vector<Bytes> data_files;
};

/// `path` is where external data is looked for, and may be empty. No weight is read. What is valid
/// but not supported is marked with ir::kObstacle.
Model read_model(const Bytes& file, const std::string& path, const Limits& limits);

/// Of a file that `read_model` has taken.
Metadata read_metadata(const Bytes& file);

}  // namespace triga::format::onnx
