#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>
#include <utility>

#include "reference/int16_curves.h"
#include "reference/kernel.h"
#include "reference/sums.h"
#include "reference/values.h"
#include "reference/walk.h"

namespace triga::reference {
namespace {

/// Changes each run along the last axis in place; `spare` has its length.
using RowFunction =
    std::function<void(const Operands& io, std::span<double> row, std::span<double> spare)>;

Routine map_rows(const Node& node, RowFunction function) {
  Scratch scratch;
  const Slot<double> row = scratch.take(node.shape().back());
  const Slot<double> spare = scratch.take(node.shape().back());
  auto run = [row, spare, function = std::move(function), count = node.shape().elements(),
              reader = Reader(node.input()),
              writer = Writer(node.output(), fused_activation(node.op))](const Operands& io) {
    for (int64_t first = 0; first < count; first += static_cast<int64_t>(row.count)) {
      reader.read(io.inputs[0], first, row.in(io));
      function(io, row.in(io), spare.in(io));
      writer.write(row.in(io), io.outputs[0], first);
    }
  };
  return {std::move(run), scratch.bytes()};
}

double sum_of_squares(std::span<const double> values) {
  return dot(values.data(), values.data(), std::ssize(values));
}

/// Shifts `row` so that its largest is 0, and returns the sum of the `exponentials`.
double exponentiate(std::span<double> row, std::span<double> exponentials) {
  const double most = *std::max_element(row.begin(), row.end());
  double sum = 0;
  for (size_t i = 0; i < row.size(); ++i) sum += exponentials[i] = std::exp(row[i] -= most);
  return sum;
}

Routine bind_int16_softmax(const Node& node) {
  Scratch scratch;
  const Slot<int64_t> row = scratch.take<int64_t>(node.shape().back());
  const Int16Softmax softmax(scale_of(node.input()) * node.real("beta"));
  const auto run = [=, count = node.shape().elements()](const Operands& io) {
    for (int64_t first = 0; first < count; first += static_cast<int64_t>(row.count)) {
      load(DataType::kInt16, io.inputs[0], first, row.in(io));
      softmax(row.in(io));
      store(DataType::kInt16, row.in(io), io.outputs[0], first);
    }
  };
  return {run, scratch.bytes()};
}

Routine bind_softmax(const Node& node) {
  if (node.input().type == DataType::kInt16 && is_unit_int16(node.output()) &&
      node.real("beta") > 0) {
    return bind_int16_softmax(node);
  }
  return map_rows(node, [beta = node.real("beta")](const Operands&, auto row, auto spare) {
    for (double& value : row) value *= beta;
    const double sum = exponentiate(row, spare);
    for (size_t i = 0; i < row.size(); ++i) row[i] = spare[i] / sum;
  });
}

Routine bind_log_softmax(const Node& node) {
  return map_rows(node, [](const Operands&, auto row, auto spare) {
    const double log_sum = std::log(exponentiate(row, spare));
    for (double& value : row) value -= log_sum;
  });
}

Routine bind_l2_normalization(const Node& node) {
  return map_rows(node, [](const Operands&, auto row, auto /*spare*/) {
    constexpr double kLeastNorm = 1e-6;
    const double norm = std::max(std::sqrt(sum_of_squares(row)), kLeastNorm);
    for (double& value : row) value /= norm;
  });
}

Routine bind_local_response(const Node& node) {
  const int64_t radius = std::min<int64_t>(node.integer("radius"), node.shape().back());
  return map_rows(node, [radius, bias = node.real("bias"), alpha = node.real("alpha"),
                         beta = node.real("beta")](const Operands&, auto row, auto spare) {
    std::copy(row.begin(), row.end(), spare.begin());
    for (int64_t c = 0; c < std::ssize(row); ++c) {
      const int64_t first = std::max<int64_t>(c - radius, 0);
      const int64_t last = std::min(c + radius + 1, std::ssize(row));
      row[c] *= std::pow(bias + alpha * sum_of_squares(spare.subspan(first, last - first)), -beta);
    }
  });
}

/// An input with one value per channel or one for all; 0 if it is left out.
class PerChannel {
 public:
  PerChannel(const Node& node, size_t index) : index_(index) {
    if (!node.has(index)) return;
    reader_.emplace(node.input(index));
    step_ = node.shape(index).elements() == 1 ? 0 : 1;
  }

  double at(const Operands& io, int64_t channel) const {
    return reader_ ? reader_->at(io.inputs[index_], channel * step_) : 0;
  }

 private:
  size_t index_;
  std::optional<Reader> reader_;
  int64_t step_ = 0;
};

/// ONE reads 0 as the default.
double epsilon_of(const Node& node, float usual) {
  return node.real("epsilon") == 0 ? usual : node.real("epsilon");
}

Routine bind_rms_norm(const Node& node) {
  return map_rows(node, [epsilon = epsilon_of(node, 1e-6f), gamma = PerChannel(node, 1),
                         beta = PerChannel(node, 2)](const Operands& io, auto row, auto /*spare*/) {
    const double rms = std::sqrt(sum_of_squares(row) / static_cast<double>(row.size()) + epsilon);
    for (int64_t c = 0; c < std::ssize(row); ++c)
      row[c] = row[c] / rms * gamma.at(io, c) + beta.at(io, c);
  });
}

Routine bind_layer_norm(const Node& node) {
  return map_rows(node, [epsilon = node.real("epsilon"), gamma = PerChannel(node, 1),
                         beta = PerChannel(node, 2)](const Operands& io, auto row, auto /*spare*/) {
    const Moments moments = moments_of(row);
    const double deviation = std::sqrt(moments.variance + epsilon);
    for (int64_t c = 0; c < std::ssize(row); ++c)
      row[c] = (row[c] - moments.mean) / deviation * gamma.at(io, c) + beta.at(io, c);
  });
}

/// Normalises each channel of each of `groups` equal parts of the input by the moments that
/// `moments(io, channel, values)` gives, then scales it by input 1 and offsets it by input 2.
template <typename MomentsOf>
Routine normalize_channels(const Node& node, int channel_axis, int groups, double epsilon,
                           MomentsOf moments) {
  const AroundAxis a(node.shape(), channel_axis);
  const int64_t runs = a.outer / groups;
  Scratch scratch;
  const Slot<double> slot = scratch.take(runs * a.inner);
  const auto run = [=, reader = Reader(node.input()), gamma = PerChannel(node, 1),
                    beta = PerChannel(node, 2),
                    writer = Writer(node.output(), fused_activation(node.op))](const Operands& io) {
    const std::span<double> values = slot.in(io);
    for (int64_t line = 0; line < groups * a.size; ++line) {
      const int64_t channel = line % a.size;
      const auto part = [&](int64_t r) { return values.subspan(r * a.inner, a.inner); };
      const auto first = [&](int64_t r) {
        return ((line / a.size * runs + r) * a.size + channel) * a.inner;
      };
      for (int64_t r = 0; r < runs; ++r) reader.read(io.inputs[0], first(r), part(r));
      const Moments found = moments(io, channel, values);
      const double scale = gamma.at(io, channel) / std::sqrt(found.variance + epsilon);
      const double offset = beta.at(io, channel);
      for (double& value : values) value = (value - found.mean) * scale + offset;
      for (int64_t r = 0; r < runs; ++r) writer.write(part(r), io.outputs[0], first(r));
    }
  };
  return {run, scratch.bytes()};
}

Routine bind_instance_norm(const Node& node) {
  return normalize_channels(
      node, node.shape().rank() == 3 ? 1 : 3, node.shape()[0], epsilon_of(node, 1e-5f),
      [](const Operands&, int64_t, auto values) { return moments_of(values); });
}

/// The outputs after the first hold the mean and the variance that were used, by turns.
Routine bind_batch_norm(const Node& node) {
  const auto moments = [is_training = node.flag("is_training", true)](
                           const Operands& io, int64_t channel, auto values) {
    const auto given = [&](size_t index) {
      return static_cast<const float*>(io.inputs[index])[channel];
    };
    const Moments used = is_training ? moments_of(values) : Moments{given(3), given(4)};
    for (size_t i = 1; i < io.outputs.size(); ++i) {
      static_cast<float*>(io.outputs[i])[channel] =
          static_cast<float>(i % 2 == 1 ? used.mean : used.variance);
    }
    return used;
  };
  const int channel_axis = node.op.attributes.text("data_format") == "NCHW" ? 1 : 3;
  return normalize_channels(node, channel_axis, 1, node.real("epsilon", 1e-4f), moments);
}

}  // namespace

std::span<const Kernel> normalization_kernels() {
  using enum ir::OpKind;
  static constexpr Kernel kKernels[] = {
      {kFusedBatchNorm, kFloat32s, bind_batch_norm},
      {kInstanceNorm, kReals, bind_instance_norm},
      {kL2Normalization, kReals, bind_l2_normalization},
      {kLocalResponseNormalization, kFloats, bind_local_response},
      {kLayerNorm, kFloat32s, bind_layer_norm},
      {kLogSoftmax, kReals, bind_log_softmax},
      {kRmsNorm, kReals, bind_rms_norm},
      {kSoftmax, kReals, bind_softmax, 0, kReals},
  };
  return kKernels;
}

}  // namespace triga::reference
