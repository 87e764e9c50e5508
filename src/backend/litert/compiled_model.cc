#include "backend/litert/compiled_model.h"

#include <cstdlib>
#include <cstring>

#include "base/error.h"

namespace triga::litert {
namespace {

/// Its buffers are LiteRT's own, which have the slack, the alignment and the kind of memory that
/// the accelerator needs.
class CompiledModel final : public vendor::Executable {
 public:
  CompiledModel(const Environment& environment, vendor::RegionModel region)
      : environment_(environment),
        api_(environment.api),
        region_(std::move(region)),
        model_(make_owned(api_.destroy_model, api_.create_model, environment.handle.get(),
                          region_.file.data(), region_.file.size())),
        options_(make_options()),
        compiled_(compile()) {
    check_output_shapes();
    for (size_t i = 0; i < region_.inputs.size(); ++i)
      inputs_.push_back(add_buffer(api_.input_tensor, api_.input_needs, i));
    for (size_t i = 0; i < region_.outputs.size(); ++i)
      outputs_.push_back(add_buffer(api_.output_tensor, api_.output_needs, i));
  }

  void run(std::span<const backend::Address> inputs,
           std::span<const backend::Address> outputs) override {
    void* memory = nullptr;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      api_.lock(inputs_[i], &memory, kWrite);
      std::memcpy(memory, inputs[i].as<void>(), region_.inputs[i].byte_size());
      api_.unlock(inputs_[i]);
    }
    api_.run(compiled_.get(), 0, inputs_.size(), inputs_.data(), outputs_.size(), outputs_.data());
    for (size_t i = 0; i < outputs_.size(); ++i) {
      api_.lock(outputs_[i], &memory, kRead);
      std::memcpy(outputs[i].as<void>(), memory, region_.outputs[i].byte_size());
      api_.unlock(outputs_[i]);
    }
  }

  std::unique_ptr<Executable> clone() const override {
    return std::make_unique<CompiledModel>(environment_, region_);
  }

 private:
  Owned make_options() const {
    // The values of LiteRtDelegatePrecision and LiteRtErrorReporterMode.
    constexpr int kFloat16 = 1;
    constexpr int kFloat32 = 2;
    constexpr int kReportToStderr = 1;

    Owned options = make_owned(api_.destroy_options, api_.create_options);
    api_.set_hardware(options.get(), environment_.hardware);
    const auto add = [&](const char* section, const char* key, int value) {
      Handle made = nullptr;
      api_.create_section(section, strdup(fmt::format("{} = {}\n", key, value).c_str()), std::free,
                          &made);
      api_.add_section(options.get(), made);
    };
    add("runtime_options_string", "error_reporter_mode", kReportToStderr);
    add("cpu_options", "num_threads", region_.threads);
    add("gpu_options", "precision", region_.precision == Precision::kFloat16 ? kFloat16 : kFloat32);
    return options;
  }

  Owned compile() const {
    const ExternalDelegate::Use use(environment_.delegate ? &*environment_.delegate : nullptr);
    return make_owned(api_.destroy_compiled, api_.compile, environment_.handle.get(), model_.get(),
                      options_.get());
  }

  /// This also has each operator prepare itself, which is where most refuse their operands.
  void check_output_shapes() const {
    std::vector<Layout> layouts(region_.outputs.size());
    api_.output_layouts(compiled_.get(), 0, layouts.size(), layouts.data(), true);
    for (size_t i = 0; i < layouts.size(); ++i) {
      int64_t elements = 1;
      for (const int size : std::span(layouts[i].dimensions, layouts[i].rank)) elements *= size;
      if (elements == region_.outputs[i].shape.elements()) continue;
      fail(ErrorCode::kUnsupported, "LiteRT makes {} elements of {}", elements,
           describe(region_.outputs[i]));
    }
  }

  template <typename TensorOf, typename NeedsOf>
  Handle add_buffer(const TensorOf& tensor_of, const NeedsOf& needs_of, size_t index) {
    Handle signature = nullptr;
    Handle tensor = nullptr;
    Handle needs = nullptr;
    TensorType type{};
    api_.signature(model_.get(), 0, &signature);
    tensor_of(signature, index, &tensor);
    api_.tensor_type(tensor, &type);
    needs_of(compiled_.get(), 0, index, &needs);
    buffers_.push_back(make_owned(api_.destroy_buffer, api_.create_buffer,
                                  environment_.handle.get(), &type, needs));
    return buffers_.back().get();
  }

  // In this order: each may refer to those before it.
  const Environment& environment_;
  const Api& api_;
  const vendor::RegionModel region_;
  Owned model_;
  Owned options_;
  std::vector<Owned> buffers_;
  Owned compiled_;
  std::vector<Handle> inputs_;
  std::vector<Handle> outputs_;
};

}  // namespace

std::unique_ptr<vendor::Executable> compile(const Environment& environment,
                                            const vendor::RegionModel& model) {
  return std::make_unique<CompiledModel>(environment, model);
}

}  // namespace triga::litert
