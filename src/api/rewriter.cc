#include "api/rewriter.h"

#include <algorithm>
#include <cctype>

#include "backend/registry/registry.h"
#include "base/error.h"
#include "passes/canonical/canonicalize.h"
#include "passes/reassociate.h"
#include "passes/strides.h"
#include "plan/pins.h"

namespace triga::api {
namespace {

/// "opencl" for "OpenCL:1".
std::string backend_id(const std::string& name) {
  std::string id = name.substr(0, name.find(':'));
  for (char& c : id) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return id;
}

}  // namespace

Rewriter::Rewriter(const ModelCore& model, const plan::Options& options,
                   const std::vector<std::string>& backends)
    : model_(model),
      pins_(options.pins),
      names_backends_(!options.backends.empty()),
      extent_(extent_for(backends, options.scheduler == Scheduler::kPriority)),
      shared_module_(model.module(extent_ == Extent::kExact ? ModelCore::Rounding::kExact
                                                            : ModelCore::Rounding::kFast)) {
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

Rewriter::Extent Rewriter::extent_for(const std::vector<std::string>& backends, bool takes_first) {
  if (backends.empty()) return Extent::kFused;
  std::vector<std::string> ids(backends.size());
  std::transform(backends.begin(), backends.end(), ids.begin(), backend_id);
  const auto are_all_among = [&](const std::vector<std::string>& known) {
    return std::all_of(ids.begin(), ids.end(), [&](const std::string& id) {
      return std::find(known.begin(), known.end(), id) != known.end();
    });
  };
  if (are_all_among({"reference"})) return Extent::kExact;
  if (!are_all_among(backend::builtin_ids())) return Extent::kAsInTheFile;
  // On the same cores, no other backend's separate operators beat cpu's fused ones.
  const auto cpu = std::find(ids.begin(), ids.end(), "cpu");
  const bool cpu_leads = takes_first ? cpu == ids.begin() : cpu != ids.end();
  return cpu_leads && are_all_among({"cpu", "onednn", "reference"}) ? Extent::kFused
                                                                    : Extent::kCanonical;
}

std::vector<bool> Rewriter::pinned_operators(const ir::Graph& graph) const {
  const std::vector<const plan::Pin*> pins = plan::resolve_pins(graph, pins_);
  return {pins.begin(), pins.end()};
}

void Rewriter::rewrite(ir::Graph& graph) const {
  if (extent_ < Extent::kCanonical) return;
  passes::canonicalize(graph, {extent_ == Extent::kFused, pinned_operators(graph)},
                       model_.limits());
}

bool Rewriter::admit_installed_backends() {
  if (names_backends_ || extent_ != Extent::kFused) return false;
  for (const std::string& id : backend::builtin_ids()) {
    try {
      if (!model_.open_backend(id)->describe().uses_cpu_cores) extent_ = Extent::kCanonical;
    } catch (const Error&) {
      // The tuner reports the backends that are absent.
    }
  }
  return extent_ != Extent::kFused;
}

}  // namespace triga::api
