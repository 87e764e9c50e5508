#include "backend/cpu/simd/tile.h"

// The product with sparse weights. Lanes are pixels.
//
//   weights   [chunk of input channels][group of columns][step][column], as SparseTerms
//   loops     block of pixels > chunk, which is transposed > slab of columns > group > step
namespace triga::cpu::simd::TRIGA_SIMD {
namespace {

constexpr int kMostVectors = kTilePixels * kTileVectors >= 16 ? kSparseVectors : 3;
constexpr int kPrefetchBytes = 1024;
/// From one transposed channel to the next.
constexpr ptrdiff_t kChannelBytes = kSparseVectors * kVectorBytes;

TRIGA_INLINE void transpose(F32 (&x)[kLanes][1]) {
  TRIGA_UNROLL
  for (int round = 1; round < kLanes; round *= 2) {
    F32 next[kLanes];
    each<kLanes / 2, 1>([&](int i, int) TRIGA_LAMBDA {
      next[i] = alternate_lanes<0>(x[2 * i][0], x[2 * i + 1][0]);
      next[i + kLanes / 2] = alternate_lanes<1>(x[2 * i][0], x[2 * i + 1][0]);
    });
    each<kLanes, 1>([&](int i, int) TRIGA_LAMBDA { x[i][0] = next[i]; });
  }
}

/// The pixels that are in the lanes. Spare lanes repeat the last one.
struct Block {
  struct Pixel {
    const GemmRun* run;
    int index;
  };

  int count = 0;
  Pixel pixels[kMostVectors * kLanes];
  const std::byte* inputs[kMostVectors * kLanes];
};

void gather(const Block& block, Span channels, std::byte* lines) {
  for (int first = 0; first < block.count; first += kLanes) {
    for (int channel = channels.begin; channel < channels.end; channel += kLanes) {
      const int count = smaller(kLanes, channels.end - channel);
      F32 x[kLanes][1];
      each<kLanes, 1>([&](int i, int) TRIGA_LAMBDA {
        x[i][0] = load_first(block.inputs[first + i] + channel * sizeof(float), count);
      });
      transpose(x);
      std::byte* to = lines + (channel - channels.begin) * kChannelBytes + first * sizeof(float);
      each<kLanes, 1>([&](int i, int) TRIGA_LAMBDA { store(to + i * kChannelBytes, x[i][0]); });
    }
  }
}

/// Adds one chunk to `totals`, or with `bias` starts them.
template <int V>
void multiply(const SparseGroup* group, const SparseGroup* end, const float* bias,
              const std::byte* lines, std::byte* totals) {
  for (; group != end; ++group) {
    F32 sums[kSparseGroup][V];
    const auto place = [&](int c, int v) TRIGA_LAMBDA {
      return totals + group->columns[c] * kChannelBytes + v * kVectorBytes;
    };
    if (bias != nullptr) {
      each<kSparseGroup, V>([&](int c, int v)
                                TRIGA_LAMBDA { sums[c][v] = splat(bias[group->columns[c]]); });
    } else {
      each<kSparseGroup, V>([&](int c, int v) TRIGA_LAMBDA { sums[c][v] = load(place(c, v)); });
    }
    const SparseTerm* const last = group->terms + group->steps * kSparseGroup;
    for (const SparseTerm* term = group->terms; term != last; term += kSparseGroup) {
      __builtin_prefetch(
          reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(term) + kPrefetchBytes));
      each<kSparseGroup, 1>([&](int c, int) TRIGA_LAMBDA {
        const std::byte* line = lines + term[c].offset;
        // An indexed operand would cost Intel's cores a second slot.
        asm("" : "+r"(line));
        const F32 weight = splat(term[c].weight);
        F32 x[V];
        each<1, V>([&](int, int v) TRIGA_LAMBDA { x[v] = in_turn(load(line + v * kVectorBytes)); });
        each<1, V>([&](int, int v)
                       TRIGA_LAMBDA { sums[c][v] = in_turn(fma(x[v], weight, sums[c][v])); });
      });
    }
    each<kSparseGroup, V>([&](int c, int v) TRIGA_LAMBDA { store(place(c, v), sums[c][v]); });
  }
}

void scatter(const SparseGemm& job, const Block& block, Span columns, const std::byte* totals) {
  for (int first = 0; first < block.count; first += kLanes) {
    const Block::Pixel* pixels = block.pixels + first;
    const int held = smaller(kLanes, block.count - first);
    for (int column = columns.begin; column < columns.end; column += kLanes) {
      const int count = smaller(kLanes, columns.end - column);
      const std::byte* from = totals + column * kChannelBytes + first * sizeof(float);
      F32 x[kLanes][1];
      each<kLanes, 1>([&](int i, int) TRIGA_LAMBDA { x[i][0] = load(from + i * kChannelBytes); });
      transpose(x);
      if (held == kLanes && pixels[0].run == pixels[kLanes - 1].run) {
        finish(x, job.epilogue, pixels[0].run->to, pixels[0].index, column, count);
        continue;
      }
      F32 spilled[kLanes];
      each<kLanes, 1>([&](int i, int) TRIGA_LAMBDA { spilled[i] = x[i][0]; });
      for (int i = 0; i < held; ++i) {
        F32 one[1][1] = {{spilled[i]}};
        finish(one, job.epilogue, pixels[i].run->to, pixels[i].index, column, count);
      }
    }
  }
}

void run_block(const SparseGemm& job, const Block& block) {
  std::byte* const totals = job.work + kSparseChunk * kChannelBytes;
  const SparseGroup* groups = job.groups;
  for (int first = 0; first < job.depth; first += kSparseChunk, groups += job.chunk_groups) {
    gather(block, {first, smaller(first + kSparseChunk, job.depth)}, job.work);
    const float* bias = first == 0 ? static_cast<const float*>(job.epilogue.bias) : nullptr;
    for (int column = job.columns.begin; column < job.columns.end; column += kSparseSlab) {
      const Span slab{column, smaller(column + kSparseSlab, job.columns.end)};
      with_constant<kMostVectors>((block.count + kLanes - 1) / kLanes, [&](auto v) TRIGA_LAMBDA {
        multiply<v>(groups + slab.begin / kSparseGroup,
                    groups + (slab.end + kSparseGroup - 1) / kSparseGroup, bias, job.work, totals);
      });
      if (first + kSparseChunk >= job.depth) scatter(job, block, slab, totals);
    }
  }
}

}  // namespace

void gemm_sparse(const SparseGemm& job) {
  int left = 0;
  for (int i = 0; i < job.run_count; ++i) left += job.runs[i].pixels;
  Block block;
  for (Block::Pixel next{job.runs, 0}; left > 0; left -= block.count) {
    // Blocks of nearly equal sizes, since a narrow one loads a weight for each vector.
    const int vectors = (left + kLanes - 1) / kLanes;
    const int blocks = (vectors + kMostVectors - 1) / kMostVectors;
    const int lanes = (vectors + blocks - 1) / blocks * kLanes;
    block.count = smaller(left, lanes);
    for (int i = 0; i < block.count; ++i) {
      block.pixels[i] = next;
      block.inputs[i] = next.run->segments[0] + next.index * job.pitch;
      if (++next.index == next.run->pixels) next = {next.run + 1, 0};
    }
    for (int i = block.count; i < lanes; ++i) block.inputs[i] = block.inputs[i - 1];
    run_block(job, block);
  }
}

}  // namespace triga::cpu::simd::TRIGA_SIMD
