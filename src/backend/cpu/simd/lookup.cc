#include "backend/cpu/simd/tile.h"

namespace triga::cpu::simd::TRIGA_SIMD {
namespace {

template <typename Entries>
TRIGA_INLINE void look_up(const Lookup& given, const Entries& entries) {
  const Lookup job = given;
  for (int pixel = 0; pixel < job.pixels; ++pixel) {
    const std::byte* const from = job.from + pixel * job.pitch;
    std::byte* const to = job.to + pixel * job.pitch;
    int at = 0;
    for (; at + kVectorBytes <= job.bytes; at += kVectorBytes)
      store(to + at, entries(load<Bytes>(from + at)));
    if (const int rest = job.bytes - at; rest > 0)
      store_bytes(to + at, entries(load_bytes(from + at, rest)), rest);
  }
}

#if defined(__AVX2__)
/// Of 16 entries, by the low four bits; 0 where the top bit is set.
TRIGA_INLINE Bytes shuffled(const std::byte* entries, Bytes x) {
#if defined(__AVX512F__)
  return bit_cast<Bytes>(
      _mm512_shuffle_epi8(_mm512_broadcast_i32x4(load<__m128i>(entries)), bit_cast<__m512i>(x)));
#else
  return bit_cast<Bytes>(_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(load<__m128i>(entries)),
                                             bit_cast<__m256i>(x)));
#endif
}

/// Of `Count` entries in each half of the table.
template <int Count>
TRIGA_INLINE Bytes selected(const std::byte* entries, Bytes x) {
  if constexpr (Count == 16) {
    return shuffled(entries, x) | shuffled(entries + 128, x ^ 128);
  } else {
    const Bytes low = selected<Count / 2>(entries, x);
    const Bytes high = selected<Count / 2>(entries + Count / 2, x);
    return (x & uint8_t{Count / 2}) == 0 ? low : high;
  }
}
#endif

}  // namespace

void lookup(const Lookup& job) {
  const std::byte* const table = job.table;
#if defined(__AVX2__)
  look_up(job, [table](Bytes x) TRIGA_LAMBDA { return selected<128>(table, x); });
#elif defined(__aarch64__)
  // Loaded by one instruction, the four stay in the adjacent registers that a lookup needs.
  const auto* const entries = reinterpret_cast<const uint8_t*>(table);
  const uint8x16x4_t first = vld1q_u8_x4(entries);
  const uint8x16x4_t second = vld1q_u8_x4(entries + 64);
  const uint8x16x4_t third = vld1q_u8_x4(entries + 128);
  const uint8x16x4_t fourth = vld1q_u8_x4(entries + 192);
  look_up(job, [&](Bytes x) TRIGA_LAMBDA {
    return (vqtbl4q_u8(first, x) | vqtbl4q_u8(second, x - 64)) |
           (vqtbl4q_u8(third, x - 128) | vqtbl4q_u8(fourth, x - 192));
  });
#else
  for (int pixel = 0; pixel < job.pixels; ++pixel) {
    const std::byte* from = job.from + pixel * job.pitch;
    std::byte* to = job.to + pixel * job.pitch;
    for (int i = 0, bytes = job.bytes; i < bytes; ++i) to[i] = table[static_cast<uint8_t>(from[i])];
  }
#endif
}

#if defined(__AVX512F__)
void lookup_with_vbmi(const Lookup& job) {
  if (!__builtin_cpu_supports("avx512vbmi")) return lookup(job);
  Bytes quarters[4];
  each<4, 1>([&](int q, int) TRIGA_LAMBDA { quarters[q] = load<Bytes>(job.table + 64 * q); });
  look_up(job, [&](Bytes x) TRIGA_LAMBDA {
    Bytes halves[2] = {x, x};
    each<2, 1>([&](int half, int) TRIGA_LAMBDA {
      asm volatile("vpermi2b %2, %1, %0"
                   : "+v"(halves[half])
                   : "v"(quarters[2 * half]), "v"(quarters[2 * half + 1]));
    });
    return x < 128 ? halves[0] : halves[1];
  });
}
#endif

}  // namespace triga::cpu::simd::TRIGA_SIMD
