#include "passes/canonical/polynomial.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

namespace triga::passes {
namespace {

/// Bounds on one search, which keep the pass linear. A layer norm has about 15 operators, and no
/// more than 3 terms.
constexpr size_t kMostOperatorsTried = 96;
constexpr size_t kMostTerms = 4;

template <typename Combine>
Coefficient combined(const Coefficient& a, const Coefficient& b, Combine combine) {
  Coefficient result(std::max(a.size(), b.size()));
  for (size_t c = 0; c < result.size(); ++c) {
    result[c] = combine(a[a.size() > 1 ? c : 0], b[b.size() > 1 ? c : 0]);
  }
  return result;
}

void add_term(Polynomial& sum, const Powers& powers, const Coefficient& coefficient) {
  const auto [entry, is_new] = sum.try_emplace(powers, coefficient);
  if (!is_new) entry->second = combined(entry->second, coefficient, std::plus());
  const auto is_zero = [](float value) { return value == 0; };
  if (std::all_of(entry->second.begin(), entry->second.end(), is_zero)) sum.erase(entry);
}

std::optional<Polynomial> quotient(const Polynomial& a, const Polynomial& b) {
  if (b.size() != 1) return {};
  auto [powers, coefficient] = std::pair<Powers, Coefficient>(*b.begin());
  for (int& exponent : powers) exponent = -exponent;
  for (float& value : coefficient) value = 1 / value;
  return a * Polynomial{{powers, coefficient}};
}

/// No function that is looked for has a higher one, and repeated squaring would overflow.
bool has_small_powers(const Polynomial& a) {
  constexpr int kHighestPower = 4;
  return std::all_of(a.begin(), a.end(), [](const auto& entry) {
    const auto is_small = [](int exponent) { return std::abs(exponent) <= kHighestPower; };
    return std::all_of(entry.first.begin(), entry.first.end(), is_small);
  });
}

}  // namespace

Polynomial term(float coefficient, const Powers& powers) {
  return coefficient == 0 ? Polynomial() : Polynomial{{powers, {coefficient}}};
}

Polynomial operator+(Polynomial a, const Polynomial& b) {
  for (const auto& [powers, coefficient] : b) add_term(a, powers, coefficient);
  return a;
}

Polynomial operator-(const Polynomial& a, const Polynomial& b) { return a + term(-1) * b; }

Polynomial operator*(const Polynomial& a, const Polynomial& b) {
  Polynomial product;
  for (const auto& [left, left_coefficient] : a) {
    for (const auto& [right, right_coefficient] : b) {
      Powers powers;
      std::transform(left.begin(), left.end(), right.begin(), powers.begin(), std::plus());
      add_term(product, powers, combined(left_coefficient, right_coefficient, std::multiplies()));
    }
  }
  return product;
}

float number_in(const Polynomial& a, const Powers& powers) {
  const auto found = a.find(powers);
  if (found == a.end()) return 0;
  return found->second.size() == 1 ? found->second[0] : NAN;
}

std::optional<Polynomial> arithmetic(ir::OpKind kind, const Polynomial& a, const Polynomial* b) {
  using enum ir::OpKind;
  if (kind == kNeg) return term(-1) * a;
  if (kind == kSquare) return a * a;
  if (b == nullptr) return {};
  switch (kind) {
    case kAdd: return a + *b;
    case kSub: return a - *b;
    case kMul: return a * *b;
    case kDiv: return quotient(a, *b);
    case kSquaredDifference: return (a - *b) * (a - *b);
    case kPow:
      if (*b == term(2)) return a * a;
      if (*b == term(3)) return a * a * a;
      return {};
    default: return {};
  }
}

Expansion::Expansion(Editor& editor, ir::TensorId x)
    : editor_(editor), found_{x}, values_{{x, term(1, power_of(0))}} {}

void Expansion::grow(FunctionRef<std::optional<Polynomial>(const ir::Op&)> evaluate) {
  size_t tried = 0;
  for (size_t next = 0; next < found_.size(); ++next) {
    if (tried + editor_.uses(found_[next]) > kMostOperatorsTried) break;
    for (const ir::OpId id : editor_.readers(found_[next])) {
      ++tried;
      if (!editor_.is_editable(id) || values_.contains(editor_.op(id).outputs[0])) continue;
      std::optional<Polynomial> value = evaluate(editor_.op(id));
      if (!value || value->size() > kMostTerms || !has_small_powers(*value)) continue;
      found_.push_back(editor_.op(id).outputs[0]);
      values_[found_.back()] = std::move(*value);
    }
  }
}

const Polynomial* Expansion::find(ir::TensorId tensor) const {
  const auto found = values_.find(tensor);
  return found == values_.end() ? nullptr : &found->second;
}

bool Expansion::is_sole_result(ir::TensorId result) const {
  std::map<ir::TensorId, int> reads;
  std::vector<ir::TensorId> pending = {result};
  while (!pending.empty()) {
    const ir::Op& op = editor_.op(editor_.writer(pending.back()));
    pending.pop_back();
    for (const ir::TensorId input : op.inputs) {
      if (input == found_.front() || !values_.contains(input)) continue;
      if (++reads[input] == 1) pending.push_back(input);
    }
  }
  return std::all_of(reads.begin(), reads.end(),
                     [&](const auto& read) { return read.second == editor_.uses(read.first); });
}

}  // namespace triga::passes
