// Where the borders of regions go. A region is a set of nodes that one accelerator runs in one
// launch. It pays for that launch and for the values that cross its border, and fuses within it.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "sched/cover.h"

namespace triga::sched {

/// Nodes are numbered in an order that runs.
struct RegionProblem {
  /// Whoever runs a node. The first stands for all that run their tiles one by one.
  struct Owner {
    double launch = 0;
    /// Owners with different lanes work at the same time.
    int lane = 0;
  };
  struct Value {
    /// -1 for an input of the graph.
    int writer = -1;
    std::vector<int> readers;
    bool is_output = false;
    /// By owner: to bring it in, and to take it out. Empty where it only orders two nodes.
    std::vector<double> entry;
    std::vector<double> exit;
  };

  int nodes = 0;
  std::vector<Owner> owners;
  /// As for `cheapest_cover`.
  std::vector<Tile> tiles;
  std::vector<int> tile_owners;
  std::vector<Value> values;
};

struct Region {
  int owner = 0;
  /// Ascending.
  std::vector<int> nodes;
};

struct Borders {
  /// No path leaves one and comes back, even through the others.
  std::vector<Region> regions;
  /// Infinite if the owners cannot run their nodes.
  double cost = 0;
};

/// Groups the nodes of each owner into as few regions as there can be. `owners` is by node.
Borders group_regions(const RegionProblem& problem, std::span<const int> owners);

/// The best owners that are found, grouped. It starts from the best cuts of the nodes' own order,
/// and anneals. `work` is as in sched/schedulers.h.
Borders draw_borders(const RegionProblem& problem, int64_t work);

}  // namespace triga::sched
