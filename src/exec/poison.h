#pragma once

#include <cstddef>

#include "base/bytes.h"
#include "base/sanitizers.h"

#ifdef TRIGA_UNDER_ASAN
#include <sanitizer/asan_interface.h>
#endif

// To AddressSanitizer an arena is one allocation, within which any overrun would pass. So in such
// a build tensors lie apart, and only those of the running step may be touched.
namespace triga::exec {

#ifdef TRIGA_UNDER_ASAN
inline constexpr bool kPoisonsArenas = true;
inline void poison(const void* start, size_t bytes) { __asan_poison_memory_region(start, bytes); }
inline void unpoison(const void* start, size_t bytes) {
  __asan_unpoison_memory_region(start, bytes);
}
#else
inline constexpr bool kPoisonsArenas = false;
inline void poison(const void* /*start*/, size_t /*bytes*/) {}
inline void unpoison(const void* /*start*/, size_t /*bytes*/) {}
#endif

/// What is left free after each tensor in the host's arena: a vector of the widest kind.
inline constexpr size_t kRedZoneBytes = kPoisonsArenas ? kAlignment : 0;

}  // namespace triga::exec
