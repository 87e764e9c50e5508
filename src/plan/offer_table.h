#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "plan/backend_set.h"
#include "profile/one_profile.h"

namespace triga::plan {

/// Whether the operator is a control operator or uses a variable, and so keeps its place among
/// others that are or do.
bool is_stateful(const ir::Graph& graph, const ir::Op& op);

struct Candidate {
  /// An index into the backend set; kHost for a control operator.
  int backend = kHost;
  backend::Offer offer;
};

/// Offers with Offer::is_region, which share no operator.
using Regions = std::vector<Candidate>;

/// Every offer for one graph that a plan may use, and why there are no others.
class OfferTable {
 public:
  struct Query {
    std::span<const Pin> pins;
    std::span<const Rejection> rejections;
    /// Its "not supported" marks count as refusals.
    const profile::OneProfile* imported = nullptr;
    /// Asks the fallback about every operator, and not only those that the others refuse.
    bool thorough = false;
    /// Once it says no, backends that take regions are asked no more, since they compile to answer.
    std::function<bool()> has_time;
  };
  struct Refusal {
    ir::OpId op = ir::kNoOp;
    int backend = 0;
    std::string reason;
  };

  /// The graph, the backend set and the pins must outlive the offer table.
  OfferTable(const ir::Graph& graph, const BackendSet& backend_set, const Query& query);

  const ir::Graph& graph() const { return topology_.graph(); }
  const ir::Topology& topology() const { return topology_; }
  const BackendSet& backend_set() const { return backend_set_; }
  /// Ascending by last operator.
  const std::vector<Candidate>& candidates() const { return candidates_; }
  /// The candidates that end at `op` are [first_at(op), first_at(op + 1)).
  int first_at(ir::OpId op) const { return first_at_[op]; }
  /// Of the backends that have no candidate that ends at `op`.
  std::span<const Refusal> refusals_at(ir::OpId op) const;
  const Pin* pin_of(ir::OpId op) const { return pins_[op]; }

  /// Whether the candidate is not a step, but says what its operators would add to a region.
  bool is_member(const Candidate& candidate) const {
    return candidate.backend != kHost && backend_set_.entries[candidate.backend].takes_regions();
  }
  bool has_members() const { return has_members_; }
  Form form_of(const Candidate& candidate, const backend::Port& port) const;
  /// Whether any candidate uses a form other than the default, so that plans may need copies.
  bool has_forms() const { return has_forms_; }
  /// The candidate that a kernel or control step of `plan` carries out. A region has none.
  std::optional<int> find(const Plan& plan, const Step& step) const;

  /// Drops the candidates that are not marked.
  void retain(const std::vector<bool>& marked);

  /// Throws the error for an operator that no cover holds.
  [[noreturn]] void fail_uncovered(ir::OpId op) const;

 private:
  bool ask_all(ir::OpId op, const Query& query);
  void ask_again_unpinned(ir::OpId op, const Query& query);
  bool ask(int backend, ir::OpId op, const Query& query);
  std::string bar(int backend, ir::OpId op, const Query& query) const;
  std::string objection(int backend, const backend::Offer& offer, const Query& query) const;
  bool is_single_exit(const backend::Offer& offer, ir::OpId last) const;

  ir::Topology topology_;
  const BackendSet& backend_set_;
  std::vector<const Pin*> pins_;
  std::vector<Candidate> candidates_;
  std::vector<int> first_at_;
  std::vector<Refusal> refusals_;
  bool has_forms_ = false;
  bool has_members_ = false;
};

}  // namespace triga::plan
