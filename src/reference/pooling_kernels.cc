#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "ir/types.h"
#include "reference/kernel.h"
#include "reference/taps.h"
#include "reference/values.h"

namespace triga::reference {
namespace {

struct AveragePool {
  static constexpr double kStart = 0;
  static double fold(double sum, double x) { return sum + x; }
  static double finish(double sum, double count) { return sum / count; }
};

struct L2Pool {
  static constexpr double kStart = 0;
  static double fold(double sum, double x) { return sum + x * x; }
  static double finish(double sum, double count) { return std::sqrt(sum / count); }
};

struct MaxPool {
  static constexpr double kStart = -std::numeric_limits<double>::infinity();
  static double fold(double most, double x) { return std::max(most, x); }
  static double finish(double most, double /*count*/) { return most; }
};

/// Quantized values are pooled as stored: the format gives both sides one scale.
template <typename Pool>
Routine bind_pool(const Node& node) {
  const ir::Volume v = ir::volume_of(node.graph, node.op);
  const int64_t channels = v.input_channels;
  Scratch scratch;
  const Slot<double> image = scratch.take(input_positions(v) * channels);
  const Slot<double> pixel = scratch.take(channels);
  const Writer writer(node.output(), fused_activation(node.op), As::kStored);
  const auto run = [=, type = node.input().type](const Operands& io) {
    const std::span<double> pooled = pixel.in(io);
    for (int64_t n = 0; n < v.batch; ++n) {
      load(type, io.inputs[0], n * image.count, image.in(io));
      for (int64_t position = 0; position < output_positions(v); ++position) {
        std::fill(pooled.begin(), pooled.end(), Pool::kStart);
        double count = 0;
        for_each_tap(v, position, [&](int64_t /*tap*/, int64_t at) {
          const double* x = &image.in(io)[at * channels];
          for (int64_t c = 0; c < channels; ++c) pooled[c] = Pool::fold(pooled[c], x[c]);
          ++count;
        });
        for (double& value : pooled) value = Pool::finish(value, count);
        writer.write(pooled, io.outputs[0], (n * output_positions(v) + position) * channels);
      }
    }
  };
  return {run, scratch.bytes()};
}

/// MediaPipe's index is the tap within the window, as a float with 0.1 added.
Routine bind_max_pool_with_argmax(const Node& node) {
  const ir::Volume v = ir::volume_of(node.graph, node.op);
  const int64_t channels = v.input_channels;
  return {[=, range = clamp_of(fused_activation(node.op))](const Operands& io) {
    auto* most = static_cast<float*>(io.outputs[0]);
    auto* index = static_cast<float*>(io.outputs[1]);
    for (int64_t n = 0; n < v.batch; ++n) {
      const float* image =
          static_cast<const float*>(io.inputs[0]) + n * input_positions(v) * channels;
      for (int64_t position = 0; position < output_positions(v); ++position) {
        for (int64_t c = 0; c < channels; ++c) {
          float best = std::numeric_limits<float>::lowest();
          int64_t best_tap = 0;
          for_each_tap(v, position, [&](int64_t tap, int64_t at) {
            if (!(image[at * channels + c] > best)) return;
            best = image[at * channels + c];
            best_tap = tap;
          });
          *most++ = std::clamp(best, range.min, range.max);
          *index++ = static_cast<float>(best_tap) + 0.1f;
        }
      }
    }
  }};
}

Routine bind_max_unpool(const Node& node) {
  const ir::Volume v = ir::volume_of(node.graph, node.op);
  const int64_t channels = v.input_channels;
  return {[=, count = node.shape().elements()](const Operands& io) {
    const auto* values = static_cast<const float*>(io.inputs[0]);
    const auto* indices = static_cast<const float*>(io.inputs[1]);
    auto* output = static_cast<float*>(io.outputs[0]);
    std::fill_n(output, v.batch * output_positions(v) * channels, 0.0f);
    for (int64_t i = 0; i < count; ++i) {
      const auto tap = saturate<int64_t>(indices[i]);
      if (tap < 0 || tap >= taps_of(v)) {
        fail(ErrorCode::kRuntime, "index {} is out of range for a window of {}", tap, taps_of(v));
      }
      const int64_t n = i / channels / input_positions(v);
      const int64_t position = i / channels % input_positions(v);
      const int64_t y = position / v.x.input * v.y.stride - v.y.pad + tap / v.x.size;
      const int64_t x = position % v.x.input * v.x.stride - v.x.pad + tap % v.x.size;
      if (y < 0 || y >= v.y.output || x < 0 || x >= v.x.output) continue;
      output[((n * v.y.output + y) * v.x.output + x) * channels + i % channels] = values[i];
    }
  }};
}

std::vector<ir::ResizeTap> resize_taps(const Node& node, int axis) {
  std::vector<ir::ResizeTap> taps;
  taps.reserve(node.output().shape[axis]);
  for (int i = 0; i < node.output().shape[axis]; ++i) {
    taps.push_back(ir::resize_tap(node.graph, node.op, axis, i));
  }
  return taps;
}

/// Blends stored values. A fraction of 0 reads one neighbour alone, so that an infinity in the
/// other stays out, and RESIZE_NEAREST_NEIGHBOR needs no kernel of its own.
Routine bind_resize(const Node& node) {
  const ir::Shape input = node.shape();
  const int64_t channels = input[3];
  Scratch scratch;
  const Slot<double> image = scratch.take(input.elements(1, 4));
  const Slot<double> pixel = scratch.take(channels);
  const Writer writer(node.output(), ir::Activation::kNone, As::kStored);
  const auto run = [=, type = node.input().type, rows = resize_taps(node, 1),
                    columns = resize_taps(node, 2)](const Operands& io) {
    const auto blend = [](double a, double b, double t) {
      return t == 0 ? a : a * (1 - t) + b * t;
    };
    int64_t written = 0;
    for (int64_t n = 0; n < input[0]; ++n) {
      load(type, io.inputs[0], n * image.count, image.in(io));
      for (const ir::ResizeTap& y : rows) {
        for (const ir::ResizeTap& x : columns) {
          const auto along_row = [&](int64_t row, int64_t c) {
            const double* line = &image.in(io)[row * input[2] * channels + c];
            return blend(line[x.lower * channels], line[x.upper * channels], x.fraction);
          };
          for (int64_t c = 0; c < channels; ++c) {
            pixel.in(io)[c] = blend(along_row(y.lower, c), along_row(y.upper, c), y.fraction);
          }
          writer.write(pixel.in(io), io.outputs[0], written);
          written += channels;
        }
      }
    }
  };
  return {run, scratch.bytes()};
}

}  // namespace

std::span<const Kernel> pooling_kernels() {
  using enum ir::OpKind;
  constexpr Types kExactInDouble = kReals | (kIntegers & ~plain(DataType::kInt64));
  static constexpr Kernel kKernels[] = {
      {kAveragePool2D, kExactInDouble, bind_pool<AveragePool>},
      {kL2Pool2D, kFloats, bind_pool<L2Pool>},
      {kMaxPool2D, kExactInDouble, bind_pool<MaxPool>},
      {kMaxPoolWithArgmax, kFloat32s, bind_max_pool_with_argmax},
      {kMaxUnpool, kFloat32s, bind_max_unpool},
      {kResizeBilinear, kExactInDouble, bind_resize},
      {kResizeNearestNeighbor, kExactInDouble, bind_resize},
  };
  return kKernels;
}

}  // namespace triga::reference
