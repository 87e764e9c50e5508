#pragma once

#include <string>

#include "format/dialect.h"
#include "format/record.h"
#include "ir/graph.h"

namespace triga::testing {

/// format::record_of, with the custom operators that Triga knows by name too. A test can break the
/// module before, or the record after. Tensor i's data, if any, is in a buffer of its own.
format::Record model_record(const ir::Module& module,
                            format::Dialect dialect = format::Dialect::kTflite);

/// The bytes of a .tflite or .circle file.
std::string write_model(const ir::Module& module,
                        format::Dialect dialect = format::Dialect::kTflite);
std::string write_model(const ir::Graph& graph, format::Dialect dialect = format::Dialect::kTflite);

/// A copy of a file's content, as format::load_bytes takes it.
inline Bytes file_bytes(const std::string& file) {
  return Bytes::copy_of(file.data(), file.size());
}

}  // namespace triga::testing
