#pragma once

#include <deque>
#include <string>
#include <vector>

#include "backend/offer.h"
#include "ir/graph.h"
#include "triga/plugin.h"

namespace triga::plugin {

/// An operator as a plug-in sees it. It points into the graph, which must outlive it.
class OpView {
 public:
  enum class Constants { kIntegersOnly, kAll };

  OpView(const ir::Graph& graph, const ir::Op& op, Constants constants);
  OpView(const OpView&) = delete;
  OpView& operator=(const OpView&) = delete;

  const triga_plugin_op* get() const { return &view_; }

 private:
  triga_plugin_tensor view_of(const ir::Tensor& tensor, Constants constants);

  std::deque<std::string> names_;
  std::vector<Bytes> pinned_;
  std::vector<triga_plugin_tensor> inputs_, outputs_;
  std::vector<triga_plugin_attribute> attributes_;
  triga_plugin_op view_{};
};

/// Likewise for the operators of an offer, as a region.
class RegionView {
 public:
  RegionView(const ir::Graph& graph, const backend::Offer& offer, OpView::Constants constants);

  const triga_plugin_region* get() const { return &view_; }

 private:
  std::deque<OpView> ops_;
  std::deque<std::vector<int32_t>> numbers_;
  std::vector<triga_plugin_node> nodes_;
  triga_plugin_region view_{};
};

}  // namespace triga::plugin
