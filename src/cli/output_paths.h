#pragma once

#include "cli/command.h"

namespace triga::cli {

/// Throws if an option would have the command write over a model, or over a file that another
/// option names.
void check_output_paths(const OptionList& options);

}  // namespace triga::cli
