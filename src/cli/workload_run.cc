#include "cli/workload_run.h"

#include <chrono>
#include <future>
#include <nlohmann/json.hpp>
#include <thread>

#include "base/error.h"

namespace triga::cli {
namespace {

using Moment = std::chrono::steady_clock::time_point;
using Milliseconds = std::chrono::duration<double, std::milli>;

Moment later_by(Moment start, double milliseconds) {
  return start + std::chrono::duration_cast<Moment::duration>(Milliseconds(milliseconds));
}

bool ends_in_time(Session& session, std::optional<Moment> deadline) {
  try {
    session.run({deadline});
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kDeadlineExceeded) throw;
    return false;
  }
  return !deadline || Moment::clock::now() <= *deadline;
}

WorkloadTimes run_at_rate(const WorkloadModel& model, Session& session, Moment start, Moment end) {
  WorkloadTimes times;
  for (Moment due = start; due < end;) {
    std::this_thread::sleep_until(due);
    std::optional<Moment> deadline;
    if (model.deadline_ms) deadline = later_by(due, *model.deadline_ms);
    if (ends_in_time(session, deadline)) {
      times.latencies.add(Milliseconds(Moment::clock::now() - due).count());
    } else {
      ++times.misses;
    }
    due = model.period_ms ? later_by(due, *model.period_ms) : Moment::clock::now();
  }
  return times;
}

}  // namespace

std::vector<WorkloadTimes> run_workload(std::span<const WorkloadModel> models,
                                        std::span<Session> sessions, double seconds) {
  // For all threads to be up when the first runs are due.
  constexpr double kHeadStartMs = 5;
  const Moment start = later_by(Moment::clock::now(), kHeadStartMs);
  const Moment end = later_by(start, 1000 * seconds);
  std::vector<std::future<WorkloadTimes>> running;
  for (size_t i = 0; i < models.size(); ++i) {
    running.push_back(std::async(std::launch::async, [=] {
      return with_context([&] { return models[i].name; },
                          [&] { return run_at_rate(models[i], sessions[i], start, end); });
    }));
  }
  std::vector<WorkloadTimes> times;
  times.reserve(running.size());
  for (std::future<WorkloadTimes>& result : running) times.push_back(result.get());
  return times;
}

std::string joined_trace(std::span<const WorkloadModel> models, std::span<Session> sessions) {
  nlohmann::json events = nlohmann::json::array();
  for (size_t i = 0; i < models.size(); ++i) {
    nlohmann::json own = std::move(nlohmann::json::parse(sessions[i].stop_trace())["traceEvents"]);
    own.push_back({{"name", "process_name"}, {"ph", "M"}, {"args", {{"name", models[i].name}}}});
    for (nlohmann::json& event : own) {
      event["pid"] = i + 1;
      events.push_back(std::move(event));
    }
  }
  return nlohmann::json{{"traceEvents", std::move(events)}}.dump(
      -1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace triga::cli
