#include "cli/inputs.h"

#include <fmt/format.h>
#include <strings.h>

#include <algorithm>
#include <filesystem>
#include <optional>
#include <random>

#include "base/error.h"
#include "base/file.h"
#include "base/function_ref.h"
#include "cli/image.h"
#include "cli/metadata.h"
#include "cli/npy.h"
#include "cli/sound.h"
#include "cli/words.h"
#include "format/zip.h"
#include "ir/types.h"

namespace triga::cli {
namespace {

bool has_extension(const std::string& path, std::initializer_list<const char*> extensions) {
  const std::string own = std::filesystem::path(path).extension();
  return std::ranges::any_of(
      extensions, [&](const char* other) { return strcasecmp(own.c_str(), other) == 0; });
}

/// NumPy makes float64 and int64 unless it is told otherwise.
Array narrowed(Array array, DataType wanted) {
  const bool rounds = array.type == DataType::kFloat64 && ir::is_float(wanted);
  const bool counts = array.type == DataType::kInt64 && wanted == DataType::kInt32;
  if (array.type == wanted || !(rounds || counts)) return array;
  const std::vector<double> values = values_of(array.view());
  for (const double value : values) {
    if (counts && (value < INT32_MIN || value > INT32_MAX))
      fail(ErrorCode::kInvalidArgument, "the value {} does not fit int32", value);
  }
  return array_of(wanted, array.shape, values);
}

/// The flags' if there are any, and else the model's. An integer input without a scale takes pixels
/// as they are.
Normalization normalization_for(const TensorInfo& input, const TensorMetadata& metadata,
                                const Normalization& flags) {
  const bool is_real = ir::is_float(input.type) || !input.scales.empty();
  if (!flags.means.empty() || !flags.deviations.empty() || !is_real) return flags;
  return {metadata.mean, metadata.deviation};
}

/// `shape_is_set` means that --shape has chosen the input's shape, and the file must follow it.
Array read_tensor(const std::string& path, const Bytes& file, const TensorInfo& input,
                  bool shape_is_set, const Normalization& flags,
                  FunctionRef<const TensorMetadata&()> metadata) {
  const std::string_view content(file.as<char>().data(), file.size());
  if (is_npy(content) || has_extension(path, {".npy"}))
    return narrowed(decode_npy(content), input.type);
  // Raw values can start like an image by chance.
  const bool fits = file.size() == input.byte_size();
  if (has_extension(path, {".png", ".jpg", ".jpeg", ".bmp"}) ||
      (!fits && has_image_signature(content))) {
    return decode_image(content, input, !shape_is_set, normalization_for(input, metadata(), flags));
  }
  if (has_extension(path, {".wav"}) || (!fits && has_wav_signature(content))) {
    return read_sound(path, input, metadata(), !shape_is_set);
  }
  if (!fits) {
    fail(ErrorCode::kInvalidArgument,
         "not a .npy or WAV file or a PNG, JPEG or BMP image; as raw {} it needs {} bytes, and has "
         "{}",
         describe(input.type, input.shape), input.byte_size(), file.size());
  }
  return {input.type, input.shape, file};
}

void check_form(const Array& array, const TensorInfo& input, bool shape_is_set) {
  const Dims& allowed = shape_is_set ? input.shape : input.declared_shape;
  const bool shape_fits = array.shape == input.shape ||
                          std::ranges::equal(array.shape, allowed, [](int64_t dim, int64_t wanted) {
                            return wanted < 0 || dim == wanted;
                          });
  if (array.type == input.type && shape_fits) return;
  const char* hint = "";
  if (ir::is_float(array.type) && array.type != input.type && !input.scales.empty()) {
    hint = " (--float converts it)";
  } else if (array.type == input.type && !shape_is_set && array.shape.size() == allowed.size()) {
    hint = " (--shape overrides the model's shape)";
  }
  fail(ErrorCode::kInvalidArgument, "expected {}, but the file holds {}{}",
       describe(input.type, allowed), describe(array.type, array.shape), hint);
}

/// Floats lie in [-1, 1], and narrow integers anywhere. Wide integers usually count or index
/// something, so they are 1, the value most often valid for that.
void fill_with_noise(const MutableTensorView& input, std::minstd_rand& random) {
  const int bits = bits_of(input.type);
  const bool is_float = ir::is_float(input.type);
  if (!is_float && bits <= 16) {
    const unsigned mask = input.type == DataType::kBool ? 1 : 0xff;
    for (uint8_t& byte : input.as<uint8_t>()) byte = (random() >> 8) & mask;
    return;
  }
  if (!is_float && !ir::is_integer(input.type)) return;
  // In pieces, so that the noise adds nothing to the memory that `bench` reports.
  std::uniform_real_distribution<double> uniform(-1, 1);
  std::vector<double> values;
  for (size_t done = 0; done < input.bytes; done += values.size() * bits / 8) {
    values.assign(std::min<size_t>(1024, (input.bytes - done) * 8 / bits), 1);
    if (is_float) std::ranges::generate(values, [&] { return uniform(random); });
    const Array piece = array_of(input.type, {}, values);
    std::ranges::copy(piece.data.as<std::byte>(), input.as<std::byte>().data() + done);
  }
}

/// In the order of their names, without the hidden ones that file managers leave.
std::vector<std::string> files_in(const std::string& folder) {
  std::error_code error;
  std::vector<std::string> paths;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    if (!entry.path().filename().string().starts_with('.') &&
        has_extension(entry.path(), {".npy", ".npz", ".png", ".jpg", ".jpeg", ".bmp", ".wav"}))
      paths.push_back(entry.path());
  }
  if (error) fail(ErrorCode::kInvalidArgument, "{}: {}", folder, error.message());
  if (paths.empty())
    fail(ErrorCode::kInvalidArgument, "{} holds no image, WAV, .npy or .npz file", folder);
  std::ranges::sort(paths);
  return paths;
}

/// The array of an .npz file that has one of the input's names. A lone one needs no name.
Array read_member(format::Zip& archive, const TensorInfo& input, bool is_only_input) {
  const std::vector<std::string>& names = archive.names();
  for (size_t i = 0; i < names.size(); ++i) {
    if (names[i] != input.name + ".npy" && names[i] != input.signature_name + ".npy" &&
        !(is_only_input && names.size() == 1))
      continue;
    const Bytes member = archive.read(i);
    return narrowed(decode_npy({member.as<char>().data(), member.size()}), input.type);
  }
  fail(ErrorCode::kInvalidArgument, "no array has that name; there are: {}",
       fmt::join(names, ", "));
}

/// The length of the input's name that `word` starts with, before an '='; else npos. Both a name
/// and a path may hold that sign.
size_t name_length(const Session& session, const std::string& word) {
  for (size_t i = 0; i < session.input_count(); ++i) {
    const TensorInfo& input = session.input_info(i);
    for (const std::string& name : {input.signature_name, input.name}) {
      if (!name.empty() && word.starts_with(name + '=')) return name.size();
    }
  }
  std::error_code ignored;
  return std::filesystem::exists(word, ignored) ? std::string::npos : word.find('=');
}

}  // namespace

OptionList Inputs::options() {
  return {
      {"-i,--input", "[NAME=]FILE", &files_,
       "A .npy file, an image, a WAV file or raw bytes; repeatable"},
      {"--shape", "NAME=1,2,3", &shapes_, "An input's shape; repeatable"},
      {"--mean", "M[,M,M]", &means_, "An image's pixel p, 0 to 255, stands for (p - M) / S"},
      {"--std", "S[,S,S]", &deviations_, "See --mean; default: the model's metadata, else [-1, 1]"},
      {"--nchw", "", &format_.channels_first, "Give and take NCHW for the model's NHWC"},
      {"--float", "", &format_.as_float, "Give and take float32 for quantized tensors"},
  };
}

std::vector<std::string> Inputs::assign_files(const Session& session) const {
  if (files_.size() > session.input_count()) {
    fail(ErrorCode::kInvalidArgument, "{} input files were given, and the model takes {}",
         files_.size(), session.input_count());
  }
  std::vector<std::string> paths(session.input_count());
  std::vector<std::string> unnamed;
  for (const std::string& word : files_) {
    const size_t length = name_length(session, word);
    if (word.size() == length + 1) throw UsageError(fmt::format("-i '{}' names no file", word));
    if (length == std::string::npos) {
      unnamed.push_back(word);
      continue;
    }
    const std::string name = word.substr(0, length);
    std::string& path = paths[session.input_index(name)];
    if (!path.empty()) fail(ErrorCode::kInvalidArgument, "input '{}' is given twice", name);
    path = word.substr(length + 1);
  }
  for (const std::string& path : unnamed) *std::ranges::find(paths, "") = path;
  return paths;
}

std::vector<bool> Inputs::apply_shapes(Session& session) const {
  std::vector<bool> resized(session.input_count());
  for (const std::string& word : shapes_) {
    const NamedShape given = parse_named_shape("--shape", word);
    if (given.name.empty() && session.input_count() != 1) {
      throw UsageError(fmt::format("--shape {} needs the name of an input before it", word));
    }
    const size_t index = given.name.empty() ? 0 : session.input_index(given.name);
    session.resize_input(index, given.shape);
    resized[index] = true;
  }
  return resized;
}

Normalization Inputs::normalization() const {
  Normalization flags;
  if (!means_.empty()) flags.means = parse_floats("--mean", means_);
  if (!deviations_.empty()) flags.deviations = parse_floats("--std", deviations_);
  if (std::ranges::count(flags.deviations, 0) > 0) throw UsageError("--std cannot be 0");
  return flags;
}

void Inputs::fill(Session& session) const {
  const Normalization flags = normalization();
  for (size_t i = 0; i < session.input_count(); ++i) session.set_input_format(i, format_);
  for (size_t i = 0; i < session.output_count(); ++i) session.set_output_format(i, format_);

  const std::vector<bool> resized = apply_shapes(session);
  const std::vector<std::string> paths = assign_files(session);
  std::minstd_rand random;
  std::optional<Metadata> metadata;
  for (size_t i = 0; i < paths.size(); ++i) {
    if (paths[i].empty()) {
      fill_with_noise(session.input(i), random);
      continue;
    }
    const Bytes file = map_file(paths[i]);
    const TensorInfo input = session.input_info(i);
    const auto context = [&] {
      return fmt::format("{}, for input {} '{}'", paths[i], i, input.name);
    };
    with_context(context, [&] {
      const Array array =
          read_tensor(paths[i], file, input, resized[i], flags, [&]() -> const TensorMetadata& {
            if (!metadata) metadata = metadata_for(session);
            return metadata->inputs[i];
          });
      check_form(array, input, resized[i]);
      session.resize_input(i, array.shape);
      session.set_input(i, array.data.data(), array.data.size());
    });
  }
}

std::vector<std::vector<Array>> Inputs::read_samples(const std::string& folder,
                                                     Session& session) const {
  const std::vector<bool> resized = apply_shapes(session);
  const Metadata metadata = metadata_for(session);
  std::vector<std::vector<Array>> samples;
  for (const std::string& path : files_in(folder)) {
    const Bytes file = map_file(path);
    std::optional<format::Zip> archive;
    if (has_extension(path, {".npz"})) {
      with_context([&] { return path; }, [&] { archive.emplace(file); });
    } else if (session.input_count() != 1) {
      fail(ErrorCode::kInvalidArgument,
           "{}: the model has {} inputs, so a sample must be an .npz file", path,
           session.input_count());
    }
    std::vector<Array>& sample = samples.emplace_back();
    for (size_t i = 0; i < session.input_count(); ++i) {
      const TensorInfo input = session.input_info(i);
      const bool shape_is_set = resized[i] || samples.size() > 1;
      with_context([&] { return fmt::format("{}, for input {} '{}'", path, i, input.name); },
                   [&] {
                     Array array =
                         archive ? read_member(*archive, input, session.input_count() == 1)
                                 : read_tensor(path, file, input, shape_is_set, normalization(),
                                               [&]() -> const TensorMetadata& {
                                                 return metadata.inputs[i];
                                               });
                     check_form(array, input, shape_is_set);
                     session.resize_input(i, array.shape);
                     session.set_input(i, array.data.data(), array.data.size());
                     sample.push_back(std::move(array));
                   });
    }
  }
  return samples;
}

}  // namespace triga::cli
