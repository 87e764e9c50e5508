#pragma once

#include <vector>

#include "plan/prices.h"
#include "sched/problem.h"

namespace triga::plan {

/// What a scheduler may choose among.
struct SearchSpace {
  /// By backend. A backend runs only what those of lower rank refuse.
  std::vector<int> ranks;
  /// Whether steps may overlap.
  bool parallel = false;
  /// The cores to use, of those that the prices are for.
  int threads = 1;
  /// Keeps the choices that another beats outright, which only a random placement wants.
  bool keep_dominated = false;
  /// The regions, if they are not the search's to choose. Their operators ignore the ranks.
  std::optional<Regions> regions;

  int rank_of(const Candidate& candidate) const {
    return candidate.backend == kHost ? 0 : ranks[candidate.backend];
  }
};

/// A cover of a graph as a scheduling problem, and that problem's solutions as plans.
///
/// Each set of operators is a task, whose choices are all offers for that set, on each group of
/// cores. A first and a last task that cost nothing hold the graph's inputs and outputs, so those
/// are copied and charged like any tensor. The processors are the cores, then the devices.
class TaskGraph {
 public:
  /// `cover` holds candidates, ascending, for all operators outside the search space's regions. The
  /// prices and the search space must outlive the task graph.
  TaskGraph(const Prices& prices, const std::vector<int>& cover, const SearchSpace& search_space);

  const sched::Problem& problem() const { return problem_; }
  /// Whether some two tasks could run at once.
  bool has_branches() const;
  /// By task, the size of what it writes.
  std::vector<double> bytes_written() const;
  Plan plan(const sched::Solution& solution) const;

 private:
  /// The tensors at a task's ports: what it reads, then what it writes.
  struct Ports {
    std::vector<ir::TensorId> tensors;
    int inputs = 0;
  };

  /// A tag is an index into the candidates, and beyond those into the regions.
  const Candidate& candidate_of(int tag) const;
  /// The tags of the cover and the regions, in an order that runs.
  std::vector<int> in_order(std::vector<int> tags) const;
  void add_terminal(Ports ports);
  void add_task(int chosen, const SearchSpace& search_space);
  void add_region(int tag);
  void add_choices(int candidate, const SearchSpace& search_space);
  void add_choice(sched::Choice choice, const SearchSpace& search_space);
  void add_edges();
  void price_copies(const sched::Edge& edge);
  int intern(Form form);

  const Prices& prices_;
  const OfferTable& offers_;
  std::span<const Candidate> regions_;
  int cores_;
  /// By backend, what a backend that does not run on the pool's threads books.
  std::vector<sched::Booking> bookings_;
  std::vector<Ports> ports_;
  std::vector<Form> forms_;
  std::vector<ir::TensorId> value_tensors_;
  sched::Problem problem_;
};

}  // namespace triga::plan
