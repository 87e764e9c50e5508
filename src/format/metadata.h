#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "triga/metadata.h"

namespace triga::format {

/// Nothing if the model file has none. Throws if it is damaged.
std::optional<Metadata> read_metadata(const Bytes& file);

/// The lines of a list of labels, trimmed, and without the empty ones at its end.
std::vector<std::string> labels_of(std::string_view text);

}  // namespace triga::format
