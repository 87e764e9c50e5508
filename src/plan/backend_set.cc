#include "plan/backend_set.h"

#include "base/error.h"

#include <mutex>

namespace triga::plan {
namespace {

void enlist(BackendSet& backend_set, BackendPool& pool, std::string_view name,
            BackendEntry::Role role) {
  if (backend_set.find(name)) return;
  backend_set.entries.push_back(pool.open(std::string(name)));
  backend_set.entries.back().role = role;
}

void enlist_if_present(BackendSet& backend_set, BackendPool& pool, const std::string& name) {
  try {
    const BackendEntry entry = pool.open(name);
    if (!is_tuned_unasked(*entry.backend)) {
      backend_set.absent.push_back({name, "its device is the CPU, so it is tuned only when named"});
    } else {
      enlist(backend_set, pool, name, BackendEntry::Role::kCandidate);
    }
  } catch (const Error& error) {
    backend_set.absent.push_back({name, error.what()});
  }
}

}  // namespace

bool is_tuned_unasked(const backend::Backend& backend) {
  const backend::Description description = backend.describe();
  return !description.is_emulated && !(description.uses_cpu_cores && backend.device() != nullptr);
}

BackendEntry BackendPool::open(const std::string& name) {
  const std::lock_guard lock(mutex_);
  if (const auto found = opened_.find(name); found != opened_.end()) return found->second;
  if (const auto found = failures_.find(name); found != failures_.end()) {
    std::rethrow_exception(found->second);
  }
  try {
    BackendEntry entry{.name = name, .backend = open_(name)};
    entry.description = entry.backend->describe();
    return opened_[name] = std::move(entry);
  } catch (const Error&) {
    failures_[name] = std::current_exception();
    throw;
  }
}

std::optional<int> BackendSet::find(std::string_view name) const {
  for (int index = 0; index < entries.size(); ++index) {
    if (entries[index].name == name || entries[index].description.id == name) return index;
  }
  return std::nullopt;
}

Backends BackendSet::backends() const {
  Backends all;
  all.reserve(entries.size());
  for (const BackendEntry& entry : entries) all.push_back(entry.backend);
  return all;
}

BackendSet make_backend_set(BackendPool& pool, const Options& options,
                            std::span<const std::string> installed) {
  BackendSet backend_set;
  for (const std::string& name : options.backends) {
    enlist(backend_set, pool, name, BackendEntry::Role::kCandidate);
  }
  if (options.backends.empty()) {
    enlist_if_present(backend_set, pool, std::string(kDefaultBackend));
    for (const std::string& name : installed) {
      if (name != kDefaultBackend) enlist_if_present(backend_set, pool, name);
    }
  }
  enlist(backend_set, pool, kFallbackBackend, BackendEntry::Role::kFallback);
  for (const Pin& pin : options.pins) {
    with_context([&] { return fmt::format("cannot pin {} to {}", pin.key, pin.backend); },
                 [&] { enlist(backend_set, pool, pin.backend, BackendEntry::Role::kPinned); });
  }
  return backend_set;
}

}  // namespace triga::plan
