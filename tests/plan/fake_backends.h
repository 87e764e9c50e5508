#pragma once

#include <gmock/gmock.h>

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "planner/planner.h"
#include "support/graph_builder.h"
#include "support/temporary_folder.h"

namespace triga::plan {

using explain::Explanation;
using planner::Planner;
using tune::Subject;
using tune::Trial;
using tune::TuneReport;

/// A backend that computes nothing, and whose offers and times are a table.
class FakeBackend : public backend::Backend, public backend::Device {
 public:
  struct Row {
    /// A chain, each operator reading the one before.
    std::vector<ir::OpKind> kinds;
    double estimate_us = 0;
    /// What a device's clock reports for the kernel; 0 for the estimate.
    double true_us = 0;
  };

  backend::Description describe() const override { return {id, hardware, uses_cpu_cores}; }
  backend::Offers offer(const ir::Topology& topology, ir::OpId op) const override;
  std::unique_ptr<backend::Kernel> prepare(const ir::Graph& graph, const backend::Offer& offer,
                                           backend::WeightCache& weights) const override;
  Device* device() const override { return has_memory ? const_cast<FakeBackend*>(this) : nullptr; }

  std::shared_ptr<void> allocate(size_t bytes) override;
  std::unique_ptr<backend::Stream> open_stream() override;
  size_t max_allocation() const override { return largest_buffer; }

  std::string id;
  std::vector<Row> rows;
  std::string hardware = "fake";
  bool uses_cpu_cores = true;
  bool has_memory = false;
  ir::Layout layout = ir::Layout::kPlain;
  int max_threads = 1;
  size_t largest_buffer = SIZE_MAX;

  int times_opened = 0;
  mutable int kernels_prepared = 0;
  int transfers = 0;
};

/// Fake backends, and a cache of the test's own. "reference" is there, and slow at everything.
class PlannerTest : public ::testing::Test {
 protected:
  PlannerTest();

  FakeBackend& add_cpu(const std::string& id, std::vector<FakeBackend::Row> rows);
  /// A processor with memory of its own.
  FakeBackend& add_device(const std::string& id, std::vector<FakeBackend::Row> rows);

  /// With `options_`, for all that were added.
  std::unique_ptr<Planner> make_planner();
  /// Also validates it.
  Plan plan_of(const ir::Graph& graph);
  /// Makes `text` the profile of `options_`.
  void use_profile(const std::string& text);

  testing::TemporaryFolder folder_;
  std::map<std::string, std::shared_ptr<FakeBackend>> backends_;
  Options options_;
};

/// x -> each of `kinds` in turn; those that take two operands get a constant.
ir::Graph chain_of(const std::vector<ir::OpKind>& kinds, const ir::Shape& shape = {1, 2, 2, 4});

/// ADD, then MUL, MUL beside DIV, DIV, then SUB.
ir::Graph branched_graph();

/// By operator, the id of its backend.
std::vector<std::string> placement_of(const Plan& plan);

std::vector<Step> copies_of(const Plan& plan);

}  // namespace triga::plan
