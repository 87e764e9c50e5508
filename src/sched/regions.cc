#include "sched/regions.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <random>
#include <tuple>

namespace triga::sched {
namespace {

constexpr int kNoRegion = 0;
constexpr double kImpossible = std::numeric_limits<double>::infinity();

/// The time of a choice of owners.
///
/// The owners' cheapest tiles are the tasks. A task's level is the most times that a path to it
/// leaves a region, and an owner's tasks of one level are one region. Every arc out of a region
/// leads to a higher level, so there is no cycle, and no grouping has fewer regions on a path.
class Evaluator {
 public:
  explicit Evaluator(const RegionProblem& problem)
      : problem_(problem), reads_(problem.nodes), writes_(problem.nodes), task_of_(problem.nodes) {
    for (int id = 0; id < problem.values.size(); ++id) {
      const RegionProblem::Value& value = problem.values[id];
      for (const int reader : value.readers) reads_[reader].push_back(id);
      if (value.writer >= 0) writes_[value.writer].push_back(id);
    }
  }

  double cost(std::span<const int> owners) {
    owners_ = owners;
    if (!find_tasks()) return kImpossible;
    find_levels();
    return simulate();
  }

  /// Of the last owners, if they were possible.
  std::vector<Region> regions() const {
    std::vector<Region> regions;
    for (size_t i = 0; i < order_.size(); ++i) {
      const Task& task = tasks_[order_[i]];
      if (task.owner == kNoRegion) continue;
      if (i == 0 || !shares_region(tasks_[order_[i - 1]], task)) regions.push_back({task.owner});
      regions.back().nodes.insert(regions.back().nodes.end(), task.nodes.begin(), task.nodes.end());
    }
    for (Region& region : regions) std::sort(region.nodes.begin(), region.nodes.end());
    return regions;
  }

  /// Calls `visit` with each node that `node` reads from or is read by.
  template <typename Visit>
  void for_neighbours(int node, const Visit& visit) const {
    for (const int id : reads_[node]) {
      if (problem_.values[id].writer >= 0) visit(problem_.values[id].writer);
    }
    for (const int id : writes_[node]) {
      for (const int reader : problem_.values[id].readers) visit(reader);
    }
  }

 private:
  struct Task {
    std::span<const int> nodes;
    int owner = kNoRegion;
    double cost = 0;
    int level = 0;
    double end = 0;
  };

  static bool shares_region(const Task& a, const Task& b) {
    return a.owner != kNoRegion && a.owner == b.owner && a.level == b.level;
  }

  bool find_tasks() {
    tiles_.clear();
    for (size_t index = 0; index < problem_.tiles.size(); ++index) {
      const Tile& tile = problem_.tiles[index];
      const auto is_its_own = [&](int node) {
        return owners_[node] == problem_.tile_owners[index];
      };
      if (std::all_of(tile.nodes.begin(), tile.nodes.end(), is_its_own)) tiles_.push_back(tile);
    }
    const Cover cover = cheapest_cover(problem_.nodes, tiles_);
    tasks_.clear();
    for (const int index : cover.tiles) {
      const Tile& tile = tiles_[index];
      for (const int node : tile.nodes) task_of_[node] = static_cast<int>(tasks_.size());
      tasks_.push_back({tile.nodes, owners_[tile.nodes.back()], tile.cost});
    }
    return cover.uncovered < 0;
  }

  template <typename Visit>
  void for_writers(const Task& task, const Visit& visit) const {
    for (const int node : task.nodes) {
      for (const int id : reads_[node]) {
        if (const int writer = problem_.values[id].writer; writer >= 0)
          visit(tasks_[task_of_[writer]]);
      }
    }
  }

  void find_levels() {
    for (Task& task : tasks_) {
      for_writers(task, [&](const Task& writer) {
        const bool leaves_region = writer.owner != kNoRegion && writer.owner != task.owner;
        task.level = std::max(task.level, writer.level + (leaves_region ? 1 : 0));
      });
    }
    order_.resize(tasks_.size());
    std::iota(order_.begin(), order_.end(), 0);
    std::sort(order_.begin(), order_.end(), [&](int a, int b) {
      return std::tie(tasks_[a].level, tasks_[a].owner, a) <
             std::tie(tasks_[b].level, tasks_[b].owner, b);
    });
  }

  /// A value leaves its writer's owner once, and enters each other owner once.
  void charge_crossings() {
    for (const RegionProblem::Value& value : problem_.values) {
      if (value.entry.empty()) continue;
      const int from = value.writer >= 0 ? owners_[value.writer] : kNoRegion;
      uint64_t reached = uint64_t{1} << from;
      for (const int reader : value.readers) {
        const int owner = owners_[reader];
        if ((reached >> owner & 1) == 0) tasks_[task_of_[reader]].cost += value.entry[owner];
        reached |= uint64_t{1} << owner;
      }
      if (value.writer >= 0 && (value.is_output || reached != uint64_t{1} << from))
        tasks_[task_of_[value.writer]].cost += value.exit[from];
    }
  }

  double simulate() {
    charge_crossings();
    lanes_.assign(problem_.owners.size(), 0);
    for (size_t first = 0, last = 0; first < order_.size(); first = last) {
      const RegionProblem::Owner& owner = problem_.owners[tasks_[order_[first]].owner];
      double& lane = lanes_[owner.lane];
      double duration = owner.launch;
      do {
        const Task& task = tasks_[order_[last]];
        duration += task.cost;
        for_writers(task, [&](const Task& writer) { lane = std::max(lane, writer.end); });
      } while (++last < order_.size() &&
               shares_region(tasks_[order_[first]], tasks_[order_[last]]));
      lane += duration;
      for (size_t i = first; i < last; ++i) tasks_[order_[i]].end = lane;
    }
    return *std::max_element(lanes_.begin(), lanes_.end());
  }

  const RegionProblem& problem_;
  /// By node, indices of values.
  std::vector<std::vector<int>> reads_;
  std::vector<std::vector<int>> writes_;

  std::span<const int> owners_;
  std::vector<Tile> tiles_;
  std::vector<Task> tasks_;
  std::vector<int> task_of_;
  /// The tasks in an order that runs, with those of a region together.
  std::vector<int> order_;
  std::vector<double> lanes_;
};

/// By owner and node: the node's share of the owner's cheapest cover; infinite if it has none.
std::vector<std::vector<double>> node_costs(const RegionProblem& problem) {
  std::vector<std::vector<double>> costs(problem.owners.size(),
                                         std::vector(problem.nodes, kImpossible));
  for (int owner = 0; owner < costs.size(); ++owner) {
    std::vector<Tile> tiles;
    std::vector<double> alone(problem.nodes, 1);
    for (size_t index = 0; index < problem.tiles.size(); ++index) {
      const Tile& tile = problem.tiles[index];
      if (problem.tile_owners[index] != owner) continue;
      tiles.push_back(tile);
      if (tile.nodes.size() == 1)
        alone[tile.nodes[0]] = tile.cost + std::numeric_limits<float>::min();
    }
    for (const int index : cheapest_cover(problem.nodes, tiles).tiles) {
      double total = 0;
      for (const int node : tiles[index].nodes) total += alone[node];
      for (const int node : tiles[index].nodes)
        costs[owner][node] = tiles[index].cost * alone[node] / total;
    }
  }
  return costs;
}

/// The best owners if regions were stretches of the nodes' order, and all that is live at a cut
/// crossed it. Viterbi's algorithm finds them, and on a chain they are the best of all.
std::vector<int> best_stretches(const RegionProblem& problem,
                                const std::vector<std::vector<double>>& costs) {
  const int owners = static_cast<int>(problem.owners.size());
  // By cut and owner, as differences from the cut before. Cut i lies before node i.
  std::vector<std::vector<double>> entries(problem.nodes + 2, std::vector<double>(owners));
  std::vector<std::vector<double>> exits = entries;
  for (const RegionProblem::Value& value : problem.values) {
    int last = value.is_output ? problem.nodes : value.writer;
    for (const int reader : value.readers) last = std::max(last, reader);
    for (int owner = 0; owner < value.entry.size(); ++owner) {
      entries[value.writer + 1][owner] += value.entry[owner];
      entries[last + 1][owner] -= value.entry[owner];
      exits[value.writer + 1][owner] += value.exit[owner];
      exits[last + 1][owner] -= value.exit[owner];
    }
  }

  std::vector<double> best(owners, kImpossible);
  best[kNoRegion] = 0;
  std::vector<std::vector<int>> came_from(problem.nodes + 1, std::vector<int>(owners));
  for (int cut = 0; cut <= problem.nodes; ++cut) {
    for (int owner = 0; owner < owners && cut > 0; ++owner) {
      entries[cut][owner] += entries[cut - 1][owner];
      exits[cut][owner] += exits[cut - 1][owner];
    }
    std::vector<double> next(owners, kImpossible);
    for (int to = 0; to < owners; ++to) {
      for (int from = 0; from < owners; ++from) {
        const double crossing =
            from == to ? 0 : exits[cut][from] + entries[cut][to] + problem.owners[to].launch;
        const double total = best[from] + crossing + (cut < problem.nodes ? costs[to][cut] : 0);
        if (total < next[to]) std::tie(next[to], came_from[cut][to]) = std::pair(total, from);
      }
    }
    best = std::move(next);
  }

  std::vector<int> chosen(problem.nodes);
  for (int cut = problem.nodes, owner = kNoRegion; cut > 0; --cut)
    chosen[cut - 1] = owner = came_from[cut][owner];
  return chosen;
}

class BorderSearch {
 public:
  explicit BorderSearch(const RegionProblem& problem)
      : problem_(problem),
        evaluator_(problem),
        costs_(node_costs(problem)),
        best_(best_stretches(problem, costs_)),
        best_cost_(evaluator_.cost(best_)) {}

  /// Each owner with all that it can run.
  void try_extremes() {
    for (int owner = 0; owner < problem_.owners.size(); ++owner) {
      std::vector<int> owners = best_;
      for (int node = 0; node < problem_.nodes; ++node) give(owners, node, owner);
      note(owners, evaluator_.cost(owners));
    }
  }

  void anneal(int64_t moves) {
    // As shares of a typical node's time and a launch, which is what one move risks.
    constexpr double kFirstTemperature = 0.5;
    constexpr double kLastTemperature = 0.005;
    double risk = best_cost_ / problem_.nodes;
    for (const RegionProblem::Owner& owner : problem_.owners) risk = std::max(risk, owner.launch);

    std::vector<int> current = best_;
    double current_cost = best_cost_;
    for (int64_t move = 0; move < moves; ++move) {
      std::vector<int> next = moved(current);
      if (next == current) continue;
      const double progress = static_cast<double>(move) / static_cast<double>(moves);
      const double temperature =
          risk * kFirstTemperature * std::pow(kLastTemperature / kFirstTemperature, progress);
      const double cost = evaluator_.cost(next);
      note(next, cost);
      if (cost <= current_cost - temperature * std::log(chance())) {
        current = std::move(next);
        current_cost = cost;
      }
    }
  }

  const std::vector<int>& best() const { return best_; }

 private:
  /// In (0, 1]. The standard's distributions differ between libraries.
  double chance() { return static_cast<double>((random_() >> 11) + 1) * 0x1p-53; }
  int below(size_t count) { return static_cast<int>(random_() % count); }

  void give(std::vector<int>& owners, int node, int owner) const {
    if (costs_[owner][node] < kImpossible) owners[node] = owner;
  }

  void note(const std::vector<int>& owners, double cost) {
    if (cost < best_cost_) std::tie(best_, best_cost_) = std::pair(owners, cost);
  }

  /// Gives an owner some nodes round a random one: a stretch of the order, or neighbours.
  std::vector<int> moved(std::vector<int> owners) {
    const int start = below(problem_.nodes);
    const int owner = below(problem_.owners.size());
    // Every order of magnitude is as likely.
    const auto count = static_cast<int>(std::pow(problem_.nodes + 1, chance() * chance()));
    if (below(2) == 0) {
      for (int node = start; node < std::min(start + count, problem_.nodes); ++node)
        give(owners, node, owner);
      return owners;
    }
    const int old = owners[start];
    std::vector<int> reached = {start};
    give(owners, start, owner);
    for (size_t i = 0; i < reached.size() && old != owner; ++i) {
      evaluator_.for_neighbours(reached[i], [&](int node) {
        if (owners[node] != old || reached.size() >= count) return;
        give(owners, node, owner);
        if (owners[node] == owner) reached.push_back(node);
      });
    }
    return owners;
  }

  const RegionProblem& problem_;
  Evaluator evaluator_;
  std::vector<std::vector<double>> costs_;
  std::vector<int> best_;
  double best_cost_;
  std::mt19937_64 random_;
};

}  // namespace

Borders group_regions(const RegionProblem& problem, std::span<const int> owners) {
  Evaluator evaluator(problem);
  const double cost = evaluator.cost(owners);
  return {cost < kImpossible ? evaluator.regions() : std::vector<Region>(), cost};
}

Borders draw_borders(const RegionProblem& problem, int64_t work) {
  // Beyond this many moves for each node, small graphs gain nothing.
  constexpr int64_t kMostMovesPerNode = 300;
  if (problem.nodes == 0) return {};
  BorderSearch search(problem);
  search.try_extremes();
  const auto work_per_move =
      static_cast<int64_t>(problem.tiles.size() + problem.values.size()) + problem.nodes;
  search.anneal(std::min(work / work_per_move, kMostMovesPerNode * problem.nodes));
  return group_regions(problem, search.best());
}

}  // namespace triga::sched
