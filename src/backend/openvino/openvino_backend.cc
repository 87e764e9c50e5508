#include "backend/openvino/openvino_backend.h"

#include <cstring>

#include "backend/openvino/api.h"
#include "backend/vendor/captured_log.h"
#include "backend/vendor/runtime.h"
#include "base/error.h"
#include "base/file.h"
#include "base/isa.h"
#include "base/text.h"
#include "ir/parameters.h"

namespace triga::openvino {
namespace {

using vendor::make_owned;
using vendor::Owned;

/// An inference request, whose tensors are OpenVINO's own.
class Request final : public vendor::Executable {
 public:
  /// The sizes are those of the inputs and the outputs, in bytes.
  Request(const Api& api, std::shared_ptr<void> compiled, std::vector<size_t> input_sizes,
          std::vector<size_t> output_sizes)
      : api_(api),
        compiled_(std::move(compiled)),
        input_sizes_(std::move(input_sizes)),
        output_sizes_(std::move(output_sizes)),
        request_(make_owned(api.free_request, api.create_request, compiled_.get())) {
    for (size_t i = 0; i < input_sizes_.size(); ++i)
      inputs_.push_back(memory_of(api.input_tensor, i, input_sizes_[i]));
    for (size_t i = 0; i < output_sizes_.size(); ++i)
      outputs_.push_back(memory_of(api.output_tensor, i, output_sizes_[i]));
  }

  void run(std::span<const backend::Address> inputs,
           std::span<const backend::Address> outputs) override {
    for (size_t i = 0; i < inputs_.size(); ++i)
      std::memcpy(inputs_[i], inputs[i].as<void>(), input_sizes_[i]);
    api_.infer(request_.get());
    for (size_t i = 0; i < outputs_.size(); ++i)
      std::memcpy(outputs[i].as<void>(), outputs_[i], output_sizes_[i]);
  }

  std::unique_ptr<Executable> clone() const override {
    return std::make_unique<Request>(api_, compiled_, input_sizes_, output_sizes_);
  }

 private:
  /// A tensor of a fixed shape keeps its memory for as long as the request.
  void* memory_of(const Api::Entry<Handle, size_t, Handle*>& tensor_of, size_t index,
                  size_t wanted) const {
    const Owned tensor = make_owned(api_.free_tensor, tensor_of, request_.get(), index);
    size_t bytes = 0;
    api_.tensor_bytes(tensor.get(), &bytes);
    if (bytes != wanted)
      fail(ErrorCode::kUnsupported, "OpenVINO makes {} bytes of a tensor of {}", bytes, wanted);
    void* memory = nullptr;
    api_.tensor_data(tensor.get(), &memory);
    return memory;
  }

  const Api& api_;
  std::shared_ptr<void> compiled_;
  std::vector<size_t> input_sizes_;
  std::vector<size_t> output_sizes_;
  Owned request_;
  std::vector<void*> inputs_;
  std::vector<void*> outputs_;
};

std::vector<size_t> sizes_of(const std::vector<ir::Tensor>& tensors) {
  std::vector<size_t> sizes;
  sizes.reserve(tensors.size());
  for (const ir::Tensor& tensor : tensors) sizes.push_back(tensor.byte_size());
  return sizes;
}

/// Without VNNI, its 8-bit products on x86 saturate in pairs. It must then compute them in floats.
bool saturates_bytes() {
  const Isa best = supported_isas().back();
  return !includes(best, Isa::kNeon) && !includes(best, Isa::kAvx2Vnni) &&
         !includes(best, Isa::kAvx512Vnni);
}

/// What it compiles and then gets wrong, as comparing it with `reference` on every operator shows.
const char* known_fault(const ir::Graph& graph, const ir::Op& op) {
  using enum ir::OpKind;
  for (const auto* operands : {&op.inputs, &op.outputs}) {
    for (const ir::TensorId id : *operands) {
      if (id != ir::kNoTensor && graph.tensors[id].type == DataType::kInt16)
        return "it misreads quantized 16-bit tensors";
    }
  }
  if (op.kind == kTransposeConv && ir::fused_activation(op) != ir::Activation::kNone)
    return "it drops the activation of a transposed convolution";
  if (op.kind == kScatterNd || op.kind == kGatherNd)
    return "it crashes on an index that is out of range";
  if (op.kind != kResizeNearestNeighbor || !op.attributes.flag("half_pixel_centers")) return "";
  const ir::Shape& from = graph.input(op).shape;
  const ir::Shape& to = graph.output(op).shape;
  const bool repeats =
      to[1] % from[1] == 0 && to[2] % from[2] == 0 && !op.attributes.flag("align_corners");
  return repeats ? "" : "it takes another of two pixels that are equally near";
}

class OpenVino final : public vendor::Runtime {
 public:
  OpenVino(const Api& api, std::string_view selector)
      : api_(api),
        device_(upper_case(selector.empty() ? "cpu" : selector)),
        core_(make_owned(api.free_core, api.create_core)) {
    const std::string kind = device_.substr(0, device_.find('.'));
    if (kind != "CPU" && kind != "GPU" && kind != "NPU") {
      fail(ErrorCode::kInvalidArgument, "openvino has cpu, gpu and npu, and no '{}'", selector);
    }
    traits_.id = "openvino:" + lower_case(device_);
    traits_.hardware = fmt::format("OpenVINO {}, {}", api.version, device_name(kind));
    const std::string capabilities = property("OPTIMIZATION_CAPABILITIES");
    if (kind == "CPU") {
      if (capabilities.find("BF16") != std::string::npos)
        traits_.precisions = {Precision::kBFloat16};
    } else {
      traits_.processor = kind == "GPU" ? vendor::Processor::kGpu : vendor::Processor::kNpu;
      traits_.precisions = {Precision::kFloat16};
      traits_.has_float32 = kind == "GPU";
    }
  }

  Traits traits() const override { return traits_; }

  std::string refusal(const ir::Graph& graph, const ir::Op& op) const override {
    return known_fault(graph, op);
  }

  std::unique_ptr<vendor::Executable> compile(const vendor::RegionModel& region) const override {
    // Its reader of .tflite takes nothing but a file of that extension.
    const TemporaryFile file("region.tflite", region.file);
    const Owned model =
        make_owned(api_.free_model, api_.read_model, core_.get(), file.path().c_str(), nullptr);

    const char* const precision = region.precision == Precision::kBFloat16 ? "bf16"
                                  : region.precision == Precision::kFloat16 || !traits_.has_float32
                                      ? "f16"
                                      : "f32";
    const std::string threads = std::to_string(region.threads);
    std::vector<Property> properties = {{"PERFORMANCE_HINT", "LATENCY"},
                                        {"INFERENCE_PRECISION_HINT", precision}};
    if (traits_.processor == vendor::Processor::kCpu) {
      properties.push_back({"INFERENCE_NUM_THREADS", threads.c_str()});
      // Else it multiplies 8-bit weights by inputs that it quantizes itself.
      properties.push_back({"DYNAMIC_QUANTIZATION_GROUP_SIZE", "0"});
      if (saturates_bytes()) properties.push_back({"LP_TRANSFORMS_MODE", "NO"});
      // It would move the caller's thread too.
      properties.push_back({"ENABLE_CPU_PINNING", "NO"});
    }
    return std::make_unique<Request>(
        api_,
        make_owned(api_.free_compiled, api_.compile, core_.get(), model.get(), device_.c_str(),
                   properties.size(), properties.data()),
        sizes_of(region.inputs), sizes_of(region.outputs));
  }

 private:
  std::string property(const char* key) const {
    const Owned text = make_owned(api_.free_text, api_.property, core_.get(), device_.c_str(), key);
    return static_cast<const char*>(text.get());
  }

  std::string device_name(const std::string& kind) const {
    try {
      return property("FULL_DEVICE_NAME");
    } catch (const Error&) {
      fail(ErrorCode::kUnsupported, "OpenVINO finds no {}; it needs an Intel {} and its driver",
           device_, kind);
    }
  }

  const Api& api_;
  std::string device_;
  Owned core_;
  Traits traits_;
};

}  // namespace

std::unique_ptr<backend::Backend> make_backend(std::string_view selector,
                                               const std::string& library) {
  const vendor::CapturedLog log;
  return vendor::make_backend(std::make_unique<OpenVino>(load_api(library), selector));
}

}  // namespace triga::openvino
