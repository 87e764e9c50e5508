#include "plan/timeline.h"

#include <algorithm>
#include <span>

#include "plan/offer_table.h"

namespace triga::plan {

Timeline::Timeline(const ir::Graph& graph, const Plan& plan, double handoff_us)
    : graph_(graph),
      backends_(plan.backends),
      overlaps_(plan.executor != Executor::kLinear),
      cores_(plan.threads),
      handoff_us_(handoff_us),
      free_us_(cores_ + backends_.size()) {}

void Timeline::append(Step& step, double duration_us) {
  std::vector<Mark*> read;
  std::vector<Mark*> written;
  if (step.kind == Step::Kind::kCopy) {
    read = {&mark(step.tensor, step.from)};
    written = {&mark(step.tensor, step.to)};
  } else {
    const bool on_device = step.backend != kHost && backends_[step.backend]->device() != nullptr;
    const int space = on_device ? step.backend : kHost;
    for (const backend::Port& port : step.offer.inputs)
      read.push_back(&mark(port.tensor, {space, port.layout}));
    for (const backend::Port& port : step.offer.outputs)
      written.push_back(&mark(port.tensor, {space, port.layout}));
    if (is_stateful(graph_, graph_.ops[step.offer.ops.back()])) {
      read.push_back(&state_);
      written.push_back(&state_);
    }
  }

  const int lane = step.core_count > 0 ? step.first_core : cores_ + step.backend;
  const std::span<double> booked = std::span(free_us_).subspan(lane, std::max(step.core_count, 1));
  step.start_us = overlaps_ ? *std::max_element(booked.begin(), booked.end()) : end_us_;
  for (const Mark* input : read) {
    const bool is_handed_off = overlaps_ && input->lane != lane;
    step.start_us = std::max(step.start_us, input->us + (is_handed_off ? handoff_us_ : 0));
  }
  step.end_us = step.start_us + duration_us;
  std::fill(booked.begin(), booked.end(), step.end_us);
  for (Mark* output : written) *output = {step.end_us, lane};
  end_us_ = std::max(end_us_, step.end_us);
}

}  // namespace triga::plan
