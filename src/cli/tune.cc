#include <fmt/core.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "api/access.h"
#include "api/session_core.h"
#include "base/text.h"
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
  if (const std::optional<PrecisionResult>& traded = report.precision) {
    result["precision"] = {
        {"gain", traded->gain},         {"error", traded->error},
        {"output", traded->output},     {"samples", traded->samples},
        {"held_out", traded->held_out}, {"changed_classes", nullptr},
        {"layers", traded->layers},     {"narrowed_layers", traded->narrowed_layers}};
    if (traded->changed_classes) result["precision"]["changed_classes"] = *traded->changed_classes;
  }
  print_json(result);
}

void print_precision(const PrecisionResult& traded) {
  if (traded.narrowed_layers == 0) {
    fmt::print(
        "\nNo narrower arithmetic is both faster and within the error. The plan keeps the "
        "default.\n");
    return;
  }
  fmt::print(
      "\n{} of {} layers run in a narrower arithmetic, for {:.2f}x the speed.\n"
      "The largest error is {:.2g}%, in '{}', on the {} of {} samples that were held out.\n",
      traded.narrowed_layers, traded.layers, traded.gain, 100 * traded.error,
      printable(traded.output), traded.held_out, traded.samples);
  if (traded.changed_classes)
    fmt::print("The best class changed on {} of {} samples.\n", *traded.changed_classes,
               traded.samples);
}

void print_tuning_table(const tune::TuneReport& report) {
  std::vector<std::vector<std::string>> rows = {{"plan", "predicted", "measured"}};
  for (const tune::TuneReport::Contender& contender : report.contenders) {
    rows.push_back({contender.name, format_duration(contender.predicted_us),
                    contender.measured_us > 0 ? format_duration(contender.measured_us) : "-"});
    if (contender.chosen) rows.back().emplace_back("chosen");
  }
  print_table("<>><", rows);
  if (report.precision) print_precision(*report.precision);
  fmt::print(
      "\nTuned in {:.1f} s. Kernels and copies: {} measured, {} already known, {} estimated.\n{}\n",
      report.seconds, report.measured, report.reused, report.estimated,
      report.precision ? "To use the plan, write it with --save-plan, and give it as --plan."
                       : "To use the plan, give --tune with the same options.");
}

class TuneCommand : public Command {
 public:
  OptionList options() override {
    OptionList options = planning_.options();
    add_group(
        options, "Options",
        {output_option("--save-plan", &plan_file_, "Also write the plan to a file, for --plan"),
         {"--samples", "DIR", &samples_folder_,
          "Typical inputs, to choose each layer's arithmetic on"},
         {"--max-error", "E", &max_error_,
          "With --samples: the error to allow in each output; default: 0.01"}});
    return options;
  }

  ExitStatus run() override {
    if (!std::isnan(max_error_) && samples_folder_.empty())
      throw UsageError("--max-error needs --samples");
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
    if (!std::isnan(max_error_)) options.max_error = max_error_;
    std::vector<std::vector<Array>> samples;
    if (!samples_folder_.empty())
      samples = planning_.inputs().read_samples(samples_folder_, session);
    for (const std::vector<Array>& sample : samples) {
      std::vector<TensorView>& views = options.samples.emplace_back();
      for (const Array& array : sample) views.push_back(array.view());
    }
    return api::Access::core(session).tune(options);
  }

  Planning planning_;
  std::string plan_file_;
  std::string samples_folder_;
  /// NaN unless it is given.
  double max_error_ = NAN;
};

}  // namespace

std::unique_ptr<Command> make_tune() { return std::make_unique<TuneCommand>(); }

}  // namespace triga::cli
