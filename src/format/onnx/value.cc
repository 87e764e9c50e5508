#include "format/onnx/value.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

#include "base/half.h"
#include "format/onnx/builder.h"
#include "ir/types.h"

namespace triga::format::onnx {
namespace {

bool is_half(DataType type) { return type == DataType::kFloat16 || type == DataType::kBFloat16; }

bool is_comparison(OpKind kind) {
  using enum OpKind;
  return kind == kEqual || kind == kNotEqual || kind == kLess || kind == kLessEqual ||
         kind == kGreater || kind == kGreaterEqual;
}

bool is_narrow_integer(DataType type) { return ir::is_integer(type) && bits_of(type) <= 16; }

/// The IR's arithmetic ends at int64, which has the same bits wherever it only wraps round.
Value unsigned_binary(OpKind kind, Value a, Value b) {
  using enum OpKind;
  if (kind == kMaximum || kind == kMinimum) {
    return where(binary(kind == kMaximum ? kGreater : kLess, a, b), a, b);
  }
  a = cast(a, DataType::kInt64);
  b = cast(b, DataType::kInt64);
  if (is_comparison(kind)) {
    const Value sign = a.builder().integer(INT64_MIN);
    return binary(kind, a + sign, b + sign);
  }
  if (kind != kAdd && kind != kSub && kind != kMul && kind != kBitwiseXor) {
    fail(ErrorCode::kUnsupported, "uint64 is not supported");
  }
  return cast(binary(kind, a, b), DataType::kUInt64);
}

/// Whether it is a few constant sizes. A third of an export's nodes may only pass such values
/// along, for each new shape again, so those are moved here and no operator is made for them.
bool is_sizes(Value x) {
  return x.is_constant() && x.type() == DataType::kInt64 && x.rank() <= 1 &&
         x.size() <= ir::kMaxRank;
}

template <typename T, typename Convert = std::identity>
std::vector<double> widened(Value constant, Convert convert = {}) {
  const Bytes bytes = constant.tensor().constant.pin();
  std::vector<double> values(constant.size());
  std::ranges::transform(bytes.as<T>(), values.begin(), convert);
  return values;
}

}  // namespace

const ir::Tensor& Value::tensor() const { return builder_->emitter().graph().tensors[id_]; }

bool Value::is_float() const { return ir::is_float(type()); }

Dims Value::dims(int first, int last) const {
  require(first >= 0 && first <= last && last <= rank(), "shape {} has too few axes",
          tensor().shape);
  return {tensor().shape.begin() + first, tensor().shape.begin() + last};
}

int Value::axis(int64_t listed) const { return ir::require_axis(listed, rank()); }

Dims joined(Dims outer, const Dims& inner) {
  outer.insert(outer.end(), inner.begin(), inner.end());
  return outer;
}

Dims range(int64_t first, int64_t last) {
  Dims values(std::max<int64_t>(last - first, 0));
  std::iota(values.begin(), values.end(), first);
  return values;
}

void require_rank(Value x, int rank, std::string_view what) {
  require(x.rank() == rank, "{} must have rank {}, not shape {}", what, rank, x.tensor().shape);
}

void require_min_rank(Value x, int rank, std::string_view what) {
  require(x.rank() >= rank, "{} must have rank {} or more, not shape {}", what, rank,
          x.tensor().shape);
}

Dims integers_in(Value constant) {
  require(constant.is_constant(), "'{}' must be a constant", constant.tensor().name);
  const bool is_listed = ir::is_integer(constant.type()) && bits_of(constant.type()) >= 8 &&
                         constant.type() != DataType::kUInt64;
  if (is_listed) return ir::integers_of(constant.tensor());
  const Value whole = cast(constant, DataType::kInt64);
  if (!whole.is_constant())
    fail(ErrorCode::kUnsupported, "{} is too large", describe(whole.tensor()));
  return ir::integers_of(whole.tensor());
}

Dims sizes_in(Value constant) {
  Dims values = integers_in(constant);
  for (const int64_t value : values) {
    require(std::in_range<int32_t>(value), "{} does not fit in an int32", value);
  }
  return values;
}

std::vector<double> reals_in(Value constant) {
  require(constant.is_constant(), "'{}' must be a constant", constant.tensor().name);
  switch (constant.type()) {
    case DataType::kFloat32: return widened<float>(constant);
    case DataType::kFloat64: return widened<double>(constant);
    case DataType::kFloat16: return widened<uint16_t>(constant, float_from_half);
    case DataType::kBFloat16: return widened<uint16_t>(constant, float_from_bfloat16);
    default: break;
  }
  const Dims values = integers_in(constant);
  return {values.begin(), values.end()};
}

double real_in(Value constant) {
  require(constant.size() == 1, "'{}' must have one element, not shape {}", constant.tensor().name,
          constant.tensor().shape);
  return reals_in(constant)[0];
}

std::optional<double> number_in(Value x) {
  if (!x || !x.is_constant() || x.size() != 1) return {};
  return real_in(x);
}

Value apply(OpKind kind, const std::vector<Value>& inputs, ir::Attributes attributes) {
  const Value first = inputs.front();
  return first.builder().emit(kind, inputs, std::move(attributes), first.type(),
                              first.tensor().quantization);
}

Value cast(Value x, DataType type) {
  return x.type() == type ? x : x.builder().emit(OpKind::kCast, {x}, {}, type);
}

Value with_quantization(Value x, const ir::Quantization& quantization) {
  if (x.tensor().quantization == quantization) return x;
  if (!x.is_constant()) {
    if (const ir::Op* earlier = writer_of(x, OpKind::kBitcast)) {
      const Value source = x.builder().value(earlier->inputs[0]);
      if (source.type() == x.type()) return with_quantization(source, quantization);
    }
    return x.builder().emit(OpKind::kBitcast, {x}, {}, x.type(), quantization);
  }
  return x.builder().derive({x}, quantization, [&] {
    ir::Tensor tensor = x.tensor();
    tensor.quantization = quantization;
    // A new identity, since packed weights are found by identity and may depend on the scales.
    tensor.constant = ir::Constant::deferred([source = tensor.constant] { return source.pin(); });
    return tensor;
  });
}

Value unrounded(Value x) {
  const ir::Op* rounding = is_half(x.type()) ? writer_of(x, OpKind::kCast) : nullptr;
  if (!rounding || rounding->imported->type.starts_with("Cast")) return x;
  const Value source = x.builder().value(rounding->inputs[0]);
  return source.type() == DataType::kFloat32 ? source : x;
}

Value computable(Value x) {
  return is_half(x.type()) ? cast(unrounded(x), DataType::kFloat32) : with_quantization(x, {});
}

Value binary(OpKind kind, Value a, Value b) {
  const DataType type = a.type();
  require(type == b.type(), "operands of {} and {} do not go together", name_of(type),
          name_of(b.type()));
  if (type == DataType::kUInt64) return unsigned_binary(kind, a, b);
  if (is_comparison(kind)) return a.builder().emit(kind, {a, b}, {}, DataType::kBool);
  // The IR takes narrow integers in arithmetic to be quantized.
  if (!is_narrow_integer(type)) return apply(kind, {a, b});
  return cast(apply(kind, {cast(a, DataType::kInt32), cast(b, DataType::kInt32)}), type);
}

Value binary(OpKind kind, Value a, double b) {
  return binary(kind, a, a.builder().scalar(a.type(), b));
}

Value operator+(Value a, Value b) { return binary(OpKind::kAdd, a, b); }
Value operator-(Value a, Value b) { return binary(OpKind::kSub, a, b); }
Value operator*(Value a, Value b) { return binary(OpKind::kMul, a, b); }
Value operator/(Value a, Value b) { return binary(OpKind::kDiv, a, b); }
Value operator+(Value a, double b) { return b == 0 ? a : binary(OpKind::kAdd, a, b); }
Value operator-(Value a, double b) { return b == 0 ? a : binary(OpKind::kSub, a, b); }
Value operator*(Value a, double b) { return b == 1 ? a : binary(OpKind::kMul, a, b); }
Value operator/(Value a, double b) { return b == 1 ? a : binary(OpKind::kDiv, a, b); }
Value operator-(double a, Value b) { return b.builder().scalar(b.type(), a) - b; }
Value operator/(double a, Value b) { return b.builder().scalar(b.type(), a) / b; }

Value clamp(Value x, double least, double most) {
  return binary(OpKind::kMinimum, binary(OpKind::kMaximum, x, least), most);
}

Value where(Value condition, Value a, Value b) {
  return a.builder().emit(OpKind::kSelectV2, {condition, a, b}, {}, a.type());
}

Value where(Value condition, Value a, double b) {
  return where(condition, a, a.builder().scalar(a.type(), b));
}

Value reduce(OpKind kind, Value x, const Dims& axes, bool keeps_dims) {
  if (axes.empty()) return x;
  if (is_narrow_integer(x.type())) {
    return cast(reduce(kind, cast(x, DataType::kInt32), axes, keeps_dims), x.type());
  }
  return apply(kind, {x, x.builder().integers(axes)}, {{"keep_dims", int64_t{keeps_dims}}});
}

Value reshape(Value x, const Dims& dims) {
  if (std::ranges::equal(dims, x.tensor().shape)) return x;
  if (is_sizes(x) && x.size() == 1 && dims.size() <= 1 && (dims.empty() || dims[0] == 1))
    return x.builder().integers(integers_in(x), dims);
  return apply(OpKind::kReshape, {x, x.builder().integers(dims)});
}

Value unsqueeze(Value x, int64_t axis) {
  Dims dims = x.dims();
  dims.insert(dims.begin() + ir::require_axis(axis, x.rank() + 1), 1);
  return reshape(x, dims);
}

Value along(Value vector, int axis, int rank) {
  return reshape(vector, joined({vector.size()}, Dims(std::max(rank - 1 - axis, 0), 1)));
}

Value transpose(Value x, const Dims& order) {
  if (order == range(0, x.rank())) return x;
  return apply(OpKind::kTranspose, {x, x.builder().integers(order)});
}

Value move_axis(Value x, int64_t from, int64_t to) {
  Dims order = range(0, x.rank());
  order.erase(order.begin() + x.axis(from));
  order.insert(order.begin() + x.axis(to), x.axis(from));
  return transpose(x, order);
}

Value broadcast_to(Value x, const Dims& dims) {
  return dims == x.dims() ? x : apply(OpKind::kBroadcastTo, {x, x.builder().integers(dims)});
}

Value concat(const std::vector<Value>& parts, int64_t axis) {
  require(!parts.empty(), "there is nothing to join");
  const auto is_list = [](Value part) { return is_sizes(part) && part.rank() == 1; };
  if (std::ranges::all_of(parts, is_list) && parts[0].axis(axis) == 0) {
    Dims all;
    for (const Value part : parts) all = joined(std::move(all), integers_in(part));
    return parts[0].builder().integers(all);
  }
  std::vector<Value> filled;
  for (const Value part : parts) {
    // Exporters write an empty operand as shape [0], whatever the rank of the others.
    if (part.dims() != Dims{0} && part.dim(axis) != 0) filled.push_back(part);
  }
  if (filled.size() <= 1) return filled.empty() ? parts[0] : filled[0];
  return apply(OpKind::kConcatenation, filled, {{"axis", int64_t{filled[0].axis(axis)}}});
}

std::vector<Value> split(Value x, int64_t axis, const Dims& sizes) {
  std::vector<Value> parts;
  int64_t begin = 0;
  for (const int64_t size : sizes) {
    require(size >= 0 && size <= x.dim(axis) - begin,
            "a part of {} does not fit in a dimension of {}", size, x.dim(axis));
    // A slice of weights is remembered, where a SPLIT_V would be folded anew for each shape.
    if (x.is_constant() || sizes.size() == 1) parts.push_back(slice(x, axis, begin, size));
    begin += size;
  }
  require(begin == x.dim(axis), "the parts add up to {}, not {}", begin, x.dim(axis));
  if (!parts.empty()) return parts;
  Builder& builder = x.builder();
  return builder.emit_several(OpKind::kSplitV,
                              {x, builder.integers(sizes), builder.integer(x.axis(axis))}, {},
                              std::vector(sizes.size(), x.type()));
}

Value slice(Value x, int64_t axis, int64_t begin, int64_t count, int64_t step) {
  const int at = x.axis(axis);
  if (count <= 1) step = 1;
  if (count == x.dim(at) && step == 1 && begin == 0) return x;
  Builder& builder = x.builder();
  Dims begins(x.rank(), 0);
  Dims ends = x.dims();
  begins[at] = count == 0 ? 0 : begin;
  if (step == 1) {
    ends[at] = count;
    return apply(OpKind::kSlice, {x, builder.integers(begins), builder.integers(ends)});
  }
  Dims steps(x.rank(), 1);
  steps[at] = step;
  ends[at] = begin + (count - 1) * step + (step > 0 ? 1 : -1);
  return apply(OpKind::kStridedSlice,
               {x, builder.integers(begins), builder.integers(ends), builder.integers(steps)},
               {{"end_mask", int64_t{ends[at] < 0} << at}});
}

Value pad(Value x, const Dims& before, const Dims& after, Value fill) {
  Dims amounts;
  for (size_t i = 0; i < before.size(); ++i) amounts.insert(amounts.end(), {before[i], after[i]});
  if (std::ranges::count(amounts, 0) == std::ssize(amounts)) return x;
  const Value paddings = x.builder().integers(amounts, Dims{std::ssize(before), 2});
  if (!fill || number_in(fill) == 0.0) return apply(OpKind::kPad, {x, paddings});
  return apply(OpKind::kPadv2, {x, paddings, fill});
}

Value gather(Value x, Value indices, int64_t axis) {
  if (is_sizes(x) && x.axis(axis) == 0 && is_sizes(indices) && indices.size() == 1) {
    const int64_t index = integers_in(indices)[0];
    if (index >= 0 && index < x.size())
      return x.builder().integers({integers_in(x)[index]}, indices.dims());
  }
  return apply(OpKind::kGather, {x, indices}, {{"axis", int64_t{x.axis(axis)}}});
}

Value repeat(Value x, int64_t axis, int64_t times) {
  if (times == 1) return x;
  const int at = x.axis(axis);
  const Value apart = unsqueeze(x, at + 1);
  Dims dims = apart.dims();
  dims[at + 1] = times;
  const Value repeated = broadcast_to(apart, dims);
  dims = x.dims();
  dims[at] *= times;
  return reshape(repeated, dims);
}

}  // namespace triga::format::onnx
