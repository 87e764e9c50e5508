#include <fmt/core.h>

#include <cmath>
#include <numeric>

#include "backend/cpu/stages/product.h"
#include "base/math.h"

namespace triga::cpu {
namespace {

using simd::kSparseChunk;
using simd::kSparseGroup;
using simd::kSparseSlab;

/// The weights as simd::SparseGemm takes them. Groups point into `terms`, which a move keeps valid.
struct SparseWeights {
  std::vector<simd::SparseGroup> groups;
  std::vector<simd::SparseTerm> terms;
};

/// Appends the groups of one slab of `values`, [column][depth], within one chunk. Sorting the
/// columns by their counts of weights leaves little to fill with zeros.
void pack_slab(std::span<const float> values, int depth, Span slab, Span chunk, int line_bytes,
               SparseWeights& packed) {
  simd::SparseTerm terms[kSparseSlab][kSparseChunk];
  int counts[kSparseSlab] = {};
  for (int i = 0; i < slab.end - slab.begin; ++i) {
    const float* weights = &values[size_t{1} * (slab.begin + i) * depth + chunk.begin];
    for (int channel = 0; channel < chunk.end - chunk.begin; ++channel) {
      terms[i][counts[i]] = {channel * line_bytes, weights[channel]};
      counts[i] += weights[channel] != 0;
    }
  }
  int order[kSparseSlab];
  const int columns = round_up(slab.end - slab.begin, kSparseGroup);
  std::iota(order, order + columns, 0);
  std::sort(order, order + columns, [&](int a, int b) { return counts[a] > counts[b]; });
  for (const int* members = order; members != order + columns; members += kSparseGroup) {
    simd::SparseGroup& group = packed.groups.emplace_back();
    group.steps = counts[members[0]];
    for (int c = 0; c < kSparseGroup; ++c) group.columns[c] = slab.begin + members[c];
    size_t at = packed.terms.size();
    packed.terms.resize(at + size_t{1} * group.steps * kSparseGroup);
    for (int c = 0; c < kSparseGroup; ++c, ++at) {
      for (int step = 0; step < counts[members[c]]; ++step)
        packed.terms[at + size_t{1} * step * kSparseGroup] = terms[members[c]][step];
    }
  }
}

/// A pointwise convolution whose weights are mostly zeros.
class SparseStage : public FilterStage {
 public:
  SparseStage(const Filter& filter, int depth) : FilterStage(filter), depth_(depth) {}

  /// With the percentage of weights that count, on which its time depends.
  std::string name() const override { return fmt::format("sparse{:.0f}", 100 * density()); }
  Mixing mixing() const override { return Mixing::kProduct; }
  int channel_granule(const Chain& /*chain*/) const override { return kSparseSlab; }

  Cost cost(const Chain& chain) const override {
    // For a vector of pixels, as fitted on x86: one weight; transposing an input or an
    // output channel; reloading and storing an output's sums for each chunk.
    constexpr double kCyclesPerTerm = 0.8;
    constexpr double kCyclesToTranspose = 4;
    constexpr double kCyclesPerChunk = 2;
    // The zeros that give the columns of a group equal lengths.
    constexpr double kUsualPadding = 1.05;
    // Each block of pixels passes over all the weights, and the last may be nearly empty.
    constexpr int kLeastBlocks = 3;
    const Grid& grid = chain[output].grid;
    const double terms = kUsualPadding * density() * depth_ * grid.channels;
    // Every product has a load of its own, during which an in-order core does nothing else.
    constexpr double kInOrderFactor = 2.5;
    const double per_vector =
        (chain.machine.core.is_in_order ? kInOrderFactor : 1) *
        (kCyclesPerTerm * terms + kCyclesToTranspose * (depth_ + grid.channels) +
         kCyclesPerChunk * chunks() * grid.channels);
    return {grid.batch * chain.machine.vectors(grid.height * grid.width) * per_vector +
                epilogue_cycles(chain),
            terms * sizeof(simd::SparseTerm),
            kLeastBlocks * simd::kSparseVectors * chain.machine.kernels.lanes};
  }

  size_t scratch_bytes(const Chain& chain, int rows) const override {
    return work_bytes(chain.machine.kernels) + rows * (sizeof(simd::GemmRun) + sizeof(std::byte*));
  }

  void prepare(const Chain& chain, backend::WeightCache& weights) override {
    const int line = line_bytes(chain.machine.kernels);
    packed_ = weights.get<SparseWeights>({filter().weights->constant},
                                         fmt::format("cpu sparse {} {}", line, depth_),
                                         [&] { return pack(line); });
    prepare_epilogue(chain, weights, false);
  }

  void run(const Frame& frame, Span rows, Span channels) const override {
    const Plane& from = frame[input];
    const int width = from.value->grid.width;
    auto* const runs = reinterpret_cast<simd::GemmRun*>(frame.scratch + work_bytes(frame.kernels));
    auto* const starts = reinterpret_cast<const std::byte**>(runs + (rows.end - rows.begin));
    int run = 0;
    for (int y = rows.begin, count = 0; y < rows.end; y += count, ++run) {
      count = from.run_of_rows(y, y + run_of_rows(frame, y, rows.end), width);
      starts[run] = from.row(y);
      runs[run] = {starts + run, destination(frame, y), nullptr, count * width};
    }
    frame.kernels.gemm_sparse({.groups = packed_->groups.data(),
                               .chunk_groups = ceil_div(filter().channels, kSparseGroup),
                               .depth = depth_,
                               .columns = channels,
                               .epilogue = epilogue(),
                               .runs = runs,
                               .run_count = run,
                               .pitch = from.value->pitch,
                               .work = frame.scratch});
    apply_after(frame, rows, channels);
  }

 private:
  static int line_bytes(const simd::Kernels& kernels) {
    return simd::kSparseVectors * kernels.lanes * static_cast<int>(sizeof(float));
  }
  size_t work_bytes(const simd::Kernels& kernels) const {
    return size_t{1} * line_bytes(kernels) *
           (kSparseChunk + round_up(filter().channels, kernels.lanes));
  }
  float density() const { return filter().weights->constant.density(); }
  int chunks() const { return ceil_div(depth_, kSparseChunk); }

  SparseWeights pack(int line) const {
    constexpr double kAmplePadding = 1.15;
    const Bytes values = filter().weights->constant.pin();
    const int columns = filter().channels;
    SparseWeights packed;
    packed.terms.reserve(static_cast<size_t>(kAmplePadding * density() * depth_ * columns));
    for (int first = 0; first < depth_; first += kSparseChunk) {
      for (int column = 0; column < columns; column += kSparseSlab) {
        pack_slab(values.as<float>(), depth_, {column, std::min(column + kSparseSlab, columns)},
                  {first, std::min(first + kSparseChunk, depth_)}, line, packed);
      }
    }
    const simd::SparseTerm* terms = packed.terms.data();
    for (simd::SparseGroup& group : packed.groups) {
      group.terms = terms;
      terms += ptrdiff_t{group.steps} * kSparseGroup;
    }
    return packed;
  }

  int depth_;
  std::shared_ptr<const SparseWeights> packed_;
};

}  // namespace

bool is_sparse_layer(const ir::Graph& graph, const ir::Op& op) {
  // Above this, or with fewer pixels to fill the lanes, the transposes and loads cost more than
  // they save.
  constexpr float kMostDensity = 0.45F;
  constexpr int kLeastPixels = 24;
  if (op.kind != ir::OpKind::kConv2D) return false;
  const ir::Tensor& weights = graph.input(op, 1);
  if (!weights.is_constant() || weights.constant.density() > kMostDensity) return false;
  const ir::Window window = ir::window_of(graph, op);
  return weights.type == DataType::kFloat32 && window.groups == 1 &&
         window.y.size * window.x.size == 1 && window.y.stride == 1 && window.x.stride == 1 &&
         int64_t{window.y.output} * window.x.output >= kLeastPixels;
}

std::unique_ptr<Stage> make_sparse_product(Builder& builder, const Filter& filter, ValueId input) {
  auto stage = std::make_unique<SparseStage>(filter, builder.chain[input].grid.channels);
  stage->input = builder.require(input, {});
  return stage;
}

}  // namespace triga::cpu
