#pragma once

#include <cstddef>
#include <cstdint>

// The inner loops, which are compiled once per instruction set, and the plain data that describes
// their work. They know nothing of graphs or threads. Strides count bytes, and nothing is read or
// written outside what a job describes unless its comment says so.
namespace triga::cpu::simd {

/// The lanes of the widest vector. Arrays with a value per channel are padded to a multiple of it.
inline constexpr int kMaxLanes = 16;

enum class Encoding : uint8_t { kF32, kI16, kS8, kU8 };

/// How values lie in memory. Kernels compute on floats, and see a quantized value as its distance
/// from `zero`, the stored value that means 0. That distance is what kF32 holds for a quantized
/// tensor, exactly, so one float kernel serves float32, int8 and uint8.
struct Format {
  Encoding encoding = Encoding::kF32;
  int zero = 0;
};

/// The last things that happen to a result. A quantized one is rounded, halves to even.
struct Output {
  Format format;
  bool quantized = false;
  /// Whether a float result is held within [min, max]; a quantized one always is.
  bool clamps = false;
  float min = 0;
  float max = 0;
};

/// Kernels round halves to even, and LiteRT away from zero. A factor this little above 1 in the
/// scale tips the exact halves that averages and scales such as 1/2 are full of, and nothing else.
inline constexpr float kTiesAway = 1 + 0x1p-22F;

enum class Curve : uint8_t { kNone, kSlope, kHardSwish };

/// What a convolution does to its sums while they are still in registers. A quantized result is
/// multiplied by `scale`; a float one gets its residual, then its curve.
struct Epilogue {
  Output output;
  /// The start of each channel's sum: int32 for an integer product, else float.
  const void* bias = nullptr;
  const float* scale = nullptr;
  Curve curve = Curve::kNone;
  /// For Curve::kSlope: each channel's factor for negative values.
  const float* slope = nullptr;
  /// The residual's channels; the output's further ones get nothing.
  int residual_channels = 0;
  ptrdiff_t pitch = 0;
  ptrdiff_t residual_pitch = 0;
};

/// Where the results for a run of pixels go. Both point at channel 0.
struct Destination {
  std::byte* data = nullptr;
  const std::byte* residual = nullptr;
};

struct Span {
  int begin = 0;
  int end = 0;
};

/// Corrects the integer sums of one pixel: see Gemm::column_terms.
struct RowTerms {
  float term;
  float scale;
};

/// Pixels at equal distances, in the input and in the output.
struct GemmRun {
  /// Where each segment of the first pixel starts.
  const std::byte** segments;
  Destination to;
  RowTerms* terms;
  int pixels;
};

/// A matrix product whose left rows come in equal segments, which makes it any convolution: a
/// segment is a row of the window, or one tap.
struct Gemm {
  /// For each vector of columns, for each segment, for each step, `group` values per lane.
  const std::byte* weights = nullptr;
  ptrdiff_t vector_stride = 0;
  int segments = 1;
  /// A segment's depth in groups. The integer kernels read all of the last group.
  int steps = 0;
  /// For a few columns, which would leave lanes idle: each has this many neighbouring lanes, and a
  /// step takes as many groups. With 2 the columns fill at most a tile, and with 4 a vector.
  int fold = 1;
  /// With a fold of 2: a segment's last step has just one group, and zeros in the weights of the
  /// other.
  bool ends_in_half = false;
  ptrdiff_t pitch = 0;
  /// Starts on a vector.
  Span columns;
  Epilogue epilogue;
  /// Integer kernels only. If set, each sum gets RowTerms::term times its column's term, which
  /// undoes a zero point of the weights or of a row.
  const float* column_terms = nullptr;
  /// Integer kernels with a float output only: sums are multiplied by RowTerms::scale and
  /// Epilogue::scale, and these are added.
  const float* offsets = nullptr;
  const GemmRun* runs = nullptr;
  int run_count = 0;
  /// If the weights are in cache already, what to fetch meanwhile. It need not be readable.
  const std::byte* upcoming = nullptr;
  ptrdiff_t upcoming_bytes = 0;
};

inline constexpr int kNibblePixels = 4;

/// Up to kNibblePixels rows of floats times int4 weights that have a scale for each block.
struct NibbleGemm {
  /// For each vector of columns, for each eight steps, a word per lane.
  const uint32_t* weights = nullptr;
  /// For each vector of columns, for each block, a value per lane.
  const float* scales = nullptr;
  int blocks = 0;
  int block_words = 0;
  const std::byte* left = nullptr;
  ptrdiff_t pitch = 0;
  int pixels = 0;
  Span columns;
  Epilogue epilogue;
  Destination to;
};

/// A sparse product takes this many input channels at a time, which then stay in the nearest cache.
inline constexpr int kSparseChunk = 96;
/// It sums for this many columns at once, of which one slab of columns has whole groups.
inline constexpr int kSparseGroup = 4;
inline constexpr int kSparseSlab = 64;
/// The pixels that it takes at a time, in vectors, where there are 32 registers.
inline constexpr int kSparseVectors = 4;

struct SparseTerm {
  /// The channel within the chunk, times the bytes of kSparseVectors vectors.
  int32_t offset;
  float weight;
};

/// Columns with about as many weights in one chunk.
struct SparseGroup {
  int32_t columns[kSparseGroup];
  /// Each step has a term for each column.
  const SparseTerm* terms;
  int32_t steps;
};

/// A product of floats that skips the zeros of its weights. Pixels are transposed into the lanes,
/// so that any weight multiplies a whole vector.
struct SparseGemm {
  /// For each chunk, a group for every kSparseGroup columns. A slab's groups hold that slab's
  /// columns.
  const SparseGroup* groups = nullptr;
  int chunk_groups = 0;
  int depth = 0;
  /// Starts on a slab.
  Span columns;
  Epilogue epilogue;
  /// Of one segment each.
  const GemmRun* runs = nullptr;
  int run_count = 0;
  ptrdiff_t pitch = 0;
  /// Room for kSparseVectors vectors for each channel of a chunk, and each column up to a whole
  /// vector.
  std::byte* work = nullptr;
};

/// An input row under a depthwise window. For the general kernel, one tap.
struct DepthwiseRow {
  /// Column 0, as floats. Pixels are padded to whole vectors.
  const std::byte* data;
  /// For each tap, a value per padded channel.
  const float* weights;
  /// The column under the first output's first tap.
  int first;
};

/// One output row of a depthwise convolution. Columns outside [0, input_width) count as zero.
struct Depthwise {
  const DepthwiseRow* rows = nullptr;
  int row_count = 0;
  /// 1 for the general kernel; else 3 or 5 with a stride of 1 or 2, or 7 with 1, and a window that
  /// hangs over the row's ends by at most taps / 2.
  int taps = 1;
  int stride = 1;
  int input_width = 0;
  int width = 0;
  ptrdiff_t pitch = 0;
  ptrdiff_t tap_stride = 0;
  Span channels;
  Epilogue epilogue;
  Destination to;
};

/// One or two output rows of a quantized depthwise convolution, for sets with a dot product. A row
/// is taken as plain bytes, a vector of them at a time: a *block*. Its sums fill four vectors, of
/// which number j holds bytes 4j to 4j + 3 of every 16. Values for each byte of a block lie in that
/// order.
struct ByteDepthwise {
  /// Where the first output finds each of its taps, in Kernels::operand's encoding. Up to a vector
  /// is read past a row's end.
  const std::byte* const* taps = nullptr;
  /// Of four taps each.
  int groups = 0;
  /// For each block, for each group, for each row, for each part, for each byte, four weights. Two
  /// parts add up to weights that have a zero point.
  const std::byte* weights = nullptr;
  ptrdiff_t block_stride = 0;
  ptrdiff_t group_stride = 0;
  int parts = 1;
  const int32_t* bias = nullptr;
  /// Scaled sums must fit in an int32.
  const float* scale = nullptr;
  /// The weights repeat after this many bytes of output, and the taps then move on by `input_step`.
  int period = 0;
  ptrdiff_t input_step = 0;
  /// The bytes of each period to compute. Starts on a block.
  Span bytes;
  int row_bytes = 0;
  /// The second may be null.
  std::byte* rows[2] = {};
  Output output;
};

/// Pixels to read. A pitch of 0 repeats one pixel, and `splat` repeats channel 0.
struct Source {
  const std::byte* data = nullptr;
  ptrdiff_t pitch = 0;
  Format format;
  bool splat = false;
  /// Values are multiplied by this as they are loaded.
  float scale = 1;
};

/// Pixels to write.
struct Target {
  std::byte* data = nullptr;
  ptrdiff_t pitch = 0;
  Output output;
  /// A quantized result is multiplied by this before it is rounded.
  float scale = 1;
};

enum class MapOp : uint8_t {
  kCopy,
  kAbs,
  kNegate,
  kSquare,
  kSqrt,
  kRsqrt,
  kExp,
  kLog,
  kLogistic,
  kTanh,
  kSwish,
  kHardSwish,
  kGelu,
  kGeluTanh,
  kElu,
  kLeakyRelu,
  // With a second operand.
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kMaximum,
  kMinimum,
  kSquaredDifference,
  kPrelu,
};

/// An elementwise operation. The target may be a source.
struct Map {
  MapOp op = MapOp::kCopy;
  /// The slope of kLeakyRelu.
  float parameter = 0;
  Source a;
  Source b;
  Target to;
  int pixels = 0;
  int channels = 0;
};

/// Replaces each byte by its entry in a table of 256. The target may be the source.
struct Lookup {
  const std::byte* table = nullptr;
  const std::byte* from = nullptr;
  std::byte* to = nullptr;
  /// Of both.
  ptrdiff_t pitch = 0;
  int pixels = 0;
  int bytes = 0;
};

enum class Fold : uint8_t { kSum, kMean, kMaximum };

/// One output row of a pool, over the input rows that lie inside the image.
struct Pool {
  Fold fold = Fold::kMaximum;
  /// For a maximum whose source and target are both 8-bit, with one scale.
  bool on_bytes = false;
  const std::byte* const* rows = nullptr;
  int row_count = 0;
  /// All but `data`.
  Source from;
  int input_width = 0;
  int size = 1;
  int stride = 1;
  int pad = 0;
  /// For a maximum over explicit zero padding: the window's full area, below which 0 joins in.
  int padded_area = 0;
  Target to;
  int width = 0;
  int channels = 0;
};

/// One row of windows that tile a float image, with the tap that each value belongs to. Taps count
/// along the rows of a window, and are held as floats.
struct IndexedPool {
  /// The first of `height` rows of the image.
  float* image = nullptr;
  ptrdiff_t row_floats = 0;
  float* values = nullptr;
  float* taps = nullptr;
  int height = 1;
  int width = 1;
  int windows = 0;
  int channels = 0;
};

/// Fourier transforms of rows of real numbers, a row to a lane.
struct Fourier {
  const float* from = nullptr;
  ptrdiff_t row_floats = 0;
  /// At most a vector's lanes.
  int rows = 0;
  /// The values that a row has; the rest of its `length`, a power of 2, are zeros.
  int given = 0;
  int length = 0;
  /// Each index with its bits reversed.
  const int* reversed = nullptr;
  /// The real and imaginary parts of the first length / 2 roots of unity, clockwise.
  const float* roots = nullptr;
  /// Room for 2 * length vectors.
  std::byte* work = nullptr;
  /// length / 2 + 1 complex numbers for each row.
  float* to = nullptr;
};

struct ResizeColumn {
  int lower;
  int upper;
  float fraction;
};

/// One output row of a resize, between two input rows.
struct Resize {
  /// If not, the first row and the lower columns are taken as they are.
  bool blends = true;
  Source first_row;
  const std::byte* second_row = nullptr;
  float fraction = 0;
  const ResizeColumn* columns = nullptr;
  /// Room for the blended input row, with pixels padded to whole vectors.
  float* blended = nullptr;
  int input_width = 0;
  Target to;
  int width = 0;
  int channels = 0;
};

/// A sum, mean or maximum: of each pixel's channels, or of each channel's pixels.
struct Reduce {
  Fold fold = Fold::kSum;
  Source from;
  Target to;
  int pixels = 0;
  int channels = 0;
  /// To fold pixels: room for one, padded to whole vectors.
  float* totals = nullptr;
};

inline constexpr int kPixelBlock = 4;

/// A softmax over each pixel's channels. The source's scale includes beta.
struct Softmax {
  Source from;
  Target to;
  /// Room for kPixelBlock pixels, padded to whole vectors.
  float* exponentials = nullptr;
  int pixels = 0;
  int channels = 0;
};

/// How a hybrid operator takes floats to int8: round(x * inverse + zero).
struct Rounding {
  float scale;
  float inverse;
  float zero;
};

/// Quantizes each pixel of floats by its own range, for a product with 8-bit weights.
struct QuantizeRows {
  Source from;
  bool asymmetric = false;
  /// In Kernels::operand's encoding.
  std::byte* to = nullptr;
  ptrdiff_t pitch = 0;
  /// The stored value that means 0, and the size of a step.
  RowTerms* terms = nullptr;
  int pixels = 0;
  int channels = 0;
};

/// A row of Winograd tiles. Position p of tile t lies at p * position_stride + t * tile_stride, as
/// floats padded to whole vectors.
struct WinogradTiles {
  std::byte* data = nullptr;
  ptrdiff_t position_stride = 0;
  ptrdiff_t tile_stride = 0;
  int count = 0;
};

struct WinogradInput {
  /// Floats; null for a row outside the image.
  const std::byte* const* rows = nullptr;
  ptrdiff_t pitch = 0;
  int input_width = 0;
  int pad = 0;
  int channels = 0;
  WinogradTiles tiles;
};

struct WinogradOutput {
  /// Their channel 0 is the output's `columns.begin`.
  WinogradTiles tiles;
  Span columns;
  Epilogue epilogue;
  const Destination* rows = nullptr;
  int row_count = 0;
  int width = 0;
};

/// The transforms for one window size, giving `tile_height` by `tile_width` outputs at a time.
struct Winograd {
  int height;
  int width;
  int tile_height;
  int tile_width;
  void (*input)(const WinogradInput&);
  void (*output)(const WinogradOutput&);
};

/// The kernels of one instruction set.
struct Kernels {
  int lanes;
  /// The largest register tile of a product: pixels by vectors.
  int tile_pixels;
  int tile_vectors;
  /// The largest Gemm::fold.
  int max_fold;
  /// What the integer product takes on its left, and the 8-bit weights per lane and step.
  Encoding operand;
  int group;

  void (*gemm_float)(const Gemm&);
  void (*gemm_integer)(const Gemm&);
  void (*gemm_nibbles)(const NibbleGemm&);
  void (*gemm_sparse)(const SparseGemm&);
  void (*depthwise)(const Depthwise&);
  /// Null without a dot product.
  void (*depthwise_bytes)(const ByteDepthwise&);
  void (*map)(const Map&);
  void (*lookup)(const Lookup&);
  /// Changes the encoding of `count` values. The source is 8-bit, or both are floats.
  void (*recode)(const std::byte* from, Format from_format, std::byte* to, Format to_format,
                 int count);
  void (*pool)(const Pool&);
  void (*pool_with_taps)(const IndexedPool&);
  /// False if a tap is outside its window.
  bool (*unpool)(const IndexedPool&);
  void (*resize)(const Resize&);
  void (*fourier)(const Fourier&);
  void (*magnitudes)(const float* complex, float* to, int count);
  void (*reduce_channels)(const Reduce&);
  void (*reduce_pixels)(const Reduce&);
  void (*softmax)(const Softmax&);
  Rounding (*choose_rounding)(const std::byte* floats, int count, bool asymmetric);
  void (*quantize_rows)(const QuantizeRows&);
  /// Ends with a height of 0.
  const Winograd* winograd;
};

}  // namespace triga::cpu::simd
