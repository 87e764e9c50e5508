#pragma once

#include <initializer_list>
#include <string_view>
#include <vector>

#include "format/onnx/messages.h"

namespace triga::format::onnx {

using Dims = std::vector<int64_t>;

/// A node's attributes. Integers are checked to be small enough that the product of two, or of one
/// and a dimension, cannot overflow.
class Options {
 public:
  Options() = default;
  explicit Options(std::vector<AttributeMessage> attributes) : all_(std::move(attributes)) {}

  /// Null if absent.
  const AttributeMessage* find(std::string_view name) const;
  bool has(std::string_view name) const { return find(name) != nullptr; }
  const std::vector<AttributeMessage>& all() const { return all_; }

  /// Throws if absent.
  int64_t integer(std::string_view name) const;
  int64_t integer(std::string_view name, int64_t absent) const;
  bool flag(std::string_view name, bool absent = false) const { return integer(name, absent) != 0; }
  double real(std::string_view name, double absent) const;
  Dims integers(std::string_view name, Dims absent = {}) const;
  std::string_view text(std::string_view name, std::string_view absent = {}) const;
  /// The text, which must be one of `known`. The first of those is the default.
  std::string_view choice(std::string_view name,
                          std::initializer_list<std::string_view> known) const;

 private:
  std::vector<AttributeMessage> all_;
};

}  // namespace triga::format::onnx
