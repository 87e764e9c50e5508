#pragma once

#include <string>
#include <string_view>

#include "base/bytes.h"

namespace triga {

/// The content of a regular file. A large one is mapped: see base/mapped_file.h.
Bytes map_file(const std::string& path);

/// A text file's content, without a leading UTF-8 byte-order mark.
std::string read_text(const std::string& path);

/// Replaces `path` whole or not at all, even if the process is killed.
void write_file(const std::string& path, std::string_view content);

}  // namespace triga
