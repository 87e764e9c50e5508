#include "cli/workload_plans.h"

#include <algorithm>
#include <set>

#include "api/access.h"
#include "api/session_core.h"
#include "backend/registry/registry.h"
#include "base/error.h"
#include "cli/console.h"
#include "cli/inputs.h"
#include "cli/timing.h"

namespace triga::cli {
namespace {

/// For each candidate's steps, and again for its whole runs.
constexpr double kTimingSeconds = 0.1;
constexpr int kLeastTimedRuns = 3;

std::vector<SessionOptions> ways_to_run(const WorkloadModel& model,
                                        const WorkloadMachine& machine) {
  std::vector<SessionOptions> ways;
  const auto add = [&](std::vector<std::string> backends, int threads, Scheduler scheduler) {
    backends.insert(backends.end(), machine.host.begin(), machine.host.end());
    if (backends.empty()) return;
    ways.push_back({.signature = model.signature,
                    .backends = std::move(backends),
                    .scheduler = scheduler,
                    .executor = Executor::kLinear,
                    .threads = threads,
                    .priority = model.priority});
  };
  for (const int threads : std::set{machine.threads, machine.threads / 2, machine.threads / 4, 1}) {
    if (threads > 0) add({}, threads, Scheduler::kSearch);
  }
  std::vector<std::string> all;
  for (const WorkloadMachine::Device& device : machine.devices) {
    add({device.name}, machine.threads, Scheduler::kSearch);
    add({device.name}, 1, Scheduler::kPriority);
    all.push_back(device.name);
  }
  if (all.size() > 1) add(all, machine.threads, Scheduler::kSearch);
  return ways;
}

double median_run_ms(Session& session) {
  session.run();
  Samples samples;
  const Stopwatch all;
  while (samples.count() < kLeastTimedRuns || all.elapsed_ms() < 1000 * kTimingSeconds) {
    const Stopwatch one;
    session.run();
    samples.add(one.elapsed_ms());
  }
  return samples.quantile(0.5);
}

/// Shares the time of a whole run among the processors as that of the steps is shared.
sched::Demand demand_of(Session& session, const WorkloadMachine& machine) {
  sched::Demand demand{.device_times = std::vector<double>(machine.devices.size())};
  // Every run takes some time on a core, if only to launch the rest.
  constexpr double kLeastCoreUs = 1;
  demand.core_time = kLeastCoreUs;
  for (const explain::Explanation& graph : api::Access::core(session).explain(kTimingSeconds)) {
    for (const explain::Explanation::Step& step : graph.steps) {
      if (step.processors.empty()) continue;
      const double us = step.measured_us.value_or(step.end_us - step.start_us);
      const auto device = std::ranges::find(machine.devices, graph.processors[step.processors[0]],
                                            &WorkloadMachine::Device::id);
      if (device != machine.devices.end()) {
        demand.device_times[device - machine.devices.begin()] += us;
      } else {
        demand.core_time += us;
        demand.threads = std::max(demand.threads, static_cast<int>(step.processors.size()));
      }
    }
  }
  const double scale = median_run_ms(session) / demand.latency();
  demand.core_time *= scale;
  for (double& time : demand.device_times) time *= scale;
  return demand;
}

}  // namespace

WorkloadMachine find_machine(const std::vector<std::string>& backends, int threads) {
  WorkloadMachine machine{.cores = usable_cpu_count()};
  machine.threads = threads > 0 ? std::min(threads, machine.cores) : machine.cores;
  for (const std::string& name : backends.empty() ? backend::builtin_ids() : backends) {
    try {
      const backend::Description told = backend::open_backend(name)->describe();
      if (!told.uses_cpu_cores) {
        machine.devices.push_back({name, told.id});
      } else if (!backends.empty() || name == "cpu") {
        machine.host.push_back(name);
      }
    } catch (const Error&) {
      if (!backends.empty()) throw;
    }
  }
  return machine;
}

WorkloadCandidates make_candidates(const WorkloadModel& model, const WorkloadMachine& machine,
                                   TuneOptions tuning) {
  const Model opened = Model::open(model.path);
  const std::vector<SessionOptions> ways = ways_to_run(model, machine);
  tuning.budget_seconds /= static_cast<double>(ways.size());
  WorkloadCandidates candidates{{model.period_ms, model.deadline_ms, model.priority}};
  for (const SessionOptions& options : ways) {
    Session& session = candidates.sessions.emplace_back(opened, options);
    for (const auto& [input, shape] : model.shapes)
      session.resize_input(session.input_index(input), shape);
    Inputs().fill(session);
    for (const std::string& warning : session.tune(tuning).warnings) print_warning(warning);
    candidates.task.plans.push_back(demand_of(session, machine));
    session.release_memory();
  }
  return candidates;
}

}  // namespace triga::cli
