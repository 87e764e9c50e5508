#pragma once

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <memory>
#include <utility>
#include <vector>

namespace triga {

/// An array whose copies share their elements, so that copying costs the same at any length.
template <typename T>
class SharedArray {
 public:
  using value_type = T;
  using iterator = const T*;
  using const_iterator = const T*;

  SharedArray() = default;
  SharedArray(std::initializer_list<T> values) : SharedArray(std::vector<T>(values)) {}
  SharedArray(std::vector<T> values)
      : size_(values.size()), values_(std::make_shared<std::vector<T>>(std::move(values))) {}

  operator std::vector<T>() const { return {begin(), end()}; }

  size_t size() const { return values_ ? size_ : 0; }
  bool empty() const { return size() == 0; }
  const T* data() const { return values_ ? values_->data() : nullptr; }
  const T* begin() const { return data(); }
  const T* end() const { return data() + size(); }
  const T& operator[](size_t index) const { return (*values_)[index]; }
  const T& front() const { return values_->front(); }

  /// The first `count` elements, still shared.
  SharedArray first(size_t count) const {
    SharedArray part = *this;
    part.size_ = std::min(count, size());
    return part;
  }

  /// Leaves the copies as they are.
  void push_back(T value) {
    if (values_.use_count() != 1 || values_->size() != size_)
      *this = std::vector<T>(begin(), end());
    values_->push_back(std::move(value));
    ++size_;
  }

  friend bool operator==(const SharedArray& a, const SharedArray& b) {
    return a.size() == b.size() &&
           (a.data() == b.data() || std::equal(a.begin(), a.end(), b.begin()));
  }

 private:
  size_t size_ = 0;
  std::shared_ptr<std::vector<T>> values_;
};

}  // namespace triga
