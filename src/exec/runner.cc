#include "exec/runner.h"

#include <numeric>
#include <utility>

#include "exec/concurrent_executor.h"

namespace triga::exec {

Runner::Runner(Program program, Resources& resources, Workspace& workspace, Values variables,
               Frame::ControlFactory make_control)
    : program_(std::move(program)),
      frame_(program_, resources, workspace, variables, make_control),
      cores_(program_.threads) {
  std::iota(cores_.begin(), cores_.end(), 0);
  if (program_.executor != Executor::kLinear) {
    concurrent_ = std::make_unique<ConcurrentExecutor>(frame_);
  }
}

Runner::~Runner() = default;

void Runner::run(Values inputs, Values outputs, Run& run) {
  frame_.bind(inputs, outputs);
  try {
    if (concurrent_) {
      run_phases(run);
    } else {
      run_in_order(0, static_cast<int>(program_.steps.size()), run);
    }
    frame_.drain(false);
  } catch (...) {
    frame_.drain(true);
    throw;
  }
}

void Runner::run_in_order(int first, int last, Run& run) {
  for (int index = first; index < last; ++index) {
    run.lease.resize(program_.steps[index].processor == kHost);
    LeasedGroup threads = run.lease.group(0, program_.steps[index].threads);
    frame_.run_step(index, threads, std::span(cores_).first(threads.size()), run);
  }
}

void Runner::run_phases(Run& run) {
  for (const Phase& phase : program_.precedence.phases) {
    run.lease.resize();
    const bool worth_threads = phase.last - phase.first > 1;
    if (!worth_threads || !concurrent_->try_run(phase, run)) {
      run_in_order(phase.first, phase.last, run);
    }
    if (phase.ends_in_call) run_in_order(phase.last, phase.last + 1, run);
  }
}

}  // namespace triga::exec
