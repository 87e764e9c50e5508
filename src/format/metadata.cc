#include "format/metadata.h"

#include <algorithm>
#include <climits>
#include <cmath>

#include "base/error.h"
#include "base/file.h"
#include "format/document.h"
#include "format/onnx/read.h"
#include "format/read_tensor.h"
#include "format/zip.h"
#include "metadata_generated.h"

namespace triga::format {
namespace {

namespace stored = tflite_metadata;
using flatbuffers::GetString;

/// An absent list is an empty one.
template <typename T>
auto items_of(const flatbuffers::Vector<T>* list) {
  std::vector<typename flatbuffers::Vector<T>::return_type> items;
  for (size_t i = 0; list != nullptr && i < list->size(); ++i) items.push_back(list->Get(i));
  return items;
}

/// Empty if the zip has been stripped from the model.
std::vector<std::string> packed_labels(const Bytes& file, const std::string& name) {
  std::optional<Zip> zip;
  try {
    zip.emplace(file);
  } catch (const Error&) {
    return {};
  }
  const auto found = std::find(zip->names().begin(), zip->names().end(), name);
  if (found == zip->names().end()) return {};
  return labels_of(text_of(zip->read(found - zip->names().begin())));
}

TensorMetadata tensor_metadata(const stored::Tensor& tensor, const Bytes& file) {
  TensorMetadata result{GetString(tensor.name()), GetString(tensor.description())};
  for (const flatbuffers::String* axis : items_of(tensor.dimension_names()))
    result.dimension_names.push_back(axis->str());
  for (const stored::ProcessUnit* unit : items_of(tensor.process_units())) {
    if (const stored::Normalization* normalization = unit->options_as_Normalization()) {
      result.mean = items_of(normalization->mean());
      result.deviation = items_of(normalization->deviation());
    }
  }
  for (const float deviation : result.deviation) {
    if (!std::isnormal(deviation))
      fail(ErrorCode::kInvalidModel, "'{}' has a deviation of {}", result.name, deviation);
  }
  if (const auto* audio = tensor.content() ? tensor.content()->properties_as_Audio() : nullptr) {
    result.sample_rate = static_cast<int>(std::min<uint32_t>(audio->sample_rate(), INT_MAX));
    result.channels = static_cast<int>(std::min<uint32_t>(audio->channels(), INT_MAX));
  }
  // Further lists are translations.
  for (const stored::AssociatedFile* list : items_of(tensor.files())) {
    const bool names_values = list->type() == stored::FileType::ValueLabels;
    if (!names_values && list->type() != stored::FileType::AxisLabels) continue;
    result.labels = packed_labels(file, GetString(list->name()));
    result.labels_name_values = names_values;
    break;
  }
  return result;
}

Metadata metadata_of(const Bytes& buffer, const Document& document) {
  const Bytes aligned = Bytes::copy_of(buffer.data(), std::min<size_t>(buffer.size(), 1 << 30));
  flatbuffers::Verifier verifier(aligned.as<uint8_t>().data(), aligned.size());
  if (!stored::VerifyModelBuffer(verifier)) fail(ErrorCode::kInvalidModel, "it is damaged");
  const stored::Model& model = *stored::GetModel(aligned.data());
  Metadata result{GetString(model.name()), GetString(model.description()),
                  GetString(model.version()), GetString(model.author()),
                  GetString(model.license())};
  const std::vector<const stored::Subgraph*> graphs = items_of(model.subgraphs());
  const auto side = [&](std::string_view field, auto member) {
    std::vector<TensorMetadata> list(document.model.child("subgraphs")->integers(field).size());
    const auto given = items_of(graphs.empty() ? nullptr : (graphs[0]->*member)());
    for (size_t i = 0; i < std::min(list.size(), given.size()); ++i) {
      list[i] = tensor_metadata(*given[i], document.file);
    }
    return list;
  };
  result.inputs = side("inputs", &stored::Subgraph::inputs);
  result.outputs = side("outputs", &stored::Subgraph::outputs);
  return result;
}

}  // namespace

std::optional<Metadata> read_metadata(const Bytes& file) {
  constexpr std::string_view kName = "TFLITE_METADATA";
  if (dialect_of(file) == Dialect::kOnnx) return onnx::read_metadata(file);
  const Document document = decode(file);
  const std::span<const Record> buffers = document.model.children("buffers");
  for (const Record& entry : document.model.children("metadata")) {
    if (entry.text("name") != kName || !document.model.child("subgraphs")) continue;
    return with_context([&] { return kName; },
                        [&] {
                          const int index =
                              checked_index(entry.integer("buffer"), buffers.size(), "buffer");
                          return metadata_of(document.data_of(buffers[index]), document);
                        });
  }
  return std::nullopt;
}

std::vector<std::string> labels_of(std::string_view text) {
  std::vector<std::string> labels;
  while (!text.empty()) {
    std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    line.remove_prefix(std::min(line.find_first_not_of(" \t\r"), line.size()));
    labels.emplace_back(line.substr(0, line.find_last_not_of(" \t\r") + 1));
  }
  while (!labels.empty() && labels.back().empty()) labels.pop_back();
  return labels;
}

}  // namespace triga::format
