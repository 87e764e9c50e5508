#include "profile/workload.h"

#include <fmt/core.h>

#include <map>
#include <variant>

#include "ir/rules.h"
#include "profile/identity.h"

namespace triga::profile {
namespace {

constexpr std::string_view kHostName = "host";

std::string backend_label(const backend::Description& backend) {
  return fmt::format("{} ({})", backend.id, backend.hardware);
}

template <typename Number>
void append_value(std::string& text, Number number) {
  text += fmt::format("{}", number);
}

template <typename Number>
void append_value(std::string& text, const std::vector<Number>& numbers) {
  for (const Number number : numbers) text += fmt::format("{};", number);
}

/// A custom operator's options are arbitrary bytes.
void append_value(std::string& text, const std::string& bytes) { text += digest(bytes); }

void append_operator(std::string& text, const ir::Op& op) {
  text += ir::name_of(op.kind);
  for (const auto& [name, value] : op.attributes.entries()) {
    text += fmt::format(" {}=", name);
    std::visit([&](const auto& held) { append_value(text, held); }, value);
  }
}

void append_type(std::string& text, const ir::Tensor& tensor) {
  text += name_of(tensor.type);
  const ir::Quantization& quantization = tensor.quantization;
  if (quantization.empty()) return;
  text += quantization.block_size > 0 ? "/block" : quantization.per_tensor() ? "/tensor" : "/axis";
  // Kernels have a shorter path for symmetric weights.
  if (tensor.is_constant() && quantization.zero_point() != 0) text += "+offset";
}

/// Writes an offer with its tensors named by their place in it, and not in the graph.
class OfferWriter {
 public:
  OfferWriter(const ir::Graph& graph, const backend::Offer& offer, Workload& workload)
      : graph_(graph), offer_(offer), series_(workload.series), shapes_(workload.shapes) {}

  void write() {
    for (const ir::OpId id : offer_.ops) write_operator(graph_.ops[id]);
    for (const backend::Port& port : offer_.inputs) write_layout(port);
    for (const backend::Port& port : offer_.outputs) write_layout(port);
    series_.pop_back();
  }

 private:
  void write_layout(const backend::Port& port) {
    series_ += ir::name_of(port.layout);
    series_ += ' ';
  }

  void write_operator(const ir::Op& op) {
    append_operator(series_, op);
    series_ += " (";
    for (const ir::TensorId input : op.inputs) write_input(input);
    series_ += "->";
    for (const ir::TensorId output : op.outputs) {
      series_ += ' ';
      append_type(series_, graph_.tensors[output]);
      shapes_ += ir::to_string(graph_.tensors[output].shape);
      written_.emplace(output, written_.size());
    }
    series_ += ") ";
    for (const int operand : ir::shape_operands(op)) {
      if (!op.has_input(operand)) continue;
      const ir::Tensor& tensor = graph_.input(op, operand);
      const bool whole = tensor.type == DataType::kInt32 || tensor.type == DataType::kInt64;
      if (whole && tensor.is_constant()) append_value(shapes_, ir::integers_of(tensor));
    }
  }

  void write_input(ir::TensorId id) {
    const auto inner = written_.find(id);
    if (id == ir::kNoTensor) {
      series_ += "none";
    } else if (inner != written_.end()) {
      series_ += fmt::format("result{}", inner->second);
    } else {
      const int port = backend::input_index(offer_, id);
      series_ += port < 0 ? "const:" : fmt::format("input{}:", port);
      append_type(series_, graph_.tensors[id]);
      shapes_ += ir::to_string(graph_.tensors[id].shape);
    }
    series_ += ' ';
  }

  const ir::Graph& graph_;
  const backend::Offer& offer_;
  std::string& series_;
  std::string& shapes_;
  /// With their numbers.
  std::map<ir::TensorId, size_t> written_;
};

void append_operands(std::string& text, const ir::Graph& graph,
                     const std::vector<ir::TensorId>& operands) {
  for (const ir::TensorId id : operands) {
    text += fmt::format(" {}", id);
    if (id == ir::kNoTensor) continue;
    const ir::Tensor& tensor = graph.tensors[id];
    text += tensor.is_constant() ? '=' : ':';
    append_type(text, tensor);
    if (tensor.shape_known) text += ir::to_string(tensor.shape);
  }
  text += '\n';
}

}  // namespace

Workload kernel_workload(const backend::Description& backend, const ir::Graph& graph,
                         const backend::Offer& offer) {
  Workload workload{.backend = backend_label(backend),
                    .algorithm = offer.algorithm,
                    .estimate_us = offer.estimate_us};
  OfferWriter(graph, offer, workload).write();
  if (offer.is_region) {
    // No two are alike enough to interpolate between, and in full they would swell the store.
    workload.shapes =
        fmt::format("{} operators {}", offer.ops.size(), digest(workload.series + workload.shapes));
    workload.series = "region";
  }
  return workload;
}

Workload transfer_workload(const backend::Description& device, Direction direction, size_t bytes) {
  // Between a phone's shared memory and a PCIe card.
  constexpr double kLatencyUs = 15;
  constexpr double kBytesPerUs = 6000;
  const char* const algorithm = direction == Direction::kUpload ? "upload" : "download";
  return {backend_label(device) + " memory", algorithm, "bytes", std::to_string(bytes),
          kLatencyUs + static_cast<double>(bytes) / kBytesPerUs};
}

Workload relayout_workload(const ir::Tensor& tensor, ir::Layout from, ir::Layout to,
                           double estimate_us) {
  return {std::string(kHostName), "relayout",
          fmt::format("{} {} -> {}", name_of(tensor.type), ir::name_of(from), ir::name_of(to)),
          ir::to_string(tensor.shape), estimate_us};
}

Workload handoff_workload() { return {std::string(kHostName), "hand-off", "threads", "", 1}; }

std::string fingerprint(const ir::Graph& graph) {
  std::string text;
  append_operands(text, graph, graph.inputs);
  append_operands(text, graph, graph.outputs);
  for (const ir::Op& op : graph.ops) {
    append_operator(text, op);
    append_operands(text, graph, op.inputs);
    append_operands(text, graph, op.outputs);
  }
  return digest(text);
}

}  // namespace triga::profile
