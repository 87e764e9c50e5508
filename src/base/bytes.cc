#include "base/bytes.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <new>

namespace triga {

AlignedBuffer::AlignedBuffer(size_t size) : size_(size) {
  // Huge pages take far fewer faults to fill, and far fewer TLB entries to stream through.
  constexpr size_t kHugePage = 2 << 20;
  void* data = nullptr;
  if (posix_memalign(&data, size >= kHugePage ? kHugePage : kAlignment, size) != 0)
    throw std::bad_alloc();
  if (size >= kHugePage) madvise(data, size / kHugePage * kHugePage, MADV_HUGEPAGE);
  data_.reset(static_cast<std::byte*>(data));
}

void AlignedBuffer::Free::operator()(std::byte* data) const { std::free(data); }

Bytes::Bytes(AlignedBuffer buffer) : view_(buffer.data(), buffer.size()) {
  owner_ = std::make_shared<AlignedBuffer>(std::move(buffer));
}

Bytes Bytes::copy_of(const void* data, size_t size) {
  // Planning makes thousands of shapes and axes, for which aligning costs more than all the rest.
  using Small = std::array<int64_t, 8>;
  if (size <= sizeof(Small)) {
    std::shared_ptr<Small> small = std::make_shared<Small>();
    auto* const copy = reinterpret_cast<std::byte*>(small->data());
    std::copy_n(static_cast<const std::byte*>(data), size, copy);
    return {std::move(small), {copy, size}};
  }
  AlignedBuffer buffer(size);
  std::copy_n(static_cast<const std::byte*>(data), size, buffer.data());
  return Bytes(std::move(buffer));
}

}  // namespace triga
