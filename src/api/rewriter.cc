#include "api/rewriter.h"

#include <algorithm>
#include <set>

#include "backend/registry/registry.h"
#include "base/error.h"
#include "base/text.h"
#include "passes/canonical/canonicalize.h"
#include "passes/reassociate.h"
#include "passes/strides.h"
#include "plan/backend_set.h"
#include "plan/pins.h"

namespace triga::api {
namespace {

/// "opencl" for "OpenCL:1", "litert:cpu" for "litert", and "litert" for its other devices.
std::string backend_kind(const std::string& name) {
  const std::string lower = lower_case(name);
  std::string id = lower.substr(0, lower.find(':'));
  const bool is_vendor = id == "litert" || id == "openvino";
  return is_vendor && (lower == id || lower == id + ":cpu") ? id + ":cpu" : id;
}

bool are_all_among(const std::vector<std::string>& names, const std::set<std::string>& kinds) {
  return std::all_of(names.begin(), names.end(),
                     [&](const std::string& name) { return kinds.contains(backend_kind(name)); });
}

bool is_any_among(const std::vector<std::string>& names, const std::set<std::string>& kinds) {
  return std::any_of(names.begin(), names.end(),
                     [&](const std::string& name) { return kinds.contains(backend_kind(name)); });
}

bool is_reference_alone(const std::vector<std::string>& names) {
  return !names.empty() && are_all_among(names, {"reference"});
}

}  // namespace

bool has_imported_operators(const ir::Graph& graph) {
  return std::ranges::any_of(graph.ops, [](const ir::Op& op) { return op.imported != nullptr; });
}

Rewriter::Rewriter(const ModelCore& model, const plan::Options& options,
                   const std::vector<std::string>& backends)
    : model_(model),
      pins_(options.pins),
      names_backends_(!options.backends.empty()),
      searches_(options.scheduler == Scheduler::kSearch),
      takes_first_(options.scheduler == Scheduler::kPriority),
      shared_module_(model.module(is_reference_alone(backends) ? ModelCore::Rounding::kExact
                                                               : ModelCore::Rounding::kFast)) {
  choose_extents(backends);
  // A part that merely prefers cpu gets it for the rewritten operators too, by their origins.
  std::erase_if(pins_,
                [](const plan::Pin& pin) { return pin.where_possible && pin.backend == "cpu"; });
  const auto is_binding = [](const plan::Pin& pin) { return !pin.where_possible; };
  if (extent_ == Extent::kExact || std::none_of(pins_.begin(), pins_.end(), is_binding)) return;

  ir::Module module = model.module(ModelCore::Rounding::kExact);
  bool keeps_any = false;
  for (ir::Graph& graph : module.graphs) {
    keeps_any |= passes::reassociate(graph, pinned_operators(graph));
  }
  if (!keeps_any) return;
  passes::hoist_strides(module);
  own_module_ = std::move(module);
}

void Rewriter::choose_extents(const std::vector<std::string>& backends) {
  const bool has_cpu = is_any_among(backends, {"cpu"});
  const bool cpu_leads =
      takes_first_ && has_cpu ? backend_kind(backends.front()) == "cpu" : has_cpu;
  if (is_reference_alone(backends)) {
    shared_extent_ = Extent::kExact;
  } else if (backends.empty() ||
             (cpu_leads && are_all_among(backends, {"cpu", "onednn", "reference"}))) {
    shared_extent_ = Extent::kFused;
  } else if (are_all_among(backends, {"cpu", "onednn", "reference", "opencl", "cuda"})) {
    shared_extent_ = Extent::kCanonical;
  } else {
    // Vendors' compilers look for the exporters' own patterns. An ONNX model has none of those, and
    // transposes round each convolution instead.
    const bool has_plug_in =
        !are_all_among(backends, {"cpu", "onednn", "reference", "opencl", "cuda", "litert",
                                  "litert:cpu", "openvino", "openvino:cpu"});
    const bool gains = is_any_among(backends, {"opencl", "cuda"}) ||
                       std::ranges::any_of(shared_module_.graphs, has_imported_operators);
    shared_extent_ = gains && !has_plug_in ? Extent::kCanonical : Extent::kAsInTheFile;
  }
  // On the same cores, no other backend's separate operators are likely to beat cpu's fused ones.
  const bool is_on_cpu =
      are_all_among(backends, {"cpu", "onednn", "reference", "litert:cpu", "openvino:cpu"});
  extent_ = searches_ && cpu_leads && is_on_cpu && pins_.empty() ? Extent::kFused : shared_extent_;
  may_fuse_ = searches_ && has_cpu && pins_.empty() && shared_extent_ != Extent::kFused;
}

std::vector<bool> Rewriter::pinned_operators(const ir::Graph& graph) const {
  const std::vector<const plan::Pin*> pins = plan::resolve_pins(graph, pins_);
  return {pins.begin(), pins.end()};
}

void Rewriter::rewrite(ir::Graph& graph, Extent extent) const {
  if (extent < Extent::kCanonical) return;
  passes::canonicalize(graph, {extent == Extent::kFused, pinned_operators(graph)}, model_.limits());
}

bool Rewriter::admit_installed_backends() {
  if (names_backends_ || extent_ != Extent::kFused) return false;
  std::vector<std::string> installed;
  for (const std::string& id : backend::builtin_ids()) {
    try {
      if (plan::is_tuned_unasked(*model_.open_backend(id))) installed.push_back(id);
    } catch (const Error&) {
      // The tuner reports the backends that are absent.
    }
  }
  choose_extents(installed);
  return extent_ != Extent::kFused;
}

}  // namespace triga::api
