#include "format/ggml.h"

#include <utility>

#include "base/error.h"
#include "base/half.h"
#include "base/mapped_file.h"
#include "format/record.h"

namespace triga::format {
namespace {

constexpr int kGgmlBlock = 32;

/// A block is a float16 scale, perhaps a float16 minimum, and its values. Of 4-bit values, the
/// first half lies in the low nibbles and the second in the high ones.
struct GgmlLayout {
  std::string_view type;
  bool has_minimum;
  int bits;

  size_t header_bytes() const { return has_minimum ? 4 : 2; }
  size_t block_bytes() const { return header_bytes() + kGgmlBlock * bits / 8; }
};

constexpr GgmlLayout kGgmlLayouts[] = {
    {"GGML_Q4_0", false, 4}, {"GGML_Q4_1", true, 4}, {"GGML_Q8_0", false, 8}};

const GgmlLayout* ggml_layout(std::string_view type) {
  for (const GgmlLayout& layout : kGgmlLayouts) {
    if (layout.type == type) return &layout;
  }
  return nullptr;
}

void unpack_block(const GgmlLayout& layout, const std::byte* block, float* out) {
  const float scale = float_from_half(load_unaligned<uint16_t>(block));
  const std::byte* values = block + layout.header_bytes();
  if (layout.bits == 8) {
    for (int i = 0; i < kGgmlBlock; ++i) out[i] = scale * load_unaligned<int8_t>(values + i);
    return;
  }
  const float minimum =
      layout.has_minimum ? float_from_half(load_unaligned<uint16_t>(block + 2)) : -8 * scale;
  for (int i = 0; i < kGgmlBlock / 2; ++i) {
    const int pair = std::to_integer<int>(values[i]);
    out[i] = minimum + scale * (pair & 15);
    out[i + kGgmlBlock / 2] = minimum + scale * (pair >> 4);
  }
}

}  // namespace

bool is_ggml(std::string_view type) { return ggml_layout(type) != nullptr; }

ir::Constant ggml_constant(std::string_view type, const ir::Shape& shape, const Bytes& data) {
  const GgmlLayout& layout = *ggml_layout(type);
  const size_t blocks = shape.elements() / kGgmlBlock;
  if (shape.back() % kGgmlBlock != 0 || data.size() != blocks * layout.block_bytes()) {
    fail(ErrorCode::kInvalidModel, "{} bytes are not the {} blocks of shape {}", data.size(), type,
         to_string(shape));
  }
  return ir::Constant::deferred([&layout, blocks, data] {
    const Bytes stored = pin_range(data);
    AlignedBuffer reals(blocks * kGgmlBlock * sizeof(float));
    for (size_t i = 0; i < blocks; ++i) {
      unpack_block(layout, stored.data() + i * layout.block_bytes(),
                   reals.as<float>() + i * kGgmlBlock);
    }
    return Bytes(std::move(reals));
  });
}

}  // namespace triga::format
