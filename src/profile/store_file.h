#pragma once

#include <string>

#include "profile/one_profile.h"
#include "profile/store.h"

namespace triga::profile {

/// A file's content. It fills one member or the other.
struct Profile {
  Store store;
  OneProfile imported;
  /// ONE's file cannot hold our records, so it is never written.
  bool is_imported = false;
};

/// Reads a store, or ONE's exec_time.json. A file that does not exist yet is empty. Throws for one
/// that is damaged, or made for another kind of hardware.
Profile load_profile(const std::string& path);

/// Adds `store` to the file. Writers take turns, so none loses another's records. A file that
/// cannot be read as a store is replaced.
void save_store(const std::string& path, Store store);

/// This hardware's store in the cache; empty if there is no cache.
std::string cached_store_path();

}  // namespace triga::profile
