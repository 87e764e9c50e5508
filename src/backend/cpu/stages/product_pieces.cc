#include "backend/cpu/stages/product_pieces.h"

#include <span>
#include <utility>

#include "base/math.h"

namespace triga::cpu {
namespace {

/// Some panels at a time, with checkpoints between, so that neither a deadline
/// nor a more urgent run waits for all of it.
void multiply_by_columns(const Frame& frame, const simd::ProductKernel& product, simd::Gemm job) {
  // Steps of one vector: about 0.1 ms.
  constexpr int64_t kStepsBetweenCheckpoints = 400'000;
  int64_t pixels = 0;
  for (const simd::GemmRun& run : std::span(job.runs, job.run_count)) pixels += run.pixels;
  const int64_t panel_steps = pixels * job.segments * job.steps * product.tile_vectors;
  const int panel = product.tile_vectors * frame.kernels.lanes;
  const Span all = job.columns;
  // A kernel that first copies its input would do that for each piece.
  if (panel_steps * (all.end - all.begin) <= 2 * kStepsBetweenCheckpoints * panel ||
      job.depth_split > 1 || product.work_bytes != nullptr)
    return product(job);
  const int piece = panel * static_cast<int>(ceil_div(kStepsBetweenCheckpoints, panel_steps));
  job.upcoming_bytes /= ceil_div(all.end - all.begin, piece);
  for (int first = all.begin; first < all.end; first = job.columns.end) {
    if (first > all.begin) frame.threads.checkpoint();
    // The last piece takes what would leave a narrow panel.
    job.columns = {first, all.end - first < piece + panel ? all.end : first + piece};
    job.later_bytes = (all.end - job.columns.end) / frame.kernels.lanes * job.vector_stride;
    product(job);
    if (job.next_weights != nullptr) job.next_weights += job.upcoming_bytes;
  }
}

}  // namespace

// A chain's strips are whole rows, and a row of sound has thousands of pixels. Each panel of
// weights would read all of them from memory again.
void multiply_in_pieces(const Frame& frame, const simd::ProductKernel& product, simd::Gemm job) {
  // Enough pixels to repay a pass over the weights, and the input that no second-level cache lacks.
  constexpr int kBlockPixels = 192;
  constexpr ptrdiff_t kCachedBytes = 256 << 10;
  const simd::GemmRun& first = *job.runs;
  if (first.pixels < 2 * kBlockPixels || first.pixels * job.pitch <= kCachedBytes)
    return multiply_by_columns(frame, product, job);
  job.next_weights = nullptr;
  for (simd::GemmRun run : std::span(job.runs, std::exchange(job.run_count, 1))) {
    job.runs = &run;
    for (int left = run.pixels; left > 0; left -= run.pixels) {
      run.pixels = left < 2 * kBlockPixels ? left : kBlockPixels;
      frame.threads.checkpoint();
      multiply_by_columns(frame, product, job);
      for (const std::byte*& segment : std::span(run.segments, job.segments))
        segment += run.pixels * job.pitch;
      run.to.data += run.pixels * job.epilogue.pitch;
      if (run.to.residual != nullptr) run.to.residual += run.pixels * job.epilogue.residual_pitch;
      if (run.terms != nullptr) run.terms += run.pixels;
    }
  }
}

}  // namespace triga::cpu
