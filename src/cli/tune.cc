#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "api/access.h"
#include "api/session_core.h"
#include "cli/commands.h"
#include "cli/planning.h"

namespace triga::cli {
namespace {

void print_tuning_json(const tune::TuneReport& report) {
  nlohmann::json result = {{"seconds", report.seconds},
                           {"measured", report.measured},
                           {"reused", report.reused},
                           {"estimated", report.estimated},
                           {"warnings", report.warnings}};
  for (const tune::TuneReport::Contender& contender : report.contenders) {
    nlohmann::json times = {{"predicted_ms", contender.predicted_us / 1e3},
                            {"measured_ms", nullptr}};
    if (contender.measured_us > 0) times["measured_ms"] = contender.measured_us / 1e3;
    if (contender.chosen) result.update(times);
    times.update({{"name", contender.name}, {"chosen", contender.chosen}});
    result["plans"].push_back(times);
  }
  print_json(result);
}

void print_tuning_table(const tune::TuneReport& report) {
  std::vector<std::vector<std::string>> rows = {{"plan", "predicted", "measured"}};
  for (const tune::TuneReport::Contender& contender : report.contenders) {
    rows.push_back({contender.name, format_duration(contender.predicted_us),
                    contender.measured_us > 0 ? format_duration(contender.measured_us) : "-"});
    if (contender.chosen) rows.back().emplace_back("chosen");
  }
  print_table("<>><", rows);
  fmt::print(
      "\nTuned in {:.1f} s. Kernels and copies: {} measured, {} already known, {} estimated.\n"
      "To use the plan, give --tune with the same options.\n",
      report.seconds, report.measured, report.reused, report.estimated);
}

class TuneCommand : public Command {
 public:
  OptionList options() override {
    OptionList options = planning_.options();
    add_group(
        options, "Options",
        {output_option("--save-plan", &plan_file_, "Also write the plan to a file, for --plan")});
    return options;
  }

  ExitStatus run() override {
    Session session(planning_.open_model(), planning_.session_options());
    planning_.inputs().fill(session);
    const tune::TuneReport report = tune(session);
    for (const std::string& warning : report.warnings) print_warning(warning);
    if (!plan_file_.empty()) session.save_plan(plan_file_);
    planning_.trace_one_run(session);
    if (planning_.json()) {
      print_tuning_json(report);
    } else {
      print_tuning_table(report);
    }
    return kSuccess;
  }

 private:
  tune::TuneReport tune(Session& session) const {
    ProgressLine line;
    TuneOptions options = planning_.tune_options(line);
    options.use_cached = false;
    return api::Access::core(session).tune(options);
  }

  Planning planning_;
  std::string plan_file_;
};

}  // namespace

std::unique_ptr<Command> make_tune() { return std::make_unique<TuneCommand>(); }

}  // namespace triga::cli
