#pragma once

#include "backend/cpu/simd/jobs/values.h"

// Attention. Strides here count elements.
namespace triga::cpu::simd {

inline constexpr int kMaxAttentionMasks = 3;

/// A mask at or below this hides its key. The key's weight is then exactly 0, and need not be
/// computed, provided that the query has a score above half of this and none is as large.
inline constexpr float kHidingMask = -1e8F;

/// The most queries and keys in one call of `few`, and the most keys in one step of `many`. The
/// latter's scores then take a fifth of a 32 KiB L1 with AVX2, and divide into whole tiles.
inline constexpr int kFewQueries = 8;
inline constexpr int kFewKeys = 128;
inline constexpr int kKeyBlock = 96;

struct NarrowKernel;

/// The keys and values of an attention, rounded as the rows of a narrow product. Each block of
/// kKeyBlock keys has a row for each key, a row for each element of the values, and the RowTerms of
/// those rows.
struct NarrowedKeys {
  /// Null if the products are in floats.
  const NarrowKernel* kernel = nullptr;
  std::byte* data = nullptr;
  // In bytes.
  ptrdiff_t block_stride = 0;
  ptrdiff_t key_pitch = 0;
  ptrdiff_t values_offset = 0;
  ptrdiff_t terms_offset = 0;
};
inline constexpr ptrdiff_t kNarrowedValuePitch = kKeyBlock * sizeof(int16_t);

/// Queries that share their keys and values. See ir::Attention for what is computed.
struct Attention {
  struct Query {
    const float* data;
    float* output;
    /// At key 0.
    const std::byte* masks[kMaxAttentionMasks];
  };
  struct Matrix {
    /// At key 0.
    const float* data = nullptr;
    ptrdiff_t key_stride = 0;
    ptrdiff_t element_stride = 0;
    /// The elements of each key.
    int size = 0;
  };
  struct Mask {
    /// A kCompared mask is whether its integer is at most that of the next, which is its kBound.
    enum Kind { kFloat, kBool, kCompared, kBound };

    ptrdiff_t key_stride = 0;
    Kind kind = kFloat;
    bool keeps = true;
    float number = 1;
  };

  const Query* queries = nullptr;
  int count = 0;
  ptrdiff_t query_stride = 0;
  ptrdiff_t output_stride = 0;
  Matrix keys;
  Matrix values;
  /// For `many`.
  NarrowedKeys narrowed;
  Span span;
  float scale = 1;
  float cap = 0;
  Mask masks[kMaxAttentionMasks];
  int mask_count = 0;
  /// Whether keys that are hidden may be left out.
  bool skips = false;
  bool zeroes_hidden_rows = false;
  /// Aligned for a vector.
  float* scratch = nullptr;
  /// If set, `many` calls it with `context` between blocks of keys. It may throw.
  void (*checkpoint)(void* context) = nullptr;
  void* context = nullptr;
};

/// What `few` writes at a query's output: these floats, and then the weighted sum of the values.
enum AttentionPart { kPartLargest, kPartTotal, kPartSums };

/// Each kernel that gives a bool gives false where a query saw only hidden keys, so that none may
/// be skipped for it.
struct AttentionKernels {
  /// The queries that `many` takes through its register tile together.
  int panel;
  /// Any strides. Its scratch is `panel` floats for each of kKeyBlock keys, and for each query,
  /// rounded up to whole panels, one for each element of a key and of a value, and two more.
  /// With narrowed keys, it also has half as many for each key of the block and for each element of
  /// a key, rounded up, and one more beside each of those.
  bool (*many)(const Attention&);
  /// One part of the keys, whose matrices have a stride of 1 along one of their axes. Its scratch
  /// is kFewQueries times a key's elements and kFewKeys.
  void (*few)(const Attention&);
  /// Makes an output from a query's `count` parts, which lie one after another and are spoilt.
  bool (*merge)(const Attention&, float* parts, int count, float* output);
};

}  // namespace triga::cpu::simd
