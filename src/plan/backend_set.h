#pragma once

#include <exception>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "plan/options.h"

namespace triga::plan {

inline constexpr std::string_view kDefaultBackend = "cpu";
inline constexpr std::string_view kFallbackBackend = "reference";

/// An open backend, and its part in planning.
struct BackendEntry {
  enum class Role {
    kCandidate,
    kFallback,  ///< Takes only what the candidates refuse.
    kPinned,    ///< Takes only what is pinned to it.
  };
  /// As it was opened.
  std::string name;
  std::shared_ptr<const backend::Backend> backend;
  backend::Description description;
  Role role = Role::kCandidate;

  /// Where its tensors lie, if it is entry `index` of its backend set.
  int space(int index) const { return backend->device() != nullptr ? index : kHost; }
  bool takes_regions() const { return description.regions.has_value(); }
  /// Whether its kernels run on the pool's threads, or on as many of its own while those rest.
  bool runs_on_pool() const { return description.uses_cpu_cores && backend->device() == nullptr; }
};

/// False for a device that the CPU only stands in for.
bool is_tuned_unasked(const backend::Backend& backend);

/// Opens each backend once, when it is first needed. Thread-safe.
class BackendPool {
 public:
  /// backend::open_backend, or a test's stand-in. Called at most once for a name, and only when
  /// the backend is needed.
  using Opener = std::function<std::shared_ptr<const backend::Backend>(std::string_view name)>;

  explicit BackendPool(Opener open) : open_(std::move(open)) {}

  /// Throws what opening threw, each time that it is asked.
  BackendEntry open(const std::string& name);

 private:
  Opener open_;
  std::mutex mutex_;
  std::map<std::string, BackendEntry> opened_;
  std::map<std::string, std::exception_ptr> failures_;
};

/// The backends that one planning may use. Steps and forms refer to them by index.
struct BackendSet {
  /// A backend that was wanted and left out.
  struct Absence {
    std::string backend;
    std::string reason;
  };

  std::vector<BackendEntry> entries;
  std::vector<Absence> absent;

  /// By name or by id.
  std::optional<int> find(std::string_view name) const;
  Backends backends() const;
};

/// The options' backends, which must all open; with none, the default one and as many of
/// `installed` as open and are worth tuning. Then the fallback, and those that only pins name.
BackendSet make_backend_set(BackendPool& pool, const Options& options,
                            std::span<const std::string> installed = {});

}  // namespace triga::plan
