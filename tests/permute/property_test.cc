#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <numeric>

#include "base/math.h"
#include "permute/naive.h"

// Random copies against a naive loop, on every instruction set.
namespace triga::permute {
namespace {

template <typename T>
T one_of(std::mt19937& random, std::initializer_list<T> choices) {
  return choices.begin()[random() % choices.size()];
}

Element convertible_element(std::mt19937& random) {
  return one_of<Element>(random, {{DataType::kFloat32},
                                  {DataType::kFloat32},
                                  {DataType::kFloat16},
                                  {DataType::kInt8, 0.125f, -3},
                                  {DataType::kUInt8, 0.125f, 125},
                                  {DataType::kInt8, 0.31f, 17},
                                  {DataType::kInt16, 0.0007f, 0}});
}

std::pair<Element, Element> random_element_pair(std::mt19937& random) {
  if (random() % 3 == 0) return {convertible_element(random), convertible_element(random)};
  const Element both{one_of(random, {DataType::kUInt8, DataType::kInt8, DataType::kInt16,
                                     DataType::kFloat32, DataType::kInt64, DataType::kComplex128})};
  return {both, both};
}

/// Sizes round the widths of lanes, vectors and tiles. One case in 40 is large enough for threads.
std::vector<int64_t> random_sizes(std::mt19937& random, size_t rank) {
  int64_t room = random() % 40 == 0 ? 300'000 : 6'000;
  std::vector<int64_t> sizes(rank);
  for (int64_t& size : sizes) {
    size = one_of(random, {1,  2,  2,  3,  3,  3,  4,  4,  5,  7,  8,   8,   9,    15,  16,
                           17, 24, 31, 32, 33, 63, 64, 65, 70, 96, 129, 200, 1025, 5000});
    size = std::min(size, room);
    room /= size;
  }
  if (rank > 0 && random() % 50 == 0) sizes[0] = 0;
  std::shuffle(sizes.begin(), sizes.end(), random);
  return sizes;
}

/// Lays the axes out in a random order, with or without gaps, and returns the elements needed.
int64_t lay_out(Region& region, int64_t Axis::*stride, int64_t& offset, std::mt19937& random) {
  std::shuffle(region.axes.begin(), region.axes.end(), random);
  const bool has_gaps = random() % 3 == 0;
  int64_t next = has_gaps && random() % 4 == 0 ? 2 : 1;
  offset = has_gaps ? static_cast<int64_t>(random() % 5) : 0;
  int64_t last = offset;
  for (Axis& axis : region.axes) {
    axis.*stride = next;
    last += std::max<int64_t>(axis.size - 1, 0) * next;
    next = next * std::max<int64_t>(axis.size, 1) + (has_gaps ? random() % 3 : 0);
  }
  return last + 1;
}

void reverse_or_broadcast(Region& region, std::mt19937& random) {
  for (Axis& axis : region.axes) {
    if (random() % 12 != 0 || axis.size == 0) continue;
    region.from_offset += (axis.size - 1) * axis.from_stride;
    axis.from_stride *= random() % 2 ? -1 : 0;
  }
}

void copy_naively(std::span<const Axis> axes, const std::byte* from, Element from_element,
                  std::byte* to, Element to_element) {
  if (axes.empty()) return convert_one(from, from_element, to, to_element);
  const Axis axis = axes.back();
  const auto rest = axes.first(axes.size() - 1);
  const auto from_step = axis.from_stride * static_cast<int64_t>(size_of(from_element));
  const auto to_step = axis.to_stride * static_cast<int64_t>(size_of(to_element));
  for (int64_t i = 0; i < axis.size; ++i) {
    copy_naively(rest, from + i * from_step, from_element, to + i * to_step, to_element);
  }
}

bool same_bytes(const Buffer& a, const Buffer& b) {
  return a.size() == b.size() && (a.empty() || std::memcmp(a.data(), b.data(), a.size()) == 0);
}

TEST(PermuteProperty, StridedRegionsMatchANaiveLoop) {
  for (uint32_t seed = 0; seed < 2500; ++seed) {
    std::mt19937 random(seed);
    const auto [from, to] = random_element_pair(random);
    Region region;
    for (const int64_t size : random_sizes(random, one_of(random, {0, 1, 2, 2, 2, 3, 3, 4, 8}))) {
      region.axes.push_back({size});
    }
    const int64_t from_count = lay_out(region, &Axis::from_stride, region.from_offset, random);
    const int64_t to_count = lay_out(region, &Axis::to_stride, region.to_offset, random);
    reverse_or_broadcast(region, random);

    const Buffer source = random_elements(from, from_count, random);
    Buffer expected(to_count * size_of(to), kUnwritten);
    copy_naively(region.axes, &source[region.from_offset * size_of(from)], from,
                 &expected[region.to_offset * size_of(to)], to);
    for (const Isa isa : supported_isas()) {
      const Copy copy({region}, from, to, isa);
      ASSERT_TRUE(same_bytes(run_guarded(copy, source, expected.size(), seed), expected))
          << "seed " << seed << ", " << name_of(isa);
    }
  }
}

int64_t index_in(ir::Layout layout, const ir::Shape& shape, int64_t pixel, int64_t channel) {
  if (layout == ir::Layout::kPlain) return pixel * shape[3] + channel;
  const int64_t block = ir::block_of(layout), area = shape.elements(1, 3);
  const int64_t blocks = ceil_div(shape[3], block);
  return ((pixel / area * blocks + channel / block) * area + pixel % area) * block +
         channel % block;
}

ir::Tensor tensor_of(const ir::Shape& shape, Element element) {
  return {.type = element.type,
          .shape = shape,
          .quantization = {{element.scale}, {element.zero_point}}};
}

TEST(PermuteProperty, LayoutsMatchANaiveLoop) {
  for (uint32_t seed = 0; seed < 1500; ++seed) {
    std::mt19937 random(seed);
    const auto [from, to] = random_element_pair(random);
    const ir::Shape shape(random_sizes(random, 4));
    const auto from_layout = static_cast<ir::Layout>(random() % 5);
    const auto to_layout = static_cast<ir::Layout>(random() % 5);
    if (from_layout == to_layout && from == to) continue;
    const ir::Tensor from_tensor = tensor_of(shape, from), to_tensor = tensor_of(shape, to);

    const size_t from_size = size_of(from), to_size = size_of(to);
    const Buffer source =
        random_elements(from, ir::byte_size(from_tensor, from_layout) / from_size, random);
    Buffer expected(ir::byte_size(to_tensor, to_layout));
    for (int64_t i = 0, count = shape.elements(); i < count; ++i) {
      const int64_t pixel = i / shape[3], channel = i % shape[3];
      convert_one(&source[index_in(from_layout, shape, pixel, channel) * from_size], from,
                  &expected[index_in(to_layout, shape, pixel, channel) * to_size], to);
    }
    for (const Isa isa : supported_isas()) {
      const Copy copy = convert(from_tensor, from_layout, to_tensor, to_layout, isa);
      ASSERT_TRUE(same_bytes(run_guarded(copy, source, expected.size(), seed), expected))
          << "seed " << seed << ", " << name_of(isa) << ": " << describe(from_tensor) << " in "
          << name_of(from_layout) << " to " << name_of(to.type) << " in " << name_of(to_layout);
    }
  }
}

}  // namespace
}  // namespace triga::permute
