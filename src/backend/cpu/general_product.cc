#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "backend/cpu/chain/value.h"
#include "backend/cpu/family.h"
#include "backend/cpu/product_form.h"
#include "backend/cpu/stages/weights.h"
#include "base/math.h"
#include "ir/types.h"
#include "reference/values.h"

// Any product or convolution, on the float simd::Gemm, for the forms that no chain takes.
//
//   1. The weights become floats, as [matrix][vector of columns][tap][depth][lane], where a matrix
//      is one of a batch or a group. Constants do so once, and others in each run.
//   2. The input becomes floats with its padding round it, unless it is that already.
//   3. Threads take blocks of output pixels of one phase and one matrix. Each tap is a segment.
//
// Quantized values are multiplied as their distances from their zero points, and a float input is
// not rounded.
namespace triga::cpu {
namespace {

constexpr std::string_view kGeneralProduct = "general_gemm";
/// The pixels and the columns of a block, which is what a thread takes at a time. The pixels repay
/// a pass over the weights, and the columns one over the input.
constexpr int kBlockPixels = 96;
constexpr int kBlockColumns = 192;

/// Whether the permute engine can take the tensor's values to floats.
bool is_convertible(const ir::Tensor& tensor) {
  return permute::can_convert(tensor, ir::Tensor{}) && tensor.type != DataType::kUInt8;
}

/// How the work is cut up and where its memory lies, which the offer needs too.
struct ProductLayout {
  ProductLayout(const Machine& machine, const ir::Graph& graph, const ir::Op& op)
      : form(product_form_of(graph, op)),
        input(graph.input(op, form.input)),
        weights(graph.input(op, 1)),
        bias(op.has_input(form.bias) ? &graph.input(op, form.bias) : nullptr),
        output(graph.output(op)),
        vector_stride(form.taps() * form.depth * machine.kernels.lanes * ptrdiff_t{sizeof(float)}),
        matrix_stride(machine.vectors(form.columns) * vector_stride),
        copies_input(input.type != DataType::kFloat32 || form.is_input_transposed ||
                     form.is_padded()) {
    const int width = form.axes[2].phases.front().outputs;
    x_blocks = ceil_div(width, kBlockPixels);
    block_width = ceil_div(width, x_blocks);
    block_lines = kBlockPixels / block_width;
    line_blocks = ceil_div(
        form.axes[0].phases.front().outputs * form.axes[1].phases.front().outputs, block_lines);
    column_blocks = ceil_div(form.columns, kBlockColumns);

    const auto take = [&](bool is_needed, int64_t bytes) {
      return std::exchange(shared_bytes,
                           shared_bytes + (is_needed ? round_up(bytes, kAlignment) : 0));
    };
    input_offset = take(copies_input, 4 * form.input_images * form.padded_elements());
    packed_offset = take(!weights.is_constant(), packed_bytes());
    floats_offset =
        take(!weights.is_constant() && !is_convertible(weights), 4 * weights.shape.elements());
    bias_offset = take(true, 4 * (form.columns * form.groups + simd::kMaxLanes));
  }

  int64_t packed_bytes() const { return form.weight_sets * form.groups * matrix_stride; }
  int64_t blocks() const {
    return std::ssize(form.images) * form.phases() * line_blocks * x_blocks * form.groups *
           column_blocks;
  }
  size_t member_bytes() const {
    return round_up(block_lines * (sizeof(simd::GemmRun) + sizeof(void*) * (form.taps() + 1)),
                    kAlignment);
  }

  ProductForm form;
  const ir::Tensor& input;
  const ir::Tensor& weights;
  const ir::Tensor* bias;
  const ir::Tensor& output;
  ptrdiff_t vector_stride;
  ptrdiff_t matrix_stride;
  bool copies_input;
  /// A line is the outputs of a phase that differ only in x.
  int x_blocks = 1, block_width = 1, line_blocks = 1, block_lines = 1, column_blocks = 1;
  size_t input_offset = 0, packed_offset = 0, floats_offset = 0, bias_offset = 0, shared_bytes = 0;
};

/// Reads `count` values through doubles, which serves every type and quantization.
void read_as_floats(const reference::Reader& reader, const void* from, int64_t count, float* to) {
  double values[256];
  for (int64_t first = 0; first < count; first += std::ssize(values)) {
    const std::span part(values, std::min(std::ssize(values), count - first));
    reader.read(from, first, part);
    std::copy(part.begin(), part.end(), to + first);
  }
}

class GeneralProductKernel : public backend::Kernel {
 public:
  GeneralProductKernel(const Machine& machine, const ir::Graph& graph, const backend::Offer& offer,
                       backend::WeightCache& cache)
      : kernels_(machine.kernels),
        layout_(machine, graph, graph.ops[offer.ops[0]]),
        form_(layout_.form),
        is_quantized_(layout_.input.type != DataType::kFloat32),
        weight_reader_(is_quantized_ ? reference::Reader(layout_.weights, reference::As::kCentered)
                                     : reference::Reader::of_hybrid_weights(layout_.weights)) {
    const ir::Op& op = graph.ops[offer.ops[0]];
    const auto operand = [&](size_t index) -> ProductOperand {
      const ir::Tensor& tensor = graph.input(op, index);
      if (tensor.is_constant()) return {-1, tensor.constant.pin()};
      return {backend::input_index(offer, op.inputs[index])};
    };
    input_ = operand(form_.input);
    if (layout_.bias != nullptr) bias_ = operand(form_.bias);
    if (layout_.copies_input) {
      padding_ = {form_.input_regions(), element_to_read(layout_.input), {}, machine.isa};
    }
    packing_ = {
        form_.weight_regions(machine.kernels.lanes),
        is_convertible(layout_.weights) ? element_to_read(layout_.weights) : permute::Element{},
        {},
        machine.isa};
    if (layout_.weights.is_constant()) {
      packed_ = cache.get<AlignedBuffer>(
          {layout_.weights.constant},
          fmt::format("cpu {} {} {} {} {}", kGeneralProduct, machine.kernels.lanes, is_quantized_,
                      quantization_key(layout_.weights), form_.weight_key()),
          [&] { return pack_constant(); });
    } else {
      weights_ = operand(1);
    }
    prepare_output(ir::fused_activation(op));
  }

  void run(const backend::Launch& launch) const override {
    std::byte* const shared = launch.shared_scratch.as<std::byte>();
    Memory memory{input_.in(launch), packed_ ? packed_->data() : shared + layout_.packed_offset,
                  reinterpret_cast<float*>(shared + layout_.bias_offset),
                  launch.outputs[0].as<std::byte>()};
    if (!packed_) {
      pack(weights_.in(launch), shared + layout_.floats_offset, shared + layout_.packed_offset,
           launch.threads);
    }
    if (layout_.copies_input) {
      padding_.run(memory.input, shared + layout_.input_offset, launch.threads);
      memory.input = shared + layout_.input_offset;
    }
    const int channels = form_.columns * form_.groups;
    std::fill_n(memory.bias, channels + simd::kMaxLanes, 0.0F);
    if (layout_.bias != nullptr) {
      read_as_floats(reference::Reader(*layout_.bias, reference::As::kStored), bias_.in(launch),
                     channels, memory.bias);
    }
    launch.threads.run(layout_.blocks(), [&](size_t block, int thread) {
      run_block(memory, static_cast<int64_t>(block),
                launch.thread_scratch.as<std::byte>() + thread * layout_.member_bytes());
    });
  }

 private:
  /// A port of the launch, or else a constant.
  struct ProductOperand {
    const std::byte* in(const backend::Launch& launch) const {
      return port >= 0 ? launch.inputs[port].as<std::byte>() : constant.data();
    }
    int port = -1;
    Bytes constant;
  };

  struct Memory {
    const std::byte* input;
    const std::byte* weights;
    float* bias;
    std::byte* output;
  };

  /// Beside a quantized input, the scales are applied to the sums.
  permute::Element element_to_read(const ir::Tensor& tensor) const {
    permute::Element element = permute::element_of(tensor);
    if (is_quantized_) element.scale = 1;
    return element;
  }

  void pack(const std::byte* stored, std::byte* floats, std::byte* to, ThreadGroup& team) const {
    if (is_convertible(layout_.weights)) return packing_.run(stored, to, team);
    read_as_floats(weight_reader_, stored, layout_.weights.shape.elements(),
                   reinterpret_cast<float*>(floats));
    packing_.run(floats, to, team);
  }

  AlignedBuffer pack_constant() const {
    const ir::Tensor& weights = layout_.weights;
    AlignedBuffer packed(layout_.packed_bytes());
    const AlignedBuffer floats(is_convertible(weights) ? 0 : 4 * weights.shape.elements());
    ThreadGroup alone;
    pack(weights.constant.pin().data(), floats.data(), packed.data(), alone);
    return packed;
  }

  void prepare_output(ir::Activation activation) {
    if (!is_quantized_) {
      const ir::Range<float> bounds = ir::clamp_of(activation);
      output_ = {{}, false, std::isfinite(bounds.min), bounds.min, bounds.max};
      return;
    }
    const simd::Format format = *format_of(layout_.output);
    const ir::Range<int32_t> bounds = ir::clamp_of(activation, layout_.output);
    output_ = {format, true, true, static_cast<float>(bounds.min - format.zero),
               static_cast<float>(bounds.max - format.zero)};
    const double ratio =
        double{layout_.input.quantization.scale()} / layout_.output.quantization.scale();
    for (int channel = 0; channel < form_.columns * form_.groups; ++channel)
      scales_.push_back(static_cast<float>(ratio * layout_.weights.quantization.scale(channel)));
    scales_.resize(scales_.size() + simd::kMaxLanes);
  }

  void run_block(const Memory& memory, int64_t block, std::byte* scratch) const {
    static constexpr float kZeros[simd::kMaxLanes] = {};
    const auto next = [&](int64_t count) { return std::exchange(block, block / count) % count; };
    const auto first_column = static_cast<int>(next(layout_.column_blocks) * kBlockColumns);
    const int64_t group = next(form_.groups);
    const ProductPhase phase = form_.phase(next(form_.phases()));
    const auto first_x = static_cast<int>(next(layout_.x_blocks) * layout_.block_width);
    const auto first_line = static_cast<int>(next(layout_.line_blocks) * layout_.block_lines);
    const ProductForm::Image& image = form_.images[block];
    const auto& [z, y, x] = phase.axes;
    const int pixels = std::min(layout_.block_width, x->outputs - first_x);
    const int lines = std::min(layout_.block_lines, z->outputs * y->outputs - first_line);
    if (pixels <= 0 || lines <= 0) return;

    const int64_t first_channel = group * form_.columns;
    const ptrdiff_t output_pixel = size_of(output_.format.encoding) * form_.columns * form_.groups;
    const ptrdiff_t input_pixel = ptrdiff_t{4} * form_.depth * form_.groups;
    const int joined = form_.has_adjacent_taps() ? static_cast<int>(x->taps.size()) : 1;
    auto* const runs = reinterpret_cast<simd::GemmRun*>(scratch);
    auto* segment = reinterpret_cast<const std::byte**>(runs + layout_.block_lines);
    const std::byte* const input =
        memory.input + 4 * (image.input * form_.padded_elements() + group * form_.depth);
    for (int line = 0; line < lines; ++line) {
      const std::array<int, 3> at = {(first_line + line) / y->outputs,
                                     (first_line + line) % y->outputs, first_x};
      runs[line] = {segment,
                    {memory.output + form_.output_position(block, phase, at) * output_pixel +
                     first_channel * size_of(output_.format.encoding)},
                    nullptr,
                    pixels};
      form_.for_each_input(phase, at, joined,
                           [&](int64_t position) { *segment++ = input + position * input_pixel; });
      if (phase.taps == 0) *segment++ = reinterpret_cast<const std::byte*>(kZeros);
    }

    simd::Gemm job;
    job.columns = {first_column, std::min(first_column + kBlockColumns, form_.columns)};
    job.epilogue = {.output = output_,
                    .bias = memory.bias + first_channel,
                    .scale = is_quantized_ ? &scales_[first_channel] : nullptr,
                    .pitch = output_pixel * form_.axes[2].output_step};
    job.runs = runs;
    job.run_count = lines;
    if (phase.taps == 0) {
      // One step of zeros leaves the bias.
      job.weights = reinterpret_cast<const std::byte*>(kZeros);
      job.steps = 1;
    } else {
      job.weights = memory.weights +
                    (image.weights * form_.groups + group) * layout_.matrix_stride +
                    4 * phase.first_tap * form_.depth * kernels_.lanes;
      job.vector_stride = layout_.vector_stride;
      job.segments = static_cast<int>(phase.taps / joined);
      job.steps = form_.depth * joined;
      job.pitch = input_pixel * form_.axes[2].input_step;
    }
    kernels_.gemm_float(job);
  }

  const simd::Kernels& kernels_;
  ProductLayout layout_;
  const ProductForm& form_;
  bool is_quantized_;
  reference::Reader weight_reader_;
  ProductOperand input_;
  ProductOperand weights_;
  ProductOperand bias_;
  permute::Copy padding_;
  permute::Copy packing_;
  /// Null unless the weights are constant.
  std::shared_ptr<const AlignedBuffer> packed_;
  simd::Output output_;
  std::vector<float> scales_;
};

bool has_general_types(const ir::Graph& graph, const ir::Op& op, const ProductForm& form) {
  const ir::Tensor& input = graph.input(op, form.input);
  const ir::Tensor& output = graph.output(op);
  const bool is_float = input.type == DataType::kFloat32;
  return format_of(input) && format_of(output) && (output.type == DataType::kFloat32) == is_float &&
         (is_float || ir::is_quantized(graph.input(op, 1))) &&
         ir::fused_activation(op) < ir::Activation::kTanh;
}

void offer_general_product(const Machine& machine, const ir::Topology& topology, ir::OpId id,
                           std::vector<backend::Offer>& offers) {
  // For each byte that is converted or packed, and for a block's tables.
  constexpr double kCyclesPerByte = 0.125;
  constexpr double kCyclesPerBlock = 300;
  const ir::Graph& graph = topology.graph();
  const ir::Op& op = graph.ops[id];
  if (!has_product_form(graph, op)) return;
  const ProductLayout layout(machine, graph, op);
  const ProductForm& form = layout.form;
  if (!has_general_types(graph, op, form)) return;

  const double vectors = static_cast<double>(layout.output.shape.elements()) / form.columns *
                         machine.vectors(form.columns);
  const double steps =
      static_cast<double>(form.taps()) * form.depth / static_cast<double>(form.phases());
  backend::Offer& offer =
      offers.emplace_back(backend::make_offer(graph, {id}, std::string(kGeneralProduct)));
  offer.estimate_us = (vectors * steps * machine.kernels.gemm_float.cycles_per_step +
                       kCyclesPerByte * static_cast<double>(layout.shared_bytes) +
                       kCyclesPerBlock * static_cast<double>(layout.blocks())) /
                      kCyclesPerUs;
  offer.max_threads = threads_for(offer.estimate_us, static_cast<double>(layout.blocks()));
  offer.shared_scratch = layout.shared_bytes;
  offer.thread_scratch = layout.member_bytes();
}

std::unique_ptr<backend::Kernel> prepare_general_product(const Machine& machine,
                                                         const ir::Graph& graph,
                                                         const backend::Offer& offer,
                                                         backend::WeightCache& weights) {
  if (offer.algorithm != kGeneralProduct) return nullptr;
  return std::make_unique<GeneralProductKernel>(machine, graph, offer, weights);
}

}  // namespace

const Family kGeneralProducts = {offer_general_product, prepare_general_product};

}  // namespace triga::cpu
