#include <algorithm>
#include <cstring>
#include <iterator>

#include "base/error.h"
#include "permute/nest.h"
#include "permute/permute.h"

namespace triga::permute {
namespace {

/// Bytes read and written. A thread that gets fewer costs more to wake than it saves.
constexpr int64_t kBytesPerThread = 128 * 1024;
/// Enough for a fast core to take over from a slow one.
constexpr int kSlicesPerThread = 4;

bool is_quantized(DataType type) {
  return type == DataType::kInt8 || type == DataType::kUInt8 || type == DataType::kInt16;
}

bool is_convertible(DataType type) {
  return type == DataType::kFloat32 || type == DataType::kFloat16 || is_quantized(type);
}

bool is_whole_bytes(DataType type) { return bits_of(type) >= 8; }

int64_t elements_of(const Region& region) {
  int64_t elements = 1;
  for (const Axis& axis : region.axes) elements *= axis.size;
  return elements;
}

bool is_one_run(const Region& region) {
  const std::vector<Axis> axes = simplified(region.axes);
  return !region.zeros && region.from_offset == 0 && region.to_offset == 0 &&
         (axes.empty() || (axes.size() == 1 && axes[0].from_stride == 1 && axes[0].to_stride == 1));
}

}  // namespace

struct Copy::Plan {
  std::vector<Nest> nests;
  int64_t bytes_touched = 0;
  bool identity = false;
  bool converts = false;
};

Element element_of(const ir::Tensor& tensor) {
  const ir::Quantization& quantization = tensor.quantization;
  if (quantization.empty() || !is_quantized(tensor.type)) return {tensor.type};
  return {tensor.type, quantization.scales[0], quantization.zero_points[0]};
}

bool can_convert(const ir::Tensor& from, const ir::Tensor& to) {
  if (!is_whole_bytes(from.type)) return false;
  if (from.type == to.type && from.quantization == to.quantization) return true;
  const auto has_values = [](const ir::Tensor& tensor) {
    return is_convertible(tensor.type) &&
           (!is_quantized(tensor.type) || tensor.quantization.per_tensor());
  };
  return has_values(from) && has_values(to);
}

Copy::Copy(const std::vector<Region>& regions, Element from, Element to, Isa isa) {
  if (from == to ? !is_whole_bytes(from.type)
                 : !is_convertible(from.type) || !is_convertible(to.type)) {
    fail(ErrorCode::kUnsupported, "cannot copy {} to {}", name_of(from.type), name_of(to.type));
  }
  Plan plan{.converts = from != to};
  for (const Region& region : regions) {
    const int64_t elements = elements_of(region);
    if (elements == 0) continue;
    plan.identity = plan.nests.empty() && !plan.converts && is_one_run(region);
    plan.bytes_touched += elements * (bits_of(from.type) + bits_of(to.type)) / 8;
    std::vector<Nest> nests = plan_nests(region, from, to, isa);
    std::move(nests.begin(), nests.end(), std::back_inserter(plan.nests));
  }
  if (!plan.nests.empty()) plan_ = std::make_shared<const Plan>(std::move(plan));
}

void Copy::run(const void* from, void* to, ThreadGroup& threads) const {
  if (!plan_ || (plan_->identity && from == to)) return;
  const bool shares = threads.size() > 1 && max_threads() > 1;
  if (plan_->identity && !shares) {
    std::memcpy(to, from, plan_->bytes_touched / 2);
    return;
  }
  const int64_t slices = shares ? threads.size() * kSlicesPerThread : 1;
  threads.run(slices, [&](int64_t slice, int) {
    for (const Nest& nest : plan_->nests) {
      const int64_t tiles = nest.tiles();
      nest.run(static_cast<const std::byte*>(from), static_cast<std::byte*>(to),
               tiles * slice / slices, tiles * (slice + 1) / slices);
    }
  });
}

void Copy::run(const void* from, void* to) const {
  ThreadGroup alone;
  run(from, to, alone);
}

bool Copy::is_identity() const { return !plan_ || plan_->identity; }

int Copy::max_threads() const {
  return plan_
             ? static_cast<int>(std::clamp<int64_t>(plan_->bytes_touched / kBytesPerThread, 1, 64))
             : 1;
}

double Copy::estimate_us() const {
  if (!plan_) return 0;
  const double bytes_per_us = plan_->identity ? 20'000 : plan_->converts ? 10'000 : 14'000;
  return 0.05 + static_cast<double>(plan_->bytes_touched) / bytes_per_us;
}

}  // namespace triga::permute
