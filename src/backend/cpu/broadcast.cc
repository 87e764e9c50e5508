#include <cmath>

#include "backend/cpu/arrays.h"
#include "backend/cpu/broadcast_reader.h"
#include "backend/cpu/chain/builder.h"
#include "backend/cpu/chain/map_stage.h"
#include "backend/cpu/operator_kernel.h"
#include "backend/cpu/stages/elementwise.h"
#include "base/error.h"
#include "ir/types.h"

// Elementwise operators on plain numbers, with any broadcast. The result is made a block at a time:
// each operand is broadcast into a block and converted to the working type, one dense loop does the
// arithmetic, and that is converted to the result's type. Steps that change nothing are skipped.
namespace triga::cpu {
namespace {

std::optional<ArrayOp> array_op_of(ir::OpKind kind) {
  using enum ir::OpKind;
  switch (kind) {
    case kAdd: return ArrayOp::kAdd;
    case kSub: return ArrayOp::kSubtract;
    case kMul: return ArrayOp::kMultiply;
    case kDiv: return ArrayOp::kDivide;
    case kFloorDiv: return ArrayOp::kFloorDivide;
    case kFloorMod: return ArrayOp::kFloorModulo;
    case kPow: return ArrayOp::kPower;
    case kMaximum: return ArrayOp::kMaximum;
    case kMinimum: return ArrayOp::kMinimum;
    case kSquaredDifference: return ArrayOp::kSquaredDifference;
    case kLogicalAnd: return ArrayOp::kAnd;
    case kLogicalOr: return ArrayOp::kOr;
    case kBitwiseXor: return ArrayOp::kXor;
    case kRightShift: return ArrayOp::kShiftRight;
    case kRelu: return ArrayOp::kCopy;
    case kAbs: return ArrayOp::kAbs;
    case kNeg: return ArrayOp::kNegate;
    case kSign: return ArrayOp::kSign;
    case kSquare: return ArrayOp::kSquare;
    case kLogicalNot: return ArrayOp::kNot;
    case kEqual: return ArrayOp::kEqual;
    case kNotEqual: return ArrayOp::kNotEqual;
    case kGreater:
    case kLess: return ArrayOp::kLess;
    case kGreaterEqual:
    case kLessEqual: return ArrayOp::kLessEqual;
    default: return {};
  }
}

/// Whether the operator means the same on a quantized tensor's stored values as on plain integers.
bool takes_stored_values(const ir::Graph& graph, const ir::Op& op, ArrayOp array_op) {
  if (array_op >= ArrayOp::kEqual) {
    return graph.input(op).quantization.per_tensor() &&
           graph.input(op).quantization == graph.input(op, 1).quantization;
  }
  return array_op == ArrayOp::kMaximum || array_op == ArrayOp::kMinimum ||
         array_op == ArrayOp::kXor || array_op == ArrayOp::kFloorDivide ||
         array_op == ArrayOp::kFloorModulo;
}

/// Which loop does the arithmetic.
enum class ArrayLoop { kCast, kSelect, kCompare, kIntegers, kFloats };

std::optional<ArrayLoop> array_loop_of(const ir::Graph& graph, const ir::Op& op) {
  using enum ir::OpKind;
  if (op.kind == kSelect || op.kind == kSelectV2) {
    const int bits = bits_of(graph.output(op).type);
    return bits >= 8 && bits <= 64 ? std::optional(ArrayLoop::kSelect) : std::nullopt;
  }
  const std::optional<ArrayOp> array_op = array_op_of(op.kind);
  const bool is_real = real_function_of(op).has_value();
  if (op.kind != kCast && !array_op && !is_real) return {};
  const ir::Tensor& input = graph.input(op);
  if (!scalar_of(input) || !scalar_of(graph.output(op)) || !fused_bounds(op)) return {};
  if (op.kind == kCast) return ArrayLoop::kCast;
  const auto is_quantized = [&](ir::TensorId id) { return ir::is_quantized(graph.tensors[id]); };
  if ((is_quantized(op.outputs[0]) ||
       std::any_of(op.inputs.begin(), op.inputs.end(), is_quantized)) &&
      !(array_op && takes_stored_values(graph, op, *array_op)) &&
      // A scale on a wider integer means nothing.
      bits_of(input.type) <= 16) {
    return {};
  }
  if (array_op >= ArrayOp::kEqual) return ArrayLoop::kCompare;
  if (input.type != graph.output(op).type) return {};
  if (input.type == DataType::kFloat32)
    return is_real ? std::optional(ArrayLoop::kFloats) : std::nullopt;
  return array_op ? std::optional(ArrayLoop::kIntegers) : std::nullopt;
}

class BroadcastKernel : public OperatorKernel {
 public:
  static constexpr const char* kAlgorithm = "broadcast";

  static bool accepts(const ir::Graph& graph, const ir::Op& op) {
    return array_loop_of(graph, op).has_value();
  }

  BroadcastKernel(const Machine& machine, const ir::Graph& graph, const ir::Op& op)
      : kernels_(machine.kernels),
        graph_(graph),
        op_(op),
        loop_(*array_loop_of(graph, op)),
        count_(graph.output(op).shape.elements()),
        result_bytes_(bits_of(graph.output(op).type) / 8) {
    const ir::Shape& result = graph.output(op).shape;
    for (size_t index = 0; index < op.inputs.size(); ++index) {
      ir::Shape shape = graph.input(op, index).shape;
      // SELECT lines its condition up with the outermost axis.
      while (op.kind == ir::OpKind::kSelect && shape.rank() < result.rank()) shape.push_back(1);
      readers_.emplace_back(shape, result, bits_of(graph.input(op, index).type) / 8);
    }
    if (loop_ == ArrayLoop::kSelect) return;
    stored_ = *scalar_of(graph.input(op));
    working_ = loop_ == ArrayLoop::kCast ? stored_ : working_type(stored_);
    result_ = *scalar_of(graph.output(op));
    const ir::Range<float> fused = *fused_bounds(op);
    const RealFunction function = real_function_of(op).value_or(RealFunction());
    const float min = std::max(fused.min, function.bounds.min);
    const float max = std::min(fused.max, function.bounds.max);
    floats_ = {.op = function.op,
               .parameter = op.attributes.real("alpha"),
               .to = {.output = {{}, false, std::isfinite(min), min, max}},
               .pixels = 1};
    arrays_ = {array_op_of(op.kind).value_or(ArrayOp::kCopy), working_};
    if (std::isfinite(min)) arrays_.min = static_cast<int64_t>(min);
    if (std::isfinite(max)) arrays_.max = static_cast<int64_t>(max);
  }

  void describe(backend::Offer& offer) const override {
    // Estimates: a scalar division, and starting a copy of one run.
    constexpr double kCyclesPerDivision = 10;
    constexpr double kCyclesPerRun = 6;
    const bool divides = arrays_.op >= ArrayOp::kDivide && arrays_.op <= ArrayOp::kPower;
    double cycles = loop_ == ArrayLoop::kIntegers && divides
                        ? kCyclesPerDivision
                        : cycles_per_vector(floats_.op) / kernels_.lanes;
    cycles += kCyclesPerStreamedByte * result_bytes_;
    for (size_t index = 0; index < readers_.size(); ++index) {
      const ir::Tensor& operand = graph_.input(op_, index);
      cycles += kCyclesPerRun / static_cast<double>(readers_[index].run());
      if (operand.shape.elements() != count_) continue;
      cycles += kCyclesPerStreamedByte * bits_of(operand.type) / 8;
      // Loops that change the type read and write through pointers that may not alias.
      if (!operand.is_constant() && operand.type == graph_.output(op_).type)
        offer.overwrites = backend::input_index(offer, op_.inputs[index]);
    }
    set_cost(offer, cycles * static_cast<double>(count_), blocks());
  }

  void run(const backend::Launch& launch) const override {
    in_stretches(launch.threads, blocks(), [&](int64_t begin, int64_t end, int) {
      // Two for each operand of arithmetic and one for its result, or one for each of a selection.
      ArrayBlock room[5];
      const std::byte* operands[3] = {};
      for (int64_t block = begin; block < end; ++block) {
        const int64_t first = block * ArrayBlock::kElements;
        const auto count =
            static_cast<int>(std::min<int64_t>(ArrayBlock::kElements, count_ - first));
        for (size_t i = 0; i < readers_.size(); ++i) {
          if (block > begin && readers_[i].is_uniform()) continue;
          operands[i] = readers_[i].read(input(launch, i), first, count, room[i].bytes);
          if (stored_ != working_)
            operands[i] = room[2 + i].convert(arrays(), operands[i], stored_, working_, count);
        }
        compute(operands, launch.outputs[0].as<std::byte>() + first * result_bytes_, count,
                room[4]);
      }
    });
  }

 private:
  const simd::ArrayKernels& arrays() const { return *kernels_.arrays; }
  int64_t blocks() const { return ceil_div(count_, ArrayBlock::kElements); }

  void compute(const std::byte* const (&operands)[3], std::byte* to, int count,
               ArrayBlock& room) const {
    const auto [a, b, c] = operands;
    simd::ArrayMap job = arrays_;
    job.a = a;
    job.b = b;
    job.to = to;
    job.count = count;
    switch (loop_) {
      case ArrayLoop::kCast: return arrays().convert(a, stored_, to, result_, count);
      case ArrayLoop::kSelect: return arrays().select(a, b, c, to, result_bytes_, count);
      case ArrayLoop::kCompare:
        if (op_.kind == ir::OpKind::kGreater || op_.kind == ir::OpKind::kGreaterEqual)
          std::swap(job.a, job.b);
        return arrays().compare(job);
      case ArrayLoop::kIntegers:
        working_ == Scalar::kI32 ? check_operands<int32_t>(job) : check_operands<int64_t>(job);
        if (result_ != working_) job.to = room.bytes;
        arrays().map_integers(job);
        if (result_ != working_) arrays().convert(room.bytes, working_, to, result_, count);
        return;
      case ArrayLoop::kFloats:
        simd::Map floats = floats_;
        floats.a.data = a;
        floats.b.data = b;
        floats.to.data = to;
        floats.channels = count;
        return run_map(kernels_, floats);
    }
  }

  template <typename T>
  static void check_operands(const simd::ArrayMap& job) {
    if (job.op < ArrayOp::kDivide || job.op > ArrayOp::kPower) return;
    for (int i = 0; i < job.count; ++i) {
      const T a = static_cast<const T*>(job.a)[i];
      const T b = static_cast<const T*>(job.b)[i];
      if (job.op == ArrayOp::kPower) {
        if (b < 0) fail(ErrorCode::kRuntime, "integer exponent {} is negative", b);
      } else if (b == 0) {
        fail(ErrorCode::kRuntime, "integer division of {} by zero", a);
      }
    }
  }

  const simd::Kernels& kernels_;
  const ir::Graph& graph_;
  const ir::Op& op_;
  ArrayLoop loop_;
  int64_t count_;
  int result_bytes_;
  std::vector<BroadcastReader> readers_;
  // A selection has no use for these.
  Scalar stored_ = Scalar::kF32;
  Scalar working_ = Scalar::kF32;
  Scalar result_ = Scalar::kF32;
  simd::Map floats_;
  simd::ArrayMap arrays_;
};

}  // namespace

const Family kBroadcasts = family_of<BroadcastKernel>();

}  // namespace triga::cpu
