#include "kernels/families.h"

namespace triga::testing {
namespace {

using enum OpKind;

void add_lstms(Cases& cases, const std::string& label, DataType weights) {
  cases.add(label, 6, [&](Net& net) {
    net.store_weights_as({weights, false});
    const int batch = net.between(1, 3), steps = net.between(1, 6), depth = any_channels(net);
    const bool time_major = net.between(0, 1) == 1;
    const Id x = net.input({time_major ? steps : batch, time_major ? batch : steps, depth});
    const int units = any_channels(net);
    net.lstm(kUnidirectionalSequenceLstm, x, batch, units,
             {{"time_major", time_major},
              {"cell_clip", net.one_of({0.0, 10.0, 0.75})},
              {"asymmetric_quantize_inputs", net.between(0, 1)}});
  });
  cases.add(label + ", one step", 2, [&](Net& net) {
    net.store_weights_as({weights, false});
    const Id x = net.input({2, any_channels(net)});
    net.lstm(kLstm, x, 2, any_channels(net), {});
  });
}

void add_svdfs(Cases& cases, const std::string& label, DataType weights) {
  cases.add(label, 8, [&](Net& net) {
    net.store_weights_as({weights, false});
    const int batch = net.between(1, 3), depth = any_channels(net);
    const Id x = net.input({batch, depth});
    const Layer layer{.channels = any_channels(net),
                      .activation = net.any_clamp(),
                      .bias = net.between(0, 2) > 0};
    const int rank = net.between(1, 3), memory = net.one_of({1, 2, 8, 19});
    net.svdf(x, layer, rank, memory, {{"asymmetric_quantize_inputs", net.between(0, 1)}});
  });
}

void add_plain_cells(Cases& cases, const std::string& label, DataType weights) {
  for (const OpKind kind : {kRnn, kUnidirectionalSequenceRnn, kBidirectionalSequenceRnn, kGru}) {
    cases.add(label + std::string(name_of(kind)), 3, [&](Net& net) {
      net.store_weights_as({weights, false});
      const int batch = net.between(1, 3), steps = net.between(4, 6), depth = any_channels(net);
      const bool time_major = net.between(0, 1) == 1;
      const ir::Shape all{time_major ? steps : batch, time_major ? batch : steps, depth};
      std::vector<Id> inputs = {net.input(kind == kRnn ? ir::Shape{batch, depth} : all)};
      for (int cell = 0; cell < (kind == kBidirectionalSequenceRnn ? 2 : 1); ++cell) {
        const int units = any_channels(net), sums = kind == kGru ? 3 * units : units;
        inputs.push_back(net.weights({sums, depth}, 0, 4 * depth));
        if (kind == kGru) inputs.push_back(net.constant({sums}));
        inputs.push_back(net.weights({sums, units}, 0, 4 * units));
        inputs.push_back(net.constant({sums}));
        inputs.push_back(kind == kGru ? net.constant({batch, units})
                                      : net.variable({batch, units}, DataType::kFloat32, {}));
      }
      const Activation activation = net.one_of({Activation::kTanh, Activation::kRelu});
      net.op(kind, inputs,
             {{"time_major", time_major},
              {"merge_outputs", kind == kBidirectionalSequenceRnn},
              {"return_sequences", net.between(0, 1)},
              {"fused_activation_function", static_cast<int64_t>(activation)}});
    });
  }
}

void add_spectra(Cases& cases) {
  for (const int length : {1, 2, 4, 8, 16, 32, 64, 256, 512}) {
    cases.add("spectrum", [&](Net& net) {
      const int samples = net.one_of({length, length * 3 / 4 + 1, length + 3});
      const Id frames = net.input({net.one_of({1, 3, 17, 35}), 1, samples});
      net.op(kComplexAbs,
             {net.op(kRfft2d, {frames, net.integers({1, length})}, {}, DataType::kComplex64)});
    });
  }
  cases.add("spectrum of an image", [](Net& net) {
    net.op(kRfft2d, {net.input({2, 4, 8}), net.integers({4, 8})}, {}, DataType::kComplex64);
  });
}

}  // namespace

void audio_cases(Cases& cases) {
  cases.add("one dimension", 10, [](Net& net) {
    const bool down = net.between(0, 2) > 0;
    const auto along = [&](int size) { return down ? Extent{size, 1} : Extent{1, size}; };
    const Extent image = along(net.between(20, 130));
    const Id x = net.input({1, image.y, image.x, net.one_of({1, 8, 20, 32})});
    Layer layer{.size = along(net.one_of({3, 5, 9})),
                .stride = along(net.between(1, 2)),
                .padding = any_padding(net),
                .activation = net.any_clamp()};
    if (net.between(0, 1))
      return net.conv(net.depthwise(x, layer), {.channels = any_channels(net)});
    layer.channels = net.one_of({8, 20, 33});
    return net.pool(kMaxPool2D, net.conv(x, layer), {.size = along(2), .stride = along(2)});
  });
  if (cases.type() == DataType::kUInt8) return;
  add_lstms(cases, "LSTM", cases.type());
  add_svdfs(cases, "SVDF", cases.type());
  if (!cases.is_float()) return;
  add_lstms(cases, "hybrid LSTM", DataType::kInt8);
  add_svdfs(cases, "hybrid SVDF", DataType::kInt8);
  add_plain_cells(cases, "", DataType::kFloat32);
  add_plain_cells(cases, "hybrid ", DataType::kInt8);
  add_spectra(cases);
}

}  // namespace triga::testing
