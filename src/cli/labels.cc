#include "cli/labels.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <optional>

#include "base/error.h"
#include "base/file.h"
#include "cli/array.h"
#include "cli/metadata.h"
#include "format/metadata.h"

namespace triga::cli {
namespace {

constexpr size_t kClassesShown = 5;

bool holds_scores(const TensorInfo& output, size_t classes) {
  Dims shape = output.shape;
  if (classes > 1) std::erase(shape, 1);
  return !shape.empty() && shape.size() <= 2 && shape.back() == classes;
}

std::optional<size_t> find_scores(const Session& session, size_t classes) {
  for (size_t i = 0; i < session.output_count(); ++i) {
    if (holds_scores(session.output_info(i), classes)) return i;
  }
  return std::nullopt;
}

std::vector<double> scores_of(const Session& session, size_t output) {
  const TensorInfo& info = session.output_info(output);
  const bool quantized = info.scales.size() == 1 && info.type != DataType::kFloat32;
  std::vector<double> scores = values_of(session.output(output));
  for (double& score : scores) {
    if (quantized) score = info.scales[0] * (score - info.zero_points[0]);
  }
  return scores;
}

std::vector<RankedClass> ranked(const Session& session, size_t output,
                                const std::vector<std::string>& labels) {
  const std::vector<double> scores = scores_of(session, output);
  std::vector<RankedClass> best;
  for (size_t row = 0; row < scores.size() / labels.size(); ++row) {
    const double* of_row = scores.data() + row * labels.size();
    std::vector<size_t> order(labels.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(
        order, {}, [&](size_t i) { return std::isnan(of_row[i]) ? HUGE_VAL : -of_row[i]; });
    order.resize(std::min(order.size(), kClassesShown));
    for (const size_t index : order) best.push_back({row, index, labels[index], of_row[index]});
  }
  return best;
}

}  // namespace

std::vector<std::string> read_labels(const std::string& path) {
  const std::string text = read_text(path);
  if (text.find('\0') != std::string::npos) {
    fail(ErrorCode::kInvalidArgument, "{}: labels must be UTF-8 text", path);
  }
  std::vector<std::string> labels = format::labels_of(text);
  if (labels.empty()) fail(ErrorCode::kInvalidArgument, "{}: there are no labels in it", path);
  return labels;
}

std::vector<RankedClass> best_classes(const Session& session, std::vector<std::string> labels) {
  const size_t given = labels.size();
  std::optional<size_t> output = find_scores(session, given);
  if (!output && given > 1 && labels.front() == "background") {
    labels.erase(labels.begin());
    output = find_scores(session, labels.size());
  }
  if (!output) {
    std::string forms;
    for (size_t i = 0; i < session.output_count(); ++i) {
      forms += " " + describe(session.output_info(i).type, session.output_info(i).shape);
    }
    fail(ErrorCode::kInvalidArgument,
         "--labels has {} lines, and no output has that many scores; the outputs are{}", given,
         forms);
  }
  return ranked(session, *output, labels);
}

std::vector<RankedClass> best_classes(const Session& session) {
  // A detector has scores for each of thousands of boxes, which are no list to print.
  constexpr int64_t kMostRows = 16;
  const std::vector<TensorMetadata> outputs = metadata_for(session).outputs;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::vector<std::string>& labels = outputs[i].labels;
    const TensorInfo& info = session.output_info(i);
    if (labels.empty() || outputs[i].labels_name_values || !holds_scores(info, labels.size()))
      continue;
    const int64_t scores =
        std::accumulate(info.shape.begin(), info.shape.end(), int64_t{1}, std::multiplies());
    if (scores <= kMostRows * std::ssize(labels)) return ranked(session, i, labels);
  }
  return {};
}

}  // namespace triga::cli
