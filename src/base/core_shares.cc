#include "base/core_shares.h"

#include <algorithm>

namespace triga {

void CoreDivider::divide(std::span<Claim* const> claims) {
  constexpr int kUndecided = -1;
  taken_.clear();
  taken_devices_.clear();
  while (!claims.empty()) {
    size_t count = 1;
    while (count < claims.size() && !claims[0]->urgency.outranks(claims[count]->urgency)) ++count;
    const std::span<Claim* const> rank = claims.first(count);
    claims = claims.subspan(count);

    for (Claim* const claim : rank) {
      claim->share = claim->needs_cores ? kUndecided : 0;
      claim->target = claim->held;
      claim->is_outranked = false;
    }
    for (Claim* const claim : rank) {
      claim->waits_for_device =
          std::find_first_of(claim->devices.begin(), claim->devices.end(), taken_devices_.begin(),
                             taken_devices_.end()) != claim->devices.end();
      if (claim->share != kUndecided) continue;
      equals_.clear();
      for (Claim* const other : rank) {
        if (other->needs_cores && other->cores == claim->cores) equals_.push_back(other);
      }
      divide_evenly(free_cores(*claim->cores));
    }
    if (claims.empty()) break;
    for (const Claim* const claim : rank) note_taken(*claim);
  }
}

/// Runs of another set count only as far as they do not fit on its other CPUs, since the system
/// moves threads to where there is room.
int CoreDivider::free_cores(const CoreSet& cores) const {
  const auto is_elsewhere = [&](int cpu) {
    return !std::binary_search(cores.cpus.begin(), cores.cpus.end(), cpu);
  };
  int free = cores.size;
  for (const auto& [from, count] : taken_) {
    if (from == &cores) {
      free -= count;
    } else {
      const std::vector<int>& cpus = from->cpus;
      const auto elsewhere = std::count_if(cpus.begin(), cpus.end(), is_elsewhere);
      const auto used = std::min<std::ptrdiff_t>(count, std::ssize(cpus));
      if (used > elsewhere) free -= static_cast<int>(used - elsewhere);
    }
  }
  return std::max(free, 0);
}

void CoreDivider::divide_evenly(int free) {
  const bool is_outranked = free < equals_[0]->cores->size;
  int left = free;
  int held = 0;
  int wanting = 0;
  for (Claim* const claim : equals_) {
    claim->is_outranked = is_outranked;
    claim->share = left > 0 || !is_outranked ? 1 : 0;
    left -= claim->share;
    held += claim->held;
    wanting += claim->wanted > 1;
  }
  while (left > 0 && wanting > 0) {
    const int each = std::max(left / wanting, 1);
    for (Claim* const claim : equals_) {
      const int more = std::min({each, left, claim->wanted - claim->share});
      claim->share += more;
      left -= more;
      wanting -= more > 0 && claim->share == claim->wanted;
    }
  }
  for (Claim* const claim : equals_) {
    // One that is paused keeps its threads, which sleep, to go on with them.
    const int room = std::max(free - held + claim->held, claim->held);
    claim->target = claim->share == 0 ? claim->held : std::min(claim->share, room);
  }
}

void CoreDivider::note_taken(const Claim& claim) {
  taken_devices_.insert(taken_devices_.end(), claim.devices.begin(), claim.devices.end());
  for (Taken& taken : taken_) {
    if (taken.from != claim.cores) continue;
    taken.count += claim.share;
    return;
  }
  taken_.push_back({claim.cores, claim.share});
}

}  // namespace triga
