#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "explain/explanation.h"

namespace triga::explain {
namespace {

/// "3-5,9"
std::string index_ranges(const std::vector<int>& indices) {
  std::string text;
  for (size_t first = 0, last = 0; first < indices.size(); first = ++last) {
    while (last + 1 < indices.size() && indices[last + 1] == indices[last] + 1) ++last;
    text += fmt::format("{}{}", text.empty() ? "" : ",", indices[first]);
    if (last > first) text += fmt::format("-{}", indices[last]);
  }
  return text;
}

std::string joined(const std::vector<std::string>& words, std::string_view separator) {
  std::string text;
  for (const std::string& word : words) {
    text += fmt::format("{}{}", text.empty() ? "" : separator, word);
  }
  return text;
}

/// "CONV_2D+ADD [3-4]", or "copy host nhwc -> opencl nhwc"
std::string title_of(const Explanation::Step& step) {
  if (!step.from.empty()) return fmt::format("copy {} -> {}", step.from, step.to);
  // A region may have hundreds.
  constexpr size_t kMostTypes = 20;
  return fmt::format("{} [{}]",
                     step.types.size() > kMostTypes ? fmt::format("{} operators", step.types.size())
                                                    : joined(step.types, "+"),
                     index_ranges(step.operators));
}

std::string place_of(const Explanation& graph, const Explanation::Step& step) {
  if (step.processors.size() == 1) return graph.processors[step.processors.front()];
  return "cores " + index_ranges(step.processors);
}

void add_line(std::string& text, const std::string& line) { text += printable(line) + '\n'; }

std::string measured_text(std::optional<double> us) {
  return us ? fmt::format("{:.1f}", *us) : "-";
}

void add_step_lines(std::string& text, const Explanation& graph, size_t index) {
  const Explanation::Step& step = graph.steps[index];
  add_line(text, fmt::format("{:>4} {:>9.1f} {:>9.1f} {:>9}  {:<10} {} -> {}", index, step.start_us,
                             step.end_us - step.start_us, measured_text(step.measured_us),
                             place_of(graph, step), title_of(step), step.shape));
  const auto add_detail = [&](const std::string& detail) {
    add_line(text, fmt::format("{:47}{}", "", detail));
  };
  add_detail(fmt::format("{} {} ({}): {}", step.backend, step.algorithm, step.source, step.reason));
  for (const Explanation::Alternative& other : step.alternatives) {
    const std::string set = other.operators == step.operators
                                ? ""
                                : fmt::format(" for [{}]", index_ranges(other.operators));
    add_detail(fmt::format("  or {} {}{}: {:.1f} us ({})", other.backend, other.algorithm, set,
                           other.predicted_us, other.source));
  }
  for (const Explanation::Refusal& refusal : step.refusals) {
    add_detail(fmt::format("  not {}: {}", refusal.backend, refusal.reason));
  }
}

void add_operator_lines(std::string& text, const Explanation& graph) {
  const std::vector<OperatorTotal> totals = totals_by_operator(graph);
  double all_us = 0;
  for (const OperatorTotal& total : totals) all_us += total.us();
  text += "\nsteps    share predicted  measured  on         time by operator\n";
  for (const OperatorTotal& total : totals) {
    add_line(text, fmt::format("{:>5} {:>7.1f}% {:>9.1f} {:>9}  {:<10} {}", total.steps,
                               all_us > 0 ? 100 * total.us() / all_us : 0, total.predicted_us,
                               measured_text(total.measured_us), total.backend,
                               total.types.empty() ? "copies" : joined(total.types, "+")));
  }
  text += '\n';
}

void add_layer_lines(std::string& text, const Explanation& graph) {
  if (graph.layers.empty()) return;
  text += "arithmetic  layer\n";
  for (const Explanation::Layer& layer : graph.layers) {
    add_line(text, fmt::format("{:<11} {} [{}]: {}", layer.precision, layer.type,
                               index_ranges(layer.operators), layer.reason));
  }
  text += '\n';
}

void add_total_lines(std::string& text, const Explanation& graph) {
  struct Total {
    int steps = 0;
    double us = 0;
  };
  std::map<std::string, Total> totals;
  for (const Explanation::Step& step : graph.steps) {
    Total& total = totals[step.from.empty() ? step.backend : "copies"];
    ++total.steps;
    total.us += step.end_us - step.start_us;
  }
  for (const auto& [name, total] : totals) {
    add_line(text, fmt::format("{}: {} step{}, {:.3f} ms", name, total.steps,
                               total.steps == 1 ? "" : "s", total.us / 1000));
  }
  for (const Explanation::Refusal& absent : graph.absent) {
    add_line(text, fmt::format("{} was left out: {}", absent.backend, absent.reason));
  }
  add_line(text, fmt::format("predicted {:.3f} ms{}", graph.predicted_us / 1000,
                             graph.measured_us
                                 ? fmt::format(", measured {:.3f} ms", *graph.measured_us / 1000)
                                 : ""));
}

/// A DOT string in which every line shows as it is. Graphviz also expands HTML entities there.
std::string dot_label(const std::vector<std::string>& lines) {
  std::string label = "\"";
  for (const std::string& line : lines) {
    if (&line != &lines.front()) label += "\\n";
    for (const char letter : printable(line)) {
      if (letter == '"' || letter == '\\') label += '\\';
      label += letter;
      if (letter == '&') label += "amp;";
    }
  }
  return label + '"';
}

void add_dot_cluster(std::string& dot, const Explanation& graph, size_t number) {
  constexpr std::string_view kFills[] = {"#cfe2f3", "#fce5cd", "#d9ead3", "#ead1dc",
                                         "#fff2cc", "#d9d2e9", "#d0e0e3"};
  dot += fmt::format("  subgraph cluster_{} {{\n    label={};\n", number, dot_label({graph.graph}));
  for (const char* end : {"inputs", "outputs"}) {
    dot += fmt::format("    g{0}_{1} [label={1}, shape=plaintext, style=solid];\n", number, end);
  }
  for (size_t index = 0; index < graph.steps.size(); ++index) {
    const Explanation::Step& step = graph.steps[index];
    const size_t backend = std::find(graph.backends.begin(), graph.backends.end(), step.backend) -
                           graph.backends.begin();
    const std::string label = dot_label(
        {title_of(step), fmt::format("{} {}", step.backend, step.algorithm),
         fmt::format("{:.1f} us, {}", step.end_us - step.start_us, place_of(graph, step))});
    const bool is_copy = !step.from.empty();
    dot += fmt::format("    g{}_{} [label={}, shape={}, fillcolor=\"{}\"];\n", number, index, label,
                       is_copy ? "ellipse" : "box",
                       is_copy ? "#eeeeee" : kFills[backend % std::size(kFills)]);
  }
  for (const Explanation::Edge& edge : graph.edges) {
    dot += fmt::format("    g{0}_{1} -> g{0}_{2} [label={3}];\n", number,
                       edge.from < 0 ? "inputs" : std::to_string(edge.from),
                       edge.to < 0 ? "outputs" : std::to_string(edge.to), dot_label({edge.shape}));
  }
  dot += "  }\n";
}

}  // namespace

std::string to_text(std::span<const Explanation> graphs) {
  std::string text;
  for (const Explanation& graph : graphs) {
    if (!text.empty()) text += '\n';
    add_line(text, fmt::format("graph '{}': {} {} plan over {}; {} executor, {} thread{}",
                               graph.graph, graph.tuned ? "tuned" : "untuned", graph.scheduler,
                               joined(graph.backends, ", "), graph.executor, graph.threads,
                               graph.threads == 1 ? "" : "s"));
    text += "step  start us predicted  measured  on         what\n";
    for (size_t index = 0; index < graph.steps.size(); ++index) add_step_lines(text, graph, index);
    add_operator_lines(text, graph);
    add_layer_lines(text, graph);
    add_total_lines(text, graph);
  }
  return text;
}

std::string to_dot(std::span<const Explanation> graphs) {
  std::string dot =
      "digraph plan {\n"
      "  node [style=filled, fontname=Helvetica, fontsize=11];\n"
      "  edge [fontname=Helvetica, fontsize=9];\n";
  for (size_t number = 0; number < graphs.size(); ++number) {
    add_dot_cluster(dot, graphs[number], number);
  }
  return dot + "}\n";
}

}  // namespace triga::explain
