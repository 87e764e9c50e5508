#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "backend/device.h"
#include "backend/offer.h"
#include "backend/weight_cache.h"
#include "base/thread_group.h"

namespace triga::backend {

/// What one run of a kernel works on. All addresses are in the backend's own memory space.
/// Tensors are aligned for their element type and have no slack after them; scratch is aligned to
/// kAlignment, and holds anything.
struct Launch {
  /// Parallel to the offer's ports. Only variable inputs may be written.
  std::span<const Address> inputs;
  std::span<const Address> outputs;
  Address shared_scratch;
  /// Thread t has the bytes from t * round_up(Offer::thread_scratch, kAlignment) on.
  Address thread_scratch;
  /// No larger than Offer::max_threads.
  ThreadGroup& threads;
  /// Null for a backend without a device.
  Stream* stream = nullptr;
};

/// An offer made ready to run. Sessions share it, so it keeps no state from run to run.
class Kernel {
 public:
  virtual ~Kernel() = default;

  /// Gives the same bits on any number of threads. On a device, it may return once the work is
  /// queued.
  virtual void run(const Launch& launch) const = 0;
};

/// What a backend that compiles whole regions pays for each, until that is measured.
struct RegionPrices {
  double launch_us = 0;
  /// For each byte that enters or leaves, unless the backend has a device: those copies are steps.
  double us_per_byte = 0;
};

struct Description {
  /// "cpu"
  std::string id;
  /// What its timings hold for: instruction set, library version, device and driver. Never the
  /// identity of the host.
  std::string hardware;
  /// False for a processor of its own, such as a GPU.
  bool uses_cpu_cores = true;
  /// Whether the CPU only stands in for a device. Tuning then takes it only if it is named.
  bool is_emulated = false;
  /// Set if it runs regions. Its `offer` then says which operators a region may hold, and what each
  /// adds to the region's time, alone or fused.
  std::optional<RegionPrices> regions;
};

/// Something that runs operators. All methods may be called from several threads.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual Description describe() const = 0;

  /// The offers whose last operator is `op`. Asked only about operators whose shapes are known and
  /// whose shape operands are constant, and never about control operators. The runtime skips
  /// kernels whose outputs are all empty, but inputs may be. The same question gets the same
  /// answer.
  virtual Offers offer(const ir::Topology& topology, ir::OpId op) const = 0;

  /// For a backend with Description::regions. `ops` are ascending, `offer` has accepted each, and
  /// no path leaves them and comes back. It compiles nothing, and throws if it refuses the set.
  virtual Offer offer_region(const ir::Topology& topology, std::vector<ir::OpId> ops,
                             int threads) const;

  /// The graph, and this backend, must outlive the kernel.
  virtual std::unique_ptr<Kernel> prepare(const ir::Graph& graph, const Offer& offer,
                                          WeightCache& weights) const = 0;

  /// Null for a backend that works in host memory.
  virtual Device* device() const { return nullptr; }
};

}  // namespace triga::backend
