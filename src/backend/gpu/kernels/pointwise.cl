// Elementwise operators with broadcasting. The output is dense, and along axis 0 each operand has
// stride 1 or 0.

INLINE float negate(float x) { return -x; }

/// The curves that no layer fuses.
INLINE float4 bend(int curve, float4 value) {
  switch (curve) {
    case kCurveAbs: return EACH(fabs, value);
    case kCurveNegate: return EACH(negate, value);
    case kCurveSquare: return value * value;
    case kCurveSqrt: return EACH(sqrt, value);
    case kCurveRsqrt: return EACH(rsqrt, value);
    case kCurveExp: return EACH(exp, value);
    case kCurveLog: return EACH(log, value);
    case kCurveSin: return EACH(sin, value);
    case kCurveCos: return EACH(cos, value);
    case kCurveFloor: return EACH(floor, value);
    case kCurveCeil: return EACH(ceil, value);
    default: return value;
  }
}

INLINE float4 load_operand(GLOBAL const float* line, int stride, int index, int count) {
  return stride == 0 ? splat(*line) : load4(line + index, count);
}

KERNEL pointwise(INPUT(first), INPUT(second), TAIL_BUFFERS, const struct PointwiseArguments p) {
  int rest = GLOBAL_ID;
  if (rest >= p.walk.items) return;
  const int index = 4 * take_digit(&rest, divide_up(p.walk.extent[0], 4));
  const int at = rest * p.walk.extent[0] + index, count = p.walk.extent[0] - index;
  int first_line = 0, second_line = 0;
  UNROLL for (int axis = 1; axis < kMaxAxes; ++axis) {
    if (axis < p.walk.rank) {
      const int digit = take_digit(&rest, p.walk.extent[axis]);
      first_line += digit * p.walk.first[axis];
      second_line += digit * p.walk.second[axis];
    }
  }

  float4 value = load_operand(first + first_offset + first_line, p.walk.first[0], index, count);
  if (p.combine != kCombineFirst) {
    const float4 other =
        load_operand(second + second_offset + second_line, p.walk.second[0], index, count);
    value = p.combine == kCombinePower ? EACH2(pow, value, other) : combine4(p.combine, value, other);
  }
  const struct Tail tail = TAIL;
  value = bend(p.epilogue.curve, complete(value, p.epilogue, tail, at, index, count));
  store4(tail.output + at, value, count);
}
