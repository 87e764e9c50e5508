#include "plan/task_graph.h"

#include <algorithm>
#include <queue>
#include <utility>

#include "base/error.h"
#include "sched/simulator.h"

namespace triga::plan {
namespace {

/// The tag of the first and the last task's one choice.
constexpr int kTerminal = -1;

bool contains_booking(sched::Booking outer, sched::Booking inner) {
  return outer.first == inner.first && outer.count >= inner.count;
}

}  // namespace

TaskGraph::TaskGraph(const Prices& prices, const std::vector<int>& cover,
                     const SearchSpace& search_space)
    : prices_(prices), offers_(prices.offers()), cores_(search_space.threads) {
  if (search_space.regions) regions_ = *search_space.regions;
  problem_.serial = !search_space.parallel;
  problem_.processors = cores_;
  for (const BackendEntry& entry : offers_.backend_set().entries) {
    bookings_.push_back(entry.description.uses_cpu_cores
                            ? sched::Booking{0, cores_}
                            : sched::Booking{problem_.processors++, 1});
  }
  intern({});
  const ir::Graph& graph = offers_.graph();
  problem_.tasks.reserve(cover.size() + 2);
  add_terminal({graph.inputs, 0});
  for (const int chosen : in_order(cover)) add_task(chosen, search_space);
  add_terminal({graph.outputs, static_cast<int>(graph.outputs.size())});
  add_edges();
}

const Candidate& TaskGraph::candidate_of(int tag) const {
  const std::vector<Candidate>& candidates = offers_.candidates();
  return tag < candidates.size() ? candidates[tag] : regions_[tag - candidates.size()];
}

// A region may feed an operator that comes before its last. Kahn's algorithm, with the earliest
// first, keeps the graph's order wherever it can.
std::vector<int> TaskGraph::in_order(std::vector<int> tags) const {
  if (regions_.empty()) return tags;
  const ir::Graph& graph = offers_.graph();
  for (size_t i = 0; i < regions_.size(); ++i)
    tags.push_back(static_cast<int>(offers_.candidates().size() + i));
  const auto last_of = [&](int tag) { return candidate_of(tag).offer.ops.back(); };
  std::sort(tags.begin(), tags.end(), [&](int a, int b) { return last_of(a) < last_of(b); });

  std::vector<int> task_of(graph.ops.size());
  for (int task = 0; task < tags.size(); ++task) {
    for (const ir::OpId op : candidate_of(tags[task]).offer.ops) task_of[op] = task;
  }
  std::vector<std::vector<int>> successors(tags.size());
  std::vector<int> waiting_for(tags.size());
  std::priority_queue<int, std::vector<int>, std::greater<>> ready;
  for (int task = 0, last_stateful = -1; task < tags.size(); ++task) {
    const auto follow = [&](int before) {
      successors[before].push_back(task);
      ++waiting_for[task];
    };
    for (const backend::Port& port : candidate_of(tags[task]).offer.inputs) {
      const ir::OpId writer = offers_.topology().producer(port.tensor);
      if (writer != ir::kNoOp) follow(task_of[writer]);
    }
    if (is_stateful(graph, graph.ops[last_of(tags[task])])) {
      if (last_stateful >= 0) follow(last_stateful);
      last_stateful = task;
    }
    if (waiting_for[task] == 0) ready.push(task);
  }
  std::vector<int> ordered;
  while (!ready.empty()) {
    const int task = ready.top();
    ready.pop();
    ordered.push_back(tags[task]);
    for (const int next : successors[task]) {
      if (--waiting_for[next] == 0) ready.push(next);
    }
  }
  if (ordered.size() < tags.size())
    fail(ErrorCode::kInvalidArgument, "the regions wait for each other");
  return ordered;
}

int TaskGraph::intern(Form form) {
  const auto found = std::find(forms_.begin(), forms_.end(), form);
  if (found != forms_.end()) return static_cast<int>(found - forms_.begin());
  const int host_form = form.space == kHost ? problem_.forms() : intern({kHost, form.layout});
  if (forms_.size() == sched::kMaxForms) {
    fail(ErrorCode::kLimitExceeded, "the backends use more than {} pairs of memory and layout",
         sched::kMaxForms);
  }
  forms_.push_back(form);
  problem_.host_forms.push_back(host_form);
  return problem_.forms() - 1;
}

void TaskGraph::add_terminal(Ports ports) {
  const std::vector<uint8_t> plain(ports.tensors.size());
  problem_.tasks.push_back({{{.forms = plain, .tag = kTerminal}}});
  ports_.push_back(std::move(ports));
}

void TaskGraph::add_task(int chosen, const SearchSpace& search_space) {
  const Candidate& model = candidate_of(chosen);
  Ports& ports = ports_.emplace_back();
  ports.inputs = static_cast<int>(model.offer.inputs.size());
  for (const backend::Port& port : model.offer.inputs) ports.tensors.push_back(port.tensor);
  for (const backend::Port& port : model.offer.outputs) ports.tensors.push_back(port.tensor);
  problem_.tasks.emplace_back();
  if (model.offer.is_region) return add_region(chosen);
  const ir::OpId last = model.offer.ops.back();
  for (int index = offers_.first_at(last); index < offers_.first_at(last + 1); ++index) {
    const Candidate& other = offers_.candidates()[index];
    if (other.offer.ops == model.offer.ops &&
        offers_.is_member(other) == offers_.is_member(model) &&
        search_space.rank_of(other) == search_space.rank_of(model) &&
        other.offer.inputs.size() == ports.inputs) {
      add_choices(index, search_space);
    }
  }
}

void TaskGraph::add_region(int tag) {
  const Candidate& region = candidate_of(tag);
  sched::Choice choice{
      .on = bookings_[region.backend], .cost = prices_.region(region).us, .tag = tag};
  for (const auto* ports : {&region.offer.inputs, &region.offer.outputs}) {
    for (const backend::Port& port : *ports) {
      if (offers_.has_forms()) choice.forms.push_back(intern(offers_.form_of(region, port)));
    }
  }
  problem_.tasks.back().choices = {std::move(choice)};
}

void TaskGraph::add_choices(int candidate, const SearchSpace& search_space) {
  const Candidate& chosen = offers_.candidates()[candidate];
  sched::Choice choice{.on = {0, cores_}, .cost = prices_.kernel(candidate, 1).cost.us};
  choice.tag = candidate;
  const Ports& ports = ports_.back();
  for (int port = 0; offers_.has_forms() && port < ports.tensors.size(); ++port) {
    const backend::Offer& offer = chosen.offer;
    // Offers for one set nearly always list their inputs alike, which saves the search.
    const bool is_in_order =
        port < offer.inputs.size() && offer.inputs[port].tensor == ports.tensors[port];
    const int input = port >= ports.inputs ? 0
                      : is_in_order        ? static_cast<int>(port)
                                           : backend::input_index(offer, ports.tensors[port]);
    if (input < 0) return;
    choice.forms.push_back(intern(offers_.form_of(
        chosen, port < ports.inputs ? offer.inputs[input] : offer.outputs[port - ports.inputs])));
  }
  if (chosen.backend == kHost || !offers_.backend_set().entries[chosen.backend].runs_on_pool()) {
    if (chosen.backend != kHost) choice.on = bookings_[chosen.backend];
    add_choice(std::move(choice), search_space);
    return;
  }
  for (const int groups : kCoreGroups) {
    if (groups > (search_space.parallel ? cores_ : 1)) break;
    for (int group = 0; group < groups; ++group) {
      const int first = cores_ * group / groups;
      const Quote& quote = prices_.kernel(candidate, cores_ * (group + 1) / groups - first);
      choice.on = {first, quote.threads};
      choice.cost = quote.cost.us;
      add_choice(choice, search_space);
    }
  }
}

void TaskGraph::add_choice(sched::Choice choice, const SearchSpace& search_space) {
  std::vector<sched::Choice>& choices = problem_.tasks.back().choices;
  const auto beats = [&](const sched::Choice& a, const sched::Choice& b) {
    return !search_space.keep_dominated && a.cost <= b.cost && a.forms == b.forms &&
           (problem_.serial || contains_booking(b.on, a.on));
  };
  for (const sched::Choice& known : choices) {
    if (beats(known, choice)) return;
  }
  std::erase_if(choices, [&](const sched::Choice& known) { return beats(choice, known); });
  choices.push_back(std::move(choice));
}

void TaskGraph::add_edges() {
  struct Origin {
    int task = 0;
    int port = -1;
    int value = sched::kNoValue;
  };
  const ir::Graph& graph = offers_.graph();
  const double handoff = problem_.serial ? 0 : prices_.handoff_us();
  const int last = static_cast<int>(ports_.size()) - 1;
  std::vector<Origin> origins(graph.tensors.size());
  std::vector<bool> is_read(ports_.size());
  const auto link = [&](int from, int to, int value = sched::kNoValue, int port = 0) {
    problem_.edges.push_back({from, to, handoff, value, port});
    is_read[from] = true;
  };
  for (int task = 0, last_stateful = 0; task <= last; ++task) {
    const Ports& ports = ports_[task];
    for (int port = 0; port < ports.inputs; ++port) {
      Origin& origin = origins[ports.tensors[port]];
      if (problem_.forms() > 1 && origin.port >= 0 && origin.value == sched::kNoValue) {
        origin.value = static_cast<int>(problem_.values.size());
        problem_.values.push_back({origin.port});
        value_tensors_.push_back(ports.tensors[port]);
      }
      link(origin.task, task, origin.value, port);
      if (origin.value != sched::kNoValue) price_copies(problem_.edges.back());
    }
    for (int port = ports.inputs; port < ports.tensors.size(); ++port) {
      origins[ports.tensors[port]] = {task, port};
    }
    const int tag = problem_.tasks[task].choices.front().tag;
    if (tag == kTerminal) continue;
    if (is_stateful(graph, graph.ops[candidate_of(tag).offer.ops.back()])) {
      link(std::exchange(last_stateful, task), task);
    } else if (ports.inputs == 0) {
      link(0, task);
    }
  }
  for (int task = 0; task < last; ++task) {
    if (!is_read[task]) link(task, last);
  }
}

/// Prices just the copies that some pair of the edge's choices needs.
void TaskGraph::price_copies(const sched::Edge& edge) {
  sched::Value& value = problem_.values[edge.value];
  value.copies.resize(forms_.size() * forms_.size());
  const auto forms_at = [&](int task, int port) {
    uint64_t set = 0;
    for (const sched::Choice& choice : problem_.tasks[task].choices) {
      set |= uint64_t{1} << choice.forms[port];
    }
    return set;
  };
  const uint64_t given = forms_at(edge.from, value.port);
  const uint64_t wanted = forms_at(edge.to, edge.port);
  for (size_t from = 0; from < forms_.size(); ++from) {
    for (size_t to = 0; to < forms_.size(); ++to) {
      if ((given >> from & wanted >> to & 1) == 0) continue;
      for (const Hop& hop : route(value_tensors_[edge.value], forms_[from], forms_[to])) {
        const Quote quote = prices_.copy(hop, cores_);
        value.copies[intern(hop.from) * forms_.size() + intern(hop.to)] = {
            hop.device() == kHost ? sched::Booking{0, quote.threads} : bookings_[hop.device()],
            quote.cost.us};
      }
    }
  }
}

bool TaskGraph::has_branches() const {
  // The order of the tasks is the only one just if each waits for the one before.
  std::vector<bool> follows(problem_.tasks.size());
  for (const sched::Edge& edge : problem_.edges) {
    if (edge.from + 1 == edge.to) follows[edge.to] = true;
  }
  return std::count(follows.begin(), follows.end(), false) > 1;
}

std::vector<double> TaskGraph::bytes_written() const {
  std::vector<double> bytes;
  bytes.reserve(ports_.size());
  for (const Ports& ports : ports_) {
    size_t total = 0;
    for (const ir::TensorId id : std::span(ports.tensors).subspan(ports.inputs)) {
      const ir::Tensor& tensor = offers_.graph().tensors[id];
      total += tensor.shape_known ? tensor.byte_size() : 0;
    }
    bytes.push_back(static_cast<double>(total));
  }
  return bytes;
}

Plan TaskGraph::plan(const sched::Solution& solution) const {
  const sched::Schedule schedule = sched::Simulator(problem_).schedule(solution);
  Plan plan{.backends = offers_.backend_set().backends(),
            .executor = problem_.serial ? Executor::kLinear : Executor::kParallel,
            .threads = cores_,
            .predicted_us = schedule.makespan};
  plan.steps.reserve(schedule.events.size());
  for (const sched::Event& event : schedule.events) {
    Step step{.start_us = event.start, .end_us = event.end};
    if (event.on.first < cores_) {
      step.first_core = event.on.first;
      step.core_count = event.on.count;
    }
    if (event.task == sched::Event::kCopy) {
      step.kind = Step::Kind::kCopy;
      step.tensor = value_tensors_[event.value];
      step.from = forms_[event.from_form];
      step.to = forms_[event.to_form];
      step.backend = Hop{step.tensor, step.from, step.to}.device();
    } else {
      const int tag = problem_.tasks[event.task].choices[solution.choices[event.task]].tag;
      if (tag == kTerminal) continue;
      step.backend = candidate_of(tag).backend;
      step.kind = step.backend == kHost ? Step::Kind::kControl : Step::Kind::kKernel;
      step.offer = candidate_of(tag).offer;
    }
    plan.steps.push_back(std::move(step));
  }
  return plan;
}

}  // namespace triga::plan
