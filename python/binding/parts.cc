#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "binding/bind.h"
#include "binding/convert.h"
#include "binding/gil.h"
#include "triga/partition.h"
#include "triga/pipeline.h"

namespace triga::python {
namespace {

std::optional<TuneOptions> tune_for(std::optional<double> budget) {
  if (!budget) return std::nullopt;
  return TuneOptions{.budget_seconds = *budget};
}

nb::tuple cut(const std::string& path, const std::string& folder, PartitionOptions options,
              std::optional<double> tune_budget) {
  options.tune = tune_for(tune_budget);
  const PartitionResult result = [&] {
    const Unlocked unlocked;
    return partition_model(path, folder, options);
  }();
  nb::list parts;
  for (const PartitionResult::Part& part : result.parts) {
    parts.append(nb::make_tuple(to_text(part.file), to_text(part.label), part.operators,
                                to_texts(part.inputs), to_texts(part.outputs), part.weight_bytes,
                                part.input_bytes, part.output_bytes, part.milliseconds));
  }
  return nb::make_tuple(parts, to_texts(result.files), to_texts(result.warnings));
}

/// Never waits for a stage with the GIL held, since a stage may be Python code.
class Stages {
 public:
  Stages(const Model& model, const SessionOptions& session, int capacity,
         std::optional<double> tune_budget)
      : inputs_(model.inputs(session.signature)) {
    const Unlocked unlocked;
    pipeline_ = std::make_unique<Pipeline>(
        model,
        PipelineOptions{.session = session, .capacity = capacity, .tune = tune_for(tune_budget)});
  }
  Stages(const Stages&) = delete;
  Stages& operator=(const Stages&) = delete;
  ~Stages() {
    const Unlocked unlocked;
    pipeline_.reset();
  }

  Pipeline& pipeline() { return *pipeline_; }

  void push(const std::vector<InputArray>& arrays) {
    std::vector<Dims> shapes(arrays.size());
    std::vector<TensorView> views;
    for (size_t i = 0; i < arrays.size(); ++i) {
      shapes[i] = shape_of(arrays[i]);
      views.push_back({inputs_.at(i).type, shapes[i], arrays[i].data(), arrays[i].nbytes()});
    }
    const Unlocked unlocked(Unlocked::kToWait);
    pipeline_->push(views);
  }

  nb::object pop() {
    std::optional<Pipeline::Result> result = [&] {
      const Unlocked unlocked(Unlocked::kToWait);
      return pipeline_->pop();
    }();
    if (!result) return nb::none();
    if (result->error) std::rethrow_exception(result->error);
    nb::list arrays;
    for (Tensor& output : result->outputs) {
      auto* kept = new Tensor(std::move(output));
      const nb::capsule owner(kept,
                              [](void* tensor) noexcept { delete static_cast<Tensor*>(tensor); });
      arrays.append(
          to_numpy({kept->type, kept->shape, kept->bytes.data(), kept->bytes.size()}, owner));
    }
    return arrays;
  }

 private:
  std::vector<TensorInfo> inputs_;
  std::unique_ptr<Pipeline> pipeline_;
};

}  // namespace

void bind_parts(nb::module_& module) {
  nb::class_<PartitionOptions>(module, "PartitionOptions")
      .def(nb::init<>())
      .def_rw("rules_file", &PartitionOptions::rules_file)
      .def_rw("stages", &PartitionOptions::stages)
      .def_rw("by_plan", &PartitionOptions::by_plan)
      .def_rw("from_tensors", &PartitionOptions::from)
      .def_rw("to_tensors", &PartitionOptions::to)
      .def_rw("shapes", &PartitionOptions::shapes)
      .def_rw("nnpackage", &PartitionOptions::nnpackage)
      .def_rw("session", &PartitionOptions::session)
      .def_rw("measure_seconds", &PartitionOptions::measure_seconds);
  module.def("partition", cut, nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
  nb::class_<Stages>(module, "Pipeline")
      .def(nb::init<const Model&, const SessionOptions&, int, std::optional<double>>(), nb::arg(),
           nb::arg(), nb::arg(), nb::arg().none())
      .def("stage_count", [](Stages& self) { return self.pipeline().stage_count(); })
      .def("capacity", [](Stages& self) { return self.pipeline().capacity(); })
      .def("in_flight", [](Stages& self) { return self.pipeline().in_flight(); })
      .def("close", [](Stages& self) { self.pipeline().close(); })
      .def("push", &Stages::push)
      .def("pop", &Stages::pop);
}

}  // namespace triga::python
