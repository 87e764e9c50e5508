#include "backend/cpu/narrowed_keys.h"

#include <algorithm>

#include "base/math.h"

namespace triga::cpu {

using simd::kKeyBlock;

simd::NarrowedKeys lay_out_keys(const simd::NarrowKernel& kernel, int depth, int width) {
  simd::NarrowedKeys layout{&kernel};
  layout.key_pitch = round_up(depth, simd::kMaxLanes) * ptrdiff_t{sizeof(int16_t)};
  layout.values_offset = kKeyBlock * layout.key_pitch;
  layout.terms_offset = layout.values_offset + width * simd::kNarrowedValuePitch;
  layout.block_stride = static_cast<ptrdiff_t>(
      round_up(layout.terms_offset + (kKeyBlock + width) * sizeof(simd::RowTerms), kAlignment));
  return layout;
}

KeyNarrower::KeyNarrower(const Machine& machine, const simd::Attention& job) {
  const simd::Attention::Matrix& keys = job.keys;
  const simd::Attention::Matrix& values = job.values;
  for (const bool is_last : {false, true}) {
    const int count = is_last ? (job.span.end - 1) % kKeyBlock + 1 : kKeyBlock;
    gather_keys_[is_last] = permute::Copy(
        {{{{count, keys.key_stride, keys.size}, {keys.size, keys.element_stride, 1}}}}, {}, {},
        machine.isa);
    gather_values_[is_last] = permute::Copy(
        {{{{values.size, values.element_stride, count}, {count, values.key_stride, 1}}}}, {}, {},
        machine.isa);
  }
}

size_t KeyNarrower::scratch_bytes(int depth, int width) {
  return sizeof(float) * kKeyBlock * std::max(depth, width);
}

void KeyNarrower::narrow(const simd::Attention& job, int block) const {
  constexpr ptrdiff_t kFloat = sizeof(float);
  const simd::NarrowedKeys& layout = job.narrowed;
  const int first = block * kKeyBlock;
  const int count = std::min(kKeyBlock, job.span.end - first);
  const bool is_last = first + count == job.span.end;
  std::byte* const to = layout.data + block * layout.block_stride;
  auto* const terms = reinterpret_cast<simd::RowTerms*>(to + layout.terms_offset);
  const auto* const gathered = reinterpret_cast<const std::byte*>(job.scratch);

  simd::Source keys{reinterpret_cast<const std::byte*>(job.keys.data + first * job.keys.key_stride),
                    job.keys.key_stride * kFloat};
  if (job.keys.element_stride != 1) {
    gather_keys_[is_last].run(keys.data, job.scratch);
    keys = {gathered, job.keys.size * kFloat};
  }
  layout.kernel->narrow_rows({keys, to, layout.key_pitch, terms, count, job.keys.size});

  gather_values_[is_last].run(job.values.data + first * job.values.key_stride, job.scratch);
  layout.kernel->narrow_rows({{gathered, count * kFloat},
                              to + layout.values_offset,
                              simd::kNarrowedValuePitch,
                              terms + kKeyBlock,
                              job.values.size,
                              count});
}

}  // namespace triga::cpu
