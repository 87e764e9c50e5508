#pragma once

#include <unordered_map>

#include "backend/offer.h"

namespace triga::backend {

/// `input_index` in constant time, for a loop over operands of which there may be thousands.
class InputIndices {
 public:
  explicit InputIndices(const Offer& offer) {
    for (const Port& port : offer.inputs) indices_.emplace(port.tensor, indices_.size());
  }

  int operator[](ir::TensorId tensor) const {
    const auto found = indices_.find(tensor);
    return found == indices_.end() ? -1 : found->second;
  }

 private:
  std::unordered_map<ir::TensorId, int> indices_;
};

}  // namespace triga::backend
