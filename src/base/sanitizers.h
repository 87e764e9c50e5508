#pragma once

// GCC and Clang tell of sanitizers in different ways.
#if defined(__SANITIZE_THREAD__)
#define TRIGA_UNDER_TSAN
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define TRIGA_UNDER_TSAN
#endif
#endif

#if defined(__SANITIZE_ADDRESS__)
#define TRIGA_UNDER_ASAN
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define TRIGA_UNDER_ASAN
#endif
#endif
