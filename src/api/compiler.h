#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "api/cores.h"
#include "api/model_core.h"
#include "api/rewriter.h"
#include "exec/interpreter.h"
#include "planner/planner.h"

namespace triga::api {

/// Takes one session's graphs through the passes, the planner and the lowering.
class Compiler final : public exec::Compiler {
 public:
  struct Result {
    plan::Plan plan;
    std::vector<plan::Rejection> rejections;
    exec::Program program;
  };

  /// The model and the cores must outlive it.
  Compiler(const ModelCore& model, const SessionOptions& options, const Cores& cores);

  const ir::Module& module() const { return rewriter_.module(); }
  Precision precision() const { return precision_; }
  Rewriter& rewriter() { return rewriter_; }
  planner::Planner& planner() { return planner_; }

  /// `specialize` is these two, with the rewrites that a plan was made for, or else the usual ones.
  ir::Graph fit(const ir::Graph& graph, std::span<const Argument> inputs) const;
  ir::Graph rewritten(ir::Graph graph, Rewriter::Extent extent) const;

  ir::Graph specialize(const ir::Graph& graph, std::span<const Argument> inputs) override;
  exec::Program compile(std::shared_ptr<const ir::Graph> graph) override;

  /// Plans again and again, until every kernel of the plan can be prepared.
  Result plan_and_build(const std::shared_ptr<const ir::Graph>& graph);
  /// Throws if a kernel cannot be prepared.
  exec::Program build(std::shared_ptr<const ir::Graph> graph, const plan::Plan& plan);

  bool has_built_regions() const { return has_built_regions_; }
  /// Whether anything was compiled since the last call.
  bool take_has_compiled() { return std::exchange(has_compiled_, false); }

 private:
  Compiler(const ModelCore& model, const SessionOptions& options, const Cores& cores,
           const plan::Options& planning);

  std::vector<plan::Rejection> try_build(exec::Program& program,
                                         std::shared_ptr<const ir::Graph> graph,
                                         const plan::Plan& plan);

  const ModelCore& model_;
  const Cores& cores_;
  uint64_t seed_;
  Precision precision_;
  planner::Planner planner_;
  Rewriter rewriter_;
  bool has_compiled_ = false;
  bool has_built_regions_ = false;
};

}  // namespace triga::api
