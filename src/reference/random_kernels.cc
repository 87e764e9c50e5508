#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numbers>

#include "reference/kernel.h"
#include "reference/values.h"

// The random operators give LiteRT's numbers for the same seeds. Their last two inputs are the
// seeds, and a variable that counts the blocks used so far.
namespace triga::reference {
namespace {

using Block = std::array<uint32_t, 4>;

/// Philox 4x32 with 10 rounds (Salmon et al., "Parallel random numbers: as easy as 1, 2, 3").
Block philox(uint64_t key, uint64_t counter_high, uint64_t counter_low) {
  constexpr std::array<uint64_t, 2> kMultipliers = {0xD2511F53, 0xCD9E8D57};
  constexpr std::array<uint32_t, 2> kKeySteps = {0x9E3779B9, 0xBB67AE85};
  const auto low = [](uint64_t word) { return static_cast<uint32_t>(word); };
  const auto high = [](uint64_t word) { return static_cast<uint32_t>(word >> 32); };
  Block block = {low(counter_low), high(counter_low), low(counter_high), high(counter_high)};
  for (uint32_t round = 0; round < 10; ++round) {
    const uint64_t first = kMultipliers[0] * block[0];
    const uint64_t second = kMultipliers[1] * block[2];
    block = {high(second) ^ block[1] ^ (low(key) + round * kKeySteps[0]), low(second),
             high(first) ^ block[3] ^ (high(key) + round * kKeySteps[1]), low(first)};
  }
  return block;
}

/// The blocks that one run may use. The next run's come after them.
class RandomBlocks {
 public:
  RandomBlocks(const Operands& io, uint64_t count)
      : seeds_(static_cast<const uint64_t*>(io.inputs[io.inputs.size() - 2])) {
    uint64_t& used = *static_cast<uint64_t*>(io.inputs.back());
    first_ = used;
    used += count;
  }

  Block operator[](int64_t index) const { return philox(seeds_[0], seeds_[1], first_ + index); }

 private:
  const uint64_t* seeds_;
  uint64_t first_;
};

// Random bits fill the fraction of a number in [1, 2).
float unit_float(uint32_t bits) { return std::bit_cast<float>(0x3f800000 | (bits & 0x7fffff)) - 1; }
double unit_double(uint32_t high, uint32_t low) {
  return std::bit_cast<double>(uint64_t{0x3ff00000 | (high & 0xfffff)} << 32 | low) - 1;
}

/// The Box-Muller transform, which makes two normal numbers of two uniform ones.
void make_normal(std::span<double, 2> pair) {
  constexpr double kLeastUniform = 1e-7;
  const double radius = std::sqrt(-2 * std::log(std::max(pair[0], kLeastUniform)));
  const double angle = static_cast<float>(2 * std::numbers::pi * pair[1]);
  pair[0] = radius * std::sin(angle);
  pair[1] = radius * std::cos(angle);
}

Routine bind_random(const Node& node) {
  return {[count = node.output().shape.elements(), type = node.output().type,
           is_normal = node.op.kind == ir::OpKind::kRandomStandardNormal](const Operands& io) {
    const RandomBlocks blocks(io, ceil_div(count, 4));
    for (int64_t first = 0; first < count; first += 4) {
      const Block bits = blocks[first / 4];
      std::array<double, 4> values{};
      std::transform(bits.begin(), bits.end(), values.begin(), unit_float);
      if (is_normal) {
        make_normal(std::span(values).first<2>());
        make_normal(std::span(values).last<2>());
      }
      const auto kept = static_cast<size_t>(std::min<int64_t>(4, count - first));
      store(type, std::span<const double>(values.data(), kept), io.outputs[0], first);
    }
  }};
}

/// Turns logits into the running sum of their exponentials. One that is not finite adds nothing.
void accumulate_odds(std::span<double> row) {
  double largest = -HUGE_VAL;
  for (const double logit : row) {
    if (std::isfinite(logit)) largest = std::max(largest, logit);
  }
  double total = 0;
  for (double& value : row) value = total += std::isfinite(value) ? std::exp(value - largest) : 0;
}

Routine bind_multinomial(const Node& node) {
  // TensorFlow sets aside this many blocks for each sample, and uses half of one.
  constexpr int64_t kBlocksPerSample = 512;
  const int64_t rows = node.output().shape[0];
  const int64_t samples = node.output().shape[1];
  Scratch scratch;
  const Slot<double> slot = scratch.take(node.shape()[1]);
  const auto run = [=, from = node.input().type, to = node.output().type](const Operands& io) {
    const RandomBlocks blocks(io, rows * round_up(samples, 4) * kBlocksPerSample);
    const std::span<double> sums = slot.in(io);
    for (int64_t row = 0; row < rows; ++row) {
      load(from, io.inputs[0], row * std::ssize(sums), sums);
      accumulate_odds(sums);
      for (int64_t i = row * samples; i < (row + 1) * samples; ++i) {
        const Block bits = blocks[i / 2];
        const double drawn = unit_double(bits[i % 2 * 2], bits[i % 2 * 2 + 1]) * sums.back();
        store_integer(to, std::upper_bound(sums.begin(), sums.end(), drawn) - sums.begin(),
                      io.outputs[0], i);
      }
    }
  };
  return {run, scratch.bytes()};
}

}  // namespace

std::span<const Kernel> random_kernels() {
  using enum ir::OpKind;
  static constexpr Kernel kKernels[] = {
      {kMultinomial, kFloats, bind_multinomial},
      {kRandomStandardNormal, kIntegers, bind_random, 0, kFloats},
      {kRandomUniform, kIntegers, bind_random, 0, kFloat32s | plain(DataType::kFloat64)},
  };
  return kKernels;
}

}  // namespace triga::reference
