#pragma once

#include <functional>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

// What stores and plan files share: JSON under a header that says what it holds for.
namespace triga::profile {

using Json = nlohmann::ordered_json;

/// The start of a file of `format`, for this release and hardware.
Json stored_header(std::string_view format, int version);

/// Gives the file's version. Throws unless it is of `format`, and of a version that can be read.
/// The release that wrote it is no reason to refuse it.
int check_stored_header(const Json& file, std::string_view format, int latest_version);

/// Parses the file and hands it to `read`. Bad syntax, and a key that `read` misses or finds with
/// another type, become an Error. Every Error starts with the path.
void read_stored(const std::string& path, const std::function<void(const Json&)>& read);

/// Replaces the file whole or not at all.
void write_stored(const std::string& path, const Json& file);

/// The member `key`, which must be an array.
const Json& array_at(const Json& object, const std::string& key);
/// The member `key`, which must be a number of microseconds that something could take.
double time_at(const Json& object, const std::string& key);
/// `value`, which must be a whole number in [least, most].
int64_t integer_in(const Json& value, std::string_view what, int64_t least, int64_t most);

}  // namespace triga::profile
