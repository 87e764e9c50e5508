// A libFuzzer target for the promise that every file either runs or is refused: it loads, plans,
// runs and resizes its input, and also copies it as the partitioner would. See scripts/fuzz.
#include <array>
#include <cstdint>
#include <random>
#include <string>
#include <string_view>

#include "format/excerpt.h"
#include "format/load.h"
#include "ir/validate.h"
#include "triga/triga.h"

namespace triga::testing {
namespace {

/// Small, so that no valid model takes long.
constexpr Limits kFuzzLimits{.memory_bytes = 256 << 10,
                             .operators = 500,
                             .tensors = 2000,
                             .nesting = 4,
                             .loop_iterations = 20};

template <typename Body>
void unless_refused(const Body& body) {
  try {
    body();
  } catch (const Error&) {
    return;
  }
}

/// Small values, which are valid as indices and sizes; or else any bits at all.
void fill_input(const MutableTensorView& input, bool any_bits, std::minstd_rand& random) {
  const auto fill = [&](auto values) {
    for (auto& value : values) value = static_cast<int>(random() % 4);
  };
  if (input.type == DataType::kBool) {
    for (uint8_t& value : input.as<uint8_t>()) value = random() % 2;
  } else if (!any_bits && input.type == DataType::kFloat32) {
    fill(input.as<float>());
  } else if (!any_bits && input.type == DataType::kInt32) {
    fill(input.as<int32_t>());
  } else if (!any_bits && input.type == DataType::kInt64) {
    fill(input.as<int64_t>());
  } else {
    for (uint8_t& value : input.as<uint8_t>()) value = random() >> 8;
  }
}

void run_once(Session& session, bool any_bits, std::minstd_rand& random) {
  for (size_t i = 0; i < session.input_count(); ++i) fill_input(session.input(i), any_bits, random);
  session.run();
  for (size_t i = 0; i < session.output_count(); ++i) {
    const std::span<const char> output = session.output(i).as<char>();
    const std::string copy(output.begin(), output.end());  // For the sanitizer to check.
    asm volatile("" : : "r"(copy.data()) : "memory");
  }
}

/// Changes one length wherever the inputs have it, or only here and there, so that inputs which
/// must agree often still do. It becomes 0, 1, a neighbour or its double.
void resize_inputs(Session& session, std::minstd_rand& random) {
  if (session.input_count() == 0) return;
  const Dims chosen = session.input_info(random() % session.input_count()).shape;
  if (chosen.empty()) return;
  const int64_t from = chosen[random() % chosen.size()];
  const std::array<int64_t, 5> lengths = {0, 1, from / 2, from + 1, 2 * from};
  const int64_t to = lengths[random() % lengths.size()];
  const bool everywhere = random() % 2 == 0;
  for (size_t i = 0; i < session.input_count(); ++i) {
    Dims shape = session.input_info(i).shape;
    for (int64_t& dim : shape) {
      if (dim == from && (everywhere || random() % 2 == 0)) dim = to;
    }
    session.resize_input(i, shape);
  }
}

/// A session must stay usable after each refusal.
void run_entry(const Model& model, const SessionOptions& options, uint32_t seed) {
  constexpr int kResizes = 2;
  Session session(model, options);
  std::minstd_rand random(seed);
  for (const bool any_bits : {false, true}) {
    unless_refused([&] { run_once(session, any_bits, random); });
  }
  for (int resize = 0; resize < kResizes; ++resize) {
    unless_refused([&] {
      resize_inputs(session, random);
      run_once(session, false, random);
    });
  }
}

void run_model(std::span<const std::byte> file) {
  const Model model = Model::from_bytes(file, {.limits = kFuzzLimits});
  unless_refused([&] { model.metadata(); });
  std::vector<std::string> entries = model.signatures();
  if (entries.empty() || entries.size() > 4) entries = {""};
  // From the file, so that a finding repeats, and each mutation tries other shapes.
  const auto seed = static_cast<uint32_t>(
      std::hash<std::string_view>()({reinterpret_cast<const char*>(file.data()), file.size()}));
  for (const std::string& entry : entries) {
    for (const char* backend : {"cpu", "reference"}) {
      unless_refused([&] {
        run_entry(model, {.signature = entry, .backends = {backend}, .seed = 1, .threads = 1},
                  seed);
      });
    }
  }
}

void copy_model(std::span<const std::byte> file) {
  const format::Document document = format::decode(Bytes::copy_of(file));
  ir::Module module = format::read_module(document, kFuzzLimits);
  ir::validate(module, kFuzzLimits);
  const ir::Graph& graph = module.graphs[0];
  format::Excerpt whole{.inputs = graph.inputs, .outputs = graph.outputs};
  for (const ir::Op& op : graph.ops) whole.operators.push_back(op.origins[0]);
  encode(copy_excerpt(document, whole), document.dialect);
}

}  // namespace
}  // namespace triga::testing

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace triga::testing;
  const std::span<const std::byte> file = std::as_bytes(std::span(data, size));
  unless_refused([&] { run_model(file); });
  unless_refused([&] { copy_model(file); });
  return 0;
}
