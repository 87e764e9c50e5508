#pragma once

#include <string_view>

namespace triga::format {

enum class Dialect { kTflite, kCircle, kOnnx };

/// "tflite", "circle" or "onnx".
constexpr std::string_view name_of(Dialect dialect) {
  if (dialect == Dialect::kOnnx) return "onnx";
  return dialect == Dialect::kCircle ? "circle" : "tflite";
}

/// Bytes 4 to 7 of a FlatBuffer.
constexpr std::string_view identifier_of(Dialect dialect) {
  return dialect == Dialect::kCircle ? "CIR0" : "TFL3";
}

}  // namespace triga::format
