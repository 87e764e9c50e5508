#include "profile/stored_json.h"

#include "base/error.h"
#include "base/file.h"
#include "profile/identity.h"

#include <climits>

namespace triga::profile {

Json stored_header(std::string_view format, int version) {
  Json header;
  header["format"] = format;
  header["version"] = version;
  header["release"] = release();
  header["hardware"] = host_hardware();
  return header;
}

int check_stored_header(const Json& file, std::string_view format, int latest_version) {
  if (!file.contains("format") || file["format"] != Json(format)) {
    fail(ErrorCode::kInvalidArgument, "not a {} file", format);
  }
  const int64_t version = integer_in(file.at("version"), "version", 1, INT_MAX);
  if (version > latest_version) {
    fail(ErrorCode::kInvalidArgument,
         "made for another version: the file has {}, and this release reads up to {}", version,
         latest_version);
  }
  return static_cast<int>(version);
}

void read_stored(const std::string& path, const std::function<void(const Json&)>& read) {
  const std::string text = read_text(path);
  with_context([&] { return path; },
               [&] {
                 try {
                   read(Json::parse(text));
                 } catch (const Json::exception& error) {
                   // The library starts its messages with a code in brackets.
                   const std::string_view message = error.what();
                   fail(ErrorCode::kInvalidArgument, "damaged: {}",
                        message.substr(message.find(' ') + 1));
                 }
               });
}

void write_stored(const std::string& path, const Json& file) {
  write_file(path, file.dump(1, '\t', false, Json::error_handler_t::replace) + '\n');
}

const Json& array_at(const Json& object, const std::string& key) {
  const Json& member = object.at(key);
  if (!member.is_array()) fail(ErrorCode::kInvalidArgument, "damaged: {} is not an array", key);
  return member;
}

double time_at(const Json& object, const std::string& key) {
  constexpr double kLongestUs = 1e11;
  const double time = object.at(key).get<double>();
  if (time < 0 || time > kLongestUs) {
    fail(ErrorCode::kInvalidArgument, "damaged: {} is {}, which is not a time", key, time);
  }
  return time;
}

int64_t integer_in(const Json& value, std::string_view what, int64_t least, int64_t most) {
  if (!value.is_number_integer() || value.get<int64_t>() < least || value.get<int64_t>() > most) {
    fail(ErrorCode::kInvalidArgument, "damaged: {} must be a whole number from {} to {}", what,
         least, most);
  }
  return value.get<int64_t>();
}

}  // namespace triga::profile
