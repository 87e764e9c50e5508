#include "cli/sound.h"

#include <sndfile.h>

#include <algorithm>
#include <memory>
#include <numeric>
#include <vector>

#include "base/error.h"
#include "cli/console.h"
#include "ir/types.h"

namespace triga::cli {
namespace {

/// Where an input has its time and its channels.
struct SoundAxes {
  size_t time = 0;
  int64_t channels = 1;
  bool channels_first = false;
  /// The time axis holds the channels too, side by side.
  bool is_interleaved = false;
};

SoundAxes sound_axes(const TensorInfo& input, const TensorMetadata& metadata) {
  const Dims& shape = input.shape;
  const auto length = [&](size_t axis) {
    // A free batch has length 1, as a free time axis may have.
    return std::pair(shape[axis], input.declared_shape[axis] < 0);
  };
  SoundAxes axes;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (length(axis) >= length(axes.time)) axes.time = axis;
  }
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (axis == axes.time || shape[axis] == 1) continue;
    axes.channels *= shape[axis];
    axes.channels_first = axis < axes.time;
  }
  // Other types and more channels are features, such as a spectrogram, unless the author says not.
  const bool takes_samples =
      ir::is_float(input.type) || input.type == DataType::kInt16 || metadata.sample_rate > 0;
  if (shape.empty() || !takes_samples || axes.channels < 1 ||
      axes.channels > std::max(metadata.channels, 2)) {
    fail(ErrorCode::kInvalidArgument, "{} is not the type and shape of one waveform",
         describe(input.type, shape));
  }
  if (axes.channels == 1 && metadata.channels > 1)
    return {axes.time, metadata.channels, false, true};
  return axes;
}

}  // namespace

bool has_wav_signature(std::string_view content) {
  return content.starts_with("RIFF") && content.size() >= 12 && content.substr(8, 4) == "WAVE";
}

Array read_sound(const std::string& path, const TensorInfo& input, const TensorMetadata& metadata,
                 bool keep_length) {
  const SoundAxes axes = sound_axes(input, metadata);
  SF_INFO sound{};
  const std::unique_ptr<SNDFILE, int (*)(SNDFILE*)> file(sf_open(path.c_str(), SFM_READ, &sound),
                                                         sf_close);
  if (!file) fail(ErrorCode::kInvalidArgument, "cannot decode the sound: {}", sf_strerror(nullptr));
  if (metadata.sample_rate > 0 && sound.samplerate != metadata.sample_rate) {
    fail(ErrorCode::kInvalidArgument, "the sound has {} samples a second, and the model needs {}",
         sound.samplerate, metadata.sample_rate);
  }
  if (axes.channels != 1 && sound.channels != 1 && sound.channels != axes.channels) {
    fail(ErrorCode::kInvalidArgument, "the sound has {} channels, and the model needs {}",
         sound.channels, axes.channels);
  }

  Dims shape = input.shape;
  const int64_t per_frame = axes.is_interleaved ? axes.channels : 1;
  if (keep_length && input.declared_shape[axes.time] < 0)
    shape[axes.time] = sound.frames * per_frame;
  const int64_t frames = shape[axes.time] / per_frame;
  if (frames != sound.frames) {
    print_warning(fmt::format("{} has {} samples, and the model takes {}: {}", path, sound.frames,
                              frames, frames < sound.frames ? "the first" : "the rest is silence"));
  }
  std::vector<double> samples(frames * sound.channels);
  sf_readf_double(file.get(), samples.data(), std::min<int64_t>(frames, sound.frames));

  const bool is_quantized = input.scales.size() == 1 && !ir::is_float(input.type);
  const double full_scale = ir::is_float(input.type) ? 1 : 1LL << (bits_of(input.type) - 1);
  const double gain = is_quantized ? 1 / input.scales[0] : full_scale;
  const double silence = is_quantized ? input.zero_points[0] : 0;
  std::vector<double> values(shape[axes.time] * axes.channels / per_frame, silence);
  for (int64_t frame = 0; frame < frames; ++frame) {
    const double* stored = &samples[frame * sound.channels];
    const double mean = std::accumulate(stored, stored + sound.channels, 0.0) / sound.channels;
    for (int64_t channel = 0; channel < axes.channels; ++channel) {
      const int64_t at =
          axes.channels_first ? channel * frames + frame : frame * axes.channels + channel;
      values[at] += gain * (sound.channels == axes.channels ? stored[channel] : mean);
    }
  }
  return array_of(input.type, shape, values);
}

}  // namespace triga::cli
