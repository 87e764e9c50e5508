#include "backend/onednn/convolution.h"

#include <algorithm>
#include <cstring>

#include "backend/onednn/weights.h"
#include "base/math.h"
#include "permute/permute.h"

namespace triga::onednn {
namespace {

/// Some kernels read a whole vector at the end of their source.
constexpr size_t kSlack = kAlignment;

/// One way to run a layer.
struct Method {
  std::string_view name;
  Arithmetic arithmetic;
  ir::Layout layout = ir::Layout::kPlain;

  /// Whether each part's input is converted into scratch, with its padding written out.
  bool stages() const { return arithmetic != Arithmetic::kFloat; }
};

constexpr Method kMethods[] = {
    {"nhwc", Arithmetic::kFloat},
    {"nchw8c", Arithmetic::kFloat, ir::Layout::kBlocked8},
    {"nchw16c", Arithmetic::kFloat, ir::Layout::kBlocked16},
    {"int8", Arithmetic::kInteger},
    {"dequantized", Arithmetic::kDequantized},
};

bool applies(const Method& method, const ir::Graph& graph, const Layer& layer,
             const Capabilities& capabilities) {
  const bool is_float = graph.tensors[layer.input].type == DataType::kFloat32;
  if (is_float != (method.arithmetic == Arithmetic::kFloat)) return false;
  if (method.arithmetic == Arithmetic::kInteger) {
    return suits_integers(graph, layer, capabilities.exact_int8);
  }
  if (method.layout == ir::Layout::kPlain) return true;
  const ir::Window& window = layer.window;
  return method.layout == capabilities.blocked && layer.op->kind != ir::OpKind::kFullyConnected &&
         !layer.is_transposed() && (window.groups == 1 || layer.is_depthwise()) &&
         std::min(window.input_channels, window.output_channels) >= ir::block_of(method.layout);
}

/// The window over an input that has its padding written out.
ir::Window staged(const Layer& layer, ir::Window window) {
  if (layer.is_transposed()) return window;
  for (ir::WindowAxis* axis : {&window.y, &window.x}) {
    axis->input = span_of(*axis);
    axis->pad = 0;
  }
  return window;
}

ConvolutionShape shape_of(const Layer& layer, const Part& part, const Method& method) {
  const ir::Window w = method.stages() ? staged(layer, part.window) : part.window;
  const bool integers = method.arithmetic == Arithmetic::kInteger;
  const int block = ir::block_of(method.layout);
  const Tag tag = block == 16 ? Tag::nChw16c : block == 8 ? Tag::nChw8c : Tag::nhwc;
  const auto after = [&](const ir::WindowAxis& axis) {
    if (!layer.is_transposed()) return std::max(span_of(axis) - axis.pad - axis.input, 0);
    return (axis.input - 1) * axis.stride + axis.size - axis.pad - axis.output;
  };
  return {{{1, w.input_channels, w.y.input, w.x.input}, integers ? Type::u8 : Type::f32, tag},
          {weight_dims(w), integers ? Type::s8 : Type::f32, Tag::any},
          {{w.output_channels}, Type::f32, Tag::x},
          {{1, w.output_channels, w.y.output, w.x.output}, integers ? Type::s8 : Type::f32, tag},
          {w.y.stride, w.x.stride},
          {w.y.dilation - 1, w.x.dilation - 1},
          {w.y.pad, w.x.pad},
          {after(w.y), after(w.x)},
          layer.is_transposed()};
}

dnnl::primitive_desc describe_part(const ir::Graph& graph, const Layer& layer, const Part& part,
                                   const Method& method) {
  const ConvolutionShape shape = shape_of(layer, part, method);
  if (method.arithmetic != Arithmetic::kInteger)
    return describe_convolution(shape, layer.post_ops, {});
  const auto range = ir::clamp_of(ir::fused_activation(*layer.op), graph.tensors[layer.output]);
  std::vector<PostOp> clamp;
  if (range.min > INT8_MIN || range.max < INT8_MAX) {
    clamp = {{PostOp::Kind::kClamp, static_cast<float>(range.min), static_cast<float>(range.max)}};
  }
  return describe_convolution(shape, clamp, integer_scales(graph, layer, part));
}

/// Where a part's staged input and output lie in a thread's scratch, after oneDNN's own.
struct ScratchLayout {
  ScratchLayout(const dnnl::primitive_desc& description, const Method& method)
      : input_bytes(method.stages() ? description.src_desc(0).get_size() : 0),
        input(round_up(description.scratchpad_desc().get_size(), kAlignment)),
        output(round_up(input + input_bytes + kSlack, kAlignment)),
        size(output + (method.arithmetic == Arithmetic::kDequantized
                           ? description.dst_desc(0).get_size()
                           : 0)) {}

  size_t input_bytes, input, output, size;
};

class LayerKernel final : public backend::Kernel {
 public:
  LayerKernel(const ir::Graph& graph, const backend::Offer& offer, const Method& method,
              backend::WeightCache& cache)
      : method_(method), thread_scratch_(round_up(offer.thread_scratch, kAlignment)) {
    const Layer layer = layer_of(graph, offer.ops);
    const ir::Window& w = layer.window;
    const int block = ir::block_of(method.layout);
    batch_ = w.batch;
    element_bytes_ = bits_of(graph.tensors[layer.input].type) / 8;
    input_image_ = int64_t{w.y.input} * w.x.input * round_up(w.input_channels, block);
    output_image_ = int64_t{w.y.output} * w.x.output * round_up(w.output_channels, block);
    input_ = backend::input_index(offer, layer.input);
    residual_ = backend::input_index(offer, layer.residual);
    if (method.arithmetic == Arithmetic::kInteger) {
      padding_ = graph.tensors[layer.input].quantization.zero_point() + 128;
    }
    for (const Part& part : cut(layer, method.layout)) add_step(graph, layer, part, cache);
  }

  void run(const backend::Launch& launch) const override {
    launch.threads.run(batch_ * steps_.size(), [&](size_t slice, int thread) {
      const Step& step = steps_[slice % steps_.size()];
      const size_t image = slice / steps_.size();
      const size_t from = (image * input_image_ + step.part.input_offset) * element_bytes_;
      const size_t to = (image * output_image_ + step.part.output_offset) * element_bytes_;
      std::byte* output = launch.outputs[0].as<std::byte>() + to;
      // oneDNN adds to what the destination holds.
      const std::byte* residual =
          residual_ < 0 ? output : launch.inputs[residual_].as<std::byte>() + to;
      if (residual != output) std::memcpy(output, residual, step.output_bytes);
      with_library([&] {
        run_step(step, launch.inputs[input_].as<std::byte>() + from, output,
                 launch.thread_scratch.as<std::byte>() + thread * thread_scratch_);
      });
    });
  }

 private:
  struct Step {
    Part part;
    Primitive primitive;
    ScratchLayout scratch;
    std::shared_ptr<const PackedWeights> weights;
    ChannelTerms terms;
    size_t output_bytes;
    permute::Copy stage_input, store_output;
    bool has_border = false;
  };

  void add_step(const ir::Graph& graph, const Layer& layer, const Part& part,
                backend::WeightCache& cache) {
    const dnnl::primitive_desc description = describe_part(graph, layer, part, method_);
    Step step{
        part,
        Primitive(description),
        ScratchLayout(description, method_),
        pack_weights(graph, layer, part, method_.arithmetic, description.weights_desc(0), cache),
        channel_terms(graph, layer, part, method_.arithmetic),
        description.dst_desc(0).get_size()};
    if (method_.stages()) plan_staging(graph, layer, step);
    steps_.push_back(std::move(step));
  }

  void plan_staging(const ir::Graph& graph, const Layer& layer, Step& step) const {
    const ir::Window& own = step.part.window;
    const ir::Window wide = staged(layer, own);
    const int top = own.y.pad - wide.y.pad, left = own.x.pad - wide.x.pad;
    const int64_t channels = own.input_channels;
    const int rows = std::min(own.y.input, wide.y.input - top);
    const int columns = std::min(own.x.input, wide.x.input - left);
    const permute::Region inside{
        {{rows, own.x.input * channels, wide.x.input * channels}, {columns * channels, 1, 1}},
        0,
        (int64_t{top} * wide.x.input + left) * channels};
    step.has_border = rows < wide.y.input || columns < wide.x.input;
    const permute::Element input = permute::element_of(graph.tensors[layer.input]);
    if (method_.arithmetic == Arithmetic::kInteger) {
      step.stage_input = {{inside}, input, {DataType::kUInt8, input.scale, padding_}};
      return;
    }
    step.stage_input = {{inside}, input, {}};
    const permute::Region all{{{static_cast<int64_t>(step.output_bytes / sizeof(float)), 1, 1}}};
    step.store_output = {{all}, {}, permute::element_of(graph.tensors[layer.output])};
  }

  void run_step(const Step& step, const std::byte* input, std::byte* output,
                std::byte* scratch) const {
    if (method_.stages()) {
      std::byte* wide = scratch + step.scratch.input;
      if (step.has_border) std::memset(wide, padding_, step.scratch.input_bytes);
      step.stage_input.run(input, wide);
      input = wide;
    }
    std::byte* sums =
        method_.arithmetic == Arithmetic::kDequantized ? scratch + step.scratch.output : output;
    step.primitive.run({input, step.weights->data.data(), sums, scratch, step.terms.bias.data(),
                        step.terms.scales.empty() ? nullptr : step.terms.scales.data()});
    step.store_output.run(sums, output);
    clear_padding(step, output);
  }

  /// The spare channels of the last block have weights of zero, which make a NaN of an infinity.
  void clear_padding(const Step& step, std::byte* output) const {
    const ir::Window& window = step.part.window;
    const int block = ir::block_of(method_.layout);
    const int used = window.output_channels % block;
    if (used == 0) return;
    auto* const end = reinterpret_cast<float*>(output + step.output_bytes);
    for (float* pixel = end - ptrdiff_t{window.y.output} * window.x.output * block; pixel != end;
         pixel += block)
      std::fill(pixel + used, pixel + block, 0.0F);
  }

  Method method_;
  size_t thread_scratch_;
  size_t batch_, element_bytes_;
  /// In elements.
  size_t input_image_, output_image_;
  /// Positions among the offer's inputs.
  int input_, residual_;
  /// The byte that stands for zero in a staged input.
  int padding_ = 0;
  std::vector<Step> steps_;
};

std::optional<backend::Offer> offer_for(const ir::Graph& graph, const std::vector<ir::OpId>& ops,
                                        const Layer& layer, const Method& method) {
  backend::Offer offer = backend::make_offer(graph, ops, std::string(method.name));
  const std::vector<Part> parts = cut(layer, method.layout);
  const bool last_resort = ops.size() == 1 && method.layout == ir::Layout::kPlain &&
                           method.arithmetic != Arithmetic::kInteger;
  double macs_per_us = method.arithmetic == Arithmetic::kInteger ? 80'000 : 35'000;
  for (const Part& part : parts) {
    const dnnl::primitive_desc description = describe_part(graph, layer, part, method);
    if (!description || (is_slow(description) && !last_resort)) return std::nullopt;
    if (is_slow(description)) macs_per_us = 100;
    offer.thread_scratch = std::max(offer.thread_scratch, ScratchLayout(description, method).size);
  }
  double bytes = 0;
  for (std::vector<backend::Port>* ports : {&offer.inputs, &offer.outputs}) {
    for (backend::Port& port : *ports) {
      port.layout = method.layout;
      bytes += static_cast<double>(ir::byte_size(graph.tensors[port.tensor], port.layout));
    }
  }
  offer.max_threads =
      static_cast<int>(std::min<int64_t>(std::ssize(parts) * layer.window.batch, 64));
  offer.estimate_us =
      layer.window.batch * (effort_of(layer) / macs_per_us + 2.0 * std::ssize(parts)) +
      bytes / (method.stages() ? 4'000 : 20'000);
  if (layer.residual != ir::kNoTensor && layer.residual != layer.input) {
    offer.overwrites = backend::input_index(offer, layer.residual);
  }
  return offer;
}

}  // namespace

std::vector<backend::Offer> layer_offers(const ir::Graph& graph, const std::vector<ir::OpId>& ops,
                                         const Capabilities& capabilities) {
  const Layer layer = layer_of(graph, ops);
  std::vector<backend::Offer> offers;
  for (const Method& method : kMethods) {
    if (!applies(method, graph, layer, capabilities)) continue;
    std::optional<backend::Offer> offer = offer_for(graph, ops, layer, method);
    if (!offer) continue;
    offers.push_back(std::move(*offer));
    if (method.arithmetic == Arithmetic::kInteger) break;  // It beats the detour through float.
  }
  return offers;
}

std::unique_ptr<backend::Kernel> prepare_layer(const ir::Graph& graph, const backend::Offer& offer,
                                               backend::WeightCache& cache) {
  for (const Method& method : kMethods) {
    if (method.name == offer.algorithm)
      return std::make_unique<LayerKernel>(graph, offer, method, cache);
  }
  fail(ErrorCode::kInvalidArgument, "onednn has no algorithm '{}'", offer.algorithm);
}

}  // namespace triga::onednn
