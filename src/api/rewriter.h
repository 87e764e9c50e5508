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
  /// `backends` are the names of those that plans may use; none stands for the default. The model
  /// must outlive it.
  Rewriter(const ModelCore& model, const plan::Options& options,
           const std::vector<std::string>& backends);

  /// Ready to specialize.
  const ir::Module& module() const { return own_module_ ? *own_module_ : shared_module_; }

  /// Brings a specialized graph into canonical form.
  void rewrite(ir::Graph& graph) const;

  /// Says that plans may from now on use every backend that is installed, as tuning does unless
  /// backends are named. Returns whether graphs are then rewritten otherwise than before.
  bool admit_installed_backends();

 private:
  enum class Extent {
    /// Only `reference` runs, and is to give the same bits for a model and for its parts.
    kExact,
    /// A plug-in is shown the file's own operators.
    kAsInTheFile,
    /// Some backend has no kernels for the fused operators.
    kCanonical,
    kFused,
  };

  static Extent extent_for(const std::vector<std::string>& backends, bool takes_first);
  std::vector<bool> pinned_operators(const ir::Graph& graph) const;

  const ModelCore& model_;
  std::vector<plan::Pin> pins_;
  bool names_backends_;
  Extent extent_;
  const ir::Module& shared_module_;
  /// Set where the model's own rewrites would defeat a pin.
  std::optional<ir::Module> own_module_;
};

}  // namespace triga::api
