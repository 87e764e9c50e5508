#include <initializer_list>

#include "backend/cpu/simd/attention.h"

// Finds from a mask's values which keys it hides and which it leaves alone, a vector at a time.
namespace triga::cpu::simd::TRIGA_SIMD {
namespace {

TRIGA_INLINE uint32_t or_of_lanes(I32 flags) {
  const auto either = [](F32 a, F32 b) TRIGA_LAMBDA {
    return bit_cast<F32>(bit_cast<I32>(a) | bit_cast<I32>(b));
  };
  return bit_cast<uint32_t>(reduce_lanes(bit_cast<F32>(flags), either));
}

TRIGA_INLINE bool any_lane(I32 flags) { return or_of_lanes(flags) != 0; }

Span overlap(Span a, Span b) { return {larger(a.begin, b.begin), smaller(a.end, b.end)}; }

using MaskKind = Attention::Mask::Kind;

/// The 32-bit words of a mask's row for `count` keys. Its stride from key to key is 0 or 1.
TRIGA_INLINE I32 words_of(const Attention& job, int index, const Attention::Query& query, int key,
                          int count) {
  if (job.masks[index].key_stride == 0) return I32{} + load<int32_t>(query.masks[index]);
  return bit_cast<I32>(load_first(query.masks[index] + 4 * ptrdiff_t{key}, count));
}

/// Which of those keys a bool or compared mask gives its number in place of their scores.
TRIGA_INLINE I32 fills_of(MaskKind kind, const Attention& job, int index,
                          const Attention::Query& query, int key, int count) {
  I32 is_false;
  if (kind == MaskKind::kCompared) {
    is_false =
        words_of(job, index, query, key, count) > words_of(job, index + 1, query, key, count);
  } else if (job.masks[index].key_stride == 0) {
    is_false = I32{} + load<uint8_t>(query.masks[index]) == 0;
  } else {
    is_false = load_integers<Encoding::kU8>(query.masks[index] + key, count) == 0;
  }
  return job.masks[index].keeps ? is_false : ~is_false;
}

/// Widens `visible` and `affected` to the keys for which that holds of some query. The mask's
/// strides from key to key are 0 or 1.
template <MaskKind Kind>
void scan_mask(const Attention& job, int index, const Attention::Query* const* queries,
               int query_count, Span keys, Span& visible, Span& affected) {
  const Attention::Mask mask = job.masks[index];
  for (int key = keys.begin; key < keys.end; key += kLanes) {
    const int count = smaller(kLanes, keys.end - key);
    I32 hidden = ~I32{};
    I32 changed{};
    for (int query = 0; query < query_count; ++query) {
      if constexpr (Kind == MaskKind::kFloat) {
        const F32 added =
            bit_cast<F32>(words_of(job, index, *queries[query], key, count)) * mask.number;
        hidden &= added <= kHidingMask;
        changed |= added != 0.0F;
      } else {
        const I32 fills = fills_of(Kind, job, index, *queries[query], key, count);
        hidden &= fills;
        changed |= fills;
      }
    }
    const I32 exists = lane_indices() < count;
    if (any_lane(~hidden & exists)) visible = {smaller(visible.begin, key), key + count};
    if (any_lane(changed & exists)) affected = {smaller(affected.begin, key), key + count};
  }
}

/// The same for bools, whose rows say no more than their least and greatest values do. Those are
/// found a vector of bytes at a time.
void scan_bool_mask(const Attention& job, int index, const Attention::Query* const* queries,
                    int query_count, Span keys, Span& visible, Span& affected) {
  const bool repays = job.masks[index].key_stride == 1 && query_count > 2;
  for (; repays && keys.begin + kVectorBytes <= keys.end; keys.begin += kVectorBytes) {
    Bytes least = ~Bytes{};
    Bytes greatest{};
    for (int query = 0; query < query_count; ++query) {
      const auto row = load<Bytes>(queries[query]->masks[index] + keys.begin);
      least = row < least ? row : least;
      greatest |= row;
    }
    Attention::Query extremes[2] = {*queries[0], *queries[0]};
    extremes[0].masks[index] = reinterpret_cast<const std::byte*>(&least);
    extremes[1].masks[index] = reinterpret_cast<const std::byte*>(&greatest);
    const Attention::Query* const both[] = {extremes, extremes + 1};
    Span found[2] = {{kVectorBytes, 0}, {kVectorBytes, 0}};
    scan_mask<MaskKind::kBool>(job, index, both, 2, {0, kVectorBytes}, found[0], found[1]);
    const auto widen = [&](Span& span, Span by) {
      if (by.end > 0) span = {smaller(span.begin, keys.begin + by.begin), keys.begin + by.end};
    };
    widen(visible, found[0]);
    widen(affected, found[1]);
  }
  scan_mask<MaskKind::kBool>(job, index, queries, query_count, keys, visible, affected);
}

}  // namespace

uint32_t filled_keys(const Attention& job, int index, const Attention::Query& query, Span keys) {
  const MaskKind kind = job.masks[index].kind;
  const int last = kind == MaskKind::kCompared ? index + 1 : index;
  uint32_t bits = 0;
  if (job.masks[index].key_stride > 1 || job.masks[last].key_stride > 1) {
    for (int key = keys.begin; key < keys.end; ++key)
      bits |= uint32_t{is_filled(job, index, query, key)} << (key - keys.begin);
    return bits;
  }
  for (int key = keys.begin; key < keys.end; key += kLanes) {
    const I32 fills = fills_of(kind, job, index, query, key, smaller(kLanes, keys.end - key));
    bits |= or_of_lanes(fills & (I32{} + 1) << lane_indices()) << (key - keys.begin);
  }
  return bits;
}

MaskSpans scan_masks(const Attention& job, const Attention::Query* queries, int count, Span keys) {
  MaskSpans spans{keys, {}};
  for (int index = 0; index < job.mask_count; ++index) {
    const MaskKind kind = job.masks[index].kind;
    if (kind == MaskKind::kBound) continue;
    const int last = kind == MaskKind::kCompared ? index + 1 : index;
    Span& affected = spans.affected[index] = keys;
    if (job.masks[index].key_stride > 1 || job.masks[last].key_stride > 1) continue;

    const Attention::Query* distinct[larger(kPanel, kFewQueries)] = {queries};
    int distinct_count = 1;
    for (const Attention::Query* query = queries + 1; query < queries + count; ++query) {
      const bool is_repeat = query->masks[index] == query[-1].masks[index] &&
                             query->masks[last] == query[-1].masks[last];
      if (!is_repeat) distinct[distinct_count++] = query;
    }
    Span visible = affected = {keys.end, keys.begin};
    const auto scan_kind = kind == MaskKind::kFloat  ? scan_mask<MaskKind::kFloat>
                           : kind == MaskKind::kBool ? scan_bool_mask
                                                     : scan_mask<MaskKind::kCompared>;
    // A mask of the queries alone does to all keys what it does to one.
    const bool is_uniform = job.masks[index].key_stride == 0 && job.masks[last].key_stride == 0;
    Span scanned = spans.visible;
    if (is_uniform) scanned.end = smaller(scanned.end, scanned.begin + 1);
    scan_kind(job, index, distinct, distinct_count, scanned, visible, affected);
    for (Span* found : {&visible, &affected}) {
      if (is_uniform && found->begin < found->end) *found = spans.visible;
    }
    if (job.skips) spans.visible = overlap(spans.visible, visible);
  }
  for (Span& affected : spans.affected) affected = overlap(affected, spans.visible);
  return spans;
}

}  // namespace triga::cpu::simd::TRIGA_SIMD
