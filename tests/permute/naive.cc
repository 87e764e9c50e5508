#include "permute/naive.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "support/guarded_buffer.h"
#include "support/thread_groups.h"

namespace triga::permute {
namespace {

template <typename T>
T& at(const std::byte* place) {
  return *reinterpret_cast<T*>(const_cast<std::byte*>(place));
}

float decode_half(uint16_t half) {
  const int exponent = half >> 10 & 31, fraction = half & 1023;
  float value =
      std::ldexp(static_cast<float>(fraction + (exponent ? 1024 : 0)), std::max(exponent, 1) - 25);
  if (exponent == 31) value = fraction ? NAN : INFINITY;
  return half & 0x8000 ? -value : value;
}

uint16_t encode_half(float value) {
  const int sign = std::signbit(value) ? 0x8000 : 0;
  if (std::isnan(value)) return sign | 0x7e00;
  const double magnitude = std::min<double>(std::abs(value), 65536);
  const int exponent = std::max(std::ilogb(magnitude), -14);
  const auto steps = static_cast<int>(std::nearbyint(std::ldexp(magnitude, 10 - exponent)));
  return sign | (((exponent + 14) << 10) + steps);
}

float decode(const std::byte* place, Element element) {
  const auto real = [&](int stored) {
    return element.scale * static_cast<float>(stored - element.zero_point);
  };
  switch (element.type) {
    case DataType::kInt8: return real(at<int8_t>(place));
    case DataType::kUInt8: return real(at<uint8_t>(place));
    case DataType::kInt16: return real(at<int16_t>(place));
    case DataType::kFloat16: return decode_half(at<uint16_t>(place));
    default: return at<float>(place);
  }
}

template <typename T>
void encode_integer(float value, Element element, std::byte* place) {
  const double steps = double{std::round(value / element.scale)} + element.zero_point;
  at<T>(place) = static_cast<T>(
      std::fmin(std::fmax(steps, std::numeric_limits<T>::min()), std::numeric_limits<T>::max()));
}

}  // namespace

Buffer random_elements(Element element, int64_t count, std::mt19937& random) {
  Buffer buffer(count * size_of(element));
  uint64_t state = random();
  std::byte* bytes = buffer.data();
  for (size_t i = 0, size = buffer.size(); i < size; ++i) {
    state = state * 6364136223846793005 + 1442695040888963407;
    bytes[i] = static_cast<std::byte>(state >> 56);
  }
  for (int64_t i = 0; i < count && element.type == DataType::kFloat32; ++i) {
    at<float>(bytes + 4 * i) = static_cast<float>(at<int16_t>(bytes + 4 * i)) / 1024;
  }
  for (int64_t i = 0; i < count && element.type == DataType::kFloat16; ++i) {
    at<uint16_t>(bytes + 2 * i) &= 0xdfff;  // Finite.
  }
  return buffer;
}

void convert_one(const std::byte* from, Element from_element, std::byte* to, Element to_element) {
  if (from_element == to_element) {
    std::memcpy(to, from, size_of(to_element));
    return;
  }
  const float value = decode(from, from_element);
  switch (to_element.type) {
    case DataType::kInt8: return encode_integer<int8_t>(value, to_element, to);
    case DataType::kUInt8: return encode_integer<uint8_t>(value, to_element, to);
    case DataType::kInt16: return encode_integer<int16_t>(value, to_element, to);
    case DataType::kFloat16: at<uint16_t>(to) = encode_half(value); return;
    default: at<float>(to) = value;
  }
}

Buffer run_guarded(const Copy& copy, const Buffer& from, size_t to_size, uint32_t variation) {
  const auto guard = variation % 4 == 3 ? testing::Guard::kBefore : testing::Guard::kAfter;
  const testing::GuardedBuffer source(from.size(), guard, {}), target(to_size, guard, kUnwritten);
  std::copy(from.begin(), from.end(), source.data());
  testing::InterleavedGroup threads(static_cast<int>(1 + variation % 3));
  copy.run(source.data(), target.data(), threads);
  EXPECT_TRUE(target.surroundings_intact());
  return {target.data(), target.data() + to_size};
}

}  // namespace triga::permute
