#include "backend/cpu/simd/attention.h"

// Attention for many queries. Vectors run across the queries, kPanel of them at a time:
//
//     packed queries [depth][kPanel]    scores [key][kPanel]    sums [width][kPanel]
//
// So keys and values are only ever factors, which are read where they lie with no packing, and the
// softmax needs no step across lanes. The loops, outermost first:
//
//     each block of keys            its keys and values stay in cache for all panels
//       each panel of queries       skipped if the masks hide the block from it
//         scores = keys x queries, then the cap and the masks
//         scores = e^(scores - the largest so far)
//         sums   = sums * e^(the former largest - the new) + values x scores
namespace triga::cpu::simd::TRIGA_SIMD {
namespace {

/// The rows of kPanel floats that rounded columns take: their pairs, and their scales.
int narrowed_rows(const Attention& job, int length) {
  return job.narrowed.kernel != nullptr ? (length + 1) / 2 + 1 : 0;
}

/// Some queries, and what is kept for them from block to block.
struct Panel {
  Panel(const Attention& job, int index)
      : queries(job.queries + index * kPanel),
        count(smaller(kPanel, job.count - index * kPanel)),
        granule(job.narrowed.kernel != nullptr && job.narrowed.kernel->encoding == Encoding::kF16
                    ? 2 * kLanes
                    : kLanes),
        packed(job.scratch +
               (kKeyBlock + narrowed_rows(job, kKeyBlock) +
                index * (job.keys.size + job.values.size + 2 + narrowed_rows(job, job.keys.size))) *
                   kPanel),
        sums(packed + job.keys.size * kPanel),
        largest(sums + job.values.size * kPanel),
        total(largest + kPanel),
        narrowed(total + kPanel) {}

  /// The lanes past the last query repeat it.
  const Attention::Query& operator[](int lane) const { return queries[smaller(lane, count - 1)]; }
  int lanes() const { return (count + granule - 1) & -granule; }

  const Attention::Query* queries;
  int count;
  int granule;
  float* packed;
  float* sums;
  float* largest;
  float* total;
  float* narrowed;
};

/// The products in a narrow arithmetic are those of a NarrowKernel, with a panel as its weights.
/// This one has its scales in its first row.
struct NarrowPanel {
  void make(const float* from) const {
    kernel.narrow_columns({from, kLanes, kPanel, weights(), data, vectors, length});
  }

  /// Each of the run's rows times the panel, into a row of kPanel floats.
  void multiply(const GemmRun& run, ptrdiff_t pitch) const {
    static constexpr float kZeros[kPanel] = {};
    const int steps = (length + 1) / 2;
    constexpr ptrdiff_t kRowBytes = kPanel * sizeof(float);
    kernel.product.run({.weights = weights(),
                        .vector_stride = steps * ptrdiff_t{kVectorBytes},
                        .steps = steps,
                        .pitch = pitch,
                        .columns = {0, vectors * kLanes},
                        .epilogue = {.bias = kZeros,
                                     .scale = data,
                                     .residual_channels = kPanel,
                                     .pitch = kRowBytes,
                                     .residual_pitch = kRowBytes},
                        .offsets = kZeros,
                        .runs = &run,
                        .run_count = 1,
                        .next_weights = weights()});
  }

  std::byte* weights() const { return reinterpret_cast<std::byte*>(data + kPanel); }

  const NarrowKernel& kernel;
  float* data;
  int vectors;
  int length;
};

/// Calls `body(quad, i, lane)` with element i of the rows of four lanes, for `count` elements.
template <typename RowOf, typename Body>
TRIGA_INLINE void across_lanes(const Panel& panel, const RowOf& row_of, ptrdiff_t stride, int count,
                               const Body& body) {
  for (int lane = 0; lane < panel.lanes(); lane += 4) {
    const float* rows[4];
    each<4, 1>([&](int r, int) TRIGA_LAMBDA { rows[r] = row_of(panel[lane + r]); });
    int i = 0;
    for (; stride == 1 && i + 4 <= count; i += 4) {
      Quad x[4];
      each<4, 1>([&](int r, int) TRIGA_LAMBDA { x[r] = load<Quad>(rows[r] + i); });
      transpose_quads(x);
      each<4, 1>([&](int r, int) TRIGA_LAMBDA { body(x[r], i + r, lane); });
    }
    for (; i < count; ++i) {
      const ptrdiff_t at = i * stride;
      body(Quad{rows[0][at], rows[1][at], rows[2][at], rows[3][at]}, i, lane);
    }
  }
}

void begin_panel(const Attention& job, const Panel& panel) {
  across_lanes(
      panel, [](const Attention::Query& query) { return query.data; }, job.query_stride,
      job.keys.size,
      [to = panel.packed, scale = job.scale](Quad x, int i, int lane)
          TRIGA_LAMBDA { store(to + i * kPanel + lane, x * scale); });
  if (const NarrowKernel* const kernel = job.narrowed.kernel)
    NarrowPanel{*kernel, panel.narrowed, panel.lanes() / kLanes, job.keys.size}.make(panel.packed);
  __builtin_memset(panel.sums, 0, sizeof(float) * job.values.size * kPanel);
  for (int lane = 0; lane < kPanel; lane += kLanes) {
    store(panel.largest + lane, splat(kLowestScore));
    store(panel.total + lane, F32{});
  }
}

/// `scores` starts at the first of `keys`.
void mask_panel(const Attention& job, int index, const Panel& panel, Span keys, float* scores) {
  const Attention::Mask mask = job.masks[index];
  if (mask.kind == Attention::Mask::kFloat) {
    const auto row_of = [&](const Attention::Query& query) {
      return reinterpret_cast<const float*>(query.masks[index]) + keys.begin * mask.key_stride;
    };
    return across_lanes(panel, row_of, mask.key_stride, keys.end - keys.begin,
                        [=](Quad x, int key, int lane) TRIGA_LAMBDA {
                          float* at = scores + key * kPanel + lane;
                          store(at, load<Quad>(at) + x * mask.number);
                        });
  }
  // A word of bits for each query turns the mask, whose rows run along the keys, across the lanes.
  constexpr int kKeysPerWord = 32;
  const int last = mask.kind == Attention::Mask::kCompared ? index + 1 : index;
  for (int first = keys.begin; first < keys.end; first += kKeysPerWord) {
    const Span part{first, smaller(first + kKeysPerWord, keys.end)};
    uint32_t words[kPanel];
    for (int lane = 0; lane < panel.lanes(); ++lane) {
      const bool is_repeat = lane > 0 && panel[lane].masks[index] == panel[lane - 1].masks[index] &&
                             panel[lane].masks[last] == panel[lane - 1].masks[last];
      words[lane] = is_repeat ? words[lane - 1] : filled_keys(job, index, panel[lane], part);
    }
    for (int lane = 0; lane < panel.lanes(); lane += kLanes) {
      U32 bits = load<U32>(words + lane);
      for (int key = part.begin; key < part.end; ++key, bits >>= 1) {
        float* at = scores + (key - keys.begin) * kPanel + lane;
        store(at, (bits & 1) != 0 ? splat(mask.number) : load(at));
      }
    }
  }
}

/// Turns `count` rows of scores into weights. Gives the factor on those of earlier blocks.
template <int V>
TRIGA_INLINE void weigh_panel(const Panel& panel, float* scores, int count, F32 (&kept)[V]) {
  F32 largest[V];
  F32 total[V];
  each<1, V>([&](int, int v) TRIGA_LAMBDA {
    largest[v] = load(panel.largest + v * kLanes);
    total[v] = F32{};
  });
  for (int key = 0; key < count; key += 2) {
    const float* first = scores + key * kPanel;
    const float* second = key + 1 < count ? first + kPanel : first;
    each<1, V>([&](int, int v) TRIGA_LAMBDA {
      largest[v] = max(largest[v], max(load(first + v * kLanes), load(second + v * kLanes)));
    });
  }
  for (float* row = scores; row < scores + count * kPanel; row += kPanel) {
    F32 weights[V];
    each<1, V>([&](int, int v)
                   TRIGA_LAMBDA { weights[v] = weight_of(load(row + v * kLanes), largest[v]); });
    each<1, V>([&](int, int v) TRIGA_LAMBDA {
      store(row + v * kLanes, weights[v]);
      total[v] += weights[v];
    });
  }
  each<1, V>([&](int, int v) TRIGA_LAMBDA {
    kept[v] = weight_of(load(panel.largest + v * kLanes), largest[v]);
    store(panel.largest + v * kLanes, largest[v]);
    store(panel.total + v * kLanes, fma(load(panel.total + v * kLanes), kept[v], total[v]));
  });
}

/// scores = keys x queries, for the `visible` keys.
void score_keys(const Attention& job, const Panel& panel, Span visible, float* scores) {
  const int vectors = panel.lanes() / kLanes;
  const int count = visible.end - visible.begin;
  const Attention::Matrix& keys = job.keys;
  const NarrowedKeys& narrowed = job.narrowed;
  if (narrowed.kernel == nullptr) {
    return panel_product(
        vectors,
        {keys.data + visible.begin * keys.key_stride, keys.key_stride, keys.element_stride}, count,
        panel.packed, keys.size, nullptr, scores);
  }
  std::byte* const block = narrowed.data + visible.begin / kKeyBlock * narrowed.block_stride;
  const int first = visible.begin % kKeyBlock;
  const std::byte* rows = block + first * narrowed.key_pitch;
  auto* const terms = reinterpret_cast<RowTerms*>(block + narrowed.terms_offset);
  NarrowPanel{*narrowed.kernel, panel.narrowed, vectors, keys.size}.multiply(
      {&rows, {reinterpret_cast<std::byte*>(scores)}, terms + first, count}, narrowed.key_pitch);
}

/// sums = sums * kept + values x weights. Before an odd first key's weights there is a spare row.
void add_values(const Attention& job, const Panel& panel, Span visible, float* weights,
                const F32* kept) {
  const int vectors = panel.lanes() / kLanes;
  const Attention::Matrix& values = job.values;
  const NarrowedKeys& narrowed = job.narrowed;
  if (narrowed.kernel == nullptr) {
    return panel_product(
        vectors,
        {values.data + visible.begin * values.key_stride, values.element_stride, values.key_stride},
        values.size, weights, visible.end - visible.begin, kept, panel.sums);
  }
  if (visible.begin % 2 == 1) {
    --visible.begin;
    weights -= kPanel;
    __builtin_memset(weights, 0, sizeof(float) * kPanel);
  }
  const NarrowPanel rounded{*narrowed.kernel, job.scratch + kKeyBlock * kPanel, vectors,
                            visible.end - visible.begin};
  rounded.make(weights);
  for (int v = 0; v < vectors; ++v) {
    const F32 factor = kept[v];
    // Only a new largest score changes the sums.
    if (reduce_lanes(factor, [](F32 a, F32 b) TRIGA_LAMBDA { return min(a, b); }) == 1) continue;
    float* sums = panel.sums + v * kLanes;
    for (int i = 0; i < values.size; ++i, sums += kPanel) store(sums, load(sums) * factor);
  }
  std::byte* const block = narrowed.data + visible.begin / kKeyBlock * narrowed.block_stride;
  const std::byte* rows =
      block + narrowed.values_offset + visible.begin % kKeyBlock * sizeof(int16_t);
  auto* const terms = reinterpret_cast<RowTerms*>(block + narrowed.terms_offset) + kKeyBlock;
  auto* const sums = reinterpret_cast<std::byte*>(panel.sums);
  rounded.multiply({&rows, {sums, sums}, terms, values.size}, kNarrowedValuePitch);
}

template <int V>
void attend_block(const Attention& job, const Panel& panel, const MaskSpans& spans) {
  const int first = spans.visible.begin;
  const int count = spans.visible.end - first;
  float* const scores = job.scratch + first % 2 * kPanel;
  score_keys(job, panel, spans.visible, scores);
  for (int key = 0; job.cap != 0 && key < count; ++key) {
    each<1, V>([&](int, int v) TRIGA_LAMBDA {
      float* at = scores + key * kPanel + v * kLanes;
      store(at, tanh(load(at)) * job.cap);
    });
  }
  for (int mask = 0; mask < job.mask_count; ++mask) {
    const Span span = spans.affected[mask];
    if (span.begin >= span.end) continue;
    mask_panel(job, mask, panel, span, scores + (span.begin - first) * kPanel);
  }
  F32 kept[V];
  weigh_panel(panel, scores, count, kept);
  add_values(job, panel, spans.visible, scores, kept);
}

bool end_panel(const Attention& job, const Panel& panel) {
  for (int lane = 0; lane < panel.lanes(); lane += kLanes) {
    store(panel.total + lane, inverse_total(job, load(panel.total + lane)));
  }
  const int width = job.values.size;
  const ptrdiff_t stride = job.output_stride;
  bool saw_keys = true;
  for (int lane = 0; lane < panel.count; lane += 4) {
    const int count = smaller(4, panel.count - lane);
    const Quad factor = load<Quad>(panel.total + lane);
    const float* sums = panel.sums + lane;
    float* outputs[4];
    each<4, 1>([&](int r, int) TRIGA_LAMBDA { outputs[r] = panel[lane + r].output; });
    int i = 0;
    for (; stride == 1 && count == 4 && i + 4 <= width; i += 4) {
      Quad x[4];
      each<4, 1>([&](int r, int)
                     TRIGA_LAMBDA { x[r] = load<Quad>(sums + (i + r) * kPanel) * factor; });
      transpose_quads(x);
      each<4, 1>([&](int r, int) TRIGA_LAMBDA { store(outputs[r] + i, x[r]); });
    }
    for (int r = 0; r < count; ++r) {
      for (int j = i; j < width; ++j) outputs[r][j * stride] = sums[j * kPanel + r] * factor[r];
      saw_keys &= !(panel.largest[lane + r] < kHidingMask / 2);
    }
  }
  return saw_keys;
}

}  // namespace

bool attend_many(const Attention& job) {
  const int panels = (job.count + kPanel - 1) / kPanel;
  for (int index = 0; index < panels; ++index) begin_panel(job, Panel(job, index));
  for (int first = job.span.begin; first < job.span.end; first += kKeyBlock) {
    if (first > job.span.begin && job.checkpoint != nullptr) job.checkpoint(job.context);
    const Span block{first, smaller(first + kKeyBlock, job.span.end)};
    for (int index = 0; index < panels; ++index) {
      const Panel panel(job, index);
      const MaskSpans spans = scan_masks(job, panel.queries, panel.count, block);
      if (spans.visible.begin >= spans.visible.end) continue;
      with_constant<kAttentionVectors>(panel.lanes() / kLanes,
                                       [&](auto v) { attend_block<v>(job, panel, spans); });
    }
  }
  bool saw_keys = true;
  for (int index = 0; index < panels; ++index) saw_keys &= end_panel(job, Panel(job, index));
  return saw_keys;
}

const AttentionKernels kAttention = {kPanel, attend_many, attend_few, merge_attention};

}  // namespace triga::cpu::simd::TRIGA_SIMD
