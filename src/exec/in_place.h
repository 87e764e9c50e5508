#pragma once

#include "exec/draft.h"

namespace triga::exec {

/// Finds the updates that need no copy, before memory is planned. Both kinds are a series of steps
/// that each offer to overwrite the one before, and are the last to read it:
///
///     input -> update -> update -> output          Program::in_place names the pair
///     READ_VARIABLE -> update -> ASSIGN_VARIABLE   all of it lies in the variable
///
/// A variable that is only read is read where it lies. Wherever the old values are still needed,
/// the draft is left as it is, and so copies.
void update_in_place(Draft& draft);

}  // namespace triga::exec
