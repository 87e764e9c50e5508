// Casts, comparisons, logical operators and selections: the arithmetic of masks. These tensors are
// small, so one work item takes one element.

/// An element of any type, in both of the forms that it may be wanted in.
struct Element {
  int whole;
  float real;
};

INLINE struct Element load_element(GLOBAL const float* base, int at, int type) {
  struct Element element;
  if (type == kElementFloat) {
    element.real = base[at];
    element.whole = element.real != 0.0f;
  } else {
    element.whole = type == kElementBool ? ((GLOBAL const unsigned char*)base)[at] != 0
                                         : ((GLOBAL const int*)base)[at];
    element.real = (float)element.whole;
  }
  return element;
}

INLINE int decide(int logic, struct Element a, struct Element b, bool is_float) {
  const bool is_less = is_float ? a.real < b.real : a.whole < b.whole;
  const bool is_greater = is_float ? a.real > b.real : a.whole > b.whole;
  const bool is_equal = is_float ? a.real == b.real : a.whole == b.whole;
  switch (logic) {
    case kLogicAnd: return a.whole && b.whole;
    case kLogicOr: return a.whole || b.whole;
    case kLogicNot: return !a.whole;
    case kLogicEqual: return is_equal;
    case kLogicNotEqual: return !is_equal;
    case kLogicLess: return is_less;
    case kLogicLessEqual: return is_less || is_equal;
    case kLogicGreater: return is_greater;
    default: return is_greater || is_equal;
  }
}

KERNEL logic(INPUT(first), INPUT(second), INPUT(third), OUTPUT(output),
             const struct LogicArguments p) {
  const int at = GLOBAL_ID;
  if (at >= p.items) return;
  int rest = at, first_at = 0, second_at = 0, third_at = 0;
  UNROLL for (int axis = 0; axis < kMaxAxes; ++axis) {
    if (axis < p.rank) {
      const int digit = take_digit(&rest, p.extent[axis]);
      first_at += digit * p.strides[0][axis];
      second_at += digit * p.strides[1][axis];
      third_at += digit * p.strides[2][axis];
    }
  }

  struct Element result = load_element(first + first_offset, first_at, p.types[0]);
  const struct Element other = load_element(second + second_offset, second_at, p.types[1]);
  if (p.logic == kLogicSelect) {
    result = result.whole ? other : load_element(third + third_offset, third_at, p.types[2]);
  } else if (p.logic != kLogicCast) {
    result.whole = decide(p.logic, result, other, p.types[0] == kElementFloat);
  }

  output += output_offset;
  if (p.output_type == kElementFloat) {
    output[at] = result.real;
  } else if (p.output_type == kElementInt) {
    ((GLOBAL int*)output)[at] = result.whole;
  } else {
    ((GLOBAL unsigned char*)output)[at] = result.whole != 0;
  }
}
