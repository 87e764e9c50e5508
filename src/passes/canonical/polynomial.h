#pragma once

#include <array>
#include <map>
#include <optional>
#include <vector>

#include "base/function_ref.h"
#include "passes/canonical/editor.h"

// The algebra by which a function is recognised, in whatever order an exporter has put its steps.
namespace triga::passes {

/// The exponent of each symbol. Symbol 0 is x, and each matcher names the others.
using Powers = std::array<int, 4>;
/// One value for each channel, or one for all.
using Coefficient = std::vector<float>;
/// No coefficient is all zeros.
using Polynomial = std::map<Powers, Coefficient>;

constexpr Powers power_of(int symbol, int exponent = 1) {
  Powers powers{};
  powers[symbol] = exponent;
  return powers;
}

Polynomial term(float coefficient, const Powers& powers = {});
Polynomial operator+(Polynomial a, const Polynomial& b);
Polynomial operator-(const Polynomial& a, const Polynomial& b);
Polynomial operator*(const Polynomial& a, const Polynomial& b);

/// 0 if there is no such term, and NaN if it differs among the channels.
float number_in(const Polynomial& a, const Powers& powers);

/// What an operator makes of its operands before any fused activation, if that is a polynomial.
/// `b` is null if there is one operand.
std::optional<Polynomial> arithmetic(ir::OpKind kind, const Polynomial& a, const Polynomial* b);

/// The tensors that follow from x, each as a polynomial.
class Expansion {
 public:
  Expansion(Editor& editor, ir::TensorId x);

  /// Asks for the result of the operators that read what is known, up to a fixed number of them.
  void grow(FunctionRef<std::optional<Polynomial>(const ir::Op&)> evaluate);

  /// Null if the tensor does not follow from x.
  const Polynomial* find(ir::TensorId tensor) const;
  /// Those that do, but for x, the last found first.
  std::vector<ir::TensorId> results() const { return {found_.rbegin(), found_.rend() - 1}; }
  /// Whether nothing but `result` needs the tensors between x and it.
  bool is_sole_result(ir::TensorId result) const;

 private:
  Editor& editor_;
  /// Starts with x.
  std::vector<ir::TensorId> found_;
  std::map<ir::TensorId, Polynomial> values_;
};

}  // namespace triga::passes
