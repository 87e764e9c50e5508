#pragma once

#include <functional>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "backend/backend.h"
#include "base/bytes.h"
#include "profile/workload.h"

namespace triga::profile {

/// Calls `body` with a group of that many threads.
using WithThreads = std::function<void(int threads, const std::function<void(ThreadGroup&)>& body)>;

/// Runs something once on that many threads, and gives the time in microseconds. It owns its
/// kernel and its buffers, and must not outlive the profiler.
using Probe = std::function<double(int threads)>;

/// Times one graph's kernels and copies on made-up data, in the state of the caches that a run
/// would leave: operands fresh from the previous kernel, and weights pushed out by the rest of the
/// graph. A kernel timed in a loop would find its weights cached, which flatters large ones.
class Profiler {
 public:
  /// `threads` are those of a whole run. The graph must outlive the profiler, and so must
  /// `weights`, which lets others use what it prepares.
  Profiler(const ir::Graph& graph, int threads, WithThreads with_threads,
           backend::WeightCache* weights = nullptr);

  /// Throws what the backend throws while preparing.
  Probe kernel(const backend::Backend& backend, const backend::Offer& offer);
  Probe transfer(backend::Device& device, Direction direction, size_t bytes);
  Probe relayout(ir::TensorId tensor, ir::Layout from, ir::Layout to);
  /// Needs two threads.
  Probe handoff();

 private:
  using Buffer = std::shared_ptr<AlignedBuffer>;
  struct KernelSetup;

  /// Shared by the probes that live at one time.
  Buffer operand(const backend::Port& port);
  backend::Stream& stream_of(backend::Device& device);
  backend::Address place(KernelSetup& setup, const Buffer& buffer);
  backend::Address reserve(KernelSetup& setup, size_t bytes);
  void set_caches(const std::vector<Buffer>& operands);
  double time_on_threads(int threads, const std::function<void(ThreadGroup&)>& body);

  const ir::Graph& graph_;
  int threads_;
  WithThreads with_threads_;
  backend::WeightCache own_weights_;
  backend::WeightCache& weights_;
  /// Read through to push weights out of each core's own caches.
  AlignedBuffer filler_;
  std::map<std::pair<ir::TensorId, ir::Layout>, std::weak_ptr<AlignedBuffer>> operands_;
  std::map<backend::Device*, std::unique_ptr<backend::Stream>> streams_;
};

}  // namespace triga::profile
