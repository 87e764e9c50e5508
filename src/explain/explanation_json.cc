#include "explain/explanation.h"
#include "profile/stored_json.h"

namespace triga::explain {
namespace {

using profile::Json;

Json json_of(const std::vector<Explanation::Refusal>& refusals) {
  Json all = Json::array();
  for (const Explanation::Refusal& refusal : refusals) {
    all.push_back({{"backend", refusal.backend}, {"reason", refusal.reason}});
  }
  return all;
}

Json json_of(const Explanation::Alternative& alternative) {
  Json json;
  json["backend"] = alternative.backend;
  json["algorithm"] = alternative.algorithm;
  json["operators"] = alternative.operators;
  json["threads"] = alternative.threads;
  json["predicted_us"] = alternative.predicted_us;
  json["source"] = alternative.source;
  return json;
}

Json json_of(const Explanation::Step& step) {
  Json json;
  json["kind"] = step.kind;
  json["backend"] = step.backend;
  json["algorithm"] = step.algorithm;
  json["operators"] = step.operators;
  json["types"] = step.types;
  json["tensor"] = step.tensor;
  json["shape"] = step.shape;
  json["bytes"] = step.bytes;
  if (!step.from.empty()) {
    json["from"] = step.from;
    json["to"] = step.to;
  }
  json["processors"] = step.processors;
  json["start_us"] = step.start_us;
  json["end_us"] = step.end_us;
  json["predicted_us"] = step.end_us - step.start_us;
  json["source"] = step.source;
  json["measured_us"] = step.measured_us ? Json(*step.measured_us) : Json();
  json["reason"] = step.reason;
  Json& alternatives = json["alternatives"] = Json::array();
  for (const Explanation::Alternative& other : step.alternatives) {
    alternatives.push_back(json_of(other));
  }
  json["refusals"] = json_of(step.refusals);
  return json;
}

Json json_of(const Explanation::Edge& edge) {
  Json json;
  json["from"] = edge.from;
  json["to"] = edge.to;
  json["tensor"] = edge.tensor;
  json["shape"] = edge.shape;
  json["bytes"] = edge.bytes;
  return json;
}

Json json_of(const OperatorTotal& total) {
  Json json;
  json["types"] = total.types;
  json["backend"] = total.backend;
  json["steps"] = total.steps;
  json["predicted_us"] = total.predicted_us;
  json["measured_us"] = total.measured_us ? Json(*total.measured_us) : Json();
  return json;
}

Json json_of(const Explanation& graph) {
  Json json;
  json["graph"] = graph.graph;
  json["scheduler"] = graph.scheduler;
  json["executor"] = graph.executor;
  json["threads"] = graph.threads;
  json["tuned"] = graph.tuned;
  json["replaced_decisions"] = graph.replaced_decisions;
  json["predicted_ms"] = graph.predicted_us / 1000;
  json["measured_ms"] = graph.measured_us ? Json(*graph.measured_us / 1000) : Json();
  json["backends"] = graph.backends;
  json["absent"] = json_of(graph.absent);
  json["processors"] = graph.processors;
  Json& steps = json["steps"] = Json::array();
  for (const Explanation::Step& step : graph.steps) steps.push_back(json_of(step));
  Json& edges = json["edges"] = Json::array();
  for (const Explanation::Edge& edge : graph.edges) edges.push_back(json_of(edge));
  Json& layers = json["layers"] = Json::array();
  for (const Explanation::Layer& layer : graph.layers) {
    layers.push_back({{"operators", layer.operators},
                      {"type", layer.type},
                      {"precision", layer.precision},
                      {"reason", layer.reason}});
  }
  Json& totals = json["totals"] = Json::array();
  for (const OperatorTotal& total : totals_by_operator(graph)) totals.push_back(json_of(total));
  return json;
}

}  // namespace

std::string to_json(std::span<const Explanation> graphs) {
  Json json = json_of(graphs.front());
  Json& others = json["other_graphs"] = Json::array();
  for (const Explanation& graph : graphs.subspan(1)) others.push_back(json_of(graph));
  // Names come from the model, and need not be UTF-8.
  return json.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace triga::explain
