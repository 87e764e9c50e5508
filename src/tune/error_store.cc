#include "tune/error_store.h"

#include <algorithm>
#include <filesystem>
#include <limits>

#include "base/cache.h"
#include "base/error.h"
#include "profile/identity.h"
#include "profile/stored_json.h"
#include "profile/workload.h"
#include "tune/tuner.h"

namespace triga::tune {
namespace {

constexpr std::string_view kFormat = "triga-errors";
constexpr int kVersion = 1;

std::string key_of(const Trade& trade) {
  return fmt::format("{} {}", trade.op, ir::name_of(trade.precision));
}

}  // namespace

ErrorStore::ErrorStore(const std::string& model, const ir::Graph& graph,
                       std::span<const Tensors> samples, std::vector<std::string>& warnings)
    : warnings_(warnings) {
  const std::string cache = cache_directory();
  if (cache.empty()) return;
  std::string key = fmt::format("{} {} {} {}", profile::release(), profile::host_hardware(), model,
                                profile::fingerprint(graph));
  for (const Tensors& sample : samples) {
    for (const Bytes& input : sample) key += profile::digest(input.data(), input.size());
  }
  path_ = fmt::format("{}/errors/{}.json", cache, profile::digest(key));
  std::error_code unreadable;
  if (!std::filesystem::exists(path_, unreadable)) return;
  try {
    profile::read_stored(path_, [&](const profile::Json& file) {
      profile::check_stored_header(file, kFormat, kVersion);
      errors_ = file.at("errors").get<decltype(errors_)>();
    });
  } catch (const Error& error) {
    warnings.push_back(fmt::format("{}; measuring anew", error.what()));
  }
  std::erase_if(errors_,
                [&](const auto& entry) { return entry.second.size() != graph.outputs.size(); });
}

bool ErrorStore::find(Trade& trade) const {
  const auto known = errors_.find(key_of(trade));
  if (known != errors_.end()) trade.errors = known->second;
  return known != errors_.end();
}

void ErrorStore::add(const Trade& trade) {
  // JSON has no infinity.
  for (double& error : errors_[key_of(trade)] = trade.errors)
    error = std::min<double>(error, std::numeric_limits<float>::max());
  if (until_saving_.spent()) save();
}

void ErrorStore::save() {
  until_saving_ = profile::Budget(kSaveEveryUs);
  if (path_.empty() || errors_.empty()) return;
  profile::Json file = profile::stored_header(kFormat, kVersion);
  file["errors"] = errors_;
  write_to_cache(
      path_, [&] { profile::write_stored(path_, file); }, warnings_);
}

}  // namespace triga::tune
