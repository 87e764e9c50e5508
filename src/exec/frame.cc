#include "exec/frame.h"

#include <algorithm>
#include <string_view>

#include "base/error.h"
#include "exec/poison.h"

namespace triga::exec {
namespace {

bool is_host_arena(const Region& region) {
  return region.kind == Region::Kind::kArena && region.processor == kHost;
}

}  // namespace

Frame::Frame(const Program& program, Resources& resources, Workspace& workspace, Values variables,
             ControlFactory make_control)
    : program_(program),
      resources_(resources),
      workspace_(workspace),
      bindings_(program.regions.size()),
      sites_(program.steps.size()) {
  for (const Place& place : program.operands) {
    bindings_[place.region].operands.push_back(static_cast<int>(addresses_.size()));
    addresses_.push_back({nullptr, place.offset});
  }
  for (int index = 0; index < program.regions.size(); ++index) {
    const Region& region = program.regions[index];
    if (region.kind == Region::Kind::kConstant) {
      move_region(index, const_cast<std::byte*>(region.constant.data()));
    } else if (region.kind == Region::Kind::kVariable) {
      move_region(index, variables[region.index]->data());
    } else if (region.kind != Region::Kind::kInput && region.kind != Region::Kind::kOutput &&
               region.kind != Region::Kind::kResource) {
      move_region(index, workspace.base_of(program, region));
    }
  }
  for (const Processor& processor : program.processors) {
    streams_.push_back(processor.device ? &resources.stream(*processor.device) : nullptr);
  }
  for (int index = 0; index < program.steps.size(); ++index) {
    if (!program.steps[index].kernel) add_control_site(index, make_control);
  }
}

void Frame::add_control_site(int index, ControlFactory make_control) {
  const ir::Op& op = program_.op(index);
  ControlSite site{make_control(op), ValueList(resources_.budget(), op.inputs.size()),
                   ValueList(resources_.budget(), op.outputs.size())};
  for (size_t i = 0; i < op.inputs.size(); ++i) {
    site.inputs[i].expect(program_.graph->input(op, i).shape);
  }
  site.control->prepare(site.inputs);
  sites_[index] = std::make_unique<ControlSite>(std::move(site));
}

void Frame::move_region(int region, void* base) {
  Binding& binding = bindings_[region];
  if (binding.base == base) return;
  binding.base = base;
  for (const int operand : binding.operands) addresses_[operand].base = base;
}

void Frame::bind(Values inputs, Values outputs) {
  const ir::Graph& graph = *program_.graph;
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i]->resize(graph.tensors[graph.outputs[i]]);
  for (int index = 0; index < program_.regions.size(); ++index) {
    const Region& region = program_.regions[index];
    switch (region.kind) {
      case Region::Kind::kArena:
      case Region::Kind::kShared:
      case Region::Kind::kMirror: move_region(index, workspace_.base_of(program_, region)); break;
      case Region::Kind::kInput: move_region(index, inputs[region.index]->data()); break;
      case Region::Kind::kOutput: move_region(index, outputs[region.index]->data()); break;
      case Region::Kind::kVariable:
      case Region::Kind::kResource:
      case Region::Kind::kConstant: break;
    }
    if (kPoisonsArenas && is_host_arena(region)) poison(bindings_[index].base, region.bytes);
  }
}

void Frame::set_poison(int index, bool poisoned) const {
  for (const Access& access : program_.accesses[index]) {
    if (!is_host_arena(program_.regions[access.place.region])) continue;
    const backend::Address start{bindings_[access.place.region].base, access.place.offset};
    (poisoned ? poison : unpoison)(start.as<void>(), access.bytes);
  }
}

void Frame::run_step(int index, ThreadGroup& threads, std::span<const int> cores, Run& run) {
  run.check();
  if (!kPoisonsArenas || program_.accesses.empty()) return launch_step(index, threads, cores, run);
  set_poison(index, false);
  launch_step(index, threads, cores, run);
  // Otherwise another core or a device may still be reading these tensors.
  const bool ran_alone = program_.executor == Executor::kLinear && program_.processors.empty();
  if (ran_alone) set_poison(index, true);
}

void Frame::launch_step(int index, ThreadGroup& threads, std::span<const int> cores, Run& run) {
  const Step& step = program_.steps[index];
  if (step.processor != kHost) run.lease.use_device(program_.processors[step.processor].name);
  const backend::Address* inputs = &addresses_[step.first_operand];
  const backend::Address* outputs = inputs + step.input_count;
  const backend::Address* scratch = outputs + step.output_count;
  const backend::Launch launch{
      {inputs, outputs}, {outputs, scratch},
      scratch[0],        scratch[1],
      threads,           step.processor == kHost ? nullptr : streams_[step.processor]};
  if (run.observer == nullptr) return execute(index, launch, run);
  run.observer->around({program_, index, launch, cores}, [&] {
    execute(index, launch, run);
    if (launch.stream != nullptr) launch.stream->wait();
  });
}

void Frame::execute(int index, const backend::Launch& launch, Run& run) {
  const backend::Kernel* kernel = program_.steps[index].kernel.get();
  if (kernel == nullptr) return run_control(index, launch, run);
  try {
    kernel->run(launch);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kCancelled || error.code() == ErrorCode::kDeadlineExceeded)
      throw;
    const StepInfo& info = program_.infos[index];
    if (info.kind != StepInfo::Kind::kKernel) {
      fail(error.code(), "copying tensor '{}' for {}: {}",
           program_.graph->tensors[info.tensor].name, info.backend, error.what());
    }
    const std::string name = describe(program_.op(index));
    if (std::string_view(error.what()).starts_with(name)) throw;
    fail(error.code(), "{} on {}: {}", name, info.backend, error.what());
  }
}

void Frame::run_control(int index, const backend::Launch& launch, Run& run) {
  const ir::Graph& graph = *program_.graph;
  const ir::Op& op = program_.op(index);
  const ControlSite& site = *sites_[index];
  for (size_t i = 0; i < op.inputs.size(); ++i) {
    const ir::Tensor& input = graph.input(op, i);
    site.inputs[i].refer_to(launch.inputs[i].as<void>(), input.shape, input.byte_size());
  }
  // A scratch operand stands here for a step without outputs.
  const Step& step = program_.steps[index];
  const int region = program_.operands[step.first_operand + step.input_count].region;
  if (program_.regions[region].kind == Region::Kind::kResource) {
    read_in_place(site, graph.output(op), region);
  } else {
    for (size_t i = 0; i < op.outputs.size(); ++i) {
      const ir::Tensor& output = graph.output(op, i);
      site.outputs[i].refer_to(launch.outputs[i].as<void>(), output.shape, output.byte_size());
    }
    site.control->run(site.inputs, site.outputs, run);
  }
  for (size_t i = 0; i < op.outputs.size(); ++i) {
    if (site.outputs[i].shape() == graph.output(op, i).shape) continue;
    fail(ErrorCode::kRuntime, "{}: output {} has the shape {}, but the model declares {}",
         describe(op), i, to_string(site.outputs[i].shape()), to_string(graph.output(op, i).shape));
  }
}

void Frame::read_in_place(const ControlSite& site, const ir::Tensor& output, int region) {
  Value& value = site.outputs[0];
  if (const Value* variable = site.control->variable(site.inputs)) {
    value.refer_to(variable->data(), variable->shape(), variable->bytes());
  } else if (value.data() == nullptr) {
    value.resize(output);
    std::fill_n(value.data(), value.bytes(), std::byte{0});
  }
  move_region(region, value.data());
}

void Frame::drain(bool quietly) {
  for (backend::Stream* stream : streams_) {
    try {
      if (stream != nullptr) stream->wait();
    } catch (const Error&) {
      if (!quietly) throw;
    }
  }
}

}  // namespace triga::exec
