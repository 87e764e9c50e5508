#include <cmath>

#include "example.h"
#include "ir/attention.h"

namespace triga::testing {
namespace {

std::vector<Example> weighted_examples() {
  using enum ir::OpKind;
  const std::vector<double> four = {1, 2, 3, 4};
  const Literal image = f32({1, 2, 2, 1}, four);
  const Literal ones = f32({1, 2, 2, 1}, {1, 1, 1, 1});
  const Literal matrix = f32({2, 2}, four);
  const ir::Quantization per_channel{{1, 0.5}, {0, 0}};
  const ir::Quantization blocks{{1, 10}, {0, 0}, 0, 2};
  return {
      {kConv2D, {image, ones, f32.of({1})}, {f32({1, 2, 2, 1}, {11, 7, 8, 5})}, sliding(true, 1)},
      {kConv2D,
       {f32({1, 1, 1, 4}, four), f32({2, 1, 1, 2}, {1, 1, 1, -1})},
       {f32({1, 1, 1, 2}, {3, -1})},
       sliding(false, 3)},
      {kConv2D,
       {i8({1, 1, 1, 1}, {4}).scaled(1, 1), i8({2, 1, 1, 1}, {2, 4}).scaled(per_channel),
        i32.of({1, 2})},
       {i8({1, 1, 1, 2}, {5, 5}).scaled(1, -2)},
       sliding(true, 1)},
      {kDepthwiseConv2D,
       {image, f32({1, 1, 1, 2}, {1, -1}), absent()},
       {f32({1, 1, 1, 2}, {1, -1})},
       sliding(false, 2)},
      {kTransposeConv,
       {i32.of({1, 2, 2, 1}), image, f32({1, 1, 1, 1}, {2})},
       {f32({1, 2, 2, 1}, {2, 4, 6, 8})},
       sliding(true, 2)},
      {kTransposeConv,
       {absent(), f32({1, 1, 2, 1}, {1, 1}), f32({1, 1, 2, 1}, {1, 2}), f32.of({1})},
       {f32({1, 1, 3, 1}, {2, 4, 3})},
       sliding(false, 1)},
      {kConv3D,
       {f32({1, 2, 1, 2, 1}, four), f32({2, 1, 1, 1, 1}, {1, 10})},
       {f32({1, 1, 1, 2, 1}, {31, 42})},
       sliding(false, 1)},
      {kConv3DTranspose,
       {i32.of({1, 2, 1, 1, 1}), f32({2, 1, 1, 1, 1}, {1, 2}), f32({1, 1, 1, 1, 1}, {3})},
       {f32({1, 2, 1, 1, 1}, {3, 6})},
       sliding(false, 1)},
      {kFullyConnected, {f32.of({1, 1}), matrix, f32.of({1, 0})}, {f32({1, 2}, {4, 7})}},
      // The input is rounded to 127ths of its largest value.
      {kFullyConnected,
       {f32.of({127, 1.4}), i8({1, 2}, {1, 2}).scaled(0.5)},
       {f32({1, 1}, {64.5})}},
      {kFullyConnected,
       {f32.of({1, 1, 1, 0.001}), i4({1, 4}, four).scaled(blocks)},
       {f32({1, 1}, {33.04})}},
      {kFullyConnected,
       {i16.of({1000}).scaled(1), i8({1, 1}, {100}).scaled(1), i64.of({0x1p32})},
       {i16({1, 1}, {4096}).scaled(0x1p20)}},
      {kBatchMatmul,
       {f32({2, 1, 2}, four), matrix},
       {f32({2, 1, 2}, {5, 11, 11, 25})},
       {{"adj_y", 1}}},
      {kBatchMatmul, {f32({1, 0}), f32({0, 2})}, {f32({1, 2})}},
      {kEinsum, {matrix, matrix}, {f32.of({5, 25})}, {{"equation", "...j,...j->..."}}},
  };
}

std::vector<Example> window_examples() {
  using enum ir::OpKind;
  const Literal image = f32({1, 2, 2, 1}, {1, 5, 3, 1});
  const auto pixel = [](double value) { return f32({1, 1, 1, 1}, {value}); };
  const ir::Attributes window = sliding(true, 2, {{"filter_height", 2}, {"filter_width", 2}});
  const Literal line = f32({1, 1, 2, 1}, {0, 4});
  return {
      {kAveragePool2D, {image}, {pixel(2.5)}, window},
      {kAveragePool2D,
       {i8({1, 1, 2, 1}, {-1, -2}).scaled(1)},
       {i8({1, 1, 1, 1}, {-2}).scaled(1)},
       window},
      {kMaxPool2D, {image}, {pixel(5)}, window},
      {kL2Pool2D, {image}, {pixel(3)}, window},
      {kMaxPoolWithArgmax, {image}, {pixel(5), pixel(1.1)}, window},
      {kMaxUnpool, {pixel(5), pixel(1.1)}, {f32({1, 2, 2, 1}, {0, 5, 0, 0})}, window},
      {kResizeBilinear,
       {line, i32.of({1, 4})},
       {f32({1, 1, 4, 1}, {0, 1, 3, 4})},
       {{"half_pixel_centers", 1}}},
      {kResizeBilinear,
       {i8({1, 1, 2, 1}, {0, 4}), i32.of({1, 3})},
       {i8({1, 1, 3, 1}, {0, 2, 4})},
       {{"align_corners", 1}}},
      {kResizeNearestNeighbor, {line, i32.of({1, 3})}, {f32({1, 1, 3, 1}, {0, 0, 4})}},
      {kReduceWindow,
       {i32.of({1, 2, 3, 4}), i32.scalar(10), i64.of({2}), i64.of({1}), i64.of({2})},
       {i32.of({14, 16})},
       {{"reduce_function", 1}}},
      {kRfft2d, {f32({1, 3}, {1, 2, 3}), i32.of({1, 4})}, {c64({1, 3}, {6, 0, -2, -2, 2, 0})}},
  };
}

std::vector<Example> reducing_examples() {
  using enum ir::OpKind;
  const Literal matrix = f32({2, 2}, {1, 4, 3, 2});
  const Literal last = i32.of({-1});
  const Literal odds = f32.of({0, std::log(3)});
  const Literal one = f32.of({1});
  const Literal column = f32({1, 2, 1, 1}, {1, 3});
  return {
      {kSum, {matrix, i32.of({0, 0})}, {f32({1, 2}, {4, 6})}, {{"keep_dims", 1}}},
      {kSum, {f32({2, 0}), last}, {f32({2})}},
      {kMean, {matrix, last}, {f32.of({2.5, 2.5})}},
      {kMean, {i8.of({1, 4}).scaled(1), last}, {i8.scalar(6).scaled(0.5, 1)}},
      {kReduceMax, {matrix, last}, {f32.of({4, 3})}},
      {kReduceMin, {matrix, last}, {f32.of({1, 2})}},
      {kReduceProd, {matrix, last}, {f32.of({4, 6})}},
      {kReduceAll, {bools.of({1, 0}), last}, {bools.scalar(0)}},
      {kReduceAny, {bools.of({1, 0}), last}, {bools.scalar(1)}},
      {kArgMax, {f32.of({1, 5, 5}), last}, {i64.scalar(1)}},
      {kArgMin, {matrix, i32.of({0})}, {i32.of({0, 1})}},
      {kCumsum, {f32.of({1, 2, 3}), last}, {f32.of({5, 3, 0})}, {{"exclusive", 1}, {"reverse", 1}}},
      {kTopkV2, {f32.of({2, 9, 2, 1}), i32.scalar(2)}, {f32.of({9, 2}), i32.of({1, 0})}},
      {kSoftmax, {odds}, {f32.of({0.25, 0.75})}, {{"beta", 1.0}}},
      {kSoftmax,
       {i16.of({7, 7}).scaled(0x1p-10)},
       {i16.of({16384, 16384}).scaled(0x1p-15)},
       {{"beta", 1.0}}},
      {kLogSoftmax, {odds}, {f32.of({std::log(0.25), std::log(0.75)})}},
      {kL2Normalization, {f32.of({3, 4})}, {f32.of({0.6, 0.8})}},
      {kLocalResponseNormalization,
       {f32({1, 1, 1, 3}, {3, 4, 0})},
       {f32({1, 1, 1, 3}, {0.6, 0.8, 0})},
       {{"radius", 1}, {"alpha", 1.0}, {"beta", 0.5}}},
      {kInstanceNorm, {column, f32.of({4}), one}, {f32({1, 2, 1, 1}, {-1, 3})}, {{"epsilon", 3.0}}},
      {kInstanceNorm,
       {f32({1, 2, 2}, {1, 3, 9, 7}), f32.of({2, 4}), f32({1})},
       {f32({1, 2, 2}, {-1, 1, 2, -2})},
       {{"epsilon", 3.0}}},
      {kRmsNorm, {f32.of({1, 7}), f32.of({5, 10})}, {f32.of({1, 14})}},
      {kLayerNorm, {f32.of({1, 3}), f32.of({4}), one}, {f32.of({-1, 3})}, {{"epsilon", 3.0}}},
      // The weights are 1/4 and 3/4, and the third key is hidden.
      {kScaledDotProductAttention,
       {one, f32.of({0, std::log(3), 9}), f32.of({4, 8, 100}), bools.of({1, 1, 0})},
       {f32.of({7})},
       ir::attributes_of({.keys = {3, {0, 1, 1, 1}}, .masks = {{-HUGE_VALF}}, .output = {1}})},
      {kFusedBatchNorm,
       {column, one, one, one, f32.of({3})},
       {f32({1, 2, 1, 1}, {1, 2}), one},
       {{"epsilon", 1.0}, {"is_training", 0}}},
      // A quarter turn of the first pair.
      {kRope,
       {f32({1, 4}, {1, 2, 3, 4}), f32.of({1, 0, 1, 0}), f32.of({0, 1, 0, 1})},
       {f32({1, 4}, {-3, 2, 1, 4})}},
      {kRope,
       {f32({1, 4}, {1, 2, 3, 4}), f32.of({1, 1, 0, 0}), f32.of({0, 0, 1, 1})},
       {f32({1, 4}, {-2, 1, 3, 4})},
       {{"mode", 1}}},
  };
}

std::vector<Example> detection_examples() {
  using enum ir::OpKind;
  // The second box covers the first and half as much again; the third lies apart.
  const Literal boxes = f32({3, 4}, {0, 0, 1, 1, 0, 0, 1, 1.5, 5, 5, 6, 6});
  const Literal anchors = f32({3, 4}, {0.5, 0.5, 1, 1, 0.5, 0.75, 1, 1.5, 5.5, 5.5, 1, 1});
  const Literal scores = f32.of({0.8, 0.9, 0.3});
  const Literal by_class = f32({1, 3, 2}, {0.8, 0, 0, 0.9, 0.3, 0});
  ir::Attributes together{{"num_classes", 2},
                          {"max_detections", 2},
                          {"max_classes_per_detection", 1},
                          {"nms_iou_threshold", 0.5},
                          {"nms_score_threshold", 0.1}};
  for (const char* name : {"y_scale", "x_scale", "h_scale", "w_scale"}) together.set(name, 1.0);
  ir::Attributes apart = together;
  apart.set("use_regular_nms", 1);
  return {
      {kNonMaxSuppressionV4,
       {boxes, scores, i32.scalar(3), f32.scalar(0.5), f32.scalar(0)},
       {i32.of({1, 2, 0}), i32.scalar(2)}},
      {kNonMaxSuppressionV5,
       {boxes, scores, i32.scalar(2), f32.scalar(1), f32.scalar(0), f32.scalar(0.5)},
       {i32.of({1, 0}), f32.of({0.9, 0.8 * std::exp(-4.0 / 9)}), i32.scalar(2)}},
      {kDetectionPostProcess,
       {f32({1, 3, 4}), by_class, anchors},
       {f32({1, 2, 4}, {0, 0, 1, 1.5, 5, 5, 6, 6}), f32({1, 2}, {1, 0}), f32({1, 2}, {0.9, 0.3}),
        f32.of({2})},
       together},
      {kDetectionPostProcess,
       {f32({1, 3, 4}), by_class, anchors},
       {f32({1, 2, 4}, {0, 0, 1, 1.5, 0, 0, 1, 1}), f32({1, 2}, {1, 0}), f32({1, 2}, {0.9, 0.8}),
        f32.of({2})},
       apart},
  };
}

}  // namespace

std::vector<Example> layer_examples() {
  std::vector<Example> examples = weighted_examples();
  for (const auto& more : {window_examples(), reducing_examples(), detection_examples()}) {
    examples.insert(examples.end(), more.begin(), more.end());
  }
  return examples;
}

}  // namespace triga::testing
