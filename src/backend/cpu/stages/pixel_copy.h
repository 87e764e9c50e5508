#pragma once

#include <cstring>

#include "backend/cpu/chain/builder.h"

// For stages that move floats or bytes without looking at them.
namespace triga::cpu {

/// Has a ring hold its value as floats if it is real, and as bytes if it is 8-bit.
inline ValueId as_stored(Builder& builder, ValueId value) {
  return builder.chain[value].quantized ? builder.require_bytes(value) : builder.require(value, {});
}

/// A ring may hold int8 as uint8 or the reverse, which flips the top bit.
inline uint8_t flip_between(const Value& from, const Value& to) {
  return from.format.encoding == to.format.encoding ? 0 : 128;
}

/// `copy_pixels` for pixels of at least `Size` bytes.
template <int Size>
void copy_in_chunks(const std::byte* from, ptrdiff_t from_pitch, std::byte* to, ptrdiff_t to_pitch,
                    int pixels, int bytes, uint8_t flip) {
  using Chunk [[gnu::vector_size(Size)]] = uint8_t;
  for (int pixel = 0; pixel < pixels; ++pixel, from += from_pitch, to += to_pitch) {
    const auto copy_chunk = [&](int at) {
      Chunk chunk;
      std::memcpy(&chunk, from + at, Size);
      chunk ^= flip;
      std::memcpy(to + at, &chunk, Size);
    };
    // The last chunk may overlap the one before.
    for (int at = 0; at < bytes - Size; at += Size) copy_chunk(at);
    copy_chunk(bytes - Size);
  }
}

/// Copies `bytes` of each of `pixels`, and flips the bits in `flip` of each.
inline void copy_pixels(const std::byte* from, ptrdiff_t from_pitch, std::byte* to,
                        ptrdiff_t to_pitch, int pixels, int bytes, uint8_t flip) {
  constexpr int kLeastBytesForCall = 256;
  if (bytes >= kLeastBytesForCall && flip == 0) {
    for (int pixel = 0; pixel < pixels; ++pixel)
      std::memcpy(to + pixel * to_pitch, from + pixel * from_pitch, bytes);
    return;
  }
  const auto copy = bytes >= 16  ? copy_in_chunks<16>
                    : bytes >= 8 ? copy_in_chunks<8>
                                 : copy_in_chunks<1>;
  copy(from, from_pitch, to, to_pitch, pixels, bytes, flip);
}

}  // namespace triga::cpu
