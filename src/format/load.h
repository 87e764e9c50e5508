#pragma once

#include <string>
#include <vector>

#include "base/bytes.h"
#include "format/dialect.h"
#include "ir/graph.h"
#include "triga/limits.h"

namespace triga::format {

/// A model as its file states it: every index is in range and every constant fits its shape, but
/// the graphs are unchecked until passes::prepare. Operator i of a subgraph has the origin i.
struct LoadedModel {
  ir::Module module;
  Dialect dialect = Dialect::kTflite;
  /// The whole file. Constants point into it, and keep it alive by themselves.
  Bytes file;
  /// Where it was read from; empty for one in memory.
  std::string path;
  /// The mapped files of an ONNX model's external data.
  std::vector<Bytes> data_files;
};

/// Maps a .tflite, .circle or .onnx file, or the only model of a package or bundle. No
/// weight is read or copied. Errors start with the path.
LoadedModel load_file(const std::string& path, const Limits& limits = {});

/// Loads a model that is already in memory, at any alignment. External data is looked for beside
/// `path`.
LoadedModel load_bytes(Bytes file, const Limits& limits = {}, const std::string& path = {});

class Record;
struct Document;

/// The builtin operator that an OperatorCode names.
ir::OpKind kind_of(const Record& operator_code, Dialect dialect);

/// The module of a decoded file, with the file's own subgraph, tensor and operator indices.
ir::Module read_module(const Document& document, const Limits& limits = {});

}  // namespace triga::format
