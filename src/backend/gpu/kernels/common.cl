// Vector access, elementwise functions and the epilogue, for all kernels.

#define EACH(f, v) make_float4(f((v).x), f((v).y), f((v).z), f((v).w))
#define EACH2(f, a, b) make_float4(f((a).x, (b).x), f((a).y, (b).y), f((a).z, (b).z), f((a).w, (b).w))

INLINE int divide_up(int value, int divisor) { return (value + divisor - 1) / divisor; }

/// Takes the lowest digit, in base `radix`, off an index.
INLINE int take_digit(int* index, int radix) {
  const int rest = *index / radix;
  const int digit = *index - rest * radix;
  *index = rest;
  return digit;
}

INLINE bool within(int index, int size) { return (unsigned)index < (unsigned)size; }
INLINE bool is_aligned(GLOBAL const float* address) { return ((size_t)address & 15) == 0; }
INLINE float4 load_aligned(GLOBAL const float* from) { return *(GLOBAL const float4*)from; }

/// The first `count` values, or four if there are more; zeros after them. Tensors have no slack and
/// any alignment, so only the address can tell whether one wide access will do.
INLINE float4 load4(GLOBAL const float* from, int count) {
  if (count >= 4 && is_aligned(from)) return load_aligned(from);
  return make_float4(from[0], count > 1 ? from[1] : 0.0f, count > 2 ? from[2] : 0.0f,
                     count > 3 ? from[3] : 0.0f);
}

INLINE void store4(GLOBAL float* to, float4 value, int count) {
  if (count >= 4 && is_aligned(to)) {
    *(GLOBAL float4*)to = value;
    return;
  }
  to[0] = value.x;
  if (count > 1) to[1] = value.y;
  if (count > 2) to[2] = value.z;
  if (count > 3) to[3] = value.w;
}

// Comparisons rather than fmax and fmin, which would turn a NaN in `a` into a number.
INLINE float larger(float a, float b) { return a < b ? b : a; }
INLINE float smaller(float a, float b) { return b < a ? b : a; }
INLINE float leaky(float value, float slope) { return value >= 0.0f ? value : value * slope; }

INLINE float4 clamp4(float4 value, struct Clamp bounds) {
  const float4 raised = EACH2(larger, value, splat(bounds.low));
  return EACH2(smaller, raised, splat(bounds.high));
}

INLINE float4 combine4(int combine, float4 a, float4 b) {
  switch (combine) {
    case kCombineAdd: return a + b;
    case kCombineSubtract: return a - b;
    case kCombineMultiply: return a * b;
    case kCombineDivide: return a / b;
    case kCombineMaximum: return EACH2(larger, b, a);
    case kCombineMinimum: return EACH2(smaller, b, a);
    case kCombineSquaredDifference: return (a - b) * (a - b);
    case kCombinePrelu: return EACH2(leaky, a, b);
    default: return a;
  }
}

INLINE float logistic(float x) { return 1.0f / (1.0f + exp(-x)); }
INLINE float swish(float x) { return x * logistic(x); }
INLINE float hard_swish(float x) { return x * (smaller(larger(x + 3.0f, 0.0f), 6.0f) * (1.0f / 6)); }
INLINE float gelu(float x) { return 0.5f * x * erfc(x * -0.70710678f); }
INLINE float gelu_tanh(float x) { return x * logistic(1.5957691f * (x + 0.044715f * x * x * x)); }
INLINE float elu(float x) { return x < 0.0f ? expm1(x) : x; }

/// The curves that follow layers. Out of line, because a register tile would repeat them for each
/// of its vectors.
OUTLINE float4 activate(int curve, float4 value) {
  switch (curve) {
    case kCurveLogistic: return EACH(logistic, value);
    case kCurveSwish: return EACH(swish, value);
    case kCurveHardSwish: return EACH(hard_swish, value);
    case kCurveTanh: return EACH(tanh, value);
    case kCurveGelu: return EACH(gelu, value);
    case kCurveGeluTanh: return EACH(gelu_tanh, value);
    default: return EACH(elu, value);
  }
}

/// The tensors that an epilogue reads and writes. Those that it does not use are null.
struct Tail {
  GLOBAL const float* bias;
  GLOBAL const float* addend;
  GLOBAL const float* slopes;
  GLOBAL float* output;
};

#define TAIL_BUFFERS INPUT(bias), INPUT(addend), INPUT(slopes), OUTPUT(output)
#define TAIL \
  { bias + bias_offset, addend + addend_offset, slopes + slopes_offset, output + output_offset }

/// The epilogue of `count` results that start at element `at` of the output, in `channel`.
INLINE float4 complete(float4 value, struct Epilogue e, struct Tail tail, int at, int channel,
                       int count) {
  if (e.has_bias) value = value + load4(tail.bias + channel, count);
  value = clamp4(value, e.clamp);
  if (e.addend != kAddendNone) {
    const int from = e.addend == kAddendPerElement ? at : channel;
    value = clamp4(value + load4(tail.addend + from, count), e.sum_clamp);
  }
  if (e.curve == kCurveClamp) return clamp4(value, e.shape);
  if (e.curve == kCurveLeaky || e.curve == kCurveSlopes) {
    const float4 slope =
        e.curve == kCurveLeaky ? splat(e.shape.low) : load4(tail.slopes + channel, count);
    return EACH2(leaky, value, slope);
  }
  return e.curve >= kCurveLogistic && e.curve <= kCurveElu ? activate(e.curve, value) : value;
}

INLINE void finish(float4 value, struct Epilogue e, struct Tail tail, int at, int channel,
                   int count) {
  store4(tail.output + at, complete(value, e, tail, at, channel, count), count);
}

/// Where a window starts: its image's first line, counted over the batch, and its corner.
struct Origin {
  int line, y, x;
};

INLINE struct Origin origin_of(int pixel, struct Axis y, struct Axis x) {
  struct Origin origin;
  origin.x = take_digit(&pixel, x.output) * x.stride - x.pad;
  origin.y = take_digit(&pixel, y.output) * y.stride - y.pad;
  origin.line = pixel * y.input;
  return origin;
}
