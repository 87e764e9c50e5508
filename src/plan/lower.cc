#include "plan/lower.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "backend/region.h"
#include "base/error.h"
#include "base/math.h"
#include "exec/copy_kernels.h"
#include "exec/draft.h"
#include "plan/regions.h"

namespace triga::plan {
namespace {

class Lowering {
 public:
  Lowering(std::shared_ptr<const ir::Graph> graph, const Plan& plan)
      : graph_(*graph),
        plan_(plan),
        processors_(plan.backends.size(), exec::kHost),
        forms_(graph_.tensors.size()) {
    draft_.program.graph = std::move(graph);
    draft_.program.backends = plan.backends;
    draft_.program.executor = plan.executor;
    for (const auto& backend : plan.backends) descriptions_.push_back(backend->describe());
  }

  exec::Program finish() && {
    for (int position = 0; position < graph_.inputs.size(); ++position) {
      const ir::TensorId input = graph_.inputs[position];
      if (graph_.tensors[input].is_variable) continue;
      define(input, {}, draft_.add_buffer({Kind::kInput, position, bytes_of(input)}));
    }
    for (planned_ = 0; planned_ < plan_.steps.size(); ++planned_) {
      const Step& step = plan_.steps[planned_];
      switch (step.kind) {
        case Step::Kind::kKernel: lower_kernel(step); break;
        case Step::Kind::kCopy: lower_copy(step); break;
        case Step::Kind::kControl: lower_control(step); break;
      }
    }
    planned_ = -1;
    for (int position = 0; position < graph_.outputs.size(); ++position) deliver_output(position);
    return exec::finish(std::move(draft_));
  }

 private:
  using Slice = exec::Draft::Slice;
  using Operands = exec::Draft::Operands;
  using Kind = exec::Region::Kind;
  using StepKind = exec::StepInfo::Kind;

  size_t bytes_of(ir::TensorId tensor, ir::Layout layout = ir::Layout::kPlain) const {
    return ir::byte_size(graph_.tensors[tensor], layout);
  }

  /// The memory space that a backend works in, as a Form names it.
  int space_of(int backend) const { return plan_.backends[backend]->device() ? backend : kHost; }

  int processor_of(int backend) {
    if (backend == kHost) return exec::kHost;
    backend::Device* device = plan_.backends[backend]->device();
    const bool is_processor = device != nullptr || !descriptions_[backend].uses_cpu_cores;
    if (is_processor && processors_[backend] == exec::kHost) {
      processors_[backend] = static_cast<int>(draft_.program.processors.size());
      draft_.program.processors.push_back({descriptions_[backend].id, device});
    }
    return processors_[backend];
  }

  Slice temporary(ir::TensorId tensor, Form form) {
    return draft_.add_buffer(
        {.bytes = bytes_of(tensor, form.layout), .processor = processor_of(form.space)});
  }

  Slice define(ir::TensorId tensor, Form form, Slice slice) {
    forms_[tensor].emplace_back(form, slice);
    return slice;
  }

  Slice find(ir::TensorId id, Form form) {
    for (const auto& [made, slice] : forms_[id]) {
      if (made == form) return slice;
    }
    const ir::Tensor& tensor = graph_.tensors[id];
    if (form == Form{} && tensor.is_variable) {
      return define(id, form, draft_.add_buffer({Kind::kVariable, id, tensor.byte_size()}));
    }
    if (form == Form{} && tensor.is_constant()) {
      return define(
          id, form,
          draft_.add_buffer({.kind = Kind::kConstant, .constant = tensor.constant.pin()}));
    }
    if (bytes_of(id, form.layout) == 0) return define(id, form, temporary(id, form));
    fail(ErrorCode::kInvalidArgument, "the plan reads tensor '{}' in a form that no step has made",
         tensor.name);
  }

  /// Adds a step at the place and time of the planned one.
  void add_step(exec::StepInfo info, std::unique_ptr<backend::Kernel> kernel, Operands operands,
                int backend = kHost, int max_threads = 1) {
    exec::Program& program = draft_.program;
    exec::Step step{.kernel = std::move(kernel), .processor = processor_of(backend)};
    info.planned = planned_;
    info.backend = backend == kHost ? "runtime" : descriptions_[backend].id;
    info.start_us = info.end_us = plan_.predicted_us;
    if (planned_ >= 0) {
      const Step& planned = plan_.steps[planned_];
      info.start_us = planned.start_us;
      info.end_us = planned.end_us;
      if (step.processor == exec::kHost) {
        step.threads = std::max(std::min(planned.core_count, max_threads), 1);
        if (plan_.executor == Executor::kParallel) step.first_core = planned.first_core;
        const bool may_move = plan_.executor == Executor::kDataflow;
        program.threads =
            std::max(program.threads, may_move ? plan_.threads : step.first_core + step.threads);
      }
    }
    operands.thread_scratch = round_up(operands.thread_scratch, kAlignment) * step.threads;
    program.steps.push_back(std::move(step));
    program.infos.push_back(std::move(info));
    draft_.operands.push_back(std::move(operands));
  }

  void add_byte_copy(ir::TensorId tensor, Slice from, Slice to) {
    add_step({.kind = StepKind::kCopy, .tensor = tensor}, exec::make_byte_copy(bytes_of(tensor)),
             {{from}, {to}});
  }

  void lower_kernel(const Step& step) {
    const backend::Offer& offer = step.offer;
    const int space = space_of(step.backend);
    const bool all_empty =
        !offer.outputs.empty() &&
        std::all_of(offer.outputs.begin(), offer.outputs.end(),
                    [&](const backend::Port& port) { return bytes_of(port.tensor) == 0; });
    if (all_empty) return;
    if (offer.view_offset) return lower_view(offer, space);

    Operands operands{.shared_scratch = offer.shared_scratch,
                      .thread_scratch = offer.thread_scratch,
                      .overwrites = offer.overwrites};
    for (const backend::Port& port : offer.inputs) {
      operands.inputs.push_back(find(port.tensor, {space, port.layout}));
    }
    for (const backend::Port& port : offer.outputs) {
      const Form form{space, port.layout};
      operands.outputs.push_back(define(port.tensor, form, temporary(port.tensor, form)));
    }
    const ir::TensorId first = offer.outputs.empty() ? ir::kNoTensor : offer.outputs[0].tensor;
    add_step({.offer = offer, .tensor = first}, nullptr, std::move(operands), step.backend,
             offer.max_threads);
  }

  void lower_view(const backend::Offer& offer, int space) {
    const backend::Port& input = offer.inputs[0];
    const backend::Port& output = offer.outputs[0];
    const Form form{space, output.layout};
    Slice view = find(input.tensor, {space, input.layout});
    view.offset += *offer.view_offset;
    if (graph_.tensors[input.tensor].is_variable) {
      // The variable may change before the view is read.
      add_byte_copy(output.tensor, view,
                    define(output.tensor, form, temporary(output.tensor, form)));
    } else {
      define(output.tensor, form, view);
    }
  }

  /// A device takes and gives bytes as they are, so a change of layout is made on the host.
  void lower_copy(const Step& step) {
    const ir::TensorId tensor = step.tensor;
    if (bytes_of(tensor) == 0) return;
    Slice slice = find(tensor, step.from);
    const auto pass_on = [&](StepKind kind, std::unique_ptr<backend::Kernel> kernel, Form to,
                             int max_threads) {
      const Slice next = temporary(tensor, to);
      add_step({.kind = kind, .tensor = tensor}, std::move(kernel), {{slice}, {next}}, step.backend,
               max_threads);
      slice = next;
    };
    if (step.from.space != kHost) {
      pass_on(StepKind::kDownload, exec::make_download(bytes_of(tensor, step.from.layout)),
              {kHost, step.from.layout}, 1);
    }
    if (step.from.layout != step.to.layout) {
      const permute::Copy copy =
          permute::relayout(graph_.tensors[tensor], step.from.layout, step.to.layout);
      if (!copy.is_identity()) {
        pass_on(StepKind::kCopy, exec::make_permute(copy), {kHost, step.to.layout},
                copy.max_threads());
      }
    }
    if (step.to.space != kHost) {
      pass_on(StepKind::kUpload, exec::make_upload(bytes_of(tensor, step.to.layout)), step.to, 1);
    }
    define(tensor, step.to, slice);
  }

  void lower_control(const Step& step) {
    const ir::Op& op = graph_.ops[step.offer.ops.back()];
    Operands operands;
    for (const ir::TensorId input : op.inputs) operands.inputs.push_back(find(input, {}));
    for (const ir::TensorId output : op.outputs) {
      operands.outputs.push_back(define(output, {}, temporary(output, {})));
    }
    const bool calls = op.kind == ir::OpKind::kIf || op.kind == ir::OpKind::kWhile ||
                       op.kind == ir::OpKind::kCallOnce;
    add_step({.kind = calls ? StepKind::kCall : StepKind::kVariable,
              .offer = {.ops = step.offer.ops},
              .tensor = op.outputs.empty() ? ir::kNoTensor : op.outputs[0]},
             nullptr, std::move(operands));
  }

  /// An output is computed straight into the caller's memory, unless it is only a part of some
  /// buffer, or is also an input, a variable, a constant or an earlier output.
  void deliver_output(int position) {
    const ir::TensorId tensor = graph_.outputs[position];
    const exec::Region output{Kind::kOutput, position, bytes_of(tensor)};
    if (output.bytes == 0) return;
    const Slice slice = find(tensor, {});
    exec::Region& buffer = draft_.buffers[slice.buffer];
    if (buffer.kind == Kind::kArena && buffer.bytes == output.bytes) {
      buffer = output;
    } else {
      add_byte_copy(tensor, slice, draft_.add_buffer(output));
    }
  }

  const ir::Graph& graph_;
  const Plan& plan_;
  /// By backend.
  std::vector<backend::Description> descriptions_;
  std::vector<int> processors_;
  /// By tensor: where each form that exists so far lies.
  std::vector<std::vector<std::pair<Form, Slice>>> forms_;
  exec::Draft draft_;
  /// The step of the plan that is being lowered.
  int planned_ = -1;
};

std::vector<ir::OpId> operators_to_blame(const backend::Backend& backend, const ir::Graph& graph,
                                         const backend::Offer& offer,
                                         backend::WeightCache& weights) {
  if (!offer.is_region) return {offer.ops.back()};
  const ir::Topology topology(graph);
  return find_culprits(offer.ops, [&](std::span<const ir::OpId> ops) {
    try {
      backend.prepare(graph,
                      backend.offer_region(topology, {ops.begin(), ops.end()}, offer.max_threads),
                      weights);
      return false;
    } catch (const Error&) {
      return true;
    }
  });
}

}  // namespace

exec::Program lower(std::shared_ptr<const ir::Graph> graph, const Plan& plan) {
  return Lowering(std::move(graph), plan).finish();
}

std::vector<Rejection> prepare_kernels(exec::Program& program, const Plan& plan,
                                       backend::WeightCache& weights, ThreadGroup& threads) {
  std::vector<std::vector<Rejection>> outcomes(program.steps.size());
  threads.run(program.steps.size(), [&](size_t index, int) {
    const exec::StepInfo& info = program.infos[index];
    if (info.kind != exec::StepInfo::Kind::kKernel) return;
    const backend::Backend& backend = *plan.backends[plan.steps[info.planned].backend];
    try {
      program.steps[index].kernel = backend.prepare(*program.graph, info.offer, weights);
    } catch (const Error& error) {
      const std::string region =
          info.offer.is_region ? backend::describe_region(*program.graph, info.offer.ops) : "";
      for (const ir::OpId op : operators_to_blame(backend, *program.graph, info.offer, weights))
        outcomes[index].push_back({info.backend, op, error.what(), region});
    }
  });
  std::vector<Rejection> rejections;
  for (const std::vector<Rejection>& outcome : outcomes)
    rejections.insert(rejections.end(), outcome.begin(), outcome.end());
  return rejections;
}

}  // namespace triga::plan
