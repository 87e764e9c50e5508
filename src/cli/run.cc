#include <algorithm>
#include <cmath>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/labels.h"
#include "cli/npy.h"
#include "cli/planning.h"

namespace triga::cli {
namespace {

/// An output with no more values than this is printed whole.
constexpr size_t kValuesShown = 10;

/// NaNs are counted, and left out of the rest.
struct Statistics {
  double min = NAN;
  double max = NAN;
  double mean = 0;
  size_t nans = 0;
};

Statistics statistics_of(const std::vector<double>& values) {
  Statistics result;
  for (const double value : values) {
    result.min = std::fmin(result.min, value);
    result.max = std::fmax(result.max, value);
    result.mean += std::isnan(value) ? 0 : value;
    result.nans += std::isnan(value) ? 1 : 0;
  }
  result.mean /= static_cast<double>(values.size() - result.nans);
  return result;
}

std::string format_value(double value) {
  return std::trunc(value) == value ? fmt::format("{}", value) : fmt::format("{:.4g}", value);
}

std::string summarize(const TensorView& output) {
  const std::vector<double> values = values_of(output);
  std::string text = name_of(output.type).starts_with("complex") ? "magnitudes: " : "";
  if (values.size() <= kValuesShown) {
    for (const double value : values) text += format_value(value) + " ";
    return text;
  }
  const Statistics all = statistics_of(values);
  text += fmt::format("min {}  max {}  mean {}", format_value(all.min), format_value(all.max),
                      format_value(all.mean));
  return all.nans > 0 ? fmt::format("{}  {} NaN", text, all.nans) : text;
}

void print_outputs(const Session& session, const std::vector<RankedClass>& classes) {
  std::vector<std::vector<std::string>> rows;
  for (size_t i = 0; i < session.output_count(); ++i) {
    const TensorView output = session.output(i);
    rows.push_back({std::to_string(i), session.output_info(i).name,
                    describe(output.type, output.shape), summarize(output)});
  }
  print_table("><<<", rows);
  for (size_t i = 0; i < classes.size(); ++i) {
    if (i == 0 || classes[i].row != classes[i - 1].row) fmt::print("\n");
    fmt::print("{:8.3f}  {} ({})\n", classes[i].score, printable(classes[i].label),
               classes[i].index);
  }
}

nlohmann::json outputs_json(const Session& session, const std::vector<RankedClass>& classes) {
  nlohmann::json result = {{"outputs", nlohmann::json::array()}};
  for (size_t i = 0; i < session.output_count(); ++i) {
    const TensorInfo& info = session.output_info(i);
    const Statistics all = statistics_of(values_of(session.output(i)));
    result["outputs"].push_back({{"name", info.name},
                                 {"type", name_of(info.type)},
                                 {"shape", info.shape},
                                 {"min", all.min},
                                 {"max", all.max},
                                 {"mean", all.mean},
                                 {"nan_count", all.nans}});
  }
  for (const RankedClass& entry : classes) {
    result["classes"].push_back({{"row", entry.row},
                                 {"index", entry.index},
                                 {"label", entry.label},
                                 {"score", entry.score}});
  }
  return result;
}

void write_outputs(const Session& session, const std::filesystem::path& folder) {
  make_folder(folder);
  for (size_t i = 0; i < session.output_count(); ++i) {
    write_file(folder / fmt::format("{}.npy", i), encode_npy(session.output(i)));
  }
}

class RunCommand : public Command {
 public:
  OptionList options() override {
    OptionList options = planning_.options();
    add_group(
        options, "Options",
        {
            {"-o,--output", "DIR", &folder_, "Write the outputs there, as 0.npy, 1.npy, ..."},
            {"--labels", "FILE", &labels_file_,
             "Print the five best of these classes, and not of the model's own"},
            {"--repeat", "N", &repeat_, "Run N times, keeping the model's state", false, {}, 1},
        });
    return options;
  }

  ExitStatus run() override {
    std::vector<std::string> labels;
    if (!labels_file_.empty()) labels = read_labels(labels_file_);
    const SessionOptions options = planning_.session_options();
    Session session(planning_.open_model(), options);
    planning_.inputs().fill(session);
    check_all_given(session);
    planning_.make_ready(session);
    planning_.trace(session, [&] {
      for (int64_t i = 0; i < repeat_; ++i) session.run();
    });

    std::vector<RankedClass> classes;
    if (!labels.empty()) {
      classes = best_classes(session, std::move(labels));
    } else if (planning_.inputs().file_count() > 0) {
      classes = best_classes(session);
    }
    if (!folder_.empty()) write_outputs(session, folder_);
    if (planning_.inputs().file_count() < session.input_count()) {
      print_warning("no -i was given, so the inputs were noise");
    }
    if (planning_.json()) {
      print_json(outputs_json(session, classes));
    } else {
      print_outputs(session, classes);
    }
    return kSuccess;
  }

 private:
  /// No files at all means a trial run; too few is a mistake.
  void check_all_given(const Session& session) const {
    const size_t given = planning_.inputs().file_count();
    if (given == 0 || given == session.input_count()) return;
    std::string inputs;
    for (size_t i = 0; i < session.input_count(); ++i) {
      const TensorInfo& input = session.input_info(i);
      inputs += fmt::format("{} '{}' {}", i > 0 ? "," : "", input.name,
                            describe(input.type, input.shape));
    }
    fail(ErrorCode::kInvalidArgument, "only {} of the model's {} inputs were given:{}", given,
         session.input_count(), inputs);
  }

  Planning planning_;
  std::string folder_;
  std::string labels_file_;
  int64_t repeat_ = 1;
};

}  // namespace

std::unique_ptr<Command> make_run() { return std::make_unique<RunCommand>(); }

}  // namespace triga::cli
