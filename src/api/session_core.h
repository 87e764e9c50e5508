#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "api/compiler.h"
#include "api/entry.h"
#include "exec/tracer.h"
#include "explain/explanation.h"
#include "triga/session.h"

namespace triga::api {

/// What stands behind a Session.
class SessionCore {
 public:
  /// The sole use of a session, for as long as it lives. Throws if another call has it.
  class Use {
   public:
    explicit Use(SessionCore& core);
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;
    ~Use() { core_.is_in_use_.store(false, std::memory_order_release); }

    SessionCore* operator->() const { return &core_; }

   private:
    SessionCore& core_;
  };

  SessionCore(std::shared_ptr<const ModelCore> model, const SessionOptions& options);

  Use use() { return Use(*this); }
  /// For calls that only read, which threads may make at once.
  void check_not_in_use() const;

  const ModelCore& model() const { return *model_; }
  void select(std::string_view signature);
  Entry& entry() const { return *current_; }

  void prepare();
  void run(const RunOptions& options);
  void cancel() noexcept { cancelled_.store(true, std::memory_order_relaxed); }
  void carry(std::string_view output, std::string_view input);
  MutableTensorView variable(int tensor);
  void reset_state();
  void release_memory();

  tune::TuneReport tune(const triga::TuneOptions& options);
  void save_plan(const std::string& path);
  std::vector<std::string> take_warnings() { return compiler_.planner().take_warnings(); }
  /// The entry point's plan first, and then those of the graphs that it calls.
  std::vector<explain::Explanation> explain(double measure_seconds);
  Verification verify();

  void start_trace() { tracer_.emplace(); }
  std::string stop_trace();

 private:
  using Graphs = std::vector<std::shared_ptr<const ir::Graph>>;

  /// The graphs that a run with the current inputs plans.
  Graphs graphs_in_use();
  void forget_programs();
  /// Whether the graph is planned as one piece, and calls no other.
  static bool stands_alone(const ir::Graph& graph);
  tune::TuneReport tune_placement(const tune::TuneOptions& tuning);
  /// Runs without changing the outputs or the variables.
  void rehearse(exec::Observer* observer);

  // In this order: each may refer to those before it.
  std::shared_ptr<const ModelCore> model_;
  Cores cores_;
  Compiler compiler_;
  exec::Interpreter interpreter_;
  Carries carries_{interpreter_.budget()};
  std::map<const EntryPoint*, Entry> entries_;
  Entry* current_ = nullptr;
  /// What the views of `variable` point to.
  std::map<const ir::Tensor*, Dims> variable_shapes_;

  std::atomic<bool> is_in_use_{false};
  std::atomic<bool> cancelled_{false};
  std::optional<exec::Tracer> tracer_;
  /// Whether a run has ended since the programs were last made anew.
  bool has_run_ = false;
  int forks_ = fork_generation();
};

}  // namespace triga::api
