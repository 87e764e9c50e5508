#pragma once

#include <span>
#include <vector>

namespace triga::sched {

/// A set of a graph's nodes that can run as one task. Every member but the last has readers, all
/// of them in the set.
struct Tile {
  /// Ascending, in an order of the nodes that runs.
  std::span<const int> nodes;
  double cost = 0;
};

struct Cover {
  /// Indices of tiles, ascending.
  std::vector<int> tiles;
  /// A node that had to be left out; -1 if there is none.
  int uncovered = -1;
};

/// The cheapest tiles that hold each of `nodes` nodes once. A tile comes after all that end at one
/// of its other nodes, and costs far less than 10^12. Exact, in time linear in the sizes of the
/// tiles.
Cover cheapest_cover(int nodes, std::span<const Tile> tiles);

}  // namespace triga::sched
