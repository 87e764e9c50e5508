#include "profile/store_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <climits>
#include <filesystem>

#include "base/cache.h"
#include "base/error.h"
#include "profile/identity.h"
#include "profile/stored_json.h"

namespace triga::profile {
namespace {

constexpr std::string_view kStoreFormat = "triga-profile";
constexpr int kStoreVersion = 1;

/// Locks the folder, since the file itself is replaced on each write. The lock ends with the
/// process. Where the file system has none, a writer can lose records but not tear the file.
class FolderLock {
 public:
  explicit FolderLock(const std::string& file)
      : descriptor_(open((std::filesystem::path(file).parent_path() / ".").c_str(),
                         O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
    if (descriptor_ >= 0) flock(descriptor_, LOCK_EX);
  }
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock() {
    if (descriptor_ < 0) return;
    // Closing alone would leave the lock with any child that was forked meanwhile.
    flock(descriptor_, LOCK_UN);
    close(descriptor_);
  }

 private:
  int descriptor_;
};

Store read_store(const Json& file) {
  check_stored_header(file, kStoreFormat, kStoreVersion);
  // Unlike a plan's decisions, times mean nothing elsewhere.
  if (const auto hardware = file.at("hardware").get<std::string>(); hardware != host_hardware()) {
    fail(ErrorCode::kInvalidArgument,
         "made for another hardware: the file has \"{}\", and this is \"{}\"", hardware,
         host_hardware());
  }
  Store store;
  for (const Json& series : array_at(file, "series")) {
    const Store::Name name{series.at("backend").get<std::string>(),
                           series.at("algorithm").get<std::string>(),
                           series.at("operators").get<std::string>()};
    for (const Json& record : array_at(series, "records")) {
      const auto count = [&](const char* key) {
        return static_cast<int>(integer_in(record.at(key), key, 1, INT_MAX));
      };
      store.add(name,
                {record.at("shapes").get<std::string>(),
                 count("threads"),
                 time_at(record, "estimate_us"),
                 {count("count"), time_at(record, "median_us"), time_at(record, "spread_us")}});
    }
  }
  return store;
}

Json write_store(const Store& store) {
  Json file = stored_header(kStoreFormat, kStoreVersion);
  Json& all = file["series"] = Json::array();
  for (const auto& [name, records] : store.all()) {
    Json& series = all.emplace_back();
    series["backend"] = std::get<0>(name);
    series["algorithm"] = std::get<1>(name);
    series["operators"] = std::get<2>(name);
    for (const Store::Record& record : records) {
      Json& written = series["records"].emplace_back();
      written["shapes"] = record.shapes;
      written["threads"] = record.threads;
      written["estimate_us"] = record.estimate_us;
      written["count"] = record.time.count;
      written["median_us"] = record.time.median_us;
      written["spread_us"] = record.time.spread_us;
    }
  }
  return file;
}

const Json& expect_one_object(const Json& value) {
  if (!value.is_object()) {
    fail(ErrorCode::kInvalidArgument, "neither a {} file nor ONE's exec_time.json", kStoreFormat);
  }
  return value;
}

/// Backend, then operator or destination, then "0" or "1" for quantized, then [size, time] pairs.
OneProfile read_one_profile(const Json& file) {
  OneProfile profile;
  for (const auto& backend : expect_one_object(file).items()) {
    for (const auto& name : expect_one_object(backend.value()).items()) {
      for (const auto& flag : expect_one_object(name.value()).items()) {
        for (const Json& pair : array_at(name.value(), flag.key())) {
          profile.add(backend.key(), name.key(), flag.key() == "1",
                      integer_in(pair.at(0), "a size", 0, UINT_MAX),
                      integer_in(pair.at(1), "a time", 0, OneProfile::kUnsupported));
        }
      }
    }
  }
  return profile;
}

}  // namespace

Profile load_profile(const std::string& path) {
  Profile profile;
  std::error_code unreadable;
  if (!std::filesystem::exists(path, unreadable) && !unreadable) return profile;
  read_stored(path, [&](const Json& file) {
    if (file.contains("format")) {
      profile.store = read_store(file);
    } else {
      profile.imported = read_one_profile(file);
      profile.is_imported = true;
    }
  });
  return profile;
}

void save_store(const std::string& path, Store store) {
  const FolderLock lock(path);
  try {
    store.merge(load_profile(path).store);
  } catch (const Error&) {
    // Whoever read it before measuring has reported it.
  }
  write_stored(path, write_store(store));
}

std::string cached_store_path() {
  const std::string cache = cache_directory();
  if (cache.empty()) return {};
  return fmt::format("{}/profile-{}.json", cache,
                     digest(fmt::format("{} {} {}", kStoreVersion, release(), host_hardware())));
}

}  // namespace triga::profile
