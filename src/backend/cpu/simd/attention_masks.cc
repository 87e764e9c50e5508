#include "backend/cpu/simd/attention.h"

// Finds from a mask's values which keys it hides and which it leaves alone, a vector at a time.
namespace triga::cpu::simd::TRIGA_SIMD {
namespace {

TRIGA_INLINE bool any_lane(I32 flags) {
  const auto either = [](F32 a, F32 b) TRIGA_LAMBDA {
    return bit_cast<F32>(bit_cast<I32>(a) | bit_cast<I32>(b));
  };
  return bit_cast<int32_t>(fold_lanes(bit_cast<F32>(flags), either)) != 0;
}

Span overlap(Span a, Span b) { return {larger(a.begin, b.begin), smaller(a.end, b.end)}; }

using MaskKind = Attention::Mask::Kind;

/// Widens `visible` and `affected` to the keys for which that holds of some query. The mask's
/// strides from key to key are 0 or 1.
template <MaskKind Kind>
void survey_mask(const Attention& job, int index, const Attention::Query* const* queries,
                 int query_count, Span keys, Span& visible, Span& affected) {
  const Attention::Mask mask = job.masks[index];
  for (int key = keys.begin; key < keys.end; key += kLanes) {
    const int count = smaller(kLanes, keys.end - key);
    I32 hidden = ~I32{};
    I32 changed{};
    for (int query = 0; query < query_count; ++query) {
      const std::byte* const* rows = queries[query]->masks;
      const auto words = [&](int of) TRIGA_LAMBDA {
        if (job.masks[of].key_stride == 0) return I32{} + load<int32_t>(rows[of]);
        return bit_cast<I32>(load_first(rows[of] + 4 * ptrdiff_t{key}, count));
      };
      if constexpr (Kind == MaskKind::kFloat) {
        const F32 added = bit_cast<F32>(words(index)) * mask.number;
        hidden &= added <= kHidingMask;
        changed |= added != 0.0F;
      } else {
        I32 is_false;
        if constexpr (Kind == MaskKind::kCompared) {
          is_false = words(index) > words(index + 1);
        } else if (mask.key_stride == 0) {
          is_false = I32{} + load<uint8_t>(rows[index]) == 0;
        } else {
          is_false = load_integers<Encoding::kU8>(rows[index] + key, count) == 0;
        }
        const I32 fills = mask.keeps ? is_false : ~is_false;
        hidden &= fills;
        changed |= fills;
      }
    }
    const I32 exists = lane_indices() < count;
    if (any_lane(~hidden & exists)) visible = {smaller(visible.begin, key), key + count};
    if (any_lane(changed & exists)) affected = {smaller(affected.begin, key), key + count};
  }
}

}  // namespace

MaskSurvey survey_masks(const Attention& job, const Attention::Query* queries, int count,
                        Span keys) {
  MaskSurvey survey{keys, {}};
  for (int index = 0; index < job.mask_count; ++index) {
    const MaskKind kind = job.masks[index].kind;
    if (kind == MaskKind::kBound) continue;
    const int last = kind == MaskKind::kCompared ? index + 1 : index;
    Span& affected = survey.affected[index] = keys;
    if (job.masks[index].key_stride > 1 || job.masks[last].key_stride > 1) continue;

    const Attention::Query* distinct[larger(kAttentionVectors * kLanes, kFewQueries)] = {queries};
    int distinct_count = 1;
    for (const Attention::Query* query = queries + 1; query < queries + count; ++query) {
      const bool is_repeat = query->masks[index] == query[-1].masks[index] &&
                             query->masks[last] == query[-1].masks[last];
      if (!is_repeat) distinct[distinct_count++] = query;
    }
    Span visible = affected = {keys.end, keys.begin};
    const auto survey_kind = kind == MaskKind::kFloat  ? survey_mask<MaskKind::kFloat>
                             : kind == MaskKind::kBool ? survey_mask<MaskKind::kBool>
                                                       : survey_mask<MaskKind::kCompared>;
    survey_kind(job, index, distinct, distinct_count, survey.visible, visible, affected);
    if (job.skips) survey.visible = overlap(survey.visible, visible);
  }
  for (Span& affected : survey.affected) affected = overlap(affected, survey.visible);
  return survey;
}

}  // namespace triga::cpu::simd::TRIGA_SIMD
