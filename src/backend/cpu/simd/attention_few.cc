#include "backend/cpu/simd/attention.h"

// Attention for the few queries of decoding, where the time goes to reading the keys and values
// once. Vectors run along whichever axis of those is dense, so each of the two products is either
// dot products of rows or a weighted sum of rows. A call takes one part of the keys, and leaves its
// largest score, its total weight and its sums for `merge_attention`.
namespace triga::cpu::simd::TRIGA_SIMD {
namespace {

/// Queries by dot products or vectors: 12 sums, which leaves registers for the operands on AVX2.
constexpr int kQueriesAtOnce = 3;
constexpr int kRowsAtOnce = 4;
/// How far the prefetches run ahead of the dot products.
constexpr int kRowsAhead = 8;
constexpr int kLineFloats = 16;

/// Dense rows at even distances.
struct DenseRows {
  const float* data;
  ptrdiff_t pitch;
  int count;
  int length;

  TRIGA_INLINE void prefetch(int row) const {
    if (row >= count) return;
    for (int at = 0; at < length; at += kLineFloats) __builtin_prefetch(data + row * pitch + at);
  }
};

bool has_rows_of_keys(const Attention::Matrix& matrix) { return matrix.element_stride == 1; }

DenseRows rows_of(const Attention::Matrix& matrix, Span keys) {
  const float* data = matrix.data + keys.begin * matrix.key_stride;
  const int count = keys.end - keys.begin;
  return has_rows_of_keys(matrix) ? DenseRows{data, matrix.key_stride, count, matrix.size}
                                  : DenseRows{data, matrix.element_stride, matrix.size, count};
}

/// A row for each query.
struct QueryRows {
  float* data[kFewQueries];
};

template <typename Vector>
TRIGA_INLINE Quad reduce_to_quad(Vector x) {
  if constexpr (sizeof x == 16 * sizeof(float)) {
    return reduce_to_quad(__builtin_shufflevector(x, x, 0, 1, 2, 3, 4, 5, 6, 7) +
                          __builtin_shufflevector(x, x, 8, 9, 10, 11, 12, 13, 14, 15));
  } else if constexpr (sizeof x == 8 * sizeof(float)) {
    return __builtin_shufflevector(x, x, 0, 1, 2, 3) + __builtin_shufflevector(x, x, 4, 5, 6, 7);
  } else {
    return x;
  }
}

/// to[m][i] = from[m] . rows[i]. Meanwhile fetches `later`, so that memory is never idle.
template <int M>
void dot_rows(const float* from, ptrdiff_t pitch, const DenseRows& rows, float* const* to,
              const DenseRows& later) {
  for (int first = 0, fetched = 0; first < rows.count; first += kRowsAtOnce) {
    const float* row[kRowsAtOnce];
    each<1, kRowsAtOnce>([&](int, int i) TRIGA_LAMBDA {
      row[i] = rows.data + smaller(first + i, rows.count - 1) * rows.pitch;
      rows.prefetch(first + i + kRowsAhead);
    });
    while (fetched * rows.count < (first + kRowsAtOnce) * later.count) later.prefetch(fetched++);
    F32 sums[M][kRowsAtOnce];
    each<M, kRowsAtOnce>([&](int m, int i) TRIGA_LAMBDA { sums[m][i] = F32{}; });
    const auto step = [&](int at, int count) TRIGA_LAMBDA {
      F32 left[M];
      each<M, 1>([&](int m, int)
                     TRIGA_LAMBDA { left[m] = load_first(from + m * pitch + at, count); });
      each<1, kRowsAtOnce>([&](int, int i) TRIGA_LAMBDA {
        F32 right = load_first(row[i] + at, count);
        keep_in_register(right);
        each<M, 1>([&](int m, int) TRIGA_LAMBDA { sums[m][i] = fma(left[m], right, sums[m][i]); });
      });
    };
    int at = 0;
    for (; at + kLanes <= rows.length; at += kLanes) step(at, kLanes);
    if (at < rows.length) step(at, rows.length - at);
    each<M, 1>([&](int m, int) TRIGA_LAMBDA {
      Quad x[kRowsAtOnce];
      each<1, kRowsAtOnce>([&](int, int i) TRIGA_LAMBDA { x[i] = reduce_to_quad(sums[m][i]); });
      transpose_quads(x);
      const Quad dots = (x[0] + x[1]) + (x[2] + x[3]);
      if (first + kRowsAtOnce <= rows.count) return store(to[m] + first, dots);
      for (int i = 0; first + i < rows.count; ++i) to[m][first + i] = dots[i];
    });
  }
}

/// to[m] = the sum over i of from[m][i] * rows[i].
template <int M>
void sum_rows(const float* from, ptrdiff_t pitch, const DenseRows& rows, float* const* to) {
  int at = 0;
  const auto tile = [&](auto vectors, int count) TRIGA_LAMBDA {
    constexpr int kVectors = decltype(vectors)();
    F32 sums[M][kVectors];
    each<M, kVectors>([&](int m, int v) TRIGA_LAMBDA { sums[m][v] = F32{}; });
    multiply_add(sums, {from, pitch, 1}, rows.data + at, rows.pitch, rows.count, count);
    each<M, kVectors>([&](int m, int v) TRIGA_LAMBDA {
      store_first(to[m] + at + v * kLanes, sums[m][v], count);
    });
    at += vectors * count;
  };
  // With 16 registers, the sums of three queries leave room for only two vectors.
  constexpr int kWidest = M * 4 + 5 <= kAttentionRows * kAttentionVectors + 4 ? 4 : 2;
  while (at + kWidest * kLanes <= rows.length) tile(Int<kWidest>{}, kLanes);
  while (at < rows.length) tile(Int<1>{}, smaller(kLanes, rows.length - at));
}

/// Multiplies `count` rows that lie `pitch` apart by the matrix or by its transpose.
void multiply_rows(const float* from, ptrdiff_t pitch, int count, const DenseRows& matrix,
                   bool by_transpose, const QueryRows& to, DenseRows later) {
  in_tiles<kQueriesAtOnce>(count, [&](auto m, int first) TRIGA_LAMBDA {
    if (by_transpose) {
      dot_rows<m>(from + first * pitch, pitch, matrix, to.data + first, later);
    } else {
      sum_rows<m>(from + first * pitch, pitch, matrix, to.data + first);
    }
    later.count = 0;
  });
}

/// Turns a query's scores, which start at the first visible key, into weights.
void weigh_row(const Attention& job, const Attention::Query& query, const MaskSpans& spans,
               float* scores) {
  const int first = spans.visible.begin;
  const int count = spans.visible.end - first;
  for (int at = 0; job.cap != 0 && at < count; at += kLanes) {
    store(scores + at, tanh(load_first(scores + at, smaller(kLanes, count - at))) * job.cap);
  }
  for (int mask = 0; mask < job.mask_count; ++mask) {
    for (int key = spans.affected[mask].begin; key < spans.affected[mask].end; ++key) {
      scores[key - first] = masked(scores[key - first], job, mask, query, key);
    }
  }
  for (int at = count; at % kLanes != 0; ++at) scores[at] = -kInfinity;
  F32 largest = splat(kLowestScore);
  for (int at = 0; at < count; at += kLanes) largest = max(largest, load(scores + at));
  largest = splat(reduce_lanes(largest, [](F32 a, F32 b) TRIGA_LAMBDA { return max(a, b); }));
  F32 total{};
  for (int at = 0; at < count; at += kLanes) {
    const F32 weight = weight_of(load(scores + at), largest);
    store(scores + at, weight);
    total += weight;
  }
  query.output[kPartLargest] = largest[0];
  query.output[kPartTotal] = reduce_lanes(total, [](F32 a, F32 b) TRIGA_LAMBDA { return a + b; });
}

}  // namespace

void attend_few(const Attention& job) {
  const MaskSpans spans = scan_masks(job, job.queries, job.count, job.span);
  if (spans.visible.begin >= spans.visible.end) {
    for (int i = 0; i < job.count; ++i) {
      job.queries[i].output[kPartLargest] = kLowestScore;
      job.queries[i].output[kPartTotal] = 0;
    }
    return;
  }
  const DenseRows keys = rows_of(job.keys, spans.visible);
  const DenseRows values = rows_of(job.values, spans.visible);
  for (int row = 0; row < kRowsAhead; ++row) keys.prefetch(row);

  const int depth = job.keys.size;
  float* const scaled = job.scratch + kFewQueries * kFewKeys;
  QueryRows scores;
  QueryRows sums;
  for (int i = 0; i < job.count; ++i) {
    scores.data[i] = job.scratch + i * kFewKeys;
    sums.data[i] = job.queries[i].output + kPartSums;
    const float* query = job.queries[i].data;
    for (int d = 0; d < depth; ++d) scaled[i * depth + d] = query[d * job.query_stride] * job.scale;
  }
  multiply_rows(scaled, depth, job.count, keys, has_rows_of_keys(job.keys), scores, values);
  for (int i = 0; i < job.count; ++i) weigh_row(job, job.queries[i], spans, scores.data[i]);
  multiply_rows(job.scratch, kFewKeys, job.count, values, !has_rows_of_keys(job.values), sums, {});
}

bool merge_attention(const Attention& job, float* parts, int count, float* output) {
  const int width = job.values.size;
  const ptrdiff_t pitch = kPartSums + width;
  float* const end = parts + count * pitch;
  float largest = kLowestScore;
  for (const float* part = parts; part < end; part += pitch) {
    if (part[kPartLargest] > largest) largest = part[kPartLargest];
  }
  float total = 0;
  for (float* part = parts; part < end; part += pitch) {
    part[kPartLargest] = weight_of(splat(part[kPartLargest]), splat(largest))[0];
    total += part[kPartLargest] * part[kPartTotal];
  }
  const F32 factor = inverse_total(job, splat(total));
  for (int at = 0; at < width; at += kLanes) {
    const int lanes = smaller(kLanes, width - at);
    F32 sum{};
    for (const float* part = parts; part < end; part += pitch) {
      // A part that was skipped has no sums.
      if (part[kPartTotal] == 0) continue;
      sum = fma(load_first(part + kPartSums + at, lanes), splat(part[kPartLargest]), sum);
    }
    sum *= factor;
    if (job.output_stride == 1) {
      store_first(output + at, sum, lanes);
    } else {
      for (int lane = 0; lane < lanes; ++lane) output[(at + lane) * job.output_stride] = sum[lane];
    }
  }
  return !(largest < kHidingMask / 2);
}

}  // namespace triga::cpu::simd::TRIGA_SIMD
