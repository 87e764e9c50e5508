#include <type_traits>

#include "backend/cpu/simd/jobs/arrays.h"
#include "backend/cpu/simd/vector.h"

// These are plain loops, which the compiler vectorises: they come in too many types to write out.
namespace triga::cpu::simd::TRIGA_SIMD {
namespace {

/// A whole number of vectors of any type.
constexpr int kRun = kVectorBytes;

/// Calls `body(i)` for each i below `count`. It may read and write only elements number i. Counts
/// that are known multiples of a vector are all that -O2 vectorises.
template <int Run = kRun, typename Body>
TRIGA_INLINE void in_runs(ptrdiff_t count, const Body& body) {
  ptrdiff_t first = 0;
  for (; first + Run <= count; first += Run) {
#if !defined(__clang__)
#pragma GCC ivdep
#endif
    for (ptrdiff_t i = 0; i < Run; ++i) body(first + i);
  }
  for (; first < count; ++first) body(first);
}

template <typename Body>
TRIGA_INLINE auto with_working_type(Scalar type, const Body& body) {
  if (type == Scalar::kF32) return body(float{});
  return type == Scalar::kI32 ? body(int32_t{}) : body(int64_t{});
}

/// A bool as it is stored: any byte but 0 is true.
enum class Flag : uint8_t {};

template <typename Body>
TRIGA_INLINE void with_type(Scalar type, const Body& body) {
  switch (type) {
    case Scalar::kI16: return body(int16_t{});
    case Scalar::kI8: return body(int8_t{});
    case Scalar::kU8: return body(uint8_t{});
    case Scalar::kBool: return body(Flag{});
    default: return with_working_type(type, body);
  }
}

template <typename To>
void truncate_floats(const float* from, To* to, int count) {
  constexpr int kBits = 8 * sizeof(To) - std::is_signed_v<To>;
  constexpr auto kHighest = static_cast<To>((uint64_t{1} << kBits) - 1);
  constexpr auto kLimit = static_cast<float>(uint64_t{1} << kBits);
  constexpr float kLowest = std::is_signed_v<To> ? -kLimit : 0;
  if constexpr (sizeof(To) == 8) {
    for (int i = 0; i < count; ++i) {
      const float x = from[i] < kLowest ? kLowest : from[i];
      to[i] = x < kLimit ? static_cast<To>(x) : x >= kLimit ? kHighest : 0;
    }
  } else {
    for (int i = 0; i < count; i += kLanes) {
      const int lanes = smaller(kLanes, count - i);
      const F32 x = load_first(from + i, lanes);
      const F32 held = x < kLowest ? splat(kLowest) : x < kLimit ? x : F32{};
      const I32 whole = x >= kLimit ? kHighest - I32{} : __builtin_convertvector(held, I32);
      if constexpr (sizeof(To) == 4) {
        store_first(to + i, bit_cast<F32>(whole), lanes);
      } else {
        store_integers<sizeof(To) == 2 ? Encoding::kI16 : Encoding::kU8>(to + i, whole, lanes);
      }
    }
  }
}

template <typename From, typename To>
void convert_as(const From* from, To* to, int count) {
  if constexpr (std::is_same_v<From, Flag> || std::is_same_v<To, Flag>) {
    in_runs(count, [=](ptrdiff_t i) TRIGA_LAMBDA { to[i] = static_cast<To>(from[i] != From{}); });
  } else if constexpr (std::is_same_v<From, To>) {
    __builtin_memmove(to, from, count * sizeof(To));
  } else if constexpr (std::is_same_v<From, float>) {
    truncate_floats(from, to, count);
  } else {
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): an int8 here is a number.
    in_runs(count, [=](ptrdiff_t i) TRIGA_LAMBDA { to[i] = static_cast<To>(from[i]); });
  }
}

void convert_array(const void* from, Scalar from_type, void* to, Scalar to_type, int count) {
  with_type(from_type, [&]<typename From>(From) {
    with_type(to_type, [&]<typename To>(To) {
      convert_as(static_cast<const From*>(from), static_cast<To*>(to), count);
    });
  });
}

/// The type in which sums and products of T wrap round.
template <typename T>
using Wrapping = std::conditional_t<std::is_same_v<T, float>, float,
                                    std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>>;

template <typename T>
TRIGA_INLINE T plus(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) + static_cast<Wrapping<T>>(b));
}

template <typename T>
TRIGA_INLINE T minus(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) - static_cast<Wrapping<T>>(b));
}

template <typename T>
TRIGA_INLINE T times(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) * static_cast<Wrapping<T>>(b));
}

/// No vector unit divides integers.
template <typename T>
T divide_or_raise(ArrayOp op, T a, T b) {
  if (op == ArrayOp::kPower) {
    T power = 1;
    for (; b > 0; b /= 2, a = times(a, a)) power = b % 2 == 1 ? times(power, a) : power;
    return power;
  }
  T quotient = b == -1 ? minus(T{0}, a) : a / b;
  if (op != ArrayOp::kDivide && times(quotient, b) != a && (a < 0) != (b < 0)) --quotient;
  return op == ArrayOp::kFloorModulo ? minus(a, times(quotient, b)) : quotient;
}

template <typename T>
void map_integers_as(const ArrayMap& job) {
  constexpr T kLastBit = 8 * sizeof(T) - 1;
  const auto* a = static_cast<const T*>(job.a);
  const auto* b = job.b != nullptr ? static_cast<const T*>(job.b) : a;
  auto* to = static_cast<T*>(job.to);
  const int count = job.count;
  const auto apply = [&](auto function) TRIGA_LAMBDA {
    in_runs(count, [&](ptrdiff_t i) TRIGA_LAMBDA { to[i] = function(a[i], b[i]); });
  };
  switch (job.op) {
    case ArrayOp::kAdd: apply([](T x, T y) { return plus(x, y); }); break;
    case ArrayOp::kSubtract: apply([](T x, T y) { return minus(x, y); }); break;
    case ArrayOp::kSquare:
    case ArrayOp::kMultiply: apply([](T x, T y) { return times(x, y); }); break;
    case ArrayOp::kCopy:
    case ArrayOp::kMaximum: apply([](T x, T y) { return x > y ? x : y; }); break;
    case ArrayOp::kMinimum: apply([](T x, T y) { return x < y ? x : y; }); break;
    case ArrayOp::kSquaredDifference:
      apply([](T x, T y) { return times(minus(x, y), minus(x, y)); });
      break;
    case ArrayOp::kAnd: apply([](T x, T y) { return x & y; }); break;
    case ArrayOp::kOr: apply([](T x, T y) { return x | y; }); break;
    case ArrayOp::kXor: apply([](T x, T y) { return x ^ y; }); break;
    case ArrayOp::kShiftRight:
      apply([](T x, T y) { return x >> (y < 0 ? 0 : y > kLastBit ? kLastBit : y); });
      break;
    case ArrayOp::kAbs: apply([](T x, T) { return x < 0 ? minus(T{0}, x) : x; }); break;
    case ArrayOp::kNegate: apply([](T x, T) { return minus(T{0}, x); }); break;
    case ArrayOp::kSign: apply([](T x, T) { return T{x > 0} - T{x < 0}; }); break;
    case ArrayOp::kNot: apply([](T x, T) { return T{x == 0}; }); break;
    default:
      for (int i = 0; i < count; ++i) to[i] = divide_or_raise(job.op, a[i], b[i]);
  }
  if (job.min == INT64_MIN) return;
  const auto low = static_cast<T>(job.min);
  const auto high = static_cast<T>(sizeof(T) == 4 && job.max > INT32_MAX ? INT32_MAX : job.max);
  a = b = to;
  apply([&](T x, T) { return x < low ? low : x > high ? high : x; });
}

void map_integer_arrays(const ArrayMap& job) {
  job.type == Scalar::kI32 ? map_integers_as<int32_t>(job) : map_integers_as<int64_t>(job);
}

void compare_arrays(const ArrayMap& job) {
  with_working_type(job.type, [&]<typename T>(T) {
    const auto* a = static_cast<const T*>(job.a);
    const auto* b = static_cast<const T*>(job.b);
    auto* to = static_cast<uint8_t*>(job.to);
    const auto apply = [&](auto holds) TRIGA_LAMBDA {
      in_runs(job.count, [&](ptrdiff_t i) TRIGA_LAMBDA { to[i] = holds(a[i], b[i]); });
    };
    switch (job.op) {
      case ArrayOp::kEqual: return apply([](T x, T y) { return x == y; });
      case ArrayOp::kNotEqual: return apply([](T x, T y) { return x != y; });
      case ArrayOp::kLess: return apply([](T x, T y) { return x < y; });
      default: return apply([](T x, T y) { return x <= y; });
    }
  });
}

void select_arrays(const void* conditions, const void* a, const void* b, void* to,
                   int element_bytes, int count) {
  const auto select_as = [&]<typename T>(T) {
    const auto* flags = static_cast<const uint8_t*>(conditions);
    const auto* x = static_cast<const std::byte*>(a);
    const auto* y = static_cast<const std::byte*>(b);
    auto* result = static_cast<std::byte*>(to);
    in_runs(count, [=](ptrdiff_t i) TRIGA_LAMBDA {
      const auto mask = static_cast<T>(T{0} - T{flags[i] != 0});
      const size_t at = i * sizeof(T);
      store(result + at, static_cast<T>((load<T>(x + at) & mask) | (load<T>(y + at) & ~mask)));
    });
  };
  switch (element_bytes) {
    case 1: return select_as(uint8_t{});
    case 2: return select_as(uint16_t{});
    case 4: return select_as(uint32_t{});
    default: return select_as(uint64_t{});
  }
}

/// Rows narrower than this many vectors are taken several at a time, as one wide row.
constexpr int kLeastRowVectors = 2;

template <typename T, typename Combine>
void reduce_as(const ArrayReduction& job, T identity, const Combine& combine) {
  constexpr int kJoined = kLeastRowVectors * kLanes;
  const int inner = job.inner;
  const auto add_row = [&](T* totals, const T* row, int width) TRIGA_LAMBDA {
    in_runs<kLanes>(width,
                    [&](ptrdiff_t i) TRIGA_LAMBDA { totals[i] = combine(totals[i], row[i]); });
  };
  const auto* from = static_cast<const T*>(job.from);
  auto* totals = static_cast<T*>(job.totals);
  if (!job.continues)
    in_runs<kLanes>(job.outer * inner, [&](ptrdiff_t i) TRIGA_LAMBDA { totals[i] = identity; });
  for (int outer = 0; outer < job.outer; ++outer, totals += inner) {
    const auto add_rows = [&](const T* rows, int count) TRIGA_LAMBDA {
      if (inner == 1) {
        T total = *totals;
        for (int row = 0; row < count; ++row) total = combine(total, rows[row]);
        *totals = total;
      } else {
        for (int row = 0; row < count; ++row) add_row(totals, rows + row * inner, inner);
      }
    };
    int row = 0;
    if (inner < kJoined && job.size >= 2 * kJoined) {
      T wide[kJoined * kJoined];
      in_runs<kLanes>(kJoined * inner, [&](ptrdiff_t i) TRIGA_LAMBDA { wide[i] = identity; });
      for (; row + kJoined <= job.size; row += kJoined)
        add_row(wide, from + row * inner, kJoined * inner);
      add_rows(wide, kJoined);
    }
    add_rows(from + row * inner, job.size - row);
    from += job.size * inner;
  }
}

void reduce_array(const ArrayReduction& job) {
  with_working_type(job.type, [&]<typename T>(T) {
    constexpr bool kIsFloat = std::is_same_v<T, float>;
    T highest;
    if constexpr (kIsFloat) {
      highest = __builtin_inff();
    } else {
      highest = static_cast<T>(~Wrapping<T>{0} >> 1);
    }
    const T lowest = kIsFloat ? -highest : -highest - 1;
    switch (job.op) {
      case ArrayOp::kAdd: return reduce_as(job, T{0}, [](T a, T b) { return plus(a, b); });
      case ArrayOp::kMultiply: return reduce_as(job, T{1}, [](T a, T b) { return times(a, b); });
      case ArrayOp::kMaximum: return reduce_as(job, lowest, [](T a, T b) { return b > a ? b : a; });
      default: return reduce_as(job, highest, [](T a, T b) { return b < a ? b : a; });
    }
  });
}

/// Floats are summed as doubles, since the errors of a running sum pile up.
template <typename T>
void scan_as(const ArrayScan& job) {
  using Sum = std::conditional_t<std::is_same_v<T, float>, double, Wrapping<T>>;
  const auto run = [&](Sum* sums, int columns, auto is_exclusive) TRIGA_LAMBDA {
    for (int row = 0; row < job.rows; ++row) {
      const auto* from = reinterpret_cast<const T*>(job.from + row * job.stride);
      auto* to = reinterpret_cast<T*>(job.to + row * job.stride);
      in_runs<kLanes>(columns, [&](ptrdiff_t i) TRIGA_LAMBDA {
        const Sum before = sums[i];
        sums[i] = before + static_cast<Sum>(from[i]);
        to[i] = static_cast<T>(is_exclusive ? before : sums[i]);
      });
    }
  };
  if (job.columns == 1) {
    Sum sum = 0;
    return run(&sum, 1, job.exclusive);
  }
  Sum sums[kMaxScanColumns] = {};
  job.exclusive ? run(sums, job.columns, Int<1>()) : run(sums, job.columns, Int<0>());
}

void scan_array(const ArrayScan& job) {
  with_working_type(job.type, [&]<typename T>(T) { scan_as<T>(job); });
}

int find_in_array(Scalar type, const void* values, int count, const void* limit, bool above) {
  return with_working_type(type, [&]<typename T>(T) {
    const auto* x = static_cast<const T*>(values);
    const T bound = load<T>(limit);
    const auto find = [&](auto is_within) TRIGA_LAMBDA {
      int first = 0;
      for (; first + kRun <= count; first += kRun) {
        int within = 0;
        for (ptrdiff_t i = 0; i < kRun; ++i) within += is_within(x[first + i]) ? 1 : 0;
        if (within < kRun) break;
      }
      while (first < count && is_within(x[first])) ++first;
      return first;
    };
    return above ? find([&](T value) { return value <= bound; })
                 : find([&](T value) { return value >= bound; });
  });
}

}  // namespace

const ArrayKernels kArrays = {convert_array, map_integer_arrays, compare_arrays, select_arrays,
                              reduce_array,  scan_array,         find_in_array};

}  // namespace triga::cpu::simd::TRIGA_SIMD
