#include "format/onnx/options.h"

#include <algorithm>

#include "ir/rule.h"

namespace triga::format::onnx {
namespace {

int64_t small_integer(std::string_view name, int64_t value) {
  constexpr int64_t kLargest = 1 << 24;
  ir::require(value >= -kLargest && value <= kLargest, "{} cannot be {}", name, value);
  return value;
}

}  // namespace

const AttributeMessage* Options::find(std::string_view name) const {
  const auto found = std::ranges::find(all_, name, &AttributeMessage::name);
  return found == all_.end() ? nullptr : &*found;
}

int64_t Options::integer(std::string_view name) const {
  ir::require(has(name), "the attribute {} is required", name);
  return integer(name, 0);
}

int64_t Options::integer(std::string_view name, int64_t absent) const {
  const AttributeMessage* found = find(name);
  return found ? small_integer(name, found->integer) : absent;
}

double Options::real(std::string_view name, double absent) const {
  const AttributeMessage* found = find(name);
  return found ? found->real : absent;
}

Dims Options::integers(std::string_view name, Dims absent) const {
  const AttributeMessage* found = find(name);
  if (!found || found->integers.empty()) return absent;
  for (const int64_t value : found->integers) small_integer(name, value);
  return found->integers;
}

std::string_view Options::text(std::string_view name, std::string_view absent) const {
  const AttributeMessage* found = find(name);
  return found && !found->text.empty() ? found->text : absent;
}

std::string_view Options::choice(std::string_view name,
                                 std::initializer_list<std::string_view> known) const {
  const std::string_view chosen = text(name, *known.begin());
  if (std::ranges::find(known, chosen) == known.end()) {
    fail(ErrorCode::kUnsupported, "{} '{}' is not supported", name, chosen);
  }
  return chosen;
}

}  // namespace triga::format::onnx
