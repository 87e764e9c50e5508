// The arguments of each kernel. The host compiler and the device's compiler both read this file,
// so it keeps to C, and to 4-byte fields, which all of them lay out alike.
#ifndef TRIGA_BACKEND_GPU_KERNELS_ARGUMENTS_H
#define TRIGA_BACKEND_GPU_KERNELS_ARGUMENTS_H

#ifndef GROUP
namespace triga::gpu {
#endif

enum { kMaxAxes = 8 };

enum Curve {
  kCurveNone,
  kCurveClamp,
  kCurveLeaky,
  kCurveSlopes,
  kCurveLogistic,
  kCurveSwish,
  kCurveHardSwish,
  kCurveTanh,
  kCurveGelu,
  kCurveGeluTanh,
  kCurveElu,
  kCurveAbs,
  kCurveNegate,
  kCurveSquare,
  kCurveSqrt,
  kCurveRsqrt,
  kCurveExp,
  kCurveLog,
  kCurveSin,
  kCurveCos,
  kCurveFloor,
  kCurveCeil
};

enum Addend { kAddendNone, kAddendPerElement, kAddendPerChannel };

enum Combine {
  kCombineFirst,
  kCombineAdd,
  kCombineSubtract,
  kCombineMultiply,
  kCombineDivide,
  kCombineMaximum,
  kCombineMinimum,
  kCombineSquaredDifference,
  kCombinePrelu,
  kCombinePower
};

enum ElementType { kElementFloat, kElementInt, kElementBool };

enum Logic {
  kLogicCast,
  kLogicSelect,
  kLogicAnd,
  kLogicOr,
  kLogicNot,
  kLogicEqual,
  kLogicNotEqual,
  kLogicLess,
  kLogicLessEqual,
  kLogicGreater,
  kLogicGreaterEqual
};

enum RowMode { kRowSoftmax, kRowLogSoftmax, kRowNormalize };

struct Clamp {
  float low, high;
};

/// What becomes of a result on its way to memory:
/// curve(sum_clamp(clamp(result + bias) + addend)).
struct Epilogue {
  int has_bias;
  struct Clamp clamp;
  int addend;
  struct Clamp sum_clamp;
  int curve;
  /// The bounds of kCurveClamp; `low` is also the slope of kCurveLeaky.
  struct Clamp shape;
};

/// Output i reads input i * stride - pad + tap * dilation.
struct Axis {
  int input, output, size, stride, dilation, pad;
};

/// A batch of matrix products whose left rows are gathered from an image, one row per output
/// pixel. A plain matrix is an image of one line under a 1x1 window.
struct ProductArguments {
  struct Axis y, x;
  /// For a transposed convolution: the image is read as if its pixels lay this far apart.
  int spread_y, spread_x;
  /// Each tap of the window adds `channels` to the depth.
  int rows, columns, channels;
  /// From pixel to pixel, and from row to row.
  int input_pitch, weight_pitch, output_pitch;
  /// From one matrix of the batch to the next.
  int input_step, weight_step, output_step, channel_step;
  int row_groups, column_groups;
  /// For `direct`: the work items that a group has side by side.
  int group_columns;
  /// The depth is cut into this many parts. `tiled` writes their sums `part_step` apart.
  int parts, part_step;
  struct Epilogue epilogue;
};

struct SumArguments {
  int rows, channels, parts;
  struct Epilogue epilogue;
};

/// For the depthwise convolution and the pools.
struct WindowArguments {
  struct Axis y, x;
  int batch, input_channels, channels;
  int is_average, has_indices;
  struct Epilogue epilogue;
};

/// The axes of an index space, innermost first, and the strides of two tensors over them. A work
/// item takes four neighbours along axis 0.
struct Walk {
  int items, rank;
  int extent[kMaxAxes], first[kMaxAxes], second[kMaxAxes];
};

struct PointwiseArguments {
  struct Walk walk;
  int combine;
  struct Epilogue epilogue;
};

/// The walk's first tensor is the source. Where an index is outside [low, high), the target gets
/// `fill` instead.
struct CopyArguments {
  struct Walk walk;
  int low[kMaxAxes], high[kMaxAxes];
  int source_start, target_start;
  float fill;
};

/// Three operands, which broadcast over the output's axes, innermost first.
struct LogicArguments {
  int items, rank;
  int extent[kMaxAxes], strides[3][kMaxAxes];
  int types[3], output_type;
  int logic;
};

/// The output is [outer, lookups, inner]. Each lookup has `depth` indices into the table's axes.
struct GatherArguments {
  int items, lookups, inner, outer_step;
  int depth, index_words;
  int extent[kMaxAxes], stride[kMaxAxes];
  int type;
};

/// [outer, length, inner] -> [outer, parts, inner], with `lanes` work items to each result.
struct ReduceArguments {
  int outer, length, inner, parts, lanes;
  int combine;
  float identity, divisor;
};

struct RowArguments {
  int rows, length, lanes;
  int mode;
  /// A softmax's beta, or a normalization's epsilon.
  float parameter;
};

struct ResizeArguments {
  int batch, input_height, input_width, height, width, channels;
  int blends;
};

#ifndef GROUP
}  // namespace triga::gpu
#endif

#endif
