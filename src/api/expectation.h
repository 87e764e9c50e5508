#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "backend/offer.h"
#include "base/bytes.h"

namespace triga::api {

/// What one run of a kernel should give, by the reference, and how far from that it may be.
class Expectation {
 public:
  /// In plain layout.
  using Tensors = std::map<ir::TensorId, Bytes>;

  /// `given` holds the offer's inputs before the run. The graph and the offer must outlive this.
  Expectation(const ir::Graph& graph, const backend::Offer& offer, Tensors given,
              bool half_precision);

  /// Says how the value of an output or variable is wrong, if it is. Types that stand for no real
  /// numbers must match exactly.
  std::optional<std::string> fault_in(ir::TensorId id, const Bytes& value) const;

 private:
  /// For each stored value of a tensor.
  using Margins = std::vector<double>;

  /// For a variable, the last operator.
  const ir::Op& writer_of(ir::TensorId id) const;
  Margins product_margins(const ir::Op& op) const;
  Margins inner_margins(const ir::Op& op, ir::TensorId id) const;
  double sensitivity(ir::TensorId id) const;

  const ir::Graph& graph_;
  const backend::Offer& offer_;
  Tensors given_;
  /// With the results, and the variables as the run should leave them.
  Tensors wanted_;
  bool half_precision_;
};

}  // namespace triga::api
