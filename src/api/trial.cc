#include "api/trial.h"

#include <algorithm>
#include <chrono>
#include <limits>
#include <random>
#include <utility>

#include "base/cpus.h"
#include "exec/runner.h"

namespace triga::api {
namespace {

/// Wide integers stay zero, since they are usually indices.
void fill_with_samples(const exec::Value& value, DataType type) {
  std::minstd_rand random;
  if (type == DataType::kFloat32) {
    std::uniform_real_distribution<float> real(-1, 1);
    std::generate_n(reinterpret_cast<float*>(value.data()), value.bytes() / sizeof(float),
                    [&] { return real(random); });
  } else {
    const bool narrow = type == DataType::kInt8 || type == DataType::kUInt8;
    std::generate_n(value.data(), value.bytes(),
                    [&] { return static_cast<std::byte>(narrow ? random() >> 8 : 0); });
  }
}

class IdleControl final : public exec::Control {
  void run(exec::Values, exec::Values outputs, exec::Run&) override {
    for (const exec::Value* output : outputs) {
      std::fill_n(output->data(), output->bytes(), std::byte{0});
    }
  }
};

/// Several steps may serve one step of the plan, but never at once.
class StepTimer final : public exec::Observer {
 public:
  explicit StepTimer(std::span<double> step_us) : step_us_(step_us) {
    std::fill(step_us.begin(), step_us.end(), 0);
  }

  void around(const Visit& visit, FunctionRef<void()> execute) override {
    const auto start = std::chrono::steady_clock::now();
    execute();
    const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
    const int planned = visit.program.infos[visit.step].planned;
    if (planned >= 0) step_us_[planned] += time.count();
  }

 private:
  std::span<double> step_us_;
};

class ProgramTrial final : public tune::OpenTrial {
 public:
  ProgramTrial(exec::Program program, const Cores& cores)
      : cores_(cores),
        backends_(program.backends),
        workspace_(resources_.budget()),
        inputs_(resources_.budget(), program.graph->inputs.size()),
        outputs_(resources_.budget(), program.graph->outputs.size()),
        variables_(resources_.budget(), program.graph->tensors.size()) {
    const ir::Graph& graph = *program.graph;
    const auto make_up = [&](exec::Value& value, ir::TensorId id) {
      value.resize(graph.tensors[id]);
      fill_with_samples(value, graph.tensors[id].type);
    };
    for (size_t i = 0; i < inputs_.size(); ++i) make_up(inputs_[i], graph.inputs[i]);
    for (ir::TensorId id = 0; id < graph.tensors.size(); ++id) {
      if (graph.tensors[id].is_variable) make_up(variables_[id], id);
    }
    runner_ = std::make_unique<exec::Runner>(std::move(program), resources_, workspace_, variables_,
                                             [](const ir::Op&) -> std::unique_ptr<exec::Control> {
                                               return std::make_unique<IdleControl>();
                                             });
  }

  void run(std::span<double> step_us) override {
    ThreadLease lease = cores_.lease(runner_->program().threads);
    StepTimer timer(step_us);
    exec::Run run{lease, step_us.empty() ? nullptr : &timer};
    runner_->run(inputs_, outputs_, run);
  }

  /// A vendor's threads spin for milliseconds after a run, and cannot be told to stop.
  void end_turn() override {
    const auto& infos = runner_->program().infos;
    if (std::any_of(infos.begin(), infos.end(),
                    [](const exec::StepInfo& info) { return info.offer.is_region; }))
      wait_for_other_threads(std::chrono::milliseconds(30));
  }

  tune::Tensors answer(const tune::Tensors& inputs) override {
    for (size_t i = 0; i < inputs.size(); ++i)
      std::copy_n(inputs[i].data(), inputs[i].size(), inputs_[i].data());
    for (size_t i = 0; i < variables_.size(); ++i)
      std::fill_n(variables_[i].data(), variables_[i].bytes(), std::byte{0});
    run({});
    tune::Tensors copies;
    copies.reserve(outputs_.size());
    for (size_t i = 0; i < outputs_.size(); ++i)
      copies.push_back(Bytes::copy_of(outputs_[i].data(), outputs_[i].bytes()));
    return copies;
  }

 private:
  const Cores& cores_;
  /// Outlive the streams and arenas on their devices.
  plan::Backends backends_;
  /// The compiler has checked the program against the model's limit.
  exec::Resources resources_{std::numeric_limits<uint64_t>::max()};
  exec::Workspace workspace_;
  exec::ValueList inputs_;
  exec::ValueList outputs_;
  exec::ValueList variables_;
  std::unique_ptr<exec::Runner> runner_;
};

}  // namespace

std::unique_ptr<tune::OpenTrial> make_trial(exec::Program program, const Cores& cores) {
  return std::make_unique<ProgramTrial>(std::move(program), cores);
}

}  // namespace triga::api
