#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "triga/custom.h"
#include "triga/export.h"
#include "triga/limits.h"
#include "triga/metadata.h"
#include "triga/tensor.h"

namespace triga {

namespace api {
class ModelCore;
struct Access;
}  // namespace api

struct ModelOptions {
  Limits limits;
  /// By custom code.
  std::map<std::string, CustomOperator> custom_operators;
  /// For a model in parts: code that runs in place of a part, by the part's file name or else its
  /// label. Its operands are in the connection file's order.
  std::map<std::string, CustomOperator> parts;
  /// For debugging: every constant and result of the main graph becomes an output, after its own.
  /// That prevents fusion, so runs are slow.
  bool output_all_tensors = false;
};

/// A validated model. It never changes, copies share it, and any thread may use it. Its sessions
/// share its packed weights, and keep it alive.
///
/// Wherever a signature's key is taken, an empty one means the main graph.
class TRIGA_API Model {
 public:
  /// Opens a .tflite, .circle or .onnx file, an nnpackage, or a .conn.json or .conn.ini that joins
  /// parts. A path goes into a .task, .litertlm or zip file as into a folder, and may end there if
  /// that holds one model. Files are mapped: if one is overwritten, prepared shapes keep their
  /// answers, and whatever has to read it again throws ErrorCode::kIo.
  static Model open(const std::string& path, const ModelOptions& options = {});
  /// Copies the content of a model's one file.
  static Model from_bytes(std::span<const std::byte> bytes, const ModelOptions& options = {});
  /// Uses `bytes` where they are, and holds `owner` for as long as it needs them. With a null
  /// owner, they must outlive the model and its sessions.
  static Model from_shared_bytes(std::span<const std::byte> bytes,
                                 std::shared_ptr<const void> owner,
                                 const ModelOptions& options = {});

  /// The keys of the named entry points.
  std::vector<std::string> signatures() const;
  /// In the order of the subgraph's lists, and with the shapes that the file declares.
  std::vector<TensorInfo> inputs(std::string_view signature = {}) const;
  std::vector<TensorInfo> outputs(std::string_view signature = {}) const;
  /// Every tensor of the subgraph, by TensorInfo::index.
  std::vector<TensorInfo> tensors(std::string_view signature = {}) const;
  /// The same for every subgraph of the file.
  std::vector<std::vector<TensorInfo>> subgraphs() const;
  /// Nothing if the file has none. Throws if it is damaged, which does not keep the model from
  /// running.
  std::optional<Metadata> metadata() const;

 private:
  friend struct api::Access;
  explicit Model(std::shared_ptr<const api::ModelCore> core);

  std::shared_ptr<const api::ModelCore> core_;
};

}  // namespace triga
