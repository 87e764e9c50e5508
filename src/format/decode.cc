#include <string>

#include "base/error.h"
#include "format/document.h"
#include "format/onnx/read.h"
#include "ir/validate.h"

namespace triga::format {
namespace {

/// Stands for a union member that the schema lacks.
const TableType& unknown_member() {
  static const TableType type{.name = "(a newer table)"};
  return type;
}

/// Verifies and decodes in one walk. Positions are 64-bit offsets into the file, so that no sum of
/// stored 32-bit offsets wraps round. The schema has no recursive table, which bounds the depth.
class Decoder {
 public:
  explicit Decoder(const Bytes& file)
      : file_(file), budget_(ir::kGrowthAllowance + ir::kMostGrowth * file.size()) {}

  Record root(const TableType& type) { return table(type, follow(0)); }

 private:
  void spend(uint64_t bytes) {
    if (bytes > budget_) {
      fail(ErrorCode::kLimitExceeded, "shared tables expand to over {} times the file's size",
           ir::kMostGrowth);
    }
    budget_ -= bytes;
  }

  const std::byte* at(uint64_t position, uint64_t size) const {
    if (position > file_.size() || size > file_.size() - position) {
      fail(ErrorCode::kInvalidModel, "truncated or corrupt: needs {} bytes at {}, in a file of {}",
           size, position, file_.size());
    }
    return file_.data() + position;
  }

  template <typename T>
  T load(uint64_t position) const {
    return load_unaligned<T>(at(position, sizeof(T)));
  }

  uint64_t follow(uint64_t position) const { return position + load<uint32_t>(position); }

  Bytes scalars(const Field& field, uint64_t position) {
    const uint64_t size = uint64_t{load<uint32_t>(position)} * field.scalar.size;
    const bool terminated = field.form == Field::Form::kString;
    at(position + 4, size + terminated);
    if (field.name != "data") spend(size);  // Weights are never copied.
    return file_.slice(position + 4, size);
  }

  std::vector<Record> tables(const Field& field, uint64_t position) {
    const uint64_t count = load<uint32_t>(position);
    at(position + 4, count * 4);
    spend(count * sizeof(Record));
    std::vector<Record> records;
    records.reserve(count);
    for (uint64_t i = 0; i < count; ++i) {
      with_context([&] { return fmt::format("entry {}", i); },
                   [&] { records.push_back(table(*field.table, follow(position + 4 + 4 * i))); });
    }
    return records;
  }

  std::vector<Record> single(const TableType& type, uint64_t position) {
    spend(sizeof(Record));
    std::vector<Record> one;
    one.push_back(table(type, position));
    return one;
  }

  Record::Value value(const Field& field, uint64_t position, int tag) {
    switch (field.form) {
      case Field::Form::kScalar:
        if (field.scalar.is_real) return double{load<float>(position)};
        return load_integer(at(position, field.scalar.size), field.scalar);
      case Field::Form::kScalars:
      case Field::Form::kString: return scalars(field, follow(position));
      case Field::Form::kTables: return tables(field, follow(position));
      case Field::Form::kTable: return single(*field.table, follow(position));
      case Field::Form::kUnion: break;
    }
    const Enumeration::Member* member = field.enumeration->find(tag);
    if (member) return single(*member->table, follow(position));
    return std::vector{Record(unknown_member(), {}, false)};
  }

  Record table(const TableType& type, uint64_t position) {
    const uint64_t vtable = position - static_cast<uint64_t>(int64_t{load<int32_t>(position)});
    const int vtable_size = load<uint16_t>(vtable);
    const std::byte* slots = at(vtable, vtable_size);
    const int ids = (vtable_size - 4) / 2;
    const auto offset_of = [&](int id) {
      return id < ids ? load_unaligned<uint16_t>(slots + 4 + 2 * id) : 0;
    };

    int set_fields = 0;
    bool complete = true;
    const int known_ids = type.fields.empty() ? 0 : type.fields.back().id + 1;
    for (int id = 0; id < ids; ++id) {
      set_fields += offset_of(id) != 0;
      complete &= id < known_ids || offset_of(id) == 0;
    }
    spend(vtable_size + set_fields * sizeof(Record::Entry));

    std::vector<Record::Entry> entries;
    entries.reserve(set_fields);
    for (const Field& field : type.fields) {
      if (offset_of(field.id) == 0) continue;
      int tag = 0;
      if (field.form == Field::Form::kUnion) {
        if (offset_of(field.id - 1) != 0) tag = load<uint8_t>(position + offset_of(field.id - 1));
        if (tag == 0) continue;
      }
      with_context([&] { return field.name; },
                   [&] {
                     entries.push_back({&field, value(field, position + offset_of(field.id), tag)});
                   });
    }
    return Record(type, std::move(entries), complete);
  }

  const Bytes& file_;
  uint64_t budget_;
};

/// Data that is either in the FlatBuffer, or at an offset from the start of the file.
Bytes stored_data(const Bytes& file, const Record& record, std::string_view inside,
                  std::string_view offset_field, std::string_view size_field) {
  const auto offset = static_cast<uint64_t>(record.integer(offset_field));
  const auto size = static_cast<uint64_t>(record.integer(size_field));
  if (offset <= 1) return record.bytes(inside);  // Converters write 1 as a placeholder.
  if (offset > file.size() || size > file.size() - offset) {
    fail(ErrorCode::kInvalidModel, "{} bytes at offset {} leave the file of {} bytes", size, offset,
         file.size());
  }
  return file.slice(offset, size);
}

}  // namespace

Bytes Document::data_of(const Record& buffer) const {
  return stored_data(file, buffer, "data", "offset", "size");
}

Bytes Document::custom_options_of(const Record& op) const {
  return stored_data(file, op, "custom_options", "large_custom_options_offset",
                     "large_custom_options_size");
}

Dialect dialect_of(const Bytes& file) {
  const std::string_view start(file.as<char>().data(), file.size());
  for (const Dialect dialect : {Dialect::kTflite, Dialect::kCircle}) {
    if (start.size() >= 8 && start.substr(4, 4) == identifier_of(dialect)) return dialect;
  }
  if (onnx::is_onnx(file)) return Dialect::kOnnx;
  if (file.empty()) fail(ErrorCode::kInvalidModel, "not a model: the file is empty");
  fail(ErrorCode::kInvalidModel,
       "not a model: bytes 4 to 7 are neither TFL3 nor CIR0, and it is not ONNX");
}

Document decode(Bytes file) {
  const Dialect dialect = dialect_of(file);
  if (dialect == Dialect::kOnnx) {
    fail(ErrorCode::kUnsupported, "a .tflite or .circle model is needed here, and this is ONNX");
  }
  Record model = Decoder(file).root(table_type(dialect, "Model"));
  return {dialect, std::move(model), std::move(file)};
}

}  // namespace triga::format
