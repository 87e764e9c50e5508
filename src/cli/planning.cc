#include "cli/planning.h"

#include <algorithm>

#include "base/file.h"
#include "cli/words.h"

namespace triga::cli {
namespace {

/// In the order of the enumerations.
std::vector<std::string> scheduler_names() { return {"search", "heft", "priority", "shuffle"}; }
std::vector<std::string> executor_names() { return {"linear", "dataflow", "parallel"}; }

std::vector<std::string> precision_names() {
  return {"default", "exact", "bfloat16", "float16", "int16", "int8"};
}

template <typename Enum>
Enum enumerator(const std::vector<std::string>& names, const std::string& name) {
  return static_cast<Enum>(std::ranges::find(names, name) - names.begin());
}

}  // namespace

OptionList Planning::options() {
  OptionList options = model_.options();
  add_group(options, "Inputs",
            {{"--signature", "KEY", &session_.signature, "The entry point of the model"}});
  add_group(options, "Inputs", inputs_.options());
  add_group(
      options, "Planning",
      {
          {"--backends", "A,B", &backends_, "Candidates; default: cpu, or all found when tuning"},
          {"--scheduler", "", &scheduler_, "Default: search", false, scheduler_names()},
          {"--seed", "N", &seed_, "For random operators, and shuffle", false, {}, 0, 9e18},
          {"--executor", "", &executor_, "Default: the planner's choice", false, executor_names()},
          {"--threads",
           "N",
           &threads_,
           "For all backends together; default: one per core",
           false,
           {},
           1},
          {"--cpus", "LIST", &cpus_, "The cores to use, such as 4-7"},
          {"--spin", "MICROSECONDS", &spin_us_, "How long an idle thread polls before it sleeps"},
          {"--precision", "", &precision_, "The arithmetic that all float layers may use", false,
           precision_names()},
          {"--rules", "FILE", &session_.rules_file, "A .part file that pins operators to backends"},
          {"--tune", "", &tune_, "Tune first, unless the plan is in the cache"},
          {"--budget", "SECONDS", &budget_seconds_, "The time that tuning may take"},
          {"--plan", "FILE", &session_.plan_file, "Use a saved plan"},
          {"--strict-plan", "", &session_.strict_plan,
           "Refuse a --plan that does not hold in full"},
          output_option("--profile", &session_.profile_file, "Use this cost store"),
          output_option("--trace", &trace_file_, "Write a trace for Perfetto or chrome://tracing"),
      });
  return options;
}

Session Planning::open() const {
  const SessionOptions options = session_options();
  Session session(open_model(), options);
  inputs_.fill(session);
  make_ready(session);
  return session;
}

Model Planning::open_model() const {
  return Model::open(model_.path(), {.limits = model_.limits()});
}

SessionOptions Planning::session_options() const {
  if (session_.strict_plan && session_.plan_file.empty())
    throw UsageError("--strict-plan needs --plan");
  SessionOptions options = session_;
  options.backends = split(backends_, ',');
  std::erase(options.backends, "");
  options.scheduler = enumerator<Scheduler>(scheduler_names(), scheduler_);
  options.precision = enumerator<Precision>(precision_names(), precision_);
  options.seed = seed_;
  if (!executor_.empty()) options.executor = enumerator<Executor>(executor_names(), executor_);
  options.threads = static_cast<int>(threads_);
  if (!cpus_.empty()) options.cpus = parse_cpus("--cpus", cpus_);
  options.spin = std::chrono::microseconds(spin_us_);
  return options;
}

void Planning::make_ready(Session& session) const {
  if (tune_) {
    const TuneResult result = [&] {
      ProgressLine line;
      return session.tune(tune_options(line));
    }();
    for (const std::string& warning : result.warnings) print_warning(warning);
  } else if (!session_.profile_file.empty()) {
    // The library takes a missing store as one that tuning is yet to make.
    map_file(session_.profile_file);
  }
  session.prepare();
  for (const std::string& warning : session.take_warnings()) print_warning(warning);
}

TuneOptions Planning::tune_options(ProgressLine& line) const {
  return {.budget_seconds = budget_seconds_,
          .progress = [&line](std::string_view phase, double done) { line.show(phase, done); }};
}

void Planning::trace(Session& session, FunctionRef<void()> body) const {
  if (trace_file_.empty()) return body();
  session.start_trace();
  body();
  write_file(trace_file_, session.stop_trace());
}

void Planning::trace_one_run(Session& session) const {
  if (!trace_file_.empty()) trace(session, [&] { session.run(); });
}

}  // namespace triga::cli
