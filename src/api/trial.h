#pragma once

#include <memory>

#include "api/cores.h"
#include "exec/program.h"
#include "tune/tuning.h"

namespace triga::api {

/// Runs `program` on made-up inputs and scratch variables, for timing. Control operators do nothing
/// in it, since they cost the same in every plan. The cores must outlive the result.
std::unique_ptr<tune::OpenTrial> make_trial(exec::Program program, const Cores& cores);

}  // namespace triga::api
