#pragma once

#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "explain/explanation.h"
#include "plan/backend_set.h"
#include "plan/options.h"
#include "plan/plan.h"
#include "tune/tuning.h"

namespace triga::planner {

/// A hash of the content of a model's files. Only tuned and saved plans need it.
std::string model_id(std::span<const Bytes> files);

/// Plans the graphs of one model. Every graph that it is given has known shapes, but for the
/// outputs of control operators. The const methods may be called from several threads, though not
/// while another method runs.
class Planner {
 public:
  /// `installed` are the names that tuning tries when the options give none.
  Planner(plan::Options options, plan::BackendPool::Opener open,
          std::vector<std::string> installed);
  ~Planner();

  /// The graph's tuned or loaded plan, as far as it holds; failing that, a plan from the costs at
  /// hand, without running anything. After a kernel fails to prepare, ask again with all rejections
  /// so far. Throws if a pin cannot be met or no backend runs an operator, and under strict options
  /// unless a loaded plan holds in full.
  plan::Plan plan(const ir::Graph& graph, std::span<const plan::Rejection> rejections = {}) const;

  /// Measures, searches and races, then keeps the winners for `plan` and in the cache.
  tune::TuneReport tune(std::span<const tune::Subject> subjects, const tune::TuneOptions& options);

  /// Chooses the arithmetic of each layer of a graph that was just tuned, and keeps that plan
  /// instead. It stays out of the cache, which knows nothing of the samples.
  void tune_precision(std::shared_ptr<const ir::Graph> graph,
                      std::span<const tune::Tensors> samples, double max_error,
                      const tune::TuneOptions& options, tune::TuneReport& report);
  /// Gives the operators the precision of the options, or that of the graph's own plan. Every
  /// graph must pass through here after its last rewrite.
  void set_precisions(ir::Graph& graph) const;
  /// Forgets the plans that set precisions, so that tuning starts from those of the options.
  void forget_precisions();

  /// Writes the plans of `graphs`, tuned or not, and all others that were tuned or loaded.
  void save(const std::string& path, const std::string& model,
            std::span<const ir::Graph* const> graphs) const;
  /// Takes the plans in a file, and returns the ids of the backends that they use. Throws if it is
  /// damaged or was made for another model. Other hardware, a missing backend or too few threads
  /// are warnings, or errors under strict options.
  std::set<std::string> load(const std::string& path, const std::string& model);
  /// Must be shown each graph as `passes::specialize` leaves it, since that is the graph which
  /// plans of version 1 describe.
  void migrate_plans(const ir::Graph& graph);
  /// Whether a tuned or loaded plan was made for this very graph, rewrites and all.
  bool has_plan_for(const ir::Graph& graph) const;
  bool has_plans() const;

  /// Adds to what `take_warnings` gives.
  void warn(const std::string& text) const;
  /// Where loaded plans have fallen short since the last call. Each is given once.
  std::vector<std::string> take_warnings();

  /// Why `plan`, which is of `graph`, is as it is. Give the rejections that it was made with.
  explain::Explanation explain(const ir::Graph& graph, const plan::Plan& plan,
                               std::span<const plan::Rejection> rejections = {}) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace triga::planner
