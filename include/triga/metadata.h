#pragma once

#include <map>
#include <string>
#include <vector>

namespace triga {

/// What a model's author says about an input or output. What is not said is empty, or 0.
struct TensorMetadata {
  std::string name;
  std::string description;
  /// A pixel p, from 0 to 255, stands for (p - mean) / deviation. One value, or one per channel.
  std::vector<float> mean;
  std::vector<float> deviation;
  /// For sound.
  int sample_rate = 0;
  int channels = 0;
  /// A name for each index of the last axis; or, if `labels_name_values`, for each value.
  std::vector<std::string> labels;
  bool labels_name_values = false;
  /// By axis.
  std::vector<std::string> dimension_names;
};

/// A file's TFLITE_METADATA, with the labels from the zip after the model; or what an ONNX file
/// says of itself, whose producer is the author.
struct Metadata {
  std::string name;
  std::string description;
  std::string version;
  std::string author;
  std::string license;
  /// One for each input and output of the main graph.
  std::vector<TensorMetadata> inputs;
  std::vector<TensorMetadata> outputs;
  /// ONNX's metadata_props.
  std::map<std::string, std::string> properties;
};

}  // namespace triga
