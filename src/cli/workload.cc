#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/words.h"
#include "cli/workload_plans.h"
#include "cli/workload_run.h"

namespace triga::cli {
namespace {

constexpr const char* kCoresName = "cpu";

nlohmann::json describe_forecast(const sched::Forecast& forecast,
                                 std::span<const WorkloadModel> models,
                                 std::span<const sched::PeriodicTask> tasks,
                                 const WorkloadMachine& machine) {
  const auto name_of = [&](size_t processor) {
    return processor == 0 ? kCoresName : machine.devices[processor - 1].id;
  };
  nlohmann::json report = {
      {"meets_deadlines", forecast.meets_deadlines()},
      {"bottleneck", name_of(std::ranges::max_element(forecast.loads) - forecast.loads.begin())}};
  for (size_t i = 0; i < forecast.loads.size(); ++i)
    report["processors"].push_back({{"name", name_of(i)}, {"load", forecast.loads[i]}});
  for (size_t i = 0; i < models.size(); ++i) {
    const sched::Demand& demand = tasks[i].plans[forecast.choices[i]];
    std::vector<std::string> used = {kCoresName};
    for (size_t device = 0; device < demand.device_times.size(); ++device) {
      if (demand.device_times[device] > 0) used.push_back(name_of(1 + device));
    }
    report["models"].push_back({{"name", models[i].name},
                                {"processors", used},
                                {"threads", demand.threads},
                                {"alone_ms", demand.latency()},
                                {"predicted_ms", forecast.tasks[i].worst_latency},
                                {"predicted_missed_share", forecast.tasks[i].missed_share}});
  }
  return report;
}

void add_times(nlohmann::json& model, const WorkloadTimes& times) {
  model["runs"] = times.latencies.count() + times.misses;
  model["misses"] = times.misses;
  for (const int percent : {50, 95, 99}) {
    nlohmann::json& value = model[fmt::format("p{}_ms", percent)];
    if (times.latencies.count() > 0) value = times.latencies.quantile(percent / 100.0);
  }
}

std::string duration_in(const nlohmann::json& milliseconds) {
  return milliseconds.is_null() ? "-" : format_duration(1000 * milliseconds.get<double>());
}

void print_forecast(const nlohmann::json& report) {
  std::vector<std::vector<std::string>> rows = {
      {"model", "on", "threads", "alone", "predicted, at worst", "predicted to miss"}};
  for (const nlohmann::json& model : report["models"]) {
    rows.push_back(
        {model["name"],
         fmt::to_string(fmt::join(model["processors"].get<std::vector<std::string>>(), ", ")),
         model["threads"].dump(), duration_in(model["alone_ms"]),
         duration_in(model["predicted_ms"]),
         fmt::format("{:.0f}%", 100 * model["predicted_missed_share"].get<double>())});
  }
  print_table("<<>>>>", rows);
  std::vector<std::string> loads;
  for (const nlohmann::json& processor : report["processors"]) {
    loads.push_back(fmt::format("{} {:.0f}%", printable(processor["name"].get<std::string>()),
                                100 * processor["load"].get<double>()));
  }
  fmt::print("\nThe deadlines {} be met. The bottleneck is {} (load: {}).\n",
             report["meets_deadlines"] ? "can" : "cannot",
             printable(report["bottleneck"].get<std::string>()), fmt::join(loads, ", "));
  std::fflush(stdout);
}

void print_times(const nlohmann::json& report) {
  std::vector<std::vector<std::string>> rows = {{"model", "runs", "misses", "p50", "p95", "p99"}};
  for (const nlohmann::json& model : report["models"]) {
    rows.push_back({model["name"], model["runs"].dump(), model["misses"].dump(),
                    duration_in(model["p50_ms"]), duration_in(model["p95_ms"]),
                    duration_in(model["p99_ms"])});
  }
  fmt::print("\n");
  print_table("<>>>>>", rows);
}

class WorkloadCommand : public Command {
 public:
  OptionList options() override {
    return {
        {"FILE", "", &path_, "A .json file of models with their rates, deadlines and priorities",
         true},
        {"--backends", "A,B", &backends_, "Candidates; default: cpu, and every device found"},
        {"--threads",
         "N",
         &threads_,
         "The most for one model; default: one per core",
         false,
         {},
         1},
        {"--budget", "SECONDS", &budget_seconds_, "For tuning each model"},
        {"--separately", "", &separately_, "Give each model the plan that is fastest alone"},
        {"--save-plans", "DIR", &plans_folder_, "Write NAME.plan.json for each model"},
        {"--seconds", "S", &seconds_, "How long to run the workload, 0 for not at all; default: 5"},
        output_option("--trace", &trace_file_, "Write one trace for Perfetto or chrome://tracing"),
        {"--json", "", &json_, "Print one JSON object, and nothing else"},
    };
  }

  ExitStatus run() override {
    models_ = read_workload(path_);
    nlohmann::json report = plan();
    if (!json_) print_forecast(report);
    if (!plans_folder_.empty()) save_plans();
    if (seconds_ > 0) {
      const std::vector<WorkloadTimes> times = measure();
      for (size_t i = 0; i < times.size(); ++i) add_times(report["models"][i], times[i]);
      if (!json_) print_times(report);
    }
    if (json_) print_json(report);
    return kSuccess;
  }

 private:
  /// Leaves the chosen sessions in `sessions_`.
  nlohmann::json plan() {
    std::vector<std::string> backends = split(backends_, ',');
    std::erase(backends, "");
    const WorkloadMachine machine = find_machine(backends, static_cast<int>(threads_));
    std::vector<sched::PeriodicTask> tasks;
    std::vector<std::vector<Session>> candidates;
    ProgressLine line;
    for (const WorkloadModel& model : models_) {
      const auto show = [&](std::string_view phase, double done) {
        line.show(fmt::format("{}: {}", model.name, phase), done);
      };
      WorkloadCandidates made =
          with_context([&] { return fmt::format("{}: '{}'", path_, model.name); },
                       [&] {
                         return make_candidates(model, machine, {budget_seconds_, true, show});
                       });
      tasks.push_back(std::move(made.task));
      candidates.push_back(std::move(made.sessions));
    }
    const sched::Forecast forecast =
        (separately_ ? sched::choose_separately : sched::choose_jointly)(tasks, machine.cores);
    for (size_t i = 0; i < candidates.size(); ++i)
      sessions_.push_back(std::move(candidates[i][forecast.choices[i]]));
    return describe_forecast(forecast, models_, tasks, machine);
  }

  void save_plans() {
    make_folder(plans_folder_);
    for (size_t i = 0; i < models_.size(); ++i)
      sessions_[i].save_plan(fmt::format("{}/{}.plan.json", plans_folder_, models_[i].name));
  }

  std::vector<WorkloadTimes> measure() {
    for (Session& session : sessions_) session.run();
    if (trace_file_.empty()) return run_workload(models_, sessions_, seconds_);
    for (Session& session : sessions_) session.start_trace();
    std::vector<WorkloadTimes> times = run_workload(models_, sessions_, seconds_);
    write_file(trace_file_, joined_trace(models_, sessions_));
    return times;
  }

  std::string path_;
  std::string backends_;
  std::string plans_folder_;
  std::string trace_file_;
  int64_t threads_ = 0;
  double budget_seconds_ = TuneOptions().budget_seconds;
  double seconds_ = 5;
  bool separately_ = false;
  bool json_ = false;

  std::vector<WorkloadModel> models_;
  std::vector<Session> sessions_;
};

}  // namespace

std::unique_ptr<Command> make_workload() { return std::make_unique<WorkloadCommand>(); }

}  // namespace triga::cli
