#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "api/source.h"
#include "backend/backend.h"
#include "base/fork.h"

namespace triga::api {

/// An entry point, as the file declares it.
struct EntryPoint {
  /// Empty for a main graph that no signature names.
  std::string key;
  int graph = 0;
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
};

/// What stands behind a Model. All methods may be called from several threads.
class ModelCore {
 public:
  /// Whether rewrites that change the rounding are wanted.
  enum class Rounding { kFast, kExact };

  /// With a `part`, the model is just that part of `source`.
  ModelCore(Source source, ModelOptions options, std::optional<int> part = {});

  /// A model for each part, in running order. Their tensors have the indices that they have here,
  /// and the last one gives all the outputs of the whole.
  std::vector<std::shared_ptr<const ModelCore>> split() const;

  const Limits& limits() const { return options_.limits; }
  const std::vector<PartRange>& parts() const { return source_.parts; }
  const std::vector<EntryPoint>& entry_points() const { return entry_points_; }
  /// Throws for an unknown key.
  const EntryPoint& entry_point(std::string_view key) const;

  /// Ready to specialize.
  const ir::Module& module(Rounding rounding) const;
  /// As the files state it. Read anew, since few callers want it and it is not worth holding.
  ir::Module unprepared_module() const;

  std::optional<Metadata> metadata() const;

  /// A hash of the files' content.
  const std::string& id() const;

  backend::WeightCache& weights() const { return weights_; }
  /// Opened once, so that all sessions share the weights on its device.
  std::shared_ptr<const backend::Backend> open_backend(std::string_view name) const;
  /// Has `open_backend` give `backend` for `name`, or else for its id.
  void add_backend(std::shared_ptr<const backend::Backend> backend, std::string name = "") const;

  /// Throws if a file was overwritten since it was opened.
  void check_files() const;
  /// Makes the constants that kernels hold independent of the files. Throws if one was overwritten
  /// while they were prepared.
  void copy_pinned_constants() const;
  /// Takes the files out of the resident set, where they are mapped.
  void release_pages() const;

 private:
  ir::Module prepared(ir::Module module, Rounding rounding) const;

  ModelOptions options_;
  /// Its module is the one for Rounding::kFast.
  Source source_;
  std::optional<int> part_;
  std::vector<EntryPoint> entry_points_;

  /// Guards what is made on first use.
  mutable ForkSafeMutex mutex_;
  mutable std::optional<ir::Module> exact_module_;
  mutable std::string id_;
  mutable std::map<std::string, std::shared_ptr<const backend::Backend>, std::less<>> backends_;
  mutable backend::WeightCache weights_;
};

}  // namespace triga::api
