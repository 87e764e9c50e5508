#pragma once

#include <string_view>
#include <vector>

#include "ir/node.h"

namespace triga::ir {

/// A parsed Rule::operands.
class OperandPattern {
 public:
  explicit OperandPattern(std::string_view text);

  /// Checks the operands' number, types and quantization.
  void check(const Node& node) const;
  std::vector<int> shape_operands(const Op& op) const;

  /// What the pattern says of one operand.
  struct Word {
    char type;
    bool is_optional;
    bool repeats;
    bool has_one_scale;
    bool may_have_scales;
    bool decides_shapes;
  };

 private:
  std::vector<Word> inputs_;
  std::vector<Word> outputs_;
};

}  // namespace triga::ir
