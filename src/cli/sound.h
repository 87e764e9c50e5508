#pragma once

#include <string>
#include <string_view>

#include "cli/array.h"
#include "triga/metadata.h"

namespace triga::cli {

bool has_wav_signature(std::string_view content);

/// A WAV file as the value of `input`: samples in [-1, 1), or in the range of a plain int16.
/// Several channels are averaged for an input of one. With `keep_length`, an input of free length
/// takes the whole sound; any other gets its start, or silence after its end, with a warning.
Array read_sound(const std::string& path, const TensorInfo& input, const TensorMetadata& metadata,
                 bool keep_length);

}  // namespace triga::cli
