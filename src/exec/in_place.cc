#include "exec/in_place.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <string_view>
#include <utility>

namespace triga::exec {
namespace {

class InPlaceUpdates {
 public:
  explicit InPlaceUpdates(Draft& draft)
      : draft_(draft),
        program_(draft.program),
        last_reader_(draft.buffers.size(), -1),
        renamed_(draft.buffers.size()) {
    std::iota(renamed_.begin(), renamed_.end(), 0);
    for (int step = 0; step < step_count(); ++step) {
      // An upload's source is read until some later download, so it never counts as done with.
      const bool lingers = program_.infos[step].kind == StepInfo::Kind::kUpload;
      for (const Draft::Slice& input : draft_.operands[step].inputs) {
        int& last = last_reader_[input.buffer];
        last = std::max(last, lingers ? step_count() : step);
      }
    }
  }

  void apply() {
    pair_inputs_with_outputs();
    for (const auto& [name, steps] : steps_by_variable()) work_in_variable(steps);
    for (Draft::Operands& operands : draft_.operands) {
      for (Draft::Slice& slice : operands.inputs) slice.buffer = renamed_[slice.buffer];
      for (Draft::Slice& slice : operands.outputs) slice.buffer = renamed_[slice.buffer];
    }
  }

 private:
  using Kind = Region::Kind;
  /// A container and a shared name.
  using VariableName = std::pair<std::string_view, std::string_view>;

  int step_count() const { return static_cast<int>(program_.steps.size()); }
  const Region& region(int buffer) const { return draft_.buffers[buffer]; }
  int first_output(int step) const { return draft_.operands[step].outputs.front().buffer; }

  /// The buffer that the last reader of `buffer` could write in its place; -1 if there is none.
  int successor(int buffer) const {
    const int step = last_reader_[buffer];
    if (step < 0 || step == step_count()) return -1;
    const Draft::Operands& operands = draft_.operands[step];
    if (!operands.overwrites) return -1;
    const Draft::Slice input = operands.inputs[*operands.overwrites];
    const auto readings = std::count_if(operands.inputs.begin(), operands.inputs.end(),
                                        [&](Draft::Slice other) { return other.buffer == buffer; });
    const int output = first_output(step);
    const bool replaces = input.buffer == buffer && input.offset == 0 && readings == 1 &&
                          region(output).bytes == region(buffer).bytes &&
                          region(output).processor == kHost && renamed_[output] == output;
    return replaces ? output : -1;
  }

  /// `first` and its successors, up to one that `is_end` or is no temporary.
  template <typename IsEnd>
  std::vector<int> series_from(int first, const IsEnd& is_end) const {
    std::vector<int> series = {first};
    while (!is_end(series.back())) {
      const int next = successor(series.back());
      if (next < 0) break;
      series.push_back(next);
      if (region(next).kind != Kind::kArena) break;
    }
    return series;
  }

  void pair_inputs_with_outputs() {
    for (int input = 0; input < renamed_.size(); ++input) {
      if (region(input).kind != Kind::kInput) continue;
      const std::vector<int> series = series_from(input, [](int) { return false; });
      const int output = series.back();
      if (region(output).kind != Kind::kOutput) continue;
      for (size_t i = 1; i < series.size(); ++i) renamed_[series[i]] = output;
      draft_.operands[last_reader_[input]].may_write.push_back(input);
      program_.in_place.resize(program_.graph->outputs.size(), -1);
      program_.in_place[region(output).index] = region(input).index;
    }
  }

  /// The reads and assignments of each variable, in order. Empty if any of them has its handle
  /// from elsewhere than a VAR_HANDLE of this graph, since that may stand for any variable.
  std::map<VariableName, std::vector<int>> steps_by_variable() const {
    std::map<int, VariableName> handles;
    std::map<VariableName, std::vector<int>> steps;
    for (int step = 0; step < step_count(); ++step) {
      if (program_.infos[step].kind != StepInfo::Kind::kVariable) continue;
      const ir::Op& op = program_.op(step);
      if (op.kind == ir::OpKind::kVarHandle) {
        handles[first_output(step)] = {op.attributes.text("container"),
                                       op.attributes.text("shared_name")};
        continue;
      }
      const auto handle = handles.find(draft_.operands[step].inputs.front().buffer);
      if (handle == handles.end()) return {};
      steps[handle->second].push_back(step);
    }
    return steps;
  }

  bool is_read(int step) const { return program_.op(step).kind == ir::OpKind::kReadVariable; }

  bool assigns(int step, int buffer) const {
    if (is_read(step)) return false;
    const Draft::Slice value = draft_.operands[step].inputs[1];
    return value.buffer == buffer && value.offset == 0 &&
           program_.graph->input(program_.op(step), 1).byte_size() == region(buffer).bytes;
  }

  /// Whether the variable of `steps` is sure to stay as it is after step `after`, up to `last`.
  bool stays(const std::vector<int>& steps, int after, int last) const {
    for (int step = after + 1; step <= last && step < step_count(); ++step) {
      if (program_.infos[step].kind == StepInfo::Kind::kCall) return false;
    }
    return last < step_count() && std::none_of(steps.begin(), steps.end(), [&](int step) {
             return step > after && step <= last && !is_read(step);
           });
  }

  /// The buffers from the read `steps[at]` to the assignment that follows it, if they can all lie
  /// in the variable. Earlier reads use that memory up to step `read_until`.
  std::vector<int> update_at(const std::vector<int>& steps, size_t at, int read_until) const {
    if (at + 1 == steps.size()) return {};
    const int assignment = steps[at + 1];
    const auto is_assigned = [&](int buffer) { return assigns(assignment, buffer); };
    std::vector<int> series = series_from(first_output(steps[at]), is_assigned);
    const int result = series.back();
    const bool fits = is_assigned(result) && region(result).kind == Kind::kArena &&
                      read_until < last_reader_[series.front()] &&
                      stays(steps, steps[at], assignment - 1) &&
                      stays(steps, assignment, last_reader_[result]);
    if (!fits) series.clear();
    return series;
  }

  void work_in_variable(const std::vector<int>& steps) {
    int home = -1;
    int read_until = -1;
    for (size_t at = 0; at < steps.size(); ++at) {
      if (!is_read(steps[at])) continue;
      const int read = first_output(steps[at]);
      const size_t bytes = region(read).bytes;
      if (region(read).kind != Kind::kArena || bytes == 0) continue;
      if (home >= 0 && region(home).bytes != bytes) continue;
      std::vector<int> series = update_at(steps, at, read_until);
      if (series.empty() && stays(steps, steps[at], last_reader_[read])) series = {read};
      if (series.empty()) continue;
      if (home < 0) home = draft_.add_buffer({.kind = Kind::kResource, .bytes = bytes}).buffer;
      for (const int buffer : series) renamed_[buffer] = home;
      read_until = std::max(read_until, last_reader_[series.back()]);
    }
    if (home < 0) return;
    for (const int step : steps) draft_.operands[step].may_write.push_back(home);
  }

  Draft& draft_;
  Program& program_;
  // By buffer, of those that the draft came with.
  std::vector<int> last_reader_;
  std::vector<int> renamed_;
};

}  // namespace

void update_in_place(Draft& draft) { InPlaceUpdates(draft).apply(); }

}  // namespace triga::exec
