#pragma once

#include <protozero/pbf_reader.hpp>
#include <string_view>

#include "base/error.h"

// The field numbers of onnx.proto that Triga reads or writes, and a loop over a message's fields.
namespace triga::format::onnx {

namespace model_field {
enum : uint32_t {
  kIrVersion = 1,
  kProducer = 2,
  kDescription = 6,
  kGraph = 7,
  kOpset = 8,
  kMetadata = 14,
  kFunction = 25,
};
}
namespace graph_field {
enum : uint32_t {
  kNode = 1,
  kName = 2,
  kInitializer = 5,
  kInput = 11,
  kOutput = 12,
  kValueInfo = 13,
  kSparseInitializer = 15,
};
}
namespace node_field {
enum : uint32_t {
  kInput = 1,
  kOutput = 2,
  kName = 3,
  kType = 4,
  kAttribute = 5,
  kDomain = 7,
  kOverload = 8,
};
}
namespace attribute_field {
enum : uint32_t {
  kName = 1,
  kFloat = 2,
  kInteger = 3,
  kText = 4,
  kTensor = 5,
  kGraph = 6,
  kFloats = 7,
  kIntegers = 8,
  kTexts = 9,
  kReference = 21,
};
}
namespace tensor_field {
enum : uint32_t {
  kDims = 1,
  kType = 2,
  kFloats = 4,
  kInt32s = 5,
  kInt64s = 7,
  kName = 8,
  kRaw = 9,
  kDoubles = 10,
  kUInt64s = 11,
  kExternal = 13,
  kLocation = 14,
};
}
namespace function_field {
enum : uint32_t {
  kName = 1,
  kInput = 4,
  kOutput = 5,
  kNode = 7,
  kOpset = 9,
  kDomain = 10,
  kDefault = 11,
  kOverload = 13,
};
}
/// The small messages have two fields each: an opset's domain and version, an entry's key and
/// value, a value's name and type, a tensor type's elements and shape, a dimension's size and name.
enum : uint32_t { kFirstField = 1, kSecondField = 2 };

/// The field that a reader stands at. It is consumed by one call, or else skipped.
class Field {
 public:
  explicit Field(protozero::pbf_reader& reader) : reader_(reader), number_(reader.tag()) {}

  uint32_t number() const { return number_; }
  bool is_consumed() const { return is_consumed_; }
  bool is_packed() const { return reader_.wire_type() == Wire::length_delimited; }

  /// A string, bytes or a message.
  std::string_view bytes() {
    const protozero::data_view view = take(Wire::length_delimited).get_view();
    return {view.data(), view.size()};
  }
  int64_t integer() { return take(Wire::varint).get_int64(); }
  float real() { return take(Wire::fixed32).get_float(); }

  // Each appends the values of a repeated field, packed or not.
  template <typename List>
  void add_integers(List& list) {
    if (!is_packed()) return list.push_back(integer());
    for (const int64_t value : take(Wire::length_delimited).get_packed_int64()) {
      list.push_back(value);
    }
  }
  template <typename List>
  void add_floats(List& list) {
    if (!is_packed()) return list.push_back(real());
    for (const float value : take(Wire::length_delimited).get_packed_float()) list.push_back(value);
  }
  template <typename List>
  void add_doubles(List& list) {
    if (!is_packed()) return list.push_back(take(Wire::fixed64).get_double());
    for (const double value : take(Wire::length_delimited).get_packed_double()) {
      list.push_back(value);
    }
  }

 private:
  using Wire = protozero::pbf_wire_type;

  protozero::pbf_reader& take(Wire expected) {
    if (reader_.wire_type() != expected) {
      fail(ErrorCode::kInvalidModel, "protobuf field {} has the wrong wire type", number_);
    }
    is_consumed_ = true;
    return reader_;
  }

  protozero::pbf_reader& reader_;
  uint32_t number_;
  bool is_consumed_ = false;
};

template <typename Visit>
void for_each_field(std::string_view message, const Visit& visit) {
  try {
    for (protozero::pbf_reader reader(message.data(), message.size()); reader.next();) {
      Field field(reader);
      visit(field);
      if (!field.is_consumed()) reader.skip();
    }
  } catch (const protozero::end_of_buffer_exception&) {
    fail(ErrorCode::kInvalidModel, "a protobuf field passes the end: the file may be cut short");
  } catch (const protozero::exception& error) {
    fail(ErrorCode::kInvalidModel, "a protobuf message is damaged: {}", error.what());
  }
}

}  // namespace triga::format::onnx
