#pragma once

#include <optional>
#include <string>
#include <vector>

#include "api/model_core.h"
#include "plan/options.h"

namespace triga::api {

/// Chooses the rewrites that suit one session's backends and pins, so that no pin is defeated and
/// no backend loses an operator that it would run as the file has it. See docs/rewrites.md.
class Rewriter {
 public:
  enum class Extent {
    /// Only `reference` runs, and is to give the same bits for a model and for its parts.
    kExact,
    /// A plug-in, or a vendor's runtime, is shown the file's own operators.
    kAsInTheFile,
    /// Some backend has no kernels for the fused operators.
    kCanonical,
    kFused,
  };

  /// `backends` are the names of those that plans may use; none stands for the default. The model
  /// must outlive it.
  Rewriter(const ModelCore& model, const plan::Options& options,
           const std::vector<std::string>& backends);

  /// Ready to specialize.
  const ir::Module& module() const { return own_module_ ? *own_module_ : shared_module_; }

  /// For a graph that has no tuned plan.
  Extent extent() const { return extent_; }
  /// One that every backend can work with, for tuning to weigh them all in.
  Extent shared_extent() const { return shared_extent_; }
  /// Whether tuning should weigh Extent::kFused too, as `cpu` alone would have it.
  bool may_fuse() const { return may_fuse_; }
  /// Brings a specialized graph into canonical form.
  void rewrite(ir::Graph& graph, Extent extent) const;

  /// Says that plans may from now on use every backend that is installed, as tuning does unless
  /// backends are named. Returns whether graphs are then rewritten otherwise than before.
  bool admit_installed_backends();

 private:
  void choose_extents(const std::vector<std::string>& backends);
  std::vector<bool> pinned_operators(const ir::Graph& graph) const;

  const ModelCore& model_;
  std::vector<plan::Pin> pins_;
  bool names_backends_;
  bool searches_;
  bool takes_first_;
  Extent extent_ = Extent::kFused;
  Extent shared_extent_ = Extent::kFused;
  bool may_fuse_ = false;
  const ir::Module& shared_module_;
  /// Set where the model's own rewrites would defeat a pin.
  std::optional<ir::Module> own_module_;
};

/// Whether some operator still has the form of another format, and waits for its lowering.
bool has_imported_operators(const ir::Graph& graph);

}  // namespace triga::api
