#include <algorithm>
#include <numeric>
#include <queue>
#include <random>
#include <tuple>
#include <utility>

#include "sched/schedulers.h"
#include "sched/simulator.h"
#include "sched/timeline.h"

namespace triga::sched {
namespace {

/// By task, and then by choice.
using CostTable = std::vector<std::vector<double>>;

/// The order in which tasks leave a ready list that gives the highest rank first.
std::vector<int> order_by_rank(const Links& links, const std::vector<double>& ranks) {
  // In single precision, ranks that differ only by rounding tie, and the earlier task wins.
  std::priority_queue<std::pair<float, int>> ready;
  const auto release = [&](int task) { ready.emplace(static_cast<float>(ranks[task]), -task); };
  std::vector<size_t> waiting(ranks.size());
  for (int task = 0; task < ranks.size(); ++task) {
    waiting[task] = links.into(task).size();
    if (waiting[task] == 0) release(task);
  }
  std::vector<int> order;
  while (!ready.empty()) {
    order.push_back(-ready.top().second);
    ready.pop();
    for (const Edge& edge : links.out_of(order.back())) {
      if (--waiting[edge.to] == 0) release(edge.to);
    }
  }
  return order;
}

/// Places tasks one by one, each in the first gap that holds it. Copies count as delays here, and
/// the simulator books them afterwards.
class Placer {
 public:
  Placer(const Problem& problem, const Links& links)
      : problem_(problem),
        links_(links),
        timelines_(problem.processors),
        choices_(problem.tasks.size()),
        starts_(problem.tasks.size()),
        ends_(problem.tasks.size()) {}

  /// Gives each task the choice with the least sum of finish time and `remaining_cost`, if there is
  /// one.
  Solution place_all(std::vector<int> order, const CostTable* remaining_cost) && {
    for (const int task : order) place(task, remaining_cost);
    std::stable_sort(order.begin(), order.end(), [&](int a, int b) {
      return std::tie(starts_[a], ends_[a]) < std::tie(starts_[b], ends_[b]);
    });
    return {std::move(choices_), std::move(order)};
  }

 private:
  std::span<Timeline> timelines_of(const Choice& choice) {
    return std::span(timelines_).subspan(choice.on.first, choice.on.count);
  }

  double earliest_start(int task, const Choice& choice) {
    double ready = problem_.serial ? last_end_ : 0;
    for (const Edge& edge : links_.into(task)) {
      const Choice& writer = problem_.tasks[edge.from].choices[choices_[edge.from]];
      const double crossing = crossing_cost(problem_, edge, writer, choice);
      ready = problem_.serial ? ready + crossing : std::max(ready, ends_[edge.from] + crossing);
    }
    return first_common_gap(timelines_of(choice), ready, choice.cost);
  }

  void place(int task, const CostTable* remaining_cost) {
    const std::vector<Choice>& choices = problem_.tasks[task].choices;
    double best = kNever;
    for (int index = 0; index < choices.size(); ++index) {
      const double start = earliest_start(task, choices[index]);
      const double end = start + choices[index].cost;
      const double score = end + (remaining_cost != nullptr ? (*remaining_cost)[task][index] : 0);
      if (score >= best) continue;
      best = score;
      choices_[task] = index;
      starts_[task] = start;
      ends_[task] = end;
    }
    last_end_ = ends_[task];
    for (Timeline& timeline : timelines_of(choices[choices_[task]])) {
      timeline.occupy(starts_[task], ends_[task]);
    }
  }

  const Problem& problem_;
  const Links& links_;
  std::vector<Timeline> timelines_;
  std::vector<int> choices_;
  std::vector<double> starts_;
  std::vector<double> ends_;
  double last_end_ = 0;
};

/// The edge's own cost, and the mean of its copies over the pairs of choices that need any.
double mean_crossing_cost(const Problem& problem, const Edge& edge) {
  if (edge.value == kNoValue) return edge.cost;
  Edge copies_only = edge;
  copies_only.cost = 0;
  double total = 0;
  int pairs = 0;
  for (const Choice& from : problem.tasks[edge.from].choices) {
    for (const Choice& to : problem.tasks[edge.to].choices) {
      const double cost = crossing_cost(problem, copies_only, from, to);
      total += cost;
      pairs += cost > 0;
    }
  }
  return edge.cost + total / std::max(pairs, 1);
}

std::vector<double> upward_ranks(const Problem& problem, const Links& links) {
  std::vector<double> ranks(problem.tasks.size());
  for (int task = static_cast<int>(ranks.size()) - 1; task >= 0; --task) {
    for (const Edge& edge : links.out_of(task)) {
      ranks[task] = std::max(ranks[task], ranks[edge.to] + mean_crossing_cost(problem, edge));
    }
    const std::vector<Choice>& choices = problem.tasks[task].choices;
    for (const Choice& choice : choices) ranks[task] += choice.cost / choices.size();
  }
  return ranks;
}

/// For each choice, the time from the task's end to the end of all, were every processor free.
CostTable optimistic_costs(const Problem& problem, const Links& links) {
  CostTable table(problem.tasks.size());
  for (int task = static_cast<int>(table.size()) - 1; task >= 0; --task) {
    for (const Choice& choice : problem.tasks[task].choices) {
      double longest = 0;
      for (const Edge& edge : links.out_of(task)) {
        const std::vector<Choice>& next = problem.tasks[edge.to].choices;
        double shortest = kNever;
        for (size_t i = 0; i < next.size(); ++i) {
          const double crossing = crossing_cost(problem, edge, choice, next[i]);
          shortest = std::min(shortest, crossing + next[i].cost + table[edge.to][i]);
        }
        longest = std::max(longest, shortest);
      }
      table[task].push_back(longest);
    }
  }
  return table;
}

}  // namespace

Solution heft(const Problem& problem) {
  const Links links(problem);
  return Placer(problem, links)
      .place_all(order_by_rank(links, upward_ranks(problem, links)), nullptr);
}

Solution peft(const Problem& problem) {
  const Links links(problem);
  const CostTable table = optimistic_costs(problem, links);
  std::vector<double> ranks;
  ranks.reserve(table.size());
  for (const std::vector<double>& row : table) {
    ranks.push_back(std::accumulate(row.begin(), row.end(), 0.0) / row.size());
  }
  return Placer(problem, links).place_all(order_by_rank(links, ranks), &table);
}

Solution single_processor(const Problem& problem, int processor) {
  Solution solution;
  for (const Task& task : problem.tasks) {
    const auto best = std::min_element(task.choices.begin(), task.choices.end(),
                                       [&](const Choice& a, const Choice& b) {
                                         return std::pair(a.on.first != processor, a.cost) <
                                                std::pair(b.on.first != processor, b.cost);
                                       });
    solution.order.push_back(static_cast<int>(solution.choices.size()));
    solution.choices.push_back(static_cast<int>(best - task.choices.begin()));
  }
  return solution;
}

Solution shuffle(const Problem& problem, uint64_t seed) {
  std::mt19937_64 random(seed);
  Solution solution;
  std::vector<double> ranks;
  for (const Task& task : problem.tasks) {
    solution.choices.push_back(static_cast<int>(random() % task.choices.size()));
    ranks.push_back(static_cast<double>(random()));
  }
  solution.order = order_by_rank(Links(problem), ranks);
  return solution;
}

}  // namespace triga::sched
