#include "format/bundle.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <optional>
#include <utility>

#include "base/error.h"
#include "base/file.h"
#include "format/dialect.h"
#include "format/package.h"
#include "format/record.h"
#include "format/zip.h"
#include "litertlm_generated.h"

namespace triga::format {
namespace {

/// Enough of a file's start to tell what it is.
constexpr size_t kHeadBytes = 16;
/// MediaPipe goes two deep, and a zip can be made to hold itself.
constexpr int kDeepestBundle = 3;
constexpr std::string_view kLitertlmMagic = "LITERTLM";

std::string_view head_of(const Bytes& file) {
  return {reinterpret_cast<const char*>(file.data()), std::min(file.size(), kHeadBytes)};
}

bool starts_flatbuffer_model(std::string_view head) {
  return head.size() >= 8 && (head.substr(4, 4) == identifier_of(Dialect::kTflite) ||
                              head.substr(4, 4) == identifier_of(Dialect::kCircle));
}

bool starts_bundle(std::string_view head) {
  // MediaPipe puts a few zeros first, to align the models.
  const size_t start = std::min(head.find_first_not_of('\0'), head.size());
  return head.starts_with(kLitertlmMagic) ||
         (head.substr(start).starts_with("PK\x03\x04") && !starts_flatbuffer_model(head));
}

/// The files of either kind of bundle.
class Bundle {
 public:
  explicit Bundle(const Bytes& file) {
    if (head_of(file).starts_with(kLitertlmMagic)) {
      read_sections(file);
    } else {
      zip_.emplace(file);
    }
  }

  const std::vector<std::string>& names() const { return zip_ ? zip_->names() : section_names_; }
  Bytes read(size_t index, size_t most = SIZE_MAX) {
    return zip_ ? zip_->read(index, most) : sections_[index];
  }

 private:
  /// The magic and a version, then where the header ends, and then the header.
  void read_sections(const Bytes& file) {
    constexpr size_t kEndField = 24;
    constexpr size_t kHeaderStart = 32;
    const auto range = [&](uint64_t begin, uint64_t end) {
      if (begin > end || end > file.size())
        fail(ErrorCode::kInvalidModel, "the .litertlm file is damaged or cut short");
      return file.slice(begin, end - begin);
    };
    const auto end = load_unaligned<uint64_t>(range(kEndField, kHeaderStart).data());
    const Bytes stored = range(kHeaderStart, end);
    const Bytes header = Bytes::copy_of(stored.data(), std::min<size_t>(stored.size(), 1 << 30));
    flatbuffers::Verifier verifier(header.as<uint8_t>().data(), header.size());
    if (!litertlm::VerifyHeaderBuffer(verifier))
      fail(ErrorCode::kInvalidModel, "the .litertlm file's header is damaged");
    const litertlm::Sections* sections = litertlm::GetHeader(header.data())->sections();
    if (sections == nullptr || sections->list() == nullptr) return;
    for (flatbuffers::uoffset_t i = 0; i < sections->list()->size(); ++i) {
      const litertlm::Section& section = *sections->list()->Get(i);
      if (section.type() != litertlm::SectionType::Model) continue;
      std::string name = model_type_of(section);
      if (name.empty() || std::count(section_names_.begin(), section_names_.end(), name) > 0)
        name = fmt::format("section_{}", i);
      section_names_.push_back(std::move(name));
      sections_.push_back(range(section.begin(), section.end()));
    }
  }

  static std::string model_type_of(const litertlm::Section& section) {
    if (section.items() == nullptr) return {};
    for (const litertlm::Item* item : *section.items()) {
      if (flatbuffers::GetString(item->key()) == "model_type" && item->value_as_Text())
        return flatbuffers::GetString(item->value_as_Text()->value());
    }
    return {};
  }

  std::optional<Zip> zip_;
  std::vector<std::string> section_names_;
  std::vector<Bytes> sections_;
};

std::optional<Bytes> find_inside(const Bytes& file, std::string_view wanted) {
  if (!starts_bundle(head_of(file))) return std::nullopt;
  Bundle bundle(file);
  for (size_t i = 0; i < bundle.names().size(); ++i) {
    const std::string name = std::filesystem::path(bundle.names()[i]).lexically_normal();
    if (wanted == name) return bundle.read(i);
    if (wanted.starts_with(name + '/'))
      return find_inside(bundle.read(i), wanted.substr(name.size() + 1));
  }
  return std::nullopt;
}

std::vector<std::string> models_inside(const Bytes& file, int depth = 1) {
  Bundle bundle(file);
  std::vector<std::string> models;
  for (const std::string& name : bundle.names()) {
    if (name == kManifestPath) return {""};
    const std::string ending = fmt::format("/{}", kManifestPath);
    if (name.ends_with(ending)) models.push_back(name.substr(0, name.size() - ending.size()));
  }
  if (!models.empty()) return models;
  for (size_t i = 0; i < bundle.names().size(); ++i) {
    const std::string& name = bundle.names()[i];
    const Bytes head = bundle.read(i, kHeadBytes);
    if (starts_flatbuffer_model(head_of(head))) models.push_back(name);
    if (!starts_bundle(head_of(head)) || depth == kDeepestBundle) continue;
    for (const std::string& inner : models_inside(bundle.read(i), depth + 1)) {
      models.push_back(fmt::format("{}/{}", name, inner));
    }
  }
  if (models.empty() && depth == 1)
    fail(ErrorCode::kInvalidModel, "the archive holds no .tflite or .circle model");
  return models;
}

/// The file on disk that `path` leads into, and the rest of the path.
std::optional<std::pair<std::string, std::string>> split_at_bundle(const std::string& path) {
  std::error_code ignored;
  if (std::filesystem::exists(path, ignored)) return std::nullopt;
  for (size_t slash = path.find('/'); slash != std::string::npos;
       slash = path.find('/', slash + 1)) {
    if (!std::filesystem::is_regular_file(path.substr(0, slash), ignored)) continue;
    const std::filesystem::path rest = path.substr(slash);
    return std::pair(path.substr(0, slash), rest.lexically_normal().relative_path());
  }
  return std::nullopt;
}

std::optional<Bytes> find_bundled(const std::string& path) {
  const auto split = split_at_bundle(path);
  if (!split) return std::nullopt;
  const Bytes file = map_file(split->first);
  return with_context([&] { return split->first; },
                      [&] { return find_inside(file, split->second); });
}

/// Reads only the start of an ordinary model.
std::optional<Bytes> find_bundle(const std::string& path) {
  if (std::error_code ignored; std::filesystem::is_regular_file(path, ignored)) {
    char head[kHeadBytes] = {};
    std::ifstream(path, std::ios::binary).read(head, sizeof head);
    return starts_bundle({head, sizeof head}) ? std::optional(map_file(path)) : std::nullopt;
  }
  const std::optional<Bytes> file = find_bundled(path);
  return file && starts_bundle(head_of(*file)) ? file : std::nullopt;
}

[[noreturn]] void fail_to_choose(std::string_view what, const std::string& path,
                                 const std::vector<std::string>& names) {
  std::string list;
  for (const std::string& name : names) list += fmt::format("\n  {}/{}", path, name);
  fail(ErrorCode::kInvalidArgument, "{}: {}; give one of these paths:{}", path, what, list);
}

}  // namespace

Bytes read_path(const std::string& path) {
  if (std::optional<Bytes> file = find_bundled(path)) return *file;
  if (const auto split = split_at_bundle(path)) {
    const std::vector<std::string> names = bundled_models(split->first);
    if (!names.empty())
      fail_to_choose(fmt::format("there is no '{}' in it", split->second), split->first, names);
  }
  return map_file(path);
}

bool path_exists(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored) || find_bundled(path);
}

std::vector<std::string> bundled_models(const std::string& path) {
  const std::optional<Bytes> bundle = find_bundle(path);
  if (!bundle) return {};
  return with_context([&] { return path; }, [&] { return models_inside(*bundle); });
}

std::string unbundle(const std::string& path) {
  const std::vector<std::string> names = bundled_models(path);
  if (names.size() > 1)
    fail_to_choose(fmt::format("it holds {} models", names.size()), path, names);
  return names.empty() ? path : fmt::format("{}/{}", path, names[0]);
}

Bytes unbundle(const Bytes& file) {
  if (!starts_bundle(head_of(file))) return file;
  const std::vector<std::string> names = models_inside(file);
  const std::optional<Bytes> only = names.size() == 1 ? find_inside(file, names[0]) : std::nullopt;
  if (only) return *only;
  fail(ErrorCode::kInvalidArgument,
       "the archive holds a package or several models, so it must be opened by its path: {}",
       fmt::join(names, ", "));
}

}  // namespace triga::format
