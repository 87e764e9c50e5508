#include "exec/function.h"

#include <algorithm>
#include <functional>
#include <limits>
#include <optional>
#include <utility>

#include "base/error.h"
#include "exec/runner.h"
#include "exec/segmented_runner.h"

namespace triga::exec {
namespace {

/// So many variants are kept whatever they hold.
constexpr size_t kAlwaysKept = 16;
/// More are kept while they are small: a text model meets each length of sentence, and a loop a new
/// value in each iteration.
constexpr size_t kMostKept = 256;
constexpr size_t kMostKeptBytes = size_t{32} << 20;

bool calls_subgraphs(const Program& program) {
  return std::any_of(program.infos.begin(), program.infos.end(),
                     [](const StepInfo& info) { return info.kind == StepInfo::Kind::kCall; });
}

/// Whether a program may hold much that `own_bytes` does not see: a loop's values, or another
/// library's compiled code.
bool may_hold_more(const Program& program) {
  return calls_subgraphs(program) || std::ranges::any_of(program.infos, [](const StepInfo& info) {
           return info.kind == StepInfo::Kind::kKernel && info.backend != "cpu" &&
                  info.backend != "reference";
         });
}

/// A program's records and kernels, and the constants that it does not share with `other`.
size_t own_bytes(const Program& program, const ir::Graph& other) {
  // A step's kernel, offer and operators, as measured on a text encoder.
  constexpr size_t kBytesPerStep = 3072;
  size_t bytes = kBytesPerStep * program.steps.size();
  std::vector<const void*> shared = {nullptr};
  for (const ir::Tensor& tensor : other.tensors) {
    if (tensor.is_constant()) shared.push_back(tensor.constant.identity());
  }
  std::ranges::sort(shared);
  for (const ir::Tensor& tensor : program.graph->tensors) {
    const bool is_own = !std::ranges::binary_search(shared, tensor.constant.identity());
    bytes += sizeof tensor + (is_own ? tensor.byte_size() : 0);
  }
  return bytes;
}

bool overlap(std::span<const std::byte> memory, const Value& value) {
  const std::less<const std::byte*> before;
  return before(value.data(), memory.data() + memory.size()) &&
         before(memory.data(), value.data() + value.bytes());
}

}  // namespace

struct Function::Variant {
  bool serves(Values inputs, const std::vector<int>& by_value) const {
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i]->shape() != shapes[i]) return false;
    }
    for (size_t i = 0; i < by_value.size(); ++i) {
      const std::span<const std::byte> key = values[i].as<std::byte>();
      if (!std::equal(key.begin(), key.end(), inputs[by_value[i]]->data())) return false;
    }
    return true;
  }

  std::vector<ir::Shape> shapes;
  /// Parallel to `by_value`.
  std::vector<Bytes> values;
  std::shared_ptr<const ir::Graph> graph;
  int threads = std::numeric_limits<int>::max();
  /// About what only this variant holds. All of the allowance, where that cannot be told.
  size_t bytes = kMostKeptBytes;
  // One of the two is set.
  std::unique_ptr<Runner> whole;
  std::unique_ptr<SegmentedRunner> segmented;
};

Function::Function(Interpreter& interpreter, const ir::Graph& source, Workspace& workspace,
                   std::vector<Value*> variables, std::vector<int> by_value)
    : interpreter_(interpreter),
      source_(source),
      variables_(std::move(variables)),
      by_value_(std::move(by_value)),
      workspace_(workspace),
      copies_(interpreter.budget(), source.inputs.size()),
      arguments_(source.inputs.size()) {}

Function::~Function() = default;

Function::CallInfo Function::prepare(Values inputs) {
  const Variant& variant = variant_for(inputs);
  return {*variant.graph, variant.threads};
}

void Function::call(Values inputs, Values outputs, Run& run) {
  const Variant& variant = variant_for(inputs);
  inputs = copy_aliased_inputs(variant, inputs, outputs);
  if (variant.whole) {
    variant.whole->run(inputs, outputs, run);
  } else {
    variant.segmented->run(inputs, outputs, run);
  }
}

Values Function::copy_aliased_inputs(const Variant& variant, Values inputs, Values outputs) {
  std::span<const int> in_place;
  if (variant.whole) in_place = variant.whole->program().in_place;
  std::copy(inputs.begin(), inputs.end(), arguments_.begin());
  for (size_t output = 0; output < outputs.size(); ++output) {
    std::span<const std::byte> memory = outputs[output]->memory();
    if (variant.whole && !memory.empty()) {
      const ir::Graph& graph = *variant.graph;
      memory =
          memory.first(std::min(memory.size(), graph.tensors[graph.outputs[output]].byte_size()));
    }
    for (int input = 0; input < inputs.size() && !memory.empty(); ++input) {
      if (!overlap(memory, *inputs[input])) continue;
      const bool repeats = source_.outputs[output] == source_.inputs[input];
      const bool updates = !in_place.empty() && in_place[output] == input;
      if ((repeats || updates) && memory.data() == inputs[input]->data()) continue;
      copies_[input].assign(*inputs[input]);
      arguments_[input] = &copies_[input];
    }
  }
  return arguments_;
}

void Function::release_memory() {
  for (Value* copy : Values(copies_)) copy->release();
  for (const Variant& variant : variants_) {
    if (variant.segmented) variant.segmented->release_memory();
  }
}

void Function::add_planned_graphs(std::vector<std::shared_ptr<const ir::Graph>>& graphs) const {
  if (variants_.empty()) return;
  const Variant& latest = variants_.front();
  if (latest.whole) {
    graphs.push_back(latest.graph);
  } else {
    latest.segmented->add_planned_graphs(graphs);
  }
}

Function::Variant& Function::variant_for(Values inputs) {
  const auto found = std::find_if(variants_.begin(), variants_.end(), [&](const Variant& variant) {
    return variant.serves(inputs, by_value_);
  });
  if (found != variants_.end()) {
    variants_.splice(variants_.begin(), variants_, found);
  } else {
    // In this order, so that some kernel holds the packed weights throughout.
    add_variant(inputs);
    evict();
  }
  return variants_.front();
}

void Function::add_variant(Values inputs) {
  Variant variant;
  std::vector<Compiler::Argument> arguments;
  for (const Value* input : inputs) {
    variant.shapes.push_back(input->shape());
    arguments.push_back({input->shape()});
  }
  for (const int position : by_value_) {
    variant.values.push_back(Bytes::copy_of(inputs[position]->data(), inputs[position]->bytes()));
    arguments[position].value = ir::Constant(variant.values.back());
  }
  Compiler& compiler = interpreter_.compiler();
  variant.graph = std::make_shared<const ir::Graph>(compiler.specialize(source_, arguments));
  const ir::Graph& graph = *variant.graph;

  if (!has_unknown_shapes(graph)) {
    variant.whole = std::make_unique<Runner>(
        compiler.compile(variant.graph), interpreter_.resources(), workspace_, variables_,
        [&](const ir::Op& op) { return make_control(interpreter_, graph, op); });
    const Program& program = variant.whole->program();
    if (!calls_subgraphs(program)) variant.threads = program.threads;
    if (!by_value_.empty() || !may_hold_more(program))
      variant.bytes = own_bytes(program, variants_.empty() ? source_ : *variants_.front().graph);
    for (const Bytes& value : variant.values) variant.bytes += value.size();
  } else if (by_value_.empty()) {
    variant.segmented =
        std::make_unique<SegmentedRunner>(interpreter_, graph, workspace_, variables_);
  } else {
    fail(ErrorCode::kUnsupported, "{}: its output shapes do not follow from its operands",
         describe(graph.ops.front()));
  }
  variants_.push_front(std::move(variant));
}

void Function::evict() {
  if (variants_.size() > kMostKept) variants_.pop_back();
  // A variant by value holds its key and its result, which may both be large.
  const size_t recent = by_value_.empty() ? kAlwaysKept : 1;
  // The largest go first. Dropping the oldest would miss every time in a cycle that is too long.
  while (variants_.size() > recent) {
    auto largest = std::next(variants_.begin(), static_cast<std::ptrdiff_t>(recent));
    size_t bytes = 0;
    for (auto variant = largest; variant != variants_.end(); ++variant) {
      bytes += variant->bytes;
      if (variant->bytes >= largest->bytes) largest = variant;
    }
    if (bytes < kMostKeptBytes) return;
    variants_.erase(largest);
  }
}

}  // namespace triga::exec
