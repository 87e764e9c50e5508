#include "api/verifier.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "api/expectation.h"
#include "permute/permute.h"

namespace triga::api {
namespace {

/// A copy of an operand, in host memory and plain layout.
Bytes fetch(const ir::Graph& graph, backend::Port port, backend::Address address,
            backend::Stream* stream) {
  const ir::Tensor& tensor = graph.tensors[port.tensor];
  AlignedBuffer stored(ir::byte_size(tensor, port.layout));
  if (stored.size() == 0) return Bytes(std::move(stored));
  if (stream != nullptr) {
    stream->download(stored.data(), address, stored.size());
    stream->wait();
  } else {
    std::copy_n(address.as<std::byte>(), stored.size(), stored.data());
  }
  if (port.layout == ir::Layout::kPlain) return Bytes(std::move(stored));
  AlignedBuffer plain(tensor.byte_size());
  permute::relayout(tensor, port.layout, ir::Layout::kPlain).run(stored.data(), plain.data());
  return Bytes(std::move(plain));
}

}  // namespace

void Verifier::around(const Visit& visit, FunctionRef<void()> execute) {
  const exec::StepInfo& info = visit.program.infos[visit.step];
  if (info.kind != exec::StepInfo::Kind::kKernel) return execute();
  const std::lock_guard lock(mutex_);
  if (result_.first_difference) return execute();
  ++result_.kernels;
  if (info.backend == "reference") return execute();

  const ir::Graph& graph = *visit.program.graph;
  const backend::Offer& offer = info.offer;
  const backend::Launch& launch = visit.launch;
  Expectation::Tensors given;
  for (size_t i = 0; i < offer.inputs.size(); ++i) {
    given[offer.inputs[i].tensor] = fetch(graph, offer.inputs[i], launch.inputs[i], launch.stream);
  }
  execute();
  const bool half_precision = offer.algorithm.ends_with("-fp16");
  const Expectation expectation(graph, offer, std::move(given), half_precision);

  const auto check = [&](backend::Port port, backend::Address address) {
    if (result_.first_difference) return;
    const std::optional<std::string> fault =
        expectation.fault_in(port.tensor, fetch(graph, port, address, launch.stream));
    if (!fault) return;
    result_.first_difference = {
        info.backend, offer.algorithm, visit.program.origins(visit.step),
        fmt::format("{} on {} ({}): in tensor '{}', {}", describe(visit.program.op(visit.step)),
                    info.backend, offer.algorithm, graph.tensors[port.tensor].name, *fault)};
  };
  for (size_t i = 0; i < offer.outputs.size(); ++i) check(offer.outputs[i], launch.outputs[i]);
  for (size_t i = 0; i < offer.inputs.size(); ++i) {
    if (graph.tensors[offer.inputs[i].tensor].is_variable) check(offer.inputs[i], launch.inputs[i]);
  }
}

}  // namespace triga::api
