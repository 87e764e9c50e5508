#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "format/document.h"
#include "ir/tensor.h"
#include "triga/limits.h"

namespace triga::format {

struct ReadTensor {
  ir::Tensor tensor;
  /// Why its type is DataType::kOpaque; otherwise empty.
  std::string obstacle;
};

/// Turns a file's Tensor records into the IR's. Constants that are sparse, misaligned or in a GGML
/// type are deferred, and so cost nothing until a kernel wants them.
class TensorReader {
 public:
  /// Both must outlive the reader.
  TensorReader(const Document& document, const Limits& limits);

  /// `siblings` are the tensors of the same subgraph, among which are blockwise scales.
  ReadTensor read(const Record& record, std::span<const Record> siblings);

 private:
  Bytes data_of(const Record& record) const;
  ir::Quantization blockwise(const Record& details, const ir::Tensor& tensor,
                             std::span<const Record> siblings);
  /// Also makes a twin share its scales.
  ir::Constant constant(const Record& record, ir::Tensor& tensor);

  const Limits& limits_;
  std::vector<Bytes> buffers_;
  /// How many more blockwise scales may be unpacked. Tensors can share them, so a small file could
  /// otherwise fill the memory.
  int64_t scales_left_ = 0;
  /// The zero points of all blockwise tensors that store none.
  SharedArray<int32_t> zeros_;
  /// The first dense tensor over each buffer. Its twins, as in a model's several signatures, get
  /// the same Constant, and so share their packed weights too.
  std::map<int64_t, ir::Tensor> first_users_;
};

/// `index`, if it is below `count`. Throws otherwise, with `what` naming the list.
int checked_index(int64_t index, size_t count, std::string_view what);

}  // namespace triga::format
