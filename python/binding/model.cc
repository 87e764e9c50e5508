#include "triga/model.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <cstring>

#include "binding/bind.h"
#include "binding/convert.h"
#include "binding/gil.h"
#include "triga/error.h"

namespace triga::python {
namespace {

/// `function(inputs, outputs)` gets arrays of its own, which it may keep, and fills the outputs.
CustomOperator call_python(nb::object function) {
  const auto run = [held = share(std::move(function))](const CustomOperator::Call& call) {
    const Locked locked;
    nb::list inputs;
    for (const TensorView& input : call.inputs) {
      const bool absent = input.data == nullptr && input.shape.empty();
      inputs.append(absent ? nb::none() : OwnedTensor(input).release_to_numpy());
    }
    nb::list outputs;
    std::vector<const void*> results;
    for (const MutableTensorView& output : call.outputs) {
      OwnedTensor result(output.type, Dims(output.shape.begin(), output.shape.end()), output.bytes);
      results.push_back(result.data());
      outputs.append(result.release_to_numpy());
    }
    call_function(*held, nb::make_tuple(inputs, nb::tuple(outputs)));
    for (size_t i = 0; i < results.size(); ++i) {
      if (call.outputs[i].bytes > 0) {
        std::memcpy(call.outputs[i].data, results[i], call.outputs[i].bytes);
      }
    }
  };
  return {.run = run};
}

template <auto kMember>
void add_callback(ModelOptions& options, const std::string& name, nb::object function) {
  (options.*kMember)[name] = call_python(std::move(function));
}

Model open_path(const nb::bytes& path, const ModelOptions& options) {
  const std::string name(path.c_str(), path.size());
  const Unlocked unlocked;
  return Model::open(name, options);
}

Model open_content(const nb::bytes& content, const ModelOptions& options) {
  const std::span bytes(static_cast<const std::byte*>(content.data()), content.size());
  const std::shared_ptr<const void> owner = share(content);
  const Unlocked unlocked;
  return Model::from_shared_bytes(bytes, owner, options);
}

template <auto kMethod>
nb::list list_tensors(const Model& model, const std::string& signature) {
  nb::list list;
  for (const TensorInfo& info : (model.*kMethod)(signature)) list.append(to_fields(info));
  return list;
}

nb::list list_subgraphs(const Model& model) {
  nb::list graphs;
  for (const std::vector<TensorInfo>& infos : model.subgraphs()) {
    nb::list list;
    for (const TensorInfo& info : infos) list.append(to_fields(info));
    graphs.append(list);
  }
  return graphs;
}

/// The fields of triga.Metadata, in order.
nb::object describe_metadata(const Model& model) {
  const std::optional<Metadata> metadata = model.metadata();
  if (!metadata) return nb::none();
  const auto side = [](const std::vector<TensorMetadata>& tensors) {
    nb::list list;
    for (const TensorMetadata& tensor : tensors) {
      list.append(nb::make_tuple(to_text(tensor.name), to_text(tensor.description), tensor.mean,
                                 tensor.deviation, tensor.sample_rate, tensor.channels,
                                 to_texts(tensor.labels), tensor.labels_name_values,
                                 to_texts(tensor.dimension_names)));
    }
    return list;
  };
  nb::dict properties;
  for (const auto& [key, value] : metadata->properties) properties[to_text(key)] = to_text(value);
  return nb::make_tuple(to_text(metadata->name), to_text(metadata->description),
                        to_text(metadata->version), to_text(metadata->author),
                        to_text(metadata->license), properties, side(metadata->inputs),
                        side(metadata->outputs));
}

}  // namespace

void bind_model(nb::module_& module) {
  nb::class_<Limits>(module, "Limits")
      .def_rw("memory_bytes", &Limits::memory_bytes)
      .def_rw("operators", &Limits::operators)
      .def_rw("tensors", &Limits::tensors)
      .def_rw("nesting", &Limits::nesting)
      .def_rw("loop_iterations", &Limits::loop_iterations);
  nb::class_<ModelOptions>(module, "ModelOptions")
      .def(nb::init<>())
      .def_rw("limits", &ModelOptions::limits)
      .def_rw("output_all_tensors", &ModelOptions::output_all_tensors)
      .def("add_operator", add_callback<&ModelOptions::custom_operators>)
      .def("add_part", add_callback<&ModelOptions::parts>);
  nb::class_<Model>(module, "Model")
      .def_static("open", open_path)
      .def_static("from_bytes", open_content)
      .def("signatures", &Model::signatures)
      .def("inputs", list_tensors<&Model::inputs>)
      .def("outputs", list_tensors<&Model::outputs>)
      .def("tensors", list_tensors<&Model::tensors>)
      .def("subgraphs", list_subgraphs)
      .def("metadata", describe_metadata);
}

}  // namespace triga::python
