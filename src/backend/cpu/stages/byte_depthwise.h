#pragma once

#include <memory>

#include "backend/cpu/stages/filter.h"

namespace triga::cpu {

/// A quantized depthwise convolution on simd::ByteDepthwise. It keeps its input as bytes, where the
/// float form has four times as much to pass through the cache.
class ByteDepthwiseStage : public FilterStage {
 public:
  /// Null if the machine, the types or the scales rule it out.
  static std::unique_ptr<ByteDepthwiseStage> make(const Builder& builder, const ir::Op& op,
                                                  const Filter& filter, const ir::Window& window);

  ByteDepthwiseStage(const Filter& filter, const ir::Window& window, const Machine& machine);

  /// Adds the stage, reading `value`.
  static bool add(std::unique_ptr<ByteDepthwiseStage> stage, Builder& builder, const ir::Op& op,
                  ValueId value);

  double cycles() const;

  std::string name() const override { return "depthwise8"; }
  Mixing mixing() const override { return Mixing::kNone; }
  int channel_granule(const Chain& chain) const override;
  Cost cost(const Chain& chain) const override;
  size_t scratch_bytes(const Chain& chain, int rows) const override;
  void prepare(const Chain& chain, backend::WeightCache& weights) override;
  void run(const Frame& frame, Span span, Span channels) const override;

 private:
  /// The groups of four taps under `rows` output rows. Taps count along the input's rows.
  int groups(int rows) const;
  int blocks() const;
  /// The channel that the kernel has at a place in its order of a period's bytes.
  int channel_at(int place) const;
  AlignedBuffer pack() const;

  ir::Window window_;
  int block_bytes_;
  /// 2 where neighbouring output rows share input rows.
  int rows_at_once_;
  int parts_;
  /// A pixel's channels, or those of as many pixels as fill whole blocks.
  int period_;
  std::shared_ptr<const AlignedBuffer> weights_;
  std::vector<int32_t> bias_;
  std::vector<float> scales_;
};

}  // namespace triga::cpu
