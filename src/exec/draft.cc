#include "exec/draft.h"

#include <algorithm>
#include <limits>

#include "base/error.h"
#include "base/math.h"
#include "exec/arena_layout.h"
#include "exec/in_place.h"
#include "exec/poison.h"
#include "exec/precedence.h"

namespace triga::exec {
namespace {

/// What GPUs ask of a buffer for their widest loads.
constexpr size_t kDeviceAlignment = 256;

class MemoryPlanner {
 public:
  explicit MemoryPlanner(Draft draft) : draft_(std::move(draft)), program_(draft_.program) {}

  Program finish() && {
    update_in_place(draft_);
    add_scratch();
    share_transferred_buffers();
    list_uses();
    overwrite_inputs();
    place_buffers();
    write_operands();
    if (program_.executor != Executor::kLinear) {
      program_.precedence = find_precedence(program_, accesses());
    }
    if (kPoisonsArenas) program_.accesses = accesses();
    return std::move(program_);
  }

 private:
  struct Use {
    int buffer;
    bool writes;
  };
  /// The steps over which a buffer holds something, and when the last of them is predicted to end.
  struct Span {
    int first = std::numeric_limits<int>::max();
    int last = -1;
    double end_us = 0;
  };

  int step_count() const { return static_cast<int>(program_.steps.size()); }
  bool is_temporary(int buffer) const {
    return draft_.buffers[buffer].kind == Region::Kind::kArena;
  }

  /// Scratch becomes two more outputs, which nothing reads.
  void add_scratch() {
    const Draft::Slice none = draft_.add_buffer({.kind = Region::Kind::kConstant});
    for (int index = 0; index < step_count(); ++index) {
      Step& step = program_.steps[index];
      Draft::Operands& operands = draft_.operands[index];
      step.input_count = static_cast<int>(operands.inputs.size());
      step.output_count = static_cast<int>(operands.outputs.size());
      const bool on_device =
          step.processor != kHost && program_.processors[step.processor].device != nullptr;
      const int space = on_device ? step.processor : kHost;
      for (const size_t bytes : {operands.shared_scratch, operands.thread_scratch}) {
        operands.outputs.push_back(
            bytes == 0 ? none : draft_.add_buffer({.bytes = bytes, .processor = space}));
      }
    }
  }

  /// Where a device works in the host's memory, both ends of a transfer become one buffer. It stays
  /// out of the arenas, since a driver may not be given the same pages twice.
  void share_transferred_buffers() {
    std::vector<int> counts(program_.processors.size());
    for (int step = 0; step < step_count(); ++step) {
      const StepInfo::Kind kind = program_.infos[step].kind;
      if (kind != StepInfo::Kind::kUpload && kind != StepInfo::Kind::kDownload) continue;
      const int processor = program_.steps[step].processor;
      const backend::Device& device = *program_.processors[processor].device;
      int host = draft_.operands[step].inputs.front().buffer;
      int mirror = draft_.operands[step].outputs.front().buffer;
      if (kind == StepInfo::Kind::kDownload) std::swap(host, mirror);
      const size_t bytes = draft_.buffers[host].bytes;
      if (!device.shares_host_memory() || !is_temporary(host) || !is_temporary(mirror) ||
          draft_.buffers[mirror].bytes != bytes ||
          round_up(bytes, backend::kPageBytes) > device.max_allocation()) {
        continue;
      }
      const int index = counts[processor]++;
      draft_.buffers[host] = {Region::Kind::kShared, index, bytes, processor};
      draft_.buffers[mirror] = {Region::Kind::kMirror, index, bytes, processor};
    }
  }

  void list_uses() {
    uses_.resize(step_count());
    // The sources of uploads that may still be under way, by processor.
    std::vector<std::vector<Use>> in_flight(program_.processors.size());
    for (int step = 0; step < step_count(); ++step) {
      std::vector<Use>& uses = uses_[step];
      for (const Draft::Slice& input : draft_.operands[step].inputs) {
        uses.push_back(
            {input.buffer, draft_.buffers[input.buffer].kind == Region::Kind::kVariable});
      }
      const StepInfo::Kind kind = program_.infos[step].kind;
      const int processor = program_.steps[step].processor;
      if (kind == StepInfo::Kind::kUpload) in_flight[processor].push_back(uses.front());
      if (kind == StepInfo::Kind::kDownload) {
        uses.insert(uses.end(), in_flight[processor].begin(), in_flight[processor].end());
        in_flight[processor].clear();
      }
      for (const Draft::Slice& output : draft_.operands[step].outputs) {
        uses.push_back({output.buffer, true});
      }
      for (const int buffer : draft_.operands[step].may_write) uses.push_back({buffer, true});
    }

    spans_.resize(draft_.buffers.size());
    for (int step = 0; step < step_count(); ++step) {
      for (const Use& use : uses_[step]) {
        Span& span = spans_[use.buffer];
        span = {std::min(span.first, step), step,
                std::max(span.end_us, program_.infos[step].end_us)};
      }
    }
    for (const std::vector<Use>& unwaited : in_flight) {
      for (const Use& use : unwaited) spans_[use.buffer].last = step_count();
    }
  }

  /// Lets outputs take over the inputs that their steps are the last to read.
  void overwrite_inputs() {
    homes_.resize(draft_.buffers.size());
    for (int buffer = 0; buffer < homes_.size(); ++buffer) homes_[buffer] = {buffer, 0};
    for (int step = 0; step < step_count(); ++step) {
      const Draft::Operands& operands = draft_.operands[step];
      if (!operands.overwrites) continue;
      const Draft::Slice input = home_of(operands.inputs[*operands.overwrites]);
      const int output = operands.outputs.front().buffer;
      if (!can_overwrite(step, input, output)) continue;
      homes_[output] = input;
      spans_[input.buffer].last = spans_[output].last;
      spans_[input.buffer].end_us = spans_[output].end_us;
    }
  }

  bool can_overwrite(int step, Draft::Slice input, int output) const {
    const std::vector<Draft::Slice>& inputs = draft_.operands[step].inputs;
    const auto aliases = std::count_if(inputs.begin(), inputs.end(), [&](Draft::Slice other) {
      return home_of(other).buffer == input.buffer;
    });
    const Span& span = spans_[input.buffer];
    const bool read_beside =
        program_.executor != Executor::kLinear && span.end_us > program_.infos[step].end_us;
    return is_temporary(input.buffer) && is_temporary(output) && span.last == step &&
           aliases == 1 && !read_beside && input.offset % kAlignment == 0 &&
           input.offset + draft_.buffers[output].bytes <= draft_.buffers[input.buffer].bytes;
  }

  Draft::Slice home_of(Draft::Slice slice) const {
    return {homes_[slice.buffer].buffer, homes_[slice.buffer].offset + slice.offset};
  }

  /// Under a concurrent executor a buffer stays taken for the steps that are predicted to start
  /// before its users end, so that reusing it makes no step wait.
  Lifetime lifetime_of(int buffer) const {
    const Span& span = spans_[buffer];
    int last = span.last;
    if (program_.executor != Executor::kLinear) {
      const auto later =
          std::partition_point(program_.infos.begin(), program_.infos.end(),
                               [&](const StepInfo& info) { return info.start_us < span.end_us; });
      last = std::max(last, static_cast<int>(later - program_.infos.begin()) - 1);
    }
    const Region& region = draft_.buffers[buffer];
    return {region.bytes + (region.processor == kHost ? kRedZoneBytes : 0), span.first, last};
  }

  void place_buffers() {
    places_.resize(draft_.buffers.size());
    std::vector<std::vector<int>> temporaries(program_.processors.size() + 1);
    for (int buffer = 0; buffer < draft_.buffers.size(); ++buffer) {
      const Region& region = draft_.buffers[buffer];
      if (!is_temporary(buffer)) {
        places_[buffer] = {static_cast<int>(program_.regions.size())};
        program_.regions.push_back(region);
      } else if (homes_[buffer].buffer == buffer && spans_[buffer].last >= 0) {
        temporaries[region.processor - kHost].push_back(buffer);
      }
    }
    for (int space = 0; space < temporaries.size(); ++space) {
      if (!temporaries[space].empty()) place_in_arenas(temporaries[space], space + kHost);
    }
  }

  void place_in_arenas(const std::vector<int>& buffers, int processor) {
    const size_t alignment = processor == kHost ? kAlignment : kDeviceAlignment;
    const size_t largest = processor == kHost
                               ? std::numeric_limits<size_t>::max()
                               : program_.processors[processor].device->max_allocation();
    const size_t chunk = std::max(largest / alignment, size_t{1}) * alignment;
    std::vector<Lifetime> lifetimes;
    for (const int buffer : buffers) {
      lifetimes.push_back(lifetime_of(buffer));
      if (lifetimes.back().bytes > chunk) {
        fail(ErrorCode::kLimitExceeded, "a buffer of {} bytes is above the {} that {} can allocate",
             lifetimes.back().bytes, largest, program_.processors[processor].name);
      }
    }
    const std::vector<size_t> offsets = lay_out_arena(lifetimes, alignment, chunk);
    const int first_arena = static_cast<int>(program_.regions.size());
    for (size_t i = 0; i < buffers.size(); ++i) {
      const Place place{first_arena + static_cast<int>(offsets[i] / chunk), offsets[i] % chunk};
      while (program_.regions.size() <= place.region) {
        const int index = static_cast<int>(program_.regions.size()) - first_arena;
        program_.regions.push_back({.index = index, .processor = processor});
      }
      size_t& bytes = program_.regions[place.region].bytes;
      bytes = std::max(bytes, place.offset + lifetimes[i].bytes);
      places_[buffers[i]] = place;
    }
  }

  Place place_of(Draft::Slice slice) const {
    const Draft::Slice home = home_of(slice);
    return {places_[home.buffer].region, places_[home.buffer].offset + home.offset};
  }

  void write_operands() {
    for (int step = 0; step < step_count(); ++step) {
      program_.steps[step].first_operand = static_cast<int>(program_.operands.size());
      const Draft::Operands& operands = draft_.operands[step];
      for (const Draft::Slice& input : operands.inputs) {
        program_.operands.push_back(place_of(input));
      }
      for (const Draft::Slice& output : operands.outputs) {
        program_.operands.push_back(place_of(output));
      }
    }
  }

  std::vector<std::vector<Access>> accesses() const {
    std::vector<std::vector<Access>> all(step_count());
    for (int step = 0; step < step_count(); ++step) {
      for (const Use& use : uses_[step]) {
        all[step].push_back({place_of({use.buffer}), draft_.buffers[use.buffer].bytes, use.writes});
      }
    }
    return all;
  }

  Draft draft_;
  Program& program_;
  /// By step.
  std::vector<std::vector<Use>> uses_;
  // By buffer. One that has taken over another has that for its home, and no place of its own.
  std::vector<Span> spans_;
  std::vector<Draft::Slice> homes_;
  std::vector<Place> places_;
};

}  // namespace

Program finish(Draft draft) { return MemoryPlanner(std::move(draft)).finish(); }

}  // namespace triga::exec
