#pragma once

#include <string>
#include <vector>

#include "base/bytes.h"

// A bundle is a file that holds models: a zip, such as MediaPipe's .task or a zipped nnpackage, or
// a .litertlm file. A path goes into it as into a folder: "hands.task/hand_detector.tflite".
namespace triga::format {

/// The content of a file, which may lie in a bundle.
Bytes read_path(const std::string& path);

/// Whether read_path would find a file.
bool path_exists(const std::string& path);

/// The names of the models and packages in a bundle, those of inner bundles included. A package at
/// the top has an empty name. Gives none if `path` is no bundle, and throws if it holds no model.
std::vector<std::string> bundled_models(const std::string& path);

/// The path of the only model or package if `path` is a bundle, and otherwise `path` itself. With
/// several, throws an error that lists them.
std::string unbundle(const std::string& path);
/// The same for a file in memory.
Bytes unbundle(const Bytes& file);

}  // namespace triga::format
