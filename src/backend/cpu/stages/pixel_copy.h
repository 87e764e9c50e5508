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

/// Copies `bytes` of each of `pixels`, and flips the bits in `flip` of each.
inline void copy_pixels(const std::byte* from, ptrdiff_t from_pitch, std::byte* to,
                        ptrdiff_t to_pitch, int pixels, int bytes, uint8_t flip) {
  using Chunk = uint8_t __attribute__((vector_size(16)));
  constexpr int kChunk = sizeof(Chunk);
  constexpr int kLeastBytesForCall = 256;
  for (int pixel = 0; pixel < pixels; ++pixel, from += from_pitch, to += to_pitch) {
    const auto copy_chunk = [&](int at) {
      Chunk chunk;
      std::memcpy(&chunk, from + at, kChunk);
      chunk ^= flip;
      std::memcpy(to + at, &chunk, kChunk);
    };
    if (bytes < kChunk) {
      for (int at = 0; at < bytes; ++at) to[at] = from[at] ^ std::byte{flip};
    } else if (bytes >= kLeastBytesForCall && flip == 0) {
      std::memcpy(to, from, bytes);
    } else {
      // The last chunk may overlap the one before.
      for (int at = 0; at < bytes - kChunk; at += kChunk) copy_chunk(at);
      copy_chunk(bytes - kChunk);
    }
  }
}

}  // namespace triga::cpu
