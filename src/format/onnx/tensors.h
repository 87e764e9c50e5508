#pragma once

#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/bytes.h"
#include "format/onnx/messages.h"
#include "ir/tensor.h"
#include "triga/limits.h"

namespace triga::format::onnx {

/// kOpaque for a TensorProto.DataType that Triga cannot compute with.
DataType type_from_code(int64_t code);
/// The reverse; 0 for a type that ONNX lacks.
int64_t code_of_type(DataType type);
/// "float8e5m2".
std::string_view name_of_code(int64_t code);

struct ReadTensor {
  ir::Tensor tensor;
  /// If the type is kOpaque, what the file has instead: "string", "a rank above 8".
  std::string_view unsupported;
  /// Of a TensorProto, within the file.
  std::string_view name;
};

/// A graph's input or output, or a value_info. A dimension that is free is 1. Without a shape, the
/// tensor is a scalar of which every dimension is free.
ReadTensor declared_tensor(const ValueMessage& value);

/// The name of a TensorProto, and whether its data lies in another file.
std::pair<std::string_view, bool> name_and_place(Encoded tensor);

/// Reads TensorProtos. Raw and external data stay in their mapped files.
class TensorReader {
 public:
  /// `path` is the model's, and empty for one in memory.
  TensorReader(Bytes file, std::string path, const Limits& limits);

  ReadTensor read(Encoded message);
  /// The files of external data that were opened.
  std::vector<Bytes> data_files() const;

 private:
  Bytes external_data(const std::vector<Encoded>& entries, size_t needed);
  const Bytes& data_file(std::string_view location);

  Bytes file_;
  std::string path_;
  const Limits& limits_;
  /// By resolved path.
  std::map<std::string, Bytes> data_files_;
};

}  // namespace triga::format::onnx
