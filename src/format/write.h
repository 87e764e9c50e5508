#pragma once

#include "format/dialect.h"
#include "format/record.h"
#include "ir/graph.h"

namespace triga::format {

/// A module as the root table of a .tflite or .circle file, with the same indices. Its operators
/// must be builtin ones of that format, or kCustom. Nothing is checked, and attributes that an
/// operator's options table has no field for are left out.
Record record_of(const ir::Module& module, Dialect dialect);

}  // namespace triga::format
