#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "base/bytes.h"
#include "ir/tensor.h"

namespace triga::exec {

/// Counts the host memory that one session holds, against Limits::memory_bytes.
class MemoryBudget {
 public:
  explicit MemoryBudget(uint64_t limit) : limit_(limit) {}

  /// Throws, and counts nothing, if that passes the limit.
  void take(size_t bytes);
  void give_back(size_t bytes) { used_ -= bytes; }

 private:
  uint64_t limit_;
  uint64_t used_ = 0;
};

/// Host memory that grows until it is released, and counts against a budget, which must outlive it.
class Storage {
 public:
  explicit Storage(MemoryBudget& budget) : budget_(&budget) {}
  Storage(Storage&&) noexcept = default;
  Storage& operator=(Storage&&) = delete;
  ~Storage() { budget_->give_back(buffer_.size()); }

  /// At least `bytes`, never null. Growing loses the content.
  std::byte* reserve(size_t bytes) {
    if (bytes > buffer_.size() || buffer_.data() == nullptr) grow(bytes);
    return buffer_.data();
  }
  std::span<std::byte> held() const { return {buffer_.data(), buffer_.size()}; }
  void release() { budget_->give_back(std::exchange(buffer_, {}).size()); }

 private:
  void grow(size_t bytes);

  MemoryBudget* budget_;
  AlignedBuffer buffer_;
};

/// A tensor in host memory whose shape may change from run to run: an operand of a call, a
/// variable, or what passes from one segment of a graph to the next.
class Value {
 public:
  explicit Value(MemoryBudget& budget) : storage_(budget) {}

  const ir::Shape& shape() const { return shape_; }
  std::byte* data() const { return data_; }
  size_t bytes() const { return bytes_; }

  /// Offers someone else's memory, which `resize` then uses whenever it is large enough.
  void lend(void* data, size_t capacity) { lent_ = {static_cast<std::byte*>(data), capacity}; }
  /// What it would write to as things stand: the memory that it was lent, or else its own.
  std::span<const std::byte> memory() const { return lent_.data() ? lent_ : storage_.held(); }

  /// Makes room for a tensor. The content is lost if the address changes.
  void resize(const ir::Shape& shape, size_t bytes) {
    data_ =
        lent_.data() != nullptr && bytes <= lent_.size() ? lent_.data() : storage_.reserve(bytes);
    shape_ = shape;
    bytes_ = bytes;
  }
  void resize(const ir::Tensor& tensor) { resize(tensor.shape, tensor.byte_size()); }

  /// Stands for a tensor that lies elsewhere.
  void refer_to(const void* data, const ir::Shape& shape, size_t bytes) {
    lend(const_cast<void*>(data), bytes);
    resize(shape, bytes);
  }

  /// Has only a shape until the next `resize`, which is enough to plan for.
  void expect(const ir::Shape& shape) {
    shape_ = shape;
    data_ = nullptr;
    bytes_ = 0;
  }

  /// Gives back its own memory, and the content with it if it lay there.
  void release() {
    if (data_ == storage_.held().data()) expect(shape_);
    storage_.release();
  }

  void assign(const Value& other);

 private:
  ir::Shape shape_;
  std::byte* data_ = nullptr;
  size_t bytes_ = 0;
  std::span<std::byte> lent_;
  Storage storage_;
};

using Values = std::span<Value* const>;

/// A fixed number of values, and the pointers to them that a call takes.
class ValueList {
 public:
  ValueList(MemoryBudget& budget, size_t count);

  size_t size() const { return pointers_.size(); }
  Value& operator[](size_t index) const { return *pointers_[index]; }
  operator Values() const { return pointers_; }

 private:
  std::vector<Value> values_;
  std::vector<Value*> pointers_;
};

}  // namespace triga::exec
