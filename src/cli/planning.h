#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/function_ref.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/inputs.h"
#include "cli/model_arguments.h"
#include "triga/session.h"

namespace triga::cli {

/// The options of every command that plans a model, and the session that they describe.
class Planning {
 public:
  /// Those of ModelArguments and Inputs too.
  OptionList options();

  /// A session that is ready to run: the four steps below together.
  Session open() const;

  Model open_model() const;
  SessionOptions session_options() const;
  const Inputs& inputs() const { return inputs_; }
  /// Tunes if --tune was given, and prepares.
  void make_ready(Session& session) const;

  bool tunes() const { return tune_; }
  /// With the time of --budget, and progress shown on `line`.
  TuneOptions tune_options(ProgressLine& line) const;
  /// Calls `body`, and writes the runs that it makes to the file of --trace, if there is one.
  void trace(Session& session, FunctionRef<void()> body) const;
  /// Makes one more run for --trace, if it was given.
  void trace_one_run(Session& session) const;

  const ModelArguments& model() const { return model_; }
  bool traces() const { return !trace_file_.empty(); }
  bool json() const { return model_.json(); }

 private:
  ModelArguments model_;
  Inputs inputs_;
  /// The options that need no parsing.
  SessionOptions session_;
  std::string backends_;
  std::string scheduler_ = "search";
  std::string executor_;
  std::string precision_ = "default";
  std::string cpus_;
  std::string trace_file_;
  int64_t seed_ = 0;
  int64_t threads_ = 0;
  int64_t spin_us_ = session_.spin.count();
  bool tune_ = false;
  double budget_seconds_ = TuneOptions().budget_seconds;
};

}  // namespace triga::cli
