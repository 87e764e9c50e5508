#include "backend/cpu/chain/narrowing_stage.h"

namespace triga::cpu {

Cost NarrowingStage::cost(const Chain& chain) const {
  // A load, a conversion and a store.
  constexpr double kCyclesPerVector = 1.5;
  return {kCyclesPerVector * chain.vectors_in(input)};
}

void NarrowingStage::run(const Frame& frame, Span rows, Span channels) const {
  const Plane& from = frame[input];
  const Plane& to = frame[output];
  const Grid& grid = from.value->grid;
  for (int y = rows.begin, count = 0; y < rows.end; y += count) {
    count = from.run_of_rows(y, y + to.run_of_rows(y, rows.end, grid.width), grid.width);
    kernel_.narrow_rows({.from = from.source(y, channels.begin),
                         .to = to.at(y, channels.begin),
                         .pitch = to.value->pitch,
                         .rows = count * grid.width,
                         .length = std::min(channels.end, grid.channels) - channels.begin});
  }
}

}  // namespace triga::cpu
