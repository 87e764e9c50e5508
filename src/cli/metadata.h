#pragma once

#include <nlohmann/json_fwd.hpp>

#include "triga/session.h"

namespace triga::cli {

/// With an entry for each input and output of the current signature, which is empty if the model
/// says nothing of it. Damaged metadata gets a warning.
Metadata metadata_for(const Session& session);

/// Leaves out what is not said.
nlohmann::json to_json(const Metadata& metadata);

/// Prints what `to_json` gave.
void print_metadata(const nlohmann::json& metadata);

}  // namespace triga::cli
