#include "backend/litert/litert_backend.h"

#include <filesystem>

#include "backend/litert/compiled_model.h"
#include "backend/vendor/captured_log.h"
#include "backend/vendor/region_model.h"
#include "base/error.h"
#include "base/text.h"
#include "ir/types.h"

namespace triga::litert {
namespace {

namespace fs = std::filesystem;
using Options = ExternalDelegate::Options;

/// The sum of two images, which every accelerator takes in one type or the other.
vendor::RegionModel smallest_model(DataType type) {
  ir::Graph graph{.inputs = {0, 1}, .outputs = {2}};
  for (const char* name : {"a", "b", "sum"}) {
    ir::Tensor& tensor = graph.tensors.emplace_back(ir::Tensor{name, type, {1, 4, 4, 4}});
    if (type == DataType::kInt8) tensor.quantization = {std::vector{1.0F}, std::vector{0}};
  }
  graph.ops.push_back({.kind = ir::OpKind::kAdd, .inputs = {0, 1}, .outputs = {2}});
  return vendor::write_region(std::move(graph), Precision::kDefault, 1);
}

/// The rest of the line of `text` that has `start` in it, up to `end`.
std::string field_after(const std::string& text, std::string_view start, std::string_view end) {
  const size_t found = text.find(start);
  if (found == std::string::npos) return {};
  const size_t begin = found + start.size();
  return text.substr(begin, std::min(text.find(end, begin), text.find('\n', begin)) - begin);
}

/// Some quantized kernels assert that a factor between their scales is below one.
bool has_large_multiplier(const ir::Graph& graph, const ir::Op& op) {
  using enum ir::OpKind;
  // Sums have 15 bits or more to spare, and squares 14.
  constexpr float kHeadroom = 1 << 12;
  if (op.inputs.size() != 2 || !op.has_input(0) || !op.has_input(1) ||
      !ir::is_quantized(graph.input(op, 0)) || !ir::is_quantized(graph.input(op, 1)))
    return false;
  const float scale =
      std::max(graph.input(op, 0).quantization.scale(), graph.input(op, 1).quantization.scale());
  const ir::Tensor& output = graph.output(op);
  if (output.type == DataType::kBool) return scale >= 1;
  if (!ir::is_quantized(output)) return false;
  if (op.kind == kSquaredDifference)
    return scale * scale >= kHeadroom * output.quantization.scale();
  return (op.kind == kAdd || op.kind == kSub) && scale >= kHeadroom * output.quantization.scale();
}

class LiteRt final : public vendor::Runtime {
 public:
  LiteRt(const Api& api, std::string_view selector) : environment_{api} {
    const size_t end = std::min(selector.find_first_of(":="), selector.size());
    const std::string device = lower_case(selector.substr(0, end));
    traits_ = {.id = "litert:" + (device.empty() ? "cpu" : device),
               .hardware = fmt::format("LiteRT ABI {}, ", api.abi)};
    if (device == "delegate") {
      open_delegate(vendor::parse_options(selector));
    } else if (device == "npu") {
      open_npu(vendor::parse_options(selector.substr(std::min(end + 1, selector.size()))));
    } else if (device == "gpu" && end == selector.size()) {
      open_gpu();
    } else if (traits_.id == "litert:cpu" && end == selector.size()) {
      open(kCpu, {});
      traits_.hardware += "XNNPACK";
    } else {
      fail(ErrorCode::kInvalidArgument, "litert has cpu, gpu, npu and delegate=PATH, and no '{}'",
           selector);
    }
  }

  Traits traits() const override { return traits_; }

  std::string refusal(const ir::Graph& graph, const ir::Op& op) const override {
    return has_large_multiplier(graph, op) ? "its scales would make LiteRT abort" : "";
  }

  std::unique_ptr<vendor::Executable> compile(const vendor::RegionModel& model) const override {
    return litert::compile(environment_, model);
  }

 private:
  void open(Hardware registered, std::vector<EnvironmentOption> options) {
    constexpr int kErrors = 3;
    using enum EnvironmentOption::Tag;
    const Api& api = environment_.api;
    const vendor::CapturedLog log;
    options.push_back(EnvironmentOption::of(kRuntimeFolder, runtime_folder_.c_str()));
    options.push_back(EnvironmentOption::of(kAutoRegistered, registered));
    options.push_back(EnvironmentOption::of(kLeastLogSeverity, kErrors));
    environment_.hardware = registered;
    environment_.handle = make_owned(api.destroy_environment, api.create_environment,
                                     static_cast<int>(options.size()), options.data());
  }

  /// An accelerator is registered whether or not its hardware is there. Gives what it logged.
  std::string check_device(DataType type, const char* need) const {
    const vendor::CapturedLog log;
    try {
      compile(smallest_model(type));
    } catch (const Error& error) {
      const std::string reason = log.first_error();
      fail(ErrorCode::kUnsupported, "{}; it needs {}", reason.empty() ? error.what() : reason,
           need);
    }
    return log.text();
  }

  void open_gpu() {
    open(kGpu, {});
    const std::string log =
        check_device(DataType::kFloat32, "a GPU with a Vulkan driver, and libvulkan1");
    // The API does not name the GPU, and its log does.
    const std::string adapter = field_after(log, "Selected adapter: ", ", arch=");
    traits_.hardware += adapter.empty() ? "GPU" : adapter;
    traits_.processor = vendor::Processor::kGpu;
    traits_.is_emulated = field_after(log, "adapterType=", " ") == "CPU";
    traits_.precisions = {Precision::kFloat16};
  }

  /// Like LiteRT's own Python package, it takes the first vendor that has a dispatch library.
  void find_npu_folders() {
    std::error_code ignored;
    fs::path chosen;
    for (const fs::path& vendor :
         fs::directory_iterator(fs::path(runtime_folder_) / "vendors", ignored)) {
      if (fs::exists(vendor / "dispatch", ignored) && (chosen.empty() || vendor < chosen))
        chosen = vendor;
    }
    dispatch_folder_ = chosen / "dispatch";
    compiler_folder_ = chosen / "compiler";
  }

  void open_npu(const Options& options) {
    find_npu_folders();
    for (const auto& [key, value] : options) {
      if (key != "dispatch" && key != "compiler") {
        fail(ErrorCode::kInvalidArgument,
             "litert:npu has the options dispatch and compiler, and no '{}'", key);
      }
      (key == "dispatch" ? dispatch_folder_ : compiler_folder_) = value;
    }
    open(kNpu, {EnvironmentOption::of(EnvironmentOption::kDispatchFolder, dispatch_folder_.c_str()),
                EnvironmentOption::of(EnvironmentOption::kCompilerPluginFolder,
                                      compiler_folder_.c_str())});
    check_device(DataType::kInt8, "an NPU, and its maker's dispatch library and compiler plug-in");
    traits_.hardware += fs::path(compiler_folder_).parent_path().filename().string() + " NPU";
    traits_.processor = vendor::Processor::kNpu;
    traits_.precisions = {Precision::kFloat16};
    traits_.has_float32 = false;
  }

  /// The first option is the path.
  void open_delegate(Options options) {
    const std::string path = options.front().second;
    if (path.empty()) fail(ErrorCode::kInvalidArgument, "litert:delegate= needs a library's path");
    options.erase(options.begin());
    traits_.id += "=" + fs::path(path).filename().string();
    traits_.hardware += fs::path(path).filename().string();
    for (const auto& [key, value] : options) traits_.hardware += fmt::format(" {}={}", key, value);
    traits_.processor = vendor::Processor::kNpu;
    environment_.delegate.emplace(environment_.api, path, std::move(options));
    open(kNoHardware, {});
    environment_.delegate->register_with(environment_.handle.get());
    environment_.hardware = ExternalDelegate::kHardware;
  }

  std::string dispatch_folder_;
  std::string compiler_folder_;
  Environment environment_;
  const std::string runtime_folder_ = environment_.api.folder();
  Traits traits_;
};

}  // namespace

std::unique_ptr<backend::Backend> make_backend(std::string_view selector,
                                               const std::string& library) {
  return vendor::make_backend(std::make_unique<LiteRt>(load_api(library), selector));
}

}  // namespace triga::litert
