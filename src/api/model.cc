#include "triga/model.h"

#include <utility>

#include "api/model_core.h"
#include "api/tensor_info.h"
#include "base/error.h"

namespace triga {
namespace {

std::shared_ptr<const api::ModelCore> core_of(Bytes file, const ModelOptions& options) {
  if (!options.parts.empty()) {
    fail(ErrorCode::kInvalidArgument, "a model that is given as bytes has no parts");
  }
  return std::make_shared<const api::ModelCore>(
      api::read_source(format::load_bytes(std::move(file), options.limits)), options);
}

}  // namespace

Model::Model(std::shared_ptr<const api::ModelCore> core) : core_(std::move(core)) {}

Model Model::open(const std::string& path, const ModelOptions& options) {
  api::Source source = api::read_source(path, options);
  return with_context(
      [&] { return path; },
      [&] { return Model(std::make_shared<const api::ModelCore>(std::move(source), options)); });
}

Model Model::from_bytes(std::span<const std::byte> bytes, const ModelOptions& options) {
  return Model(core_of(Bytes::copy_of(bytes), options));
}

Model Model::from_shared_bytes(std::span<const std::byte> bytes, std::shared_ptr<const void> owner,
                               const ModelOptions& options) {
  return Model(core_of({std::move(owner), bytes}, options));
}

std::vector<std::string> Model::signatures() const {
  std::vector<std::string> keys;
  for (const api::EntryPoint& entry : core_->entry_points()) {
    if (!entry.key.empty()) keys.push_back(entry.key);
  }
  return keys;
}

std::vector<TensorInfo> Model::inputs(std::string_view signature) const {
  return core_->entry_point(signature).inputs;
}

std::vector<TensorInfo> Model::outputs(std::string_view signature) const {
  return core_->entry_point(signature).outputs;
}

std::vector<TensorInfo> Model::tensors(std::string_view signature) const {
  const int graph = core_->entry_point(signature).graph;
  return std::move(subgraphs()[graph]);
}

std::vector<std::vector<TensorInfo>> Model::subgraphs() const {
  std::vector<std::vector<TensorInfo>> all;
  for (const ir::Graph& graph : core_->unprepared_module().graphs) {
    std::vector<TensorInfo>& infos = all.emplace_back();
    for (ir::TensorId id = 0; id < graph.tensors.size(); ++id)
      infos.push_back(api::info_of(graph, id));
  }
  return all;
}

std::optional<Metadata> Model::metadata() const { return core_->metadata(); }

}  // namespace triga
